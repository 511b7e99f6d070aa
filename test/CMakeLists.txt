find_package(GTest REQUIRED)
find_package(Threads REQUIRED)
include(GoogleTest)

add_compile_definitions(WAVETILE_FULL_TESTS=$<BOOL:${WAVETILE_FULL_TESTS}> WAVETILE_BOUNDED_SPINS)
# Simulated kernels spend their time in the engine, so more optimisation only lengthens the build.
if(_wavetile_backend STREQUAL sim)
  add_compile_options($<$<CONFIG:Release>:-O1>)
endif()

function(add_suite name prefix)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE GTest::gmock GTest::gtest_main Threads::Threads)
  gtest_discover_tests(${name} TEST_PREFIX ${prefix}. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       NO_PRETTY_VALUES)
endfunction()

# The GEMM suites know no back end, so they are compiled once and linked with each.
add_library(gemm_suites OBJECT
  support/device_matrix.cpp support/instance.cpp support/trial.cpp
  gemm/large_test.cpp gemm/refusals_test.cpp gemm/shapes_test.cpp gemm/values_test.cpp)
target_link_libraries(gemm_suites PRIVATE wavetile::wavetile GTest::gmock)
set_source_files_properties(support/trial.cpp PROPERTIES COMPILE_OPTIONS -O3)

set(kernel_sources support/backend.cpp kernels/defaults.cpp kernels/policies.cpp)

if(_wavetile_backend STREQUAL sim)
  foreach(target IN LISTS _wavetile_targets)
    add_suite(${target}_test ${target} ${kernel_sources})
    target_link_libraries(${target}_test PRIVATE gemm_suites)
    wavetile_use_backend(${target}_test ${target})
  endforeach()
else()
  add_suite(gpu_test ${_wavetile_backend} ${kernel_sources} kernels/hopper.cpp)
  wavetile_use_backend(gpu_test)
  target_link_libraries(gpu_test PRIVATE gemm_suites)
endif()
