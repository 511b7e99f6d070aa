cmake_minimum_required(VERSION 3.22)
project(minimal_gemm LANGUAGES CXX)

if(NOT TARGET wavetile::wavetile)
  find_package(wavetile REQUIRED)
endif()
wavetile_enable_backend()

add_executable(minimal_gemm minimal_gemm.cpp)
wavetile_use_backend(minimal_gemm)
