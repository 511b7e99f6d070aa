// A value times factors that may be huge and tiny.
#pragma once

#include <wavetile/config.hpp>

namespace wavetile::detail {

WAVETILE_HOST_DEVICE constexpr bool shrinks(float factor) { return factor > -1 && factor < 1; }

WAVETILE_HOST_DEVICE constexpr float scaled_product(float value) { return value; }

/// Neighbours that cancel meet each other first, which cannot leave fp32's range. Those that pull
/// the same way meet the value in turn, which leaves the range only if the result does.
template <class... Factors>
WAVETILE_HOST_DEVICE constexpr float scaled_product(float value, float pending, Factors... rest) {
  if constexpr (sizeof...(rest) > 0) {
    const float factors[] = {rest...};
    WAVETILE_UNROLL
    for (const float factor : factors) {
      const bool cancels = shrinks(pending) != shrinks(factor);
      value *= cancels ? 1.0F : pending;
      pending = cancels ? pending * factor : factor;
    }
  }
  return value * pending;
}

}  // namespace wavetile::detail
