// Widens pairs of quantised weights to fp16 or bf16, in few instructions. Each function computes
// some words that its neighbours need too, and the compiler shares those.
#pragma once

#include <wavetile/gfx9/target/wave.hpp>
#include <wavetile/numeric/packed.hpp>
#include <wavetile/problem/route.hpp>

namespace wavetile::detail::gfx9 {

/// What the elements of one block or group share. The scale is 1 unless it is applied here.
struct Group {
  Twice scale;
  float zero;
  /// The scale's own code, in the low bits.
  std::uint32_t code;
};

/// What `nibbles` adds to each, so that none is negative.
template <class T>
inline constexpr float nibble_offset = std::is_same_v<T, int4> ? 8 : 0;

/// The lower or upper nibble of each byte, where it lies.
template <class T>
WAVETILE_DEVICE std::uint32_t nibbles(std::uint32_t codes, int which) {
  const std::uint32_t ones = 0x01010101U << 4 * which;
  if constexpr (std::is_same_v<T, uint4>) return codes & 15 * ones;
  return select_bits(codes, 7 * ones, 8 * ones);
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

/// Byte `i` of a word of integers, less the zero and times the scale, as two fp16. Where they lie,
/// the nibbles are subnormals, which one FMA takes to 2^-9 of their exact differences.
template <class T>
WAVETILE_DEVICE std::uint32_t halves_of_nibbles(std::uint32_t codes, int i, const Group& group) {
  const std::uint32_t subnormals = __builtin_amdgcn_perm(nibbles<T>(codes, 1), nibbles<T>(codes, 0),
                                                         0x0c040c00 + i * 0x00010001);
  constexpr std::uint32_t raise =
      (halves_of_power(15) & 0xffff) | (halves_of_power(11) & 0xffff0000);
  const float zero = std::is_same_v<T, int4> ? group.zero + nibble_offset<T> : group.zero;
  const std::uint32_t minus_zero =
      multiply_halves(halves_twice(zero), halves_of_power(-9) | 0x80008000);
  return multiply_halves(multiply_add_halves(subnormals, raise, minus_zero),
                         multiply_halves(halves_twice(group.scale[0]), halves_of_power(9)));
}

/// Two floats whose last bits are 0, so that their upper halves are the nearest bf16, or else are
/// not finite. Beside 2^16 times itself, a value keeps just those bits (Veltkamp).
WAVETILE_DEVICE Twice with_bits_of_bf16(const Twice& values) {
  return multiply_add(values, {-0x1p16F, -0x1p16F},
                      multiply_add(values, {65537, 65537}, {-0.0F, -0.0F}));
}

/// Two floats as bf16. Unless it `Rounds`, they are so already.
template <bool Rounds>
WAVETILE_DEVICE std::uint32_t as_bf16s(Twice values) {
#if defined(__gfx950__)
  return narrow_pair<bf16>(values[0], values[1]);
#else
  if constexpr (Rounds) values = with_bits_of_bf16(values);
  return halves(code_of(values[0]), code_of(values[1]), 1);
#endif
}

#if defined(__gfx942__) || defined(__gfx950__)
/// As `halves_of_nibbles`, for bf16. The first 16 codes of FP8 lie evenly apart, and are converted
/// two at a time.
template <class T, bool Rounds>
WAVETILE_DEVICE std::uint32_t bf16s_of_nibbles(std::uint32_t codes, int i, const Group& group) {
  constexpr bool is_fnuz = has_conversions<ElementType::e4m3_fnuz>;
  const float step = group.scale[0] * (is_fnuz ? 0x1p10F : 0x1p9F);
  const float start = -(group.zero + nibble_offset<T>)*group.scale[0];
  const auto weight = [&](int which) WAVETILE_INLINE_LAMBDA {
    const std::uint32_t bytes = nibbles<T>(codes >> 4 * which, 0);
    const auto steps = bit_cast<Twice>(i < 2 ? __builtin_amdgcn_cvt_pk_f32_fp8(bytes, false)
                                             : __builtin_amdgcn_cvt_pk_f32_fp8(bytes, true));
    const Twice weights = multiply_add(steps, {step, step}, {start, start});
    return (Rounds && is_fnuz ? with_bits_of_bf16(weights) : weights)[i % 2];
  };
  return as_bf16s<false>({weight(0), weight(1)});
}
#endif

#if defined(__gfx942__)
/// Byte `i` of a word of FP4, times the scale, as two bf16. A table has each magnitude as a
/// negative FNUZ code, whose sign is then kept or not. That of 0 has none, since it would be NaN.
template <bool Rounds, bool Doubles = false>
WAVETILE_DEVICE std::uint32_t bf16s_of_fp4(std::uint32_t codes, int i, float scale) {
  constexpr std::uint32_t low = 0xc4c0b800 + (Doubles ? 0x08080800 : 0);
  constexpr std::uint32_t high = 0xd4d0ccc8 + (Doubles ? 0x08080808 : 0);
  const auto weight = [&](int which) WAVETILE_INLINE_LAMBDA {
    const std::uint32_t bytes = __builtin_amdgcn_perm(high, low, codes >> 4 * which & 0x07070707) &
                                (codes << 4 * (1 - which) | 0x7f7f7f7f);
    const auto values = bit_cast<Twice>(i < 2 ? __builtin_amdgcn_cvt_pk_f32_fp8(bytes, false)
                                              : __builtin_amdgcn_cvt_pk_f32_fp8(bytes, true));
    // Clang may swap the operands of a plain product, and then puts a no-op behind each.
    const Twice weights = multiply_add({scale, scale}, values, {0, 0});
    return (Rounds ? with_bits_of_bf16(weights) : weights)[i % 2];
  };
  return as_bf16s<false>({weight(0), weight(1)});
}

/// Half of an OCP e4m3 is what its code means in FNUZ, except for -0 and the NaNs. Their last bit
/// tells those apart.
WAVETILE_DEVICE float half_of_e4m3(std::uint32_t code) {
  const float half = bit_cast<Twice>(__builtin_amdgcn_cvt_pk_f32_fp8(code, false))[0];
  return __builtin_fabsf(half) < 240 ? half : bit_cast<float>(0U - code % 2);
}
#endif

/// Pair `index` of a run, as floats.
template <class From, class Codes>
WAVETILE_DEVICE Twice floats_in(const Codes& run, int index) {
  if constexpr (std::is_same_v<From, e2m1> && !has_conversions<ElementType::e2m1>) {
    return floats_of_halves(halves_of_fp4(run[index / 4], index % 4));
  } else {
    return floats_of<From>(bits_at(run, 2 * index * bits_of<From>, 2 * bits_of<From>));
  }
}

/// Pair `index` of a run of integers, or of elements with group scales.
template <class From, class To, Scaling S, ScaleUse Use, class Codes>
WAVETILE_DEVICE std::uint32_t weights_in(const Codes& run, int index, const Group& group) {
  constexpr bool is_scaled = Use == ScaleUse::dequantized;
  constexpr bool is_fp16 = std::is_same_v<To, fp16>;
  constexpr bool has_fp16_scale = !is_scaled || scale_type(S) == ElementType::fp16;
  constexpr bool is_nibble =
      is_integer(element_type_of<From>) && bits_of<From> == 4 && has_exact_differences(S);
  constexpr bool is_fp4 = std::is_same_v<From, e2m1> && !has_zeros(S);
  constexpr bool rounds = is_scaled && is_half(scale_type(S));
  if constexpr (is_nibble && is_fp16 && has_fp16_scale) {
    return halves_of_nibbles<From>(run[index / 4], index % 4, group);
#if defined(__gfx942__) || defined(__gfx950__)
  } else if constexpr (is_nibble && !is_fp16) {
    return bf16s_of_nibbles<From, rounds>(run[index / 4], index % 4, group);
#endif
#if defined(__gfx942__)
  } else if constexpr (is_fp4 && !is_fp16 && is_scaled && scale_type(S) == ElementType::e4m3) {
    return bf16s_of_fp4<false, true>(run[index / 4], index % 4, half_of_e4m3(group.code));
  } else if constexpr (is_fp4 && !is_fp16) {
    return bf16s_of_fp4<rounds>(run[index / 4], index % 4, group.scale[0]);
#endif
  } else if constexpr (is_fp4 && is_fp16 &&
                       (has_fp16_scale || scale_type(S) == ElementType::e4m3)) {
    const std::uint32_t pair = halves_of_fp4(run[index / 4], index % 4);
    return is_scaled ? multiply_halves(pair, halves_twice(group.scale[0])) : pair;
  } else {
    Twice values = floats_in<From>(run, index);
    WAVETILE_UNROLL
    for (int i = 0; i < 2; ++i) {
      // With an integer zero, all of this is exact.
      values[i] = has_zeros(S) && has_exact_differences(S)
                      ? __builtin_fmaf(values[i], group.scale[i], -group.zero * group.scale[0])
                      : (values[i] - group.zero) * group.scale[i];
    }
    if constexpr (is_fp16 || !has_exact_differences(S))
      return narrow_pair<To>(values[0], values[1]);
    return as_bf16s<rounds>(values);
  }
}

}  // namespace wavetile::detail::gfx9
