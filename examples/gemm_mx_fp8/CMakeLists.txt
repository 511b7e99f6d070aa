cmake_minimum_required(VERSION 3.22)
project(gemm_mx_fp8 LANGUAGES CXX)

# The fp64 reference runs on the host, and would take minutes without optimisation.
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()

if(NOT TARGET wavetile::wavetile)
  find_package(wavetile REQUIRED)
endif()
wavetile_enable_backend()

add_executable(gemm_mx_fp8 gemm_mx_fp8.cpp)
wavetile_use_backend(gemm_mx_fp8)
