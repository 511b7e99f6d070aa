# Each folder with a CMakeLists.txt is an example, whose program has the folder's name.
file(GLOB examples RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS */CMakeLists.txt)
list(TRANSFORM examples REPLACE "/.*" "")
# This needs further packages, and is built on its own.
list(REMOVE_ITEM examples tuned_gemm)
if(_wavetile_backend STREQUAL cuda)
  list(REMOVE_ITEM examples own_main_loop) # for gfx9 alone
endif()

# For DTYPES. The others count as fp16.
set(examples_fp32 minimal_gemm)
set(examples_bf16 custom_functor grouped_gemm mlp_training own_epilogue)
set(examples_fp8 gemm_mx_fp8 moe_fp8 moe_mxfp4 scaled_fp8)
set(examples_fp16 ${examples})
list(REMOVE_ITEM examples_fp16 ${examples_fp32} ${examples_bf16} ${examples_fp8})

add_compile_options(${simulated_kernel_options})

foreach(dtype IN LISTS enabled_dtypes)
  foreach(example IN LISTS examples_${dtype})
    add_subdirectory(${example})
    add_test(NAME example.${example} COMMAND ${example})
    set_tests_properties(example.${example} PROPERTIES SKIP_REGULAR_EXPRESSION "no GPU found")
  endforeach()
endforeach()
