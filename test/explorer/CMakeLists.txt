add_compile_options(${simulated_kernel_options})

# An explorer with instances that are wrong, which it must notice.
add_library(faulty STATIC EXCLUDE_FROM_ALL faulty.cpp)
target_include_directories(faulty PUBLIC .)
wavetile_use_backend(faulty)
wavetile_add_explorer(faulty-explorer INSTANCES faulty EXCLUDE_FROM_ALL)
