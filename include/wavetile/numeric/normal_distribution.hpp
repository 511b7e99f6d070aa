// The standard normal distribution, for Gelu and its gradient.
#pragma once

#include <wavetile/numeric/fast_math.hpp>

namespace wavetile::detail {

/// Here both functions have underflowed to zero.
inline constexpr float end_of_tail = 14.5F;

/// Phi(-t) for t from 0 to `end_of_tail`, by a weighted minimax fit of its logarithm.
WAVETILE_HOST_DEVICE float normal_tail(float t) {
  float sum = -3.55715102e-09F;
  sum = sum * t + 1.81437699e-07F;
  sum = sum * t - 3.62836113e-06F;
  sum = sum * t + 3.52735224e-05F;
  sum = sum * t - 1.49769781e-04F;
  sum = sum * t - 2.36006294e-04F;
  sum = sum * t + 7.19028246e-03F;
  sum = sum * t - 5.25754541e-02F;
  sum = sum * t - 4.59186345e-01F;
  sum = sum * t - 1.15110707F;
  return fast_exp2(sum * t - 1.0F);
}

/// phi(t) = e^(-t^2 / 2) / sqrt(2 pi).
WAVETILE_HOST_DEVICE float normal_density(float t) {
  constexpr float half_log2_of_e = 0.721347520F;
  constexpr float peak = 0.398942280F;
  return peak * fast_exp2(-half_log2_of_e * t * t);
}

}  // namespace wavetile::detail
