// Quantises ordinary values, which are finite and far from the ends of their range. That takes half
// the instructions of the general way, which would be slower than memory, and gives the same bits.
#pragma once

#include <cstdint>
#include <wavetile/convert/runs.hpp>
#include <wavetile/numeric/scale_rule.hpp>

namespace wavetile::detail::convert {

/// Of a group's largest magnitude. Zeros are common enough to count.
template <class Wide>
WAVETILE_HOST_DEVICE bool is_ordinary(std::uint32_t amax) {
  const bool is_moderate = amax >= code_of(0x1p-40F) && amax < code_of(0x1p60F);
  return amax == 0 || (is_moderate && !is_near_overflow<Wide>(amax));
}

WAVETILE_HOST_DEVICE float saturated(float value) {
#ifdef __CUDA_ARCH__
  return __saturatef(value);
#else
  return fminf(fmaxf(value, 0), 1);
#endif
}

/// FP4's magnitudes are 0.5 apart up to 2, 1 apart up to 4, and 2 apart up to 6. This counts the
/// steps in the last bits of a float, where each addition rounds to even.
WAVETILE_HOST_DEVICE std::uint32_t pack_fp4(const FloatVector& values) {
  constexpr float unit_steps = 0x1p23F;
  std::uint32_t magnitudes = 0;
  std::uint32_t signs = 0;
  WAVETILE_UNROLL
  for (int i = run_length - 1; i >= 0; --i) {
    const float size = fabsf(values[i]);
    float steps = fmaf(saturated(size * 0.5F), 4, unit_steps);
    steps = fmaf(saturated(fmaf(size, 0.5F, -1)), 2, steps);
    steps += saturated(fmaf(size, 0.5F, -2));
    magnitudes = magnitudes * 16 + (code_of(steps) - code_of(unit_steps));
    signs = signs << 4 | code_of(values[i]) >> 28;
  }
  return magnitudes | (signs & 0x88888888);
}

/// The FP8 type whose smallest codes, with their sign, are those of an FP6 type.
template <class T>
using Fp8Like = std::conditional_t<std::is_same_v<T, e2m3>, e4m3, e5m2>;

template <class T>
WAVETILE_HOST_DEVICE auto pack_fp6(const FloatVector& values) {
  constexpr ElementType type = element_type_of<T>;
  const auto largest = bit_cast<float>(float_bits_of(largest_code(type), type));
  const float factor =
      power_of_two(format_of(type).bias - format_of(element_type_of<Fp8Like<T>>).bias);
  FloatVector small;
  WAVETILE_UNROLL
  for (int i = 0; i < run_length; ++i)
    small[i] = fminf(fmaxf(values[i], -largest), largest) * factor;
  const auto bytes = pack<Fp8Like<T>>(small);
  Array<std::uint32_t, 2> words{};
  WAVETILE_UNROLL
  for (int i = 0; i < 2; ++i) {
    const std::uint32_t codes = bytes[i] | (bytes[i] >> 2 & 0x20202020);
    const std::uint32_t pairs = (codes & 0x003f003f) | (codes >> 2 & 0x0fc00fc0);
    add_bits(words, 24 * i, 24, (pairs & 0xfff) | pairs >> 16 << 12);
  }
  return words;
}

/// As `pack`, for values that are not NaN.
template <class T>
WAVETILE_HOST_DEVICE typename Strided<T>::Words pack_numbers(const FloatVector& values) {
  if constexpr (has_conversions<element_type_of<T>> || bits_of<T> == 8 ||
                is_integer(element_type_of<T>)) {
    return pack<T>(values);
  } else if constexpr (bits_of<T> == 4) {
    return {pack_fp4(values)};
  } else if constexpr (has_conversions<element_type_of<Fp8Like<T>>>) {
    return pack_fp6<T>(values);
  } else {
    return pack<T>(values);
  }
}

}  // namespace wavetile::detail::convert
