// The 4-bit integers, and how a float becomes an integer of any width.
#pragma once

#include <cstdint>
#include <wavetile/numeric/element_type.hpp>
#include <wavetile/numeric/misuse.hpp>

namespace wavetile {
namespace detail {

/// Rounds to nearest, ties to even, and saturates. A NaN becomes zero.
template <ElementType Type>
WAVETILE_HOST_DEVICE std::int32_t nearest_integer(float value) {
  constexpr auto least = static_cast<float>(least_integer(Type));
  // No float is the largest int32.
  constexpr auto most =
      Type == ElementType::int32 ? 0x1.fffffep30F : static_cast<float>(most_integer(Type));
  const float number = magnitude_bits(value) > float_infinity_bits ? 0.0F : value;
  const auto nearest = static_cast<std::int32_t>(__builtin_rintf(min(max(number, least), most)));
  return Type == ElementType::int32 && number > most ? INT32_MAX : nearest;
}

template <ElementType Type>
class Nibble {
 public:
  Nibble() = default;

  /// Rounds to nearest, ties to even, and saturates. A NaN becomes zero.
  WAVETILE_HOST_DEVICE explicit Nibble(float value)
      : bits_(static_cast<std::uint8_t>(nearest_integer<Type>(value) & 15)) {}

  /// Exact, and so implicit.
  WAVETILE_HOST_DEVICE operator float() const {
    return static_cast<float>((bits_ ^ sign_bit) - sign_bit);
  }

  /// Throws std::invalid_argument for more than 4 bits.
  WAVETILE_HOST_DEVICE static constexpr Nibble from_bits(std::uint8_t bits) {
    if (bits > 15) {
      refuse_misuse(
          "wavetile: from_bits takes the code of one 4-bit integer. View bytes that are already "
          "packed as in col_major<uint4>(bytes, k, n)");
    }
    Nibble result{};
    result.bits_ = bits;
    return result;
  }

  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr std::uint8_t bits() const { return bits_; }

 private:
  static constexpr int sign_bit = format_of(Type).is_signed ? 8 : 0;

  std::uint8_t bits_;
};

}  // namespace detail

// One of these takes a byte, but views and DeviceBuffer pack them, from the lowest bit up.

/// From -8 to 7, in two's complement. HIP and CUDA have a vector of this name, so qualify it.
using int4 = detail::Nibble<detail::ElementType::int4>;
/// From 0 to 15. Likewise.
using uint4 = detail::Nibble<detail::ElementType::uint4>;

}  // namespace wavetile
