cmake_minimum_required(VERSION 3.22)
project(own_source LANGUAGES CXX)

if(NOT TARGET wavetile::wavetile)
  find_package(wavetile REQUIRED)
endif()
wavetile_enable_backend()

add_executable(own_source own_source.cpp)
wavetile_use_backend(own_source)
