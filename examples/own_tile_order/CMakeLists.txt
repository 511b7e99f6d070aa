cmake_minimum_required(VERSION 3.22)
project(own_tile_order LANGUAGES CXX)

if(NOT TARGET wavetile::wavetile)
  find_package(wavetile REQUIRED)
endif()
wavetile_enable_backend()

add_executable(own_tile_order own_tile_order.cpp)
wavetile_use_backend(own_tile_order)
