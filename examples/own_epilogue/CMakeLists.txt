cmake_minimum_required(VERSION 3.22)
project(own_epilogue LANGUAGES CXX)

if(NOT TARGET wavetile::wavetile)
  find_package(wavetile REQUIRED)
endif()
wavetile_enable_backend()

add_executable(own_epilogue own_epilogue.cpp)
wavetile_use_backend(own_epilogue)
