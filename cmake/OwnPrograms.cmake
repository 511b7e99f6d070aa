# Settings for the examples, tests and benchmark. None reaches a user's targets.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_HIP_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
enable_testing()
wavetile_enable_backend()

# DTYPES limits the input types of the kernels that are built. Sets `enabled_dtypes`.
set(DTYPES "" CACHE STRING "Input types to build, such as fp16;bf16. Empty is all")
set(implemented_dtypes fp16 bf16 fp32 fp8)
string(TOLOWER "${DTYPES}" enabled_dtypes)
string(REGEX REPLACE "[, ]+" ";" enabled_dtypes "${enabled_dtypes}")
list(REMOVE_ITEM enabled_dtypes "")
# fp8 stands for every type of 8 bits and fewer, with MX.
list(TRANSFORM enabled_dtypes REPLACE "^(bf8|fp6|bf6|fp4)$" fp8)
list(REMOVE_DUPLICATES enabled_dtypes)
if(NOT enabled_dtypes)
  set(enabled_dtypes ${implemented_dtypes})
endif()
foreach(dtype IN LISTS enabled_dtypes)
  if(NOT dtype IN_LIST implemented_dtypes)
    message(FATAL_ERROR "DTYPES names '${dtype}', but the types are fp16, bf16, fp32 and fp8")
  endif()
endforeach()

# For the targets whose sources ask. The others are the same in every build, and so can be cached.
set(dtype_definitions "")
foreach(dtype IN LISTS implemented_dtypes)
  string(TOUPPER ${dtype} name)
  if(dtype IN_LIST enabled_dtypes)
    list(APPEND dtype_definitions WAVETILE_BUILD_${name}=1)
  else()
    list(APPEND dtype_definitions WAVETILE_BUILD_${name}=0)
  endif()
endforeach()

# Simulated kernels spend their time in the engine, so more optimisation only lengthens the build.
set(simulated_kernel_options "")
if(_wavetile_backend STREQUAL sim)
  set(simulated_kernel_options $<$<CONFIG:Release>:-O1>)
endif()

add_compile_options("$<$<COMPILE_LANGUAGE:CXX,HIP>:-Wall;-Wextra>"
                    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")
if(WAVETILE_WERROR)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX,HIP>:-Werror>"
                      "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Werror;-Werror=all-warnings>")
  target_compile_options(wavetile_sim_engine PRIVATE -Wall -Wextra -Werror)
  # ptxas only mentions serialised wgmma and spills in passing.
  list(PREPEND CMAKE_CUDA_COMPILER_LAUNCHER "${PROJECT_SOURCE_DIR}/cmake/strict-nvcc")
endif()

# For the dev script.
file(WRITE "${PROJECT_BINARY_DIR}/backend.txt" "${_wavetile_backend}\n")
