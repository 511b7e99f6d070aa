cmake_minimum_required(VERSION 3.22)
project(blas_gemm LANGUAGES CXX)

if(NOT TARGET wavetile::wavetile)
  find_package(wavetile REQUIRED)
endif()
wavetile_enable_backend()

add_executable(blas_gemm blas_gemm.cpp)
wavetile_use_backend(blas_gemm)
