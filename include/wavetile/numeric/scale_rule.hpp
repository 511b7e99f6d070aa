// How quantisation chooses the scale of a group of elements, from their largest magnitude.
#pragma once

#include <cstdint>
#include <wavetile/numeric/element.hpp>

namespace wavetile {

/// Here amax is the group's largest magnitude, and `largest` that of the element type.
enum class ScaleRule : std::uint8_t {
  automatic,  ///< `ocp` for MX, and amax / largest for float scales.
  ocp,        ///< 2^(floor(log2 amax) - floor(log2 largest)). The largest values may saturate.
  round_up,   ///< 2^ceil(log2(amax / largest)). Nothing saturates.
  given,      ///< The scales are read, and not chosen.
};

namespace detail {

/// `amax` is the bits of a float. A group that holds an infinity or a NaN gets NaN.
template <class Scale>
WAVETILE_HOST_DEVICE Scale choose_scale(std::uint32_t amax, ElementType type, ScaleRule rule) {
  const bool is_finite = amax < float_infinity_bits;
  const std::uint32_t largest = largest_bits(type);
  if (std::is_same_v<Scale, float> && rule == ScaleRule::automatic && is_finite) {
    const float scale = max(bit_cast<float>(amax) / bit_cast<float>(largest), 0x1p-126F);
    // A scale that was rounded up can carry float's largest values past its range.
    const bool overflows = magnitude_bits(scale * bit_cast<float>(largest)) == float_infinity_bits;
    return Scale(amax == 0 ? 1 : bit_cast<float>(code_of(scale) - (overflows ? 1 : 0)));
  }
  // From the bits, since log2 can round up just below a power of two. A fraction that would
  // saturate carries into the exponent.
  const std::uint32_t rounded = amax + (rule == ScaleRule::round_up ? ~largest & 0x7fffff : 0);
  const int exponent = static_cast<int>(rounded >> 23) - static_cast<int>(largest >> 23);
  constexpr int nan = 255;
  return Scale(
      e8m0::from_bits(static_cast<std::uint8_t>(is_finite ? max(exponent + 127, 0) : nan)));
}

/// Divides by a scale that is far from the ends of the range, as are the quotients.
template <class Scale>
class Divider {
 public:
  Divider() = default;

  WAVETILE_HOST_DEVICE explicit Divider(Scale scale) : scale_(scale) {
    if constexpr (std::is_same_v<Scale, e8m0>) {
      reciprocal_ = bit_cast<float>(std::uint32_t{254U - scale.bits()} << 23);
    } else {
      reciprocal_ = 1 / scale;
    }
  }

  /// One correction rounds a quotient correctly (Brisebarre, Muller and Raina, 2004). These signs
  /// keep that of a zero.
  [[nodiscard]] WAVETILE_HOST_DEVICE float operator()(float value) const {
    const float quotient = value * reciprocal_;
    if constexpr (std::is_same_v<Scale, e8m0>) {
      return quotient;
    } else {
      return __builtin_fmaf(-__builtin_fmaf(quotient, scale_, -value), reciprocal_, quotient);
    }
  }

  [[nodiscard]] WAVETILE_HOST_DEVICE float reciprocal() const { return reciprocal_; }
  [[nodiscard]] WAVETILE_HOST_DEVICE float scale() const { return static_cast<float>(scale_); }

 private:
  Scale scale_{};
  float reciprocal_ = 0;
};

/// Rounding at most doubles a value, so only one in the top two binades of its type can overflow.
template <class Wide>
WAVETILE_HOST_DEVICE bool is_near_overflow(std::uint32_t magnitude) {
  return magnitude >= code_of(power_of_two(format_of(element_type_of<Wide>).bias - 1));
}

/// `quotient` stands for a finite Wide, and `dequantize` leads back there. Where it would lead from
/// the nearest Narrow to an infinity, this gives the next Narrow toward `zero` in its place.
template <class Wide, class Narrow, class Dequantize>
WAVETILE_HOST_DEVICE float kept_finite(float quotient, float zero, Dequantize dequantize) {
  const auto nearest = static_cast<float>(narrowed<Narrow>(quotient));
  const auto restored = static_cast<float>(static_cast<Wide>(dequantize(nearest)));
  if (magnitude_bits(restored) != float_infinity_bits) return quotient;
  const float direction = nearest > zero ? -1 : 1;
  if constexpr (is_integer(element_type_of<Narrow>)) {
    return nearest + direction;
  } else {
    const std::uint32_t code = code_of(narrowed<Narrow>(bit_cast<float>(magnitude_bits(nearest))));
    const bool shrinks = nearest * direction < 0;
    return static_cast<float>(from_code<Narrow>(shrinks ? code - 1 : code + 1)) *
           (shrinks ? -direction : direction);
  }
}

}  // namespace detail
}  // namespace wavetile
