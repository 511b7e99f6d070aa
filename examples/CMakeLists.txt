set(examples_fp32 minimal_gemm)
set(examples_fp16 fused_gemm explicit_policy blas_gemm own_tile_order own_source back_to_back)
if(NOT _wavetile_backend STREQUAL cuda)
  list(APPEND examples_fp16 own_main_loop)
endif()
set(examples_bf16 custom_functor grouped_gemm own_epilogue)
set(examples_fp8 gemm_mx_fp8 scaled_fp8)

# Simulated kernels spend their time in the engine, so more optimisation only lengthens the build.
if(_wavetile_backend STREQUAL sim)
  add_compile_options($<$<CONFIG:Release>:-O1>)
endif()

foreach(dtype IN LISTS enabled_dtypes)
  foreach(example IN LISTS examples_${dtype})
    add_subdirectory(${example})
    add_test(NAME example.${example} COMMAND ${example})
    set_tests_properties(example.${example} PROPERTIES SKIP_REGULAR_EXPRESSION "no GPU found")
  endforeach()
endforeach()

# tuned_gemm and pytorch need further packages, and are built on their own.
