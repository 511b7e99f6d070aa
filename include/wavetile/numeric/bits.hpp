#pragma once

#include <cstdint>
#include <wavetile/config.hpp>

namespace wavetile::detail {

// std::bit_cast is a host function to nvcc.
template <class To, class From>
WAVETILE_HOST_DEVICE constexpr To bit_cast(const From& from) {
  return __builtin_bit_cast(To, from);
}

inline constexpr std::uint32_t float_infinity_bits = 0x7f800000;
inline constexpr std::uint32_t float_nan_bits = 0x7fc00000;

/// These order as the magnitudes do, with NaN above infinity.
WAVETILE_HOST_DEVICE constexpr std::uint32_t magnitude_bits(float value) {
  return bit_cast<std::uint32_t>(value) & 0x7fffffff;
}

WAVETILE_HOST_DEVICE constexpr float power_of_two(int exponent) {
  return bit_cast<float>(static_cast<std::uint32_t>(127 + exponent) << 23);
}

WAVETILE_HOST_DEVICE constexpr std::uint32_t shift_to_nearest_even(std::uint32_t bits, int shift) {
  const std::uint32_t lowest_kept = (bits >> shift) & 1U;
  return (bits + (1U << (shift - 1)) - 1 + lowest_kept) >> shift;
}

}  // namespace wavetile::detail
