// Functions that are one or two instructions on a GPU. They are good to 2 ulp; results below
// 2^-126 may flush to zero.
#pragma once

#include <wavetile/config.hpp>

namespace wavetile::detail {

WAVETILE_HOST_DEVICE float fast_exp2(float x) {
#if defined(__HIP_DEVICE_COMPILE__)
  return __builtin_amdgcn_exp2f(x);
#elif defined(__CUDA_ARCH__)
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return __builtin_exp2f(x);
#endif
}

WAVETILE_HOST_DEVICE float fast_reciprocal(float x) {
#if defined(__HIP_DEVICE_COMPILE__)
  return __builtin_amdgcn_rcpf(x);
#elif defined(__CUDA_ARCH__)
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return 1.0F / x;
#endif
}

/// max(x, floor), and a NaN for a NaN.
WAVETILE_HOST_DEVICE float at_least(float x, float floor) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(floor));
  return x;
#else
  return x < floor ? floor : x;
#endif
}

/// min(x, ceiling), likewise.
WAVETILE_HOST_DEVICE float at_most(float x, float ceiling) { return -at_least(-x, -ceiling); }

WAVETILE_HOST_DEVICE float positive_part(float x) { return at_least(x, 0.0F); }

/// min(|x|, limit), and `limit` for a NaN.
WAVETILE_HOST_DEVICE float magnitude_up_to(float x, float limit) {
#if defined(__CUDA_ARCH__)
  return fminf(fabsf(x), limit);
#else
  return __builtin_fminf(__builtin_fabsf(x), limit);
#endif
}

}  // namespace wavetile::detail
