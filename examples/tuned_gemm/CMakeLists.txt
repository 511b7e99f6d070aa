cmake_minimum_required(VERSION 3.22)
project(tuned_gemm LANGUAGES CXX)

if(NOT TARGET wavetile::wavetile)
  find_package(wavetile REQUIRED)
endif()

set(TABLE "" CACHE FILEPATH "A tuning table to compile in. Then only its winners are built")
if(TABLE)
  wavetile_add_instances(kernels TABLE "${TABLE}")
else()
  wavetile_add_instances(kernels CONFIG config.json DTYPES fp16 LAYOUTS rcr)
  wavetile_add_explorer(explorer INSTANCES kernels EXCLUDE_FROM_ALL)
endif()

add_executable(tuned_gemm tuned_gemm.cpp)
wavetile_use_backend(tuned_gemm)
target_link_libraries(tuned_gemm PRIVATE kernels)
