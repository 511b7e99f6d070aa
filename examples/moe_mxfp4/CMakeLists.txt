cmake_minimum_required(VERSION 3.22)
project(moe_mxfp4 LANGUAGES CXX)

if(NOT TARGET wavetile::wavetile)
  find_package(wavetile REQUIRED)
endif()
wavetile_enable_backend()

add_executable(moe_mxfp4 moe_mxfp4.cpp)
wavetile_use_backend(moe_mxfp4)
