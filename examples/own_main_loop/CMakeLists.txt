cmake_minimum_required(VERSION 3.22)
project(own_main_loop LANGUAGES CXX)

if(NOT TARGET wavetile::wavetile)
  find_package(wavetile REQUIRED)
endif()
wavetile_enable_backend()

add_executable(own_main_loop own_main_loop.cpp)
wavetile_use_backend(own_main_loop)
