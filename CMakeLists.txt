cmake_minimum_required(VERSION 3.22)
project(wavetile VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Header-only fused GEMM templates for AMD gfx9 and NVIDIA Hopper")

# The library is headers alone. What follows `wavetile` is built only when this is the top project.
option(WAVETILE_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(WAVETILE_BUILD_TESTS "Build the test suites, which need GoogleTest" OFF)
option(WAVETILE_FULL_TESTS "Test every kernel on every target, with wider sweeps" OFF)
option(WAVETILE_BUILD_BENCHMARK "Build the benchmark, which needs a GPU back end" OFF)
option(WAVETILE_WERROR "Treat warnings in Wavetile's own programs as errors" OFF)
option(WAVETILE_INSTALL "Generate install and packaging rules" ${PROJECT_IS_TOP_LEVEL})

add_library(wavetile INTERFACE)
add_library(wavetile::wavetile ALIAS wavetile)
target_include_directories(wavetile INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(wavetile INTERFACE cxx_std_20)

include(cmake/WavetileTargets.cmake)
include(cmake/WavetileBackend.cmake)
_wavetile_complete_targets(wavetile "${PROJECT_SOURCE_DIR}/include")

if(WAVETILE_INSTALL)
  include(cmake/Install.cmake)
endif()

if(WAVETILE_BUILD_EXAMPLES OR WAVETILE_BUILD_TESTS OR WAVETILE_BUILD_BENCHMARK)
  include(cmake/OwnPrograms.cmake)
endif()
if(WAVETILE_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(WAVETILE_BUILD_TESTS)
  add_subdirectory(test)
endif()
if(WAVETILE_BUILD_BENCHMARK)
  add_subdirectory(benchmark)
endif()
