// Turns an unsuitable compiler into one error. Public headers compile only if WAVETILE_USABLE.
#pragma once

#if !defined(__CUDACC__) && __has_include(<hip/hip_runtime.h>) && __cplusplus >= 202002L
#include <hip/hip_runtime.h>
#endif

#if __cplusplus < 202002L
#error "Wavetile needs C++20: compile with -std=c++20"
#elif !defined(__HIP__) && !defined(__CUDACC__) && !defined(WAVETILE_GFX9_PRIMITIVES)
#error "Wavetile needs hipcc or nvcc, or else its simulator: link wavetile::sim_gfx942"
#else
#define WAVETILE_USABLE
#endif
