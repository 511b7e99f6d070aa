cmake_minimum_required(VERSION 3.22)
project(mlp_training LANGUAGES CXX)

if(NOT TARGET wavetile::wavetile)
  find_package(wavetile REQUIRED)
endif()
wavetile_enable_backend()

add_executable(mlp_training mlp_training.cpp)
wavetile_use_backend(mlp_training)
