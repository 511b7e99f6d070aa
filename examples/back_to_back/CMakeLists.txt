cmake_minimum_required(VERSION 3.22)
project(back_to_back LANGUAGES CXX)

if(NOT TARGET wavetile::wavetile)
  find_package(wavetile REQUIRED)
endif()
wavetile_enable_backend()

add_executable(back_to_back back_to_back.cpp)
wavetile_use_backend(back_to_back)
