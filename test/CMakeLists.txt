find_package(GTest REQUIRED)
find_package(Threads REQUIRED)

add_compile_definitions(WAVETILE_FULL_TESTS=$<BOOL:${WAVETILE_FULL_TESTS}> WAVETILE_BOUNDED_SPINS
                        WAVETILE_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
# The suites' time goes in the engine, the reference and the GPU, so more optimisation of host code
# only lengthens the build. Device code keeps the build type's.
set(WAVETILE_TEST_OPTIMIZATION -O1 CACHE STRING "How far the tests' host code is optimised")
string(REPLACE -O3 ${WAVETILE_TEST_OPTIMIZATION} CMAKE_CUDA_FLAGS_RELEASE "${CMAKE_CUDA_FLAGS_RELEASE}")
string(APPEND CMAKE_HIP_FLAGS_RELEASE " -Xarch_host ${WAVETILE_TEST_OPTIMIZATION}")

function(add_suite name)
  add_executable(${name} ${ARGN})
  target_compile_definitions(${name} PRIVATE ${dtype_definitions})
  target_link_libraries(${name} PRIVATE GTest::gmock GTest::gtest_main Threads::Threads)
  if(_wavetile_backend STREQUAL sim)
    target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:${WAVETILE_TEST_OPTIMIZATION}>)
  endif()
endfunction()

# Runs a suite in `count` processes, since a process for each test costs more than most tests.
function(add_shards name suite count)
  foreach(number RANGE 1 ${count})
    math(EXPR index "${number} - 1")
    add_test(NAME ${name}.${number}
             COMMAND "${PROJECT_SOURCE_DIR}/cmake/run-shard" ${index} ${count} $<TARGET_FILE:${suite}> ${ARGN})
    set_tests_properties(${name}.${number} PROPERTIES SKIP_RETURN_CODE 77)
  endforeach()
endfunction()

# Sets `folder`_sources to the sources of that folder, except the named ones.
function(find_sources folder)
  file(GLOB sources RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS ${folder}/*.cpp)
  foreach(name IN LISTS ARGN)
    list(REMOVE_ITEM sources ${folder}/${name}.cpp)
  endforeach()
  set(${folder}_sources ${sources} PARENT_SCOPE)
endfunction()

# Much of the time that a source takes to compile goes on headers, so those of a folder are joined.

# The GEMM suites know no back end, so they are compiled once and linked with each.
find_sources(gemm workloads_test)
find_sources(support backend)
_wavetile_join(gemm_tests ${gemm_sources})
_wavetile_join(support ${support_sources})
add_library(gemm_suites OBJECT "${gemm_tests}" "${support}")
target_link_libraries(gemm_suites PRIVATE wavetile::wavetile GTest::gmock)
set_source_files_properties("${support}" PROPERTIES COMPILE_OPTIONS -O3)
set_source_files_properties("${gemm_tests}" PROPERTIES COMPILE_OPTIONS -O0)

find_sources(kernels hopper)
if(WAVETILE_FULL_TESTS)
  # Each table then takes minutes, and they build sooner side by side.
  set(kernels support/backend.cpp ${kernels_sources})
  set(workloads gemm/workloads_test.cpp)
else()
  set(tables "")
  foreach(source IN LISTS kernels_sources)
    # Every table has these two names.
    cmake_path(GET source STEM table)
    set(renamed "${CMAKE_CURRENT_BINARY_DIR}/tables/${table}.cpp")
    file(CONFIGURE OUTPUT "${renamed}" @ONLY CONTENT [[
#define add_kernels add_@table@
#define registration @table@_registration
#include "@CMAKE_CURRENT_SOURCE_DIR@/@source@"
#undef add_kernels
#undef registration
]])
    list(APPEND tables "${renamed}")
  endforeach()
  _wavetile_join(kernels support/backend.cpp ${tables})
  set(workloads "")
endif()

find_sources(api architecture_test block_gemm_test chain_test fp8_unit_test narrow_types_test
             parts_test plans_test quantize_test registry_test wrong_arch_test)
set(narrow_sources "")
if(fp16 IN_LIST enabled_dtypes)
  list(APPEND api_sources api/registry_test.cpp)
  if(_wavetile_backend STREQUAL cuda)
    list(APPEND api_sources api/chain_test.cpp api/plans_test.cpp)
  endif()
endif()
if(fp8 IN_LIST enabled_dtypes)
  set(narrow_sources api/narrow_types_test.cpp api/quantize_test.cpp)
  if(_wavetile_backend STREQUAL cuda)
    list(APPEND api_sources api/fp8_unit_test.cpp)
  endif()
endif()
_wavetile_join(api_tests ${api_sources})

set(parts_tests "")
if(fp16 IN_LIST enabled_dtypes AND fp8 IN_LIST enabled_dtypes)
  _wavetile_join(parts_tests api/block_gemm_test.cpp api/parts_test.cpp)
endif()

set(layers_tests "")
if(fp16 IN_LIST enabled_dtypes AND bf16 IN_LIST enabled_dtypes AND fp8 IN_LIST enabled_dtypes)
  find_sources(layers)
  _wavetile_join(layers_tests ${layers_sources})
endif()

# Adds them to a suite. Where that takes every case, they build sooner side by side.
function(add_layers suite)
  if(WAVETILE_FULL_TESTS AND suite MATCHES "^(gpu|gfx950)_test$")
    set(layers_tests ${layers_sources})
  endif()
  target_sources(${suite} PRIVATE ${layers_tests})
endfunction()

if(_wavetile_backend STREQUAL sim)
  find_sources(core numeric_test)
  _wavetile_join(core_tests ${core_sources})
  add_suite(core_test "${core_tests}" core/numeric_test.cpp)
  target_link_libraries(core_test PRIVATE wavetile::wavetile)
  add_shards(core core_test 1)

  find_sources(sim)
  set(first_only "${api_tests}")
  foreach(target IN LISTS _wavetile_targets)
    _wavetile_join(${target}_tests ${sim_sources} ${narrow_sources})
    add_suite(${target}_test ${kernels} "${${target}_tests}" ${first_only})
    add_layers(${target}_test)
    target_link_libraries(${target}_test PRIVATE gemm_suites)
    wavetile_use_backend(${target}_test ${target})
    if(target MATCHES "^gfx9(06|42)$")
      target_sources(${target}_test PRIVATE ${workloads})
    endif()
    if(WAVETILE_FULL_TESTS OR target MATCHES "^gfx9(0a|50)$")
      target_sources(${target}_test PRIVATE ${parts_tests})
    endif()
    add_shards(${target} ${target}_test 7)
    # The API's tests are the same on every target.
    set(first_only "")
    list(REMOVE_ITEM narrow_sources api/quantize_test.cpp)
  endforeach()
else()
  _wavetile_join(narrow_tests ${narrow_sources})
  add_suite(gpu_test kernels/hopper.cpp ${kernels} "${api_tests}" "${narrow_tests}" ${parts_tests}
            ${workloads})
  add_layers(gpu_test)
  wavetile_use_backend(gpu_test)
  target_link_libraries(gpu_test PRIVATE gemm_suites)
  add_shards(${_wavetile_backend} gpu_test 7 --gtest_filter=-*Past32Bits*)
  # Each of these takes 20 GiB of the device's memory.
  add_shards(${_wavetile_backend}.Past32Bits gpu_test 1 --gtest_filter=*Past32Bits*)
  set_tests_properties(${_wavetile_backend}.Past32Bits.1 PROPERTIES RUN_SERIAL ON TIMEOUT 3600)
endif()

if(_wavetile_backend STREQUAL hip AND NOT CMAKE_CXX_COMPILER MATCHES "hipcc$" AND
   "gfx950" IN_LIST _wavetile_targets AND "fp16" IN_LIST enabled_dtypes)
  add_suite(architecture_test api/architecture_test.cpp)
  wavetile_use_backend(architecture_test)
  set_target_properties(architecture_test PROPERTIES HIP_ARCHITECTURES "gfx90a;gfx942;gfx950")
  add_shards(hip.architecture architecture_test 1)
elseif(_wavetile_backend STREQUAL cuda)
  add_suite(wrong_arch_test api/wrong_arch_test.cpp)
  set_source_files_properties(api/wrong_arch_test.cpp PROPERTIES LANGUAGE CUDA)
  target_include_directories(wrong_arch_test PRIVATE "${PROJECT_SOURCE_DIR}/include")
  target_compile_features(wrong_arch_test PRIVATE cxx_std_20)
  target_compile_options(wrong_arch_test PRIVATE -std=c++20 -arch=sm_90)
  add_shards(cuda.wrong_arch wrong_arch_test 1)
endif()
