// The element types of 8 bits and fewer. Each means the same on the host and on every target.
#pragma once

#include <cstdint>
#include <wavetile/numeric/bits.hpp>
#include <wavetile/numeric/element_type.hpp>
#include <wavetile/numeric/misuse.hpp>

#if defined(__HIP_DEVICE_COMPILE__) || defined(__CUDA_ARCH__)
#include <wavetile/numeric/instructions.hpp>
#endif

namespace wavetile {

/// What becomes of a value that is too large for its new type.
enum class Saturation : std::uint8_t {
  finite,  ///< The largest finite value, even for an infinity.
  none,    ///< Infinity, or else NaN. Types that have neither saturate.
};

namespace detail {

template <ElementType Type>
class Minifloat {
 public:
  Minifloat() = default;

  /// Rounds to nearest, ties to even. A NaN becomes zero in a type that has no code for it.
  WAVETILE_HOST_DEVICE explicit Minifloat(float value, Saturation saturation = Saturation::finite)
      : bits_(static_cast<std::uint8_t>(saturation == Saturation::none && overflows(value)
                                            ? overflow_code(value)
                                            : encode(value))) {}

  /// Exact, and so implicit.
  WAVETILE_HOST_DEVICE operator float() const {
#if defined(__HIP_DEVICE_COMPILE__) || defined(__CUDA_ARCH__)
    if constexpr (has_conversions<Type>) return widen_by_instruction<Type>(bits_)[0];
#endif
    const std::uint32_t sign = (bits_ & sign_bit) << (32 - width);
    return bit_cast<float>(sign | decode_magnitude(bits_));
  }

  /// Throws std::invalid_argument for more bits than the type has.
  WAVETILE_HOST_DEVICE static constexpr Minifloat from_bits(std::uint8_t bits) {
    if constexpr (width < 8) {
      if (bits >> width != 0) {
        refuse_misuse(
            "wavetile: from_bits takes the code of one FP6 or FP4 element. View bytes that are "
            "already packed as in row_major<e2m1>(bytes, m, k)");
      }
    }
    Minifloat result{};
    result.bits_ = bits;
    return result;
  }

  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr std::uint8_t bits() const { return bits_; }

 private:
  static constexpr int width = bit_width(Type);
  static constexpr int fraction_bits = format_of(Type).fraction_bits;
  static constexpr int bias = format_of(Type).bias;
  static constexpr Specials specials = format_of(Type).specials;
  static constexpr std::uint32_t sign_bit = 1U << (width - 1);
  static constexpr std::uint32_t largest = largest_code(Type);
  static constexpr std::uint32_t nan_code = specials == Specials::none           ? 0
                                            : specials == Specials::nan_for_zero ? sign_bit
                                                                                 : sign_bit - 1;

  WAVETILE_HOST_DEVICE static std::uint32_t sign_of(float value) {
    return bit_cast<std::uint32_t>(value) >> 31 << (width - 1);
  }

  /// As if exponents had no upper limit.
  WAVETILE_HOST_DEVICE static std::uint32_t round_magnitude(std::uint32_t bits) {
    const int below_normal = max(128 - bias - static_cast<int>(bits >> 23), 0);
    const std::uint32_t significand =
        below_normal > 0 ? (bits & 0x7fffff) | 0x800000 : bits - float_bits_of(0, Type);
    return shift_to_nearest_even(significand, min(23 - fraction_bits + below_normal, 25));
  }

  WAVETILE_HOST_DEVICE static bool overflows(float value) {
    const std::uint32_t bits = magnitude_bits(value);
    return specials != Specials::none && bits <= float_infinity_bits &&
           round_magnitude(bits) > largest;
  }

  WAVETILE_HOST_DEVICE static std::uint32_t overflow_code(float value) {
    return sign_of(value) | (largest + 1);
  }

  WAVETILE_HOST_DEVICE static std::uint32_t encode(float value) {
#if defined(__HIP_DEVICE_COMPILE__) || defined(__CUDA_ARCH__)
    if constexpr (has_conversions<Type>) return narrow_by_instruction<Type>(value, 0.0F);
#endif
    const std::uint32_t bits = magnitude_bits(value);
    const std::uint32_t magnitude = min(round_magnitude(bits), largest);
    const bool has_sign = specials != Specials::nan_for_zero || magnitude != 0;
    return bits > float_infinity_bits ? nan_code : magnitude | (has_sign ? sign_of(value) : 0);
  }

  WAVETILE_HOST_DEVICE static std::uint32_t decode_magnitude(std::uint32_t code) {
    const std::uint32_t magnitude = code % sign_bit;
    const float subnormal = static_cast<float>(magnitude) * power_of_two(1 - bias - fraction_bits);
    const std::uint32_t finite = magnitude >> fraction_bits == 0
                                     ? bit_cast<std::uint32_t>(subnormal)
                                     : float_bits_of(magnitude, Type);
    const bool is_finite = is_fnuz(Type) ? code != nan_code : magnitude <= largest;
    const bool is_infinite = specials == Specials::ieee && magnitude == largest + 1;
    return is_finite ? finite : is_infinite ? float_infinity_bits : float_nan_bits;
  }

  std::uint8_t bits_;
};

}  // namespace detail

/// OCP FP8, as on gfx950 and Hopper. Up to 448, with NaN but no infinity.
using e4m3 = detail::Minifloat<detail::ElementType::e4m3>;
/// OCP FP8: the upper half of an fp16. Up to 57344.
using e5m2 = detail::Minifloat<detail::ElementType::e5m2>;

/// gfx942's FP8, up to 240. There is no -0 or infinity, and a code is half of e4m3's value.
using e4m3_fnuz = detail::Minifloat<detail::ElementType::e4m3_fnuz>;
/// gfx942's FP8, up to 57344. There is no -0 or infinity, and a code is half of e5m2's value.
using e5m2_fnuz = detail::Minifloat<detail::ElementType::e5m2_fnuz>;

// One of these takes a byte, but views and DeviceBuffer pack them, from the lowest bit up.

/// FP6, up to 7.5.
using e2m3 = detail::Minifloat<detail::ElementType::e2m3>;
/// FP6, up to 28.
using e3m2 = detail::Minifloat<detail::ElementType::e3m2>;
/// FP4, up to 6.
using e2m1 = detail::Minifloat<detail::ElementType::e2m1>;

/// An MX scale: 2^(code - 127), or NaN for code 255. It has no sign and no zero.
class e8m0 {
 public:
  e8m0() = default;

  /// The nearest power of two, ties upward. Negative values become NaN, as do zero and those that
  /// are too large unless they saturate. This is not how `quantize` chooses a scale.
  WAVETILE_HOST_DEVICE explicit e8m0(float value, Saturation saturation = Saturation::none)
      : bits_(static_cast<std::uint8_t>(encode(value, saturation))) {}

  /// Exact, and so implicit.
  WAVETILE_HOST_DEVICE operator float() const {
    // Code 0 is a subnormal float, and it shares its one fraction bit with NaN.
    const bool has_fraction = static_cast<std::uint8_t>(bits_ + 1) <= 1;
    return detail::bit_cast<float>(std::uint32_t{bits_} << 23 | (has_fraction ? half_bit : 0));
  }

  WAVETILE_HOST_DEVICE static constexpr e8m0 from_bits(std::uint8_t bits) {
    e8m0 result{};
    result.bits_ = bits;
    return result;
  }

  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr std::uint8_t bits() const { return bits_; }

 private:
  static constexpr std::uint32_t half_bit = 1U << 22;
  static constexpr std::uint32_t nan_code = 255;

  WAVETILE_HOST_DEVICE static std::uint32_t encode(float value, Saturation saturation) {
    const bool saturates = saturation == Saturation::finite;
    const auto bits = detail::bit_cast<std::uint32_t>(value);
    if (detail::magnitude_bits(value) == 0) return saturates ? 0 : nan_code;
    if (bits > detail::float_infinity_bits) return nan_code;
    if (bits <= half_bit) return 0;
    return detail::min((bits + half_bit) >> 23, saturates ? nan_code - 1 : nan_code);
  }

  std::uint8_t bits_;
};

}  // namespace wavetile
