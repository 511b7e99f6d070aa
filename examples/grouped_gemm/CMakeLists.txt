cmake_minimum_required(VERSION 3.22)
project(grouped_gemm LANGUAGES CXX)

if(NOT TARGET wavetile::wavetile)
  find_package(wavetile REQUIRED)
endif()
wavetile_enable_backend()

add_executable(grouped_gemm grouped_gemm.cpp)
wavetile_use_backend(grouped_gemm)
