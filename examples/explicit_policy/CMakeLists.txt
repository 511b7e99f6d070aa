cmake_minimum_required(VERSION 3.22)
project(explicit_policy LANGUAGES CXX)

if(NOT TARGET wavetile::wavetile)
  find_package(wavetile REQUIRED)
endif()
wavetile_enable_backend()

add_executable(explicit_policy explicit_policy.cpp)
wavetile_use_backend(explicit_policy)
