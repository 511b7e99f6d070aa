cmake_minimum_required(VERSION 3.22)
project(custom_functor LANGUAGES CXX)

if(NOT TARGET wavetile::wavetile)
  find_package(wavetile REQUIRED)
endif()
wavetile_enable_backend()

add_executable(custom_functor custom_functor.cpp)
wavetile_use_backend(custom_functor)
