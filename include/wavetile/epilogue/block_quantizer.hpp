// An output with block or MX scales gets the bits that `quantize` would make of its fp32 results.
#pragma once

#include <cstdint>
#include <wavetile/numeric/scale_rule.hpp>

namespace wavetile::detail {

/// For one block of results of an output `E`.
template <class E>
class BlockQuantizer {
  using T = typename E::Element;
  using Scale = typename E::Scale;

 public:
  /// Turns `value(0)` to `value(Count - 1)` into what is rounded to the elements, and returns their
  /// scale. `amax` is the bits of the whole block's largest magnitude.
  template <int Count, class Value>
  WAVETILE_DEVICE static Scale divide(const Value& value, std::uint32_t amax, ScaleRule rule) {
    Scale scale = ordinary_scale(amax, rule);
    auto divisor = static_cast<float>(scale);
    const bool is_extreme = amax >= code_of(0x1p60F) || amax < code_of(0x1p-40F);
    if (is_extreme && divisor != 1) [[unlikely]] {
      scale = choose_scale<Scale>(amax, type, rule);
      divisor = static_cast<float>(scale);
      if (amax < float_infinity_bits) divisor = bring_into_range<Count>(value, amax, divisor);
    }
    const Divider<float> divider(divisor);
    WAVETILE_UNROLL
    for (int i = 0; i < Count; ++i)
      value(i) = std::is_same_v<Scale, e8m0> ? value(i) * divider.reciprocal() : divider(value(i));
    return scale;
  }

 private:
  static constexpr ElementType type = element_type_of<T>;

  /// What `choose_scale` gives for zero, and far from the ends of the range, but with no branch.
  WAVETILE_DEVICE static Scale ordinary_scale(std::uint32_t amax, ScaleRule rule) {
    const auto power = static_cast<Scale>(choose_scale<e8m0>(amax, type, rule));
    if constexpr (std::is_same_v<Scale, float>) {
      const Divider<float> by_largest(bit_cast<float>(largest_bits(type)));
      const float quotient = amax == 0 ? 1 : by_largest(bit_cast<float>(amax));
      return rule == ScaleRule::automatic ? quotient : power;
    }
    return power;
  }

  /// Multiplies all by the power of two that takes the scale to between 1 and 2, and returns that
  /// scale. What would not be finite again once it is dequantised, it holds back.
  template <int Count, class Value>
  WAVETILE_DEVICE static float bring_into_range(const Value& value, std::uint32_t amax,
                                                float scale) {
    const auto power = bit_cast<float>((254U << 23) - (code_of(scale) & float_infinity_bits));
    const float near_one = scale * power;
    const float largest = bit_cast<float>(amax) * power;
    const float quotient = largest / near_one;
    const float kept =
        kept_finite<float, T>(quotient, 0, [&](float narrow) { return narrow * scale; });
    const float limit = kept < quotient ? kept * near_one : largest;
    WAVETILE_UNROLL
    for (int i = 0; i < Count; ++i) value(i) = fminf(fmaxf(value(i) * power, -limit), limit);
    return near_one;
  }
};

}  // namespace wavetile::detail
