// From the type that an operand has in memory to the one that the target multiplies. It is exact,
// except that weights with group scales may be rounded once.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/gfx9/target/wave.hpp>
#include <wavetile/problem/route.hpp>

namespace wavetile::detail::gfx9 {

/// Four OCP e4m3 codes as the FNUZ codes of half their values. Only -0 and the NaNs differ.
WAVETILE_DEVICE std::uint32_t as_halved_fnuz(std::uint32_t codes) {
  constexpr std::uint32_t ones = 0x01010101;
  const std::uint32_t magnitudes = codes & 0x7f * ones;
  const std::uint32_t is_nan = (magnitudes + ones) >> 7 & ones;
  const std::uint32_t signs_of_nonzero = codes & (magnitudes + 0x7f * ones) & 0x80 * ones;
  return (magnitudes + is_nan) | signs_of_nonzero;
}

/// What the elements of one block or group share. The scale is 1 unless it is applied here.
struct Group {
  Twice scale;
  float zero;
};

/// The lower or upper nibble of each byte.
WAVETILE_DEVICE std::uint32_t nibbles(std::uint32_t codes, int which) {
  return codes >> 4 * which & 0x0f0f0f0f;
}

WAVETILE_DEVICE std::uint32_t halves_twice(float value) {
  return code_of(fp16(value)) * 0x00010001U;
}

/// Byte `i` of a word of FP4, as two fp16. Their lower bytes are zeros, and a table has the upper.
WAVETILE_DEVICE std::uint32_t halves_of_fp4(std::uint32_t codes, int i) {
#if defined(__gfx950__)
  return widen_fp4<fp16>(codes, i, 1.0F);
#else
  const auto upper_bytes = [&](int which) WAVETILE_INLINE_LAMBDA {
    return __builtin_amdgcn_perm(0x46444240, 0x3e3c3800, codes >> 4 * which & 0x07070707) |
           (codes << 4 * (1 - which) & 0x80808080);
  };
  return __builtin_amdgcn_perm(upper_bytes(1), upper_bytes(0), 0x040c000c + i * 0x01000100);
#endif
}

/// Byte `i` of a word of unsigned nibbles, less `zero` and times `scale`, as two fp16. Where they
/// lie, the nibbles are subnormals, which one FMA takes to 2^-9 of their exact differences.
WAVETILE_DEVICE std::uint32_t halves_of_nibbles(std::uint32_t codes, int i, float zero,
                                                float scale) {
  const std::uint32_t subnormals =
      __builtin_amdgcn_perm(codes & 0xf0f0f0f0, codes & 0x0f0f0f0f, 0x0c040c00 + i * 0x00010001);
  constexpr std::uint32_t raise =
      (halves_of_power(15) & 0xffff) | (halves_of_power(11) & 0xffff0000);
  return multiply_halves(multiply_add_halves(subnormals, raise, halves_twice(zero * -0x1p-9F)),
                         halves_twice(scale * 0x1p9F));
}

/// Two floats whose last bit is 0, rounded to the nearest bf16, or else not finite.
WAVETILE_DEVICE std::uint32_t rounded_bf16s(Array<float, 2> values) {
#if defined(__gfx950__)
  return narrow_pair<bf16>(values[0], values[1]);
#else
  // Beside 2^16 times itself, a value keeps just the bits of a bf16 (Veltkamp).
  WAVETILE_UNROLL
  for (float& value : values.items) value = __builtin_fmaf(value, -0x1p16F, value * 65537.0F);
  return halves(code_of(values[0]), code_of(values[1]), 1);
#endif
}

/// Pair `index` of a run, as floats.
template <class From, class Codes>
WAVETILE_DEVICE Array<float, 2> floats_in(const Codes& run, int index) {
  if constexpr (std::is_same_v<From, e2m1> && !has_conversions<ElementType::e2m1>) {
    return floats_of_halves(halves_of_fp4(run[index / 4], index % 4));
  } else if constexpr (std::is_same_v<From, uint4>) {
    // A whole byte converts in one instruction.
    const auto at = [&](int which) WAVETILE_INLINE_LAMBDA {
      return static_cast<float>(as_whole(nibbles(run[index / 4], which)) >> index % 4 * 8 & 0xff);
    };
    return {at(0), at(1)};
  } else {
    return floats_of<From>(bits_at(run, 2 * index * bits_of<From>, 2 * bits_of<From>));
  }
}

/// Pair `index` of a run of integers or of elements with group scales, as fp16 or bf16.
template <class From, class To, Scaling S, ScaleUse Use, class Codes>
WAVETILE_DEVICE std::uint32_t weights_in(const Codes& run, int index, const Group& group) {
  constexpr bool is_scaled = Use == ScaleUse::dequantized;
  constexpr bool is_fp16 = std::is_same_v<To, fp16> && has_exact_differences(S);
  constexpr bool has_fp16_scale = !is_scaled || scale_type(S) == ElementType::fp16;
  constexpr bool is_fp4 = std::is_same_v<From, e2m1> && !has_zeros(S);
  if constexpr (std::is_same_v<From, int4>) {
    const auto codes = slice_of<1>(run, index / 4);
    return weights_in<uint4, To, S, Use>(Words<1>{codes[0] ^ 0x88888888}, index % 4,
                                         {group.scale, group.zero + 8});
  } else if constexpr (std::is_same_v<From, uint4> && is_fp16 && has_fp16_scale) {
    return halves_of_nibbles(run[index / 4], index % 4, group.zero, group.scale[0]);
  } else if constexpr (is_fp4 && is_fp16 &&
                       (has_fp16_scale || scale_type(S) == ElementType::e4m3)) {
    const std::uint32_t pair = halves_of_fp4(run[index / 4], index % 4);
    return is_scaled ? multiply_halves(pair, halves_twice(group.scale[0])) : pair;
  } else {
    Array<float, 2> values = floats_in<From>(run, index);
    WAVETILE_UNROLL
    for (int i = 0; i < 2; ++i) {
      // With an integer zero, all of this is exact.
      values[i] = has_exact_differences(S) && !is_fp4
                      ? __builtin_fmaf(values[i], group.scale[i], -group.zero * group.scale[0])
                      : (values[i] - group.zero) * group.scale[i];
    }
    if constexpr (std::is_same_v<To, fp16> || !has_exact_differences(S)) {
      return narrow_pair<To>(values[0], values[1]);
    } else if constexpr (is_scaled && is_half(scale_type(S))) {
      return rounded_bf16s(values);
    } else {
      return halves(code_of(values[0]), code_of(values[1]), 1);
    }
  }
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
#endif
  } else if constexpr (std::is_same_v<To, bf16>) {
    const Array<float, 2> values = floats_in<From>(run, index);
    return code_of(values[0] * scale[0]) >> 16 | (code_of(values[1] * scale[1]) & 0xffff0000);
  } else {
    return halves_of<From>(bits_at(run, 2 * index * bits_of<From>, 2 * bits_of<From>));
  }
}

}  // namespace wavetile::detail::gfx9
