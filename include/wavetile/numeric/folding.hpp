// Folding an MX scale into elements as they are widened to bf16. Where bf16 lacks the range, the
// result is an infinity or a NaN and never a wrong number, so that core/recompute.hpp can find it.
#pragma once

#include <cstdint>
#include <wavetile/numeric/element.hpp>

namespace wavetile::detail {

/// From here on, any narrow element times the scale and times another such element is a normal
/// number. The second is for an operand whose own scales come later.
inline constexpr float least_folded_scale = 0x1p-92F;

/// Blocks of zeros, which quantising gives the least scale of all, fold as they are. The NaN is one
/// in both halves of its word too.
WAVETILE_HOST_DEVICE float scale_to_fold(float scale, bool has_nonzero) {
  return scale < least_folded_scale && has_nonzero ? bit_cast<float>(0x7fffffffU) : scale;
}

/// All but the sign bits, in word `index` of a stream of codes.
template <class T>
WAVETILE_HOST_DEVICE constexpr std::uint32_t magnitude_mask(int index) {
  if (bits_of<T> != 6) return bits_of<T> == 8 ? 0x7f7f7f7f : 0x77777777;
  return static_cast<std::uint32_t>(0x7df7df7df7df7dfULL >> (index * 32 % 6));
}

template <class T, int Count, class Words>
WAVETILE_HOST_DEVICE bool has_nonzero(const Words& codes) {
  std::uint32_t magnitudes = 0;
  WAVETILE_UNROLL
  for (int i = 0; i < Count; ++i) magnitudes |= codes[i] & magnitude_mask<T>(i);
  return magnitudes != 0;
}

}  // namespace wavetile::detail
