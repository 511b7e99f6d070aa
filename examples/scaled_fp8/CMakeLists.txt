cmake_minimum_required(VERSION 3.22)
project(scaled_fp8 LANGUAGES CXX)

if(NOT TARGET wavetile::wavetile)
  find_package(wavetile REQUIRED)
endif()
wavetile_enable_backend()

add_executable(scaled_fp8 scaled_fp8.cpp)
wavetile_use_backend(scaled_fp8)
