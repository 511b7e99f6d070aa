// Turns a compiler that can build no kernels into one error.
#pragma once

#include <wavetile/config.hpp>

#if !WAVETILE_CUDA && __has_include(<hip/hip_runtime.h>)
#include <hip/hip_runtime.h>
#endif

// A missing file ends the compilation, as in config.hpp.
#if !defined(__HIP__) && !WAVETILE_CUDA && !defined(WAVETILE_GFX9_PRIMITIVES)
#include "Wavetile needs hipcc or nvcc, or else its simulator: link wavetile::sim_gfx942"
#endif
