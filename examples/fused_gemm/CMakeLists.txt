cmake_minimum_required(VERSION 3.22)
project(fused_gemm LANGUAGES CXX)

if(NOT TARGET wavetile::wavetile)
  find_package(wavetile REQUIRED)
endif()
wavetile_enable_backend()

add_executable(fused_gemm fused_gemm.cpp)
wavetile_use_backend(fused_gemm)
