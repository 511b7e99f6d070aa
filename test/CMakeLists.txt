find_package(GTest REQUIRED)
find_package(Threads REQUIRED)
include(GoogleTest)

add_compile_definitions(WAVETILE_FULL_TESTS=$<BOOL:${WAVETILE_FULL_TESTS}> WAVETILE_BOUNDED_SPINS
                        WAVETILE_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
# Simulated kernels spend their time in the engine, so more optimisation only lengthens the build.
if(_wavetile_backend STREQUAL sim)
  add_compile_options($<$<CONFIG:Release>:-O1>)
endif()

function(add_suite name prefix)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE GTest::gmock GTest::gtest_main Threads::Threads)
  set(discovery TEST_PREFIX ${prefix}. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES)
  if(name STREQUAL gpu_test)
    # These take gigabytes of a real device's memory, and so run one at a time.
    gtest_discover_tests(${name} ${discovery} TEST_FILTER *Past32Bits* PROPERTIES RESOURCE_LOCK gpu)
    list(APPEND discovery TEST_FILTER -*Past32Bits*)
  endif()
  gtest_discover_tests(${name} ${discovery})
endfunction()

# The GEMM suites know no back end, so they are compiled once and linked with each.
add_library(gemm_suites OBJECT
  support/device_matrix.cpp support/instance.cpp support/trial.cpp
  gemm/batches_test.cpp gemm/drift_test.cpp
  gemm/groups_test.cpp gemm/large_test.cpp gemm/ranges_test.cpp
  gemm/refusals_test.cpp gemm/repeats_test.cpp gemm/scales_test.cpp gemm/shapes_test.cpp
  gemm/splits_test.cpp gemm/strides_test.cpp gemm/values_test.cpp gemm/workspaces_test.cpp)
target_link_libraries(gemm_suites PRIVATE wavetile::wavetile GTest::gmock)
# Half of the time that a suite takes to compile goes on GoogleTest's headers.
set_target_properties(gemm_suites PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(support/device_matrix.cpp support/instance.cpp support/trial.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(support/trial.cpp PROPERTIES COMPILE_OPTIONS -O3)

set(kernel_sources support/backend.cpp kernels/defaults.cpp kernels/fp8.cpp kernels/grouped.cpp
                   kernels/mx.cpp kernels/policies.cpp)
set(api_sources api/api_test.cpp api/verify_test.cpp)
if(fp16 IN_LIST enabled_dtypes)
  list(APPEND api_sources api/registry_test.cpp)
  if(_wavetile_backend STREQUAL cuda)
    list(APPEND api_sources api/chain_test.cpp)
  endif()
endif()
if(fp8 IN_LIST enabled_dtypes)
  list(APPEND kernel_sources api/narrow_types_test.cpp)
  list(APPEND api_sources api/quantize_test.cpp)
  if(_wavetile_backend STREQUAL cuda)
    list(APPEND api_sources api/fp8_unit_test.cpp)
  endif()
endif()

set(parts_sources "")
if("${enabled_dtypes}" MATCHES "fp16.*fp8|fp8.*fp16")
  set(parts_sources api/block_gemm_test.cpp api/parts_test.cpp)
endif()

set(workload_sources "")
if(WAVETILE_FULL_TESTS)
  set(workload_sources gemm/workloads_test.cpp)
endif()

if(_wavetile_backend STREQUAL sim)
  add_suite(core_test core core/close_bound_test.cpp core/dynamic_view_test.cpp
            core/functors_test.cpp core/numeric_test.cpp
            core/overlap_test.cpp core/reference_test.cpp core/rules_test.cpp core/tile_order_test.cpp
            core/tuning_table_test.cpp)
  target_link_libraries(core_test PRIVATE wavetile::wavetile)

  set(sim_sources sim/choice_test.cpp sim/faults_test.cpp sim/gemm_test.cpp sim/layouts_test.cpp
                  sim/model_test.cpp)
  set_source_files_properties(${sim_sources} api/narrow_types_test.cpp PROPERTIES UNITY_GROUP suites)
  foreach(target IN LISTS _wavetile_targets)
    add_suite(${target}_test ${target} ${kernel_sources} ${sim_sources})
    set_target_properties(${target}_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    target_link_libraries(${target}_test PRIVATE gemm_suites)
    wavetile_use_backend(${target}_test ${target})
    if(WAVETILE_FULL_TESTS OR target MATCHES "^gfx9(0a|50)$")
      target_sources(${target}_test PRIVATE ${parts_sources})
    endif()
    if(target MATCHES "^gfx9(06|42)$")
      target_sources(${target}_test PRIVATE ${workload_sources})
    endif()
  endforeach()
  list(GET _wavetile_targets 0 first_target)
  target_sources(${first_target}_test PRIVATE ${api_sources})
else()
  add_suite(gpu_test ${_wavetile_backend} ${kernel_sources} kernels/hopper.cpp ${api_sources} ${parts_sources}
            ${workload_sources})
  wavetile_use_backend(gpu_test)
  target_link_libraries(gpu_test PRIVATE gemm_suites)
endif()

if(_wavetile_backend STREQUAL hip AND NOT CMAKE_CXX_COMPILER MATCHES "hipcc$" AND
   "gfx950" IN_LIST _wavetile_targets AND "fp16" IN_LIST enabled_dtypes)
  add_suite(architecture_test hip api/architecture_test.cpp)
  wavetile_use_backend(architecture_test)
  set_target_properties(architecture_test PROPERTIES HIP_ARCHITECTURES "gfx90a;gfx942;gfx950")
elseif(_wavetile_backend STREQUAL cuda)
  add_suite(wrong_arch_test cuda api/wrong_arch_test.cpp)
  set_source_files_properties(api/wrong_arch_test.cpp PROPERTIES LANGUAGE CUDA)
  target_include_directories(wrong_arch_test PRIVATE "${PROJECT_SOURCE_DIR}/include")
  target_compile_features(wrong_arch_test PRIVATE cxx_std_20)
  target_compile_options(wrong_arch_test PRIVATE -std=c++20 -arch=sm_90)
endif()
