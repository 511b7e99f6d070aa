// From the type that an operand has in memory to the one that the target multiplies. It is exact,
// except that weights with group scales may be rounded once.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/gfx9/source/weights.hpp>
#include <wavetile/gfx9/target/wave.hpp>

namespace wavetile::detail::gfx9 {

/// Four OCP e4m3 codes as the FNUZ codes of half their values. Only -0 and the NaNs differ.
WAVETILE_DEVICE std::uint32_t as_halved_fnuz(std::uint32_t codes) {
  constexpr std::uint32_t ones = 0x01010101;
  const std::uint32_t magnitudes = codes & 0x7f * ones;
  const std::uint32_t is_nan = (magnitudes + ones) >> 7 & ones;
  const std::uint32_t signs_of_nonzero = codes & (magnitudes + 0x7f * ones) & 0x80 * ones;
  return (magnitudes + is_nan) | signs_of_nonzero;
}

/// An MX scale times 2^`Exponent`, for a run of `From`. NaN becomes an infinity, as the largest
/// scales do, and such sums are computed again.
template <class From, int Exponent>
WAVETILE_DEVICE Twice folded_scale(std::uint32_t code) {
  const float scale =
      __builtin_ldexpf(power_of_two(Exponent - 127), static_cast<std::uint8_t>(code));
  // That conversion takes the scale itself, so no packed multiply follows.
  if constexpr (std::is_same_v<From, e2m1> && has_conversions<ElementType::e2m1>)
    return {scale, scale};
  return twice(scale);
}

/// Word `index` of the result for a run of `From`.
template <class From, class To, Scaling S, ScaleUse Use, class Codes>
WAVETILE_DEVICE std::uint32_t recoded_word(const Codes& run, int index,
                                           [[maybe_unused]] const Group& group) {
  [[maybe_unused]] const Twice& scale = group.scale;
  if constexpr (std::is_same_v<From, To>) {
    return run[index];
  } else if constexpr (std::is_same_v<To, e4m3_fnuz>) {
    return as_halved_fnuz(run[index]);
  } else if constexpr (std::is_same_v<To, float>) {
    return code_of((element_of<From>(run, index) - group.zero) * scale[0]);
  } else if constexpr (has_groups(S) || is_integer(element_type_of<From>)) {
    return weights_in<From, To, S, Use>(run, index, group);
  } else if constexpr (converts_runs<From>) {
    return narrow_pair<To>(element_of<From>(run, 2 * index) * scale[0],
                           element_of<From>(run, 2 * index + 1) * scale[1]);
  } else if constexpr (std::is_same_v<From, e2m1> && std::is_same_v<To, fp16>) {
    return halves_of_fp4(run[index / 4], index % 4);
#if defined(__gfx950__)
  } else if constexpr (std::is_same_v<From, e2m1>) {
    return widen_fp4<To>(run[index / 4], index % 4, scale[0]);
#elif defined(__gfx942__)
  } else if constexpr (std::is_same_v<From, e2m1>) {
    return bf16s_of_fp4<false>(run[index / 4], index % 4, scale[0]);
#endif
  } else if constexpr (std::is_same_v<To, bf16>) {
    const Array<float, 2> values = floats_in<From>(run, index);
    return code_of(values[0] * scale[0]) >> 16 | (code_of(values[1] * scale[1]) & 0xffff0000);
  } else {
    return halves_of<From>(bits_at(run, 2 * index * bits_of<From>, 2 * bits_of<From>));
  }
}

}  // namespace wavetile::detail::gfx9
