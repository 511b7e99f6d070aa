// The builtins that convert FP8, FP6 and FP4, in the target's own encoding.
#pragma once

#include <cmath>
#include <cstdint>
#include <wavetile/numeric/codes.hpp>
#include <wavetile/sim/target.hpp>

namespace wavetile::sim::detail {

using FloatPair = wavetile::detail::Array<float, 2>;

/// Puts two codes in part `part` of `old`. FP8 does not saturate. Whether a value just above the
/// largest still rounds down to it is not published, so here it does not.
template <ElementType Type>
std::uint32_t narrow_into(std::uint32_t old, int part, float first, float second) {
  using T = wavetile::detail::ElementOf<Type>;
  constexpr int bits = bit_width(Type);
  const auto code = [](float value) -> std::uint32_t {
    const bool overflows = std::fabs(value) > T::from_bits(largest_code(Type));
    return T(overflows ? value * HUGE_VALF : value, Saturation::none).bits();
  };
  const std::uint32_t mask = ((1U << 2 * bits) - 1) << 2 * bits * part;
  return (old & ~mask) | (code(first) | code(second) << bits) << 2 * bits * part;
}

template <ElementType Type>
FloatPair widen_from(std::uint32_t codes, int part, float factor = 1) {
  using T = wavetile::detail::ElementOf<Type>;
  codes >>= 2 * bit_width(Type) * part;
  return {wavetile::detail::from_code<T>(codes) * factor,
          wavetile::detail::from_code<T>(codes >> bit_width(Type)) * factor};
}

/// These instructions use only the exponent of their scale.
inline float exponent_of(float scale) {
  return e8m0::from_bits(wavetile::detail::code_of(scale) >> 23);
}

using SixWords = wavetile::detail::Array<std::uint32_t, 6>;

/// Callable as the builtin that rounds 32 floats, taking them from its two inputs in turn.
template <ElementType Type>
struct NarrowToFp6 {
  template <class Floats>
  SixWords operator()(Floats even, Floats odd, float scale) const {
    static_assert(sizeof(Floats) == 64, "wrong operand size");
    require_instruction("v_cvt_scalef32_2xpk16 of fp6", Arch::gfx950);
    SixWords words{};
    for (int i = 0; i < 16; ++i) {
      const float divisor = exponent_of(scale);
      add_bits(words, 12 * i, 12, narrow_into<Type>(0, 0, even[i] / divisor, odd[i] / divisor));
    }
    return words;
  }
};

template <ElementType Type>
struct WidenFp6 {
  wavetile::detail::Array<float, 32> operator()(SixWords words, float scale) const {
    require_instruction("v_cvt_scalef32_pk32 of fp6", Arch::gfx950);
    wavetile::detail::Array<float, 32> values{};
    for (int i = 0; i < 32; ++i) {
      values[i] = wavetile::detail::ElementOf<Type>::from_bits(bits_at(words, 6 * i, 6)) *
                  exponent_of(scale);
    }
    return values;
  }
};

/// Callable as the builtin that widens one byte of FP4 to two fp16 or bf16.
template <class To>
struct WidenFp4 {
  std::uint32_t operator()(std::uint32_t codes, float scale, int byte) const {
    require_instruction("v_cvt_scalef32_pk of fp4 to 16 bits", Arch::gfx950);
    const FloatPair values = widen_from<ElementType::e2m1>(codes, byte, exponent_of(scale));
    return To(values[0]).bits() | std::uint32_t{To(values[1]).bits()} << 16;
  }
};

namespace builtins {

inline constexpr WidenFp4<fp16> __builtin_amdgcn_cvt_scalef32_pk_f16_fp4;
inline constexpr WidenFp4<bf16> __builtin_amdgcn_cvt_scalef32_pk_bf16_fp4;
inline constexpr NarrowToFp6<ElementType::e2m3> __builtin_amdgcn_cvt_scalef32_2xpk16_fp6_f32;
inline constexpr NarrowToFp6<ElementType::e3m2> __builtin_amdgcn_cvt_scalef32_2xpk16_bf6_f32;
inline constexpr WidenFp6<ElementType::e2m3> __builtin_amdgcn_cvt_scalef32_pk32_f32_fp6;
inline constexpr WidenFp6<ElementType::e3m2> __builtin_amdgcn_cvt_scalef32_pk32_f32_bf6;

inline std::uint32_t __builtin_amdgcn_cvt_pk_fp8_f32(float first, float second, std::uint32_t old,
                                                     bool is_high) {
  require_instruction("v_cvt_pk_fp8_f32", Arch::gfx942);
  return narrow_into<fp8>(old, is_high ? 1 : 0, first, second);
}

inline std::uint32_t __builtin_amdgcn_cvt_pk_bf8_f32(float first, float second, std::uint32_t old,
                                                     bool is_high) {
  require_instruction("v_cvt_pk_bf8_f32", Arch::gfx942);
  return narrow_into<bf8>(old, is_high ? 1 : 0, first, second);
}

inline FloatPair __builtin_amdgcn_cvt_pk_f32_fp8(std::uint32_t codes, bool is_high) {
  require_instruction("v_cvt_pk_f32_fp8", Arch::gfx942);
  return widen_from<fp8>(codes, is_high ? 1 : 0);
}

inline FloatPair __builtin_amdgcn_cvt_pk_f32_bf8(std::uint32_t codes, bool is_high) {
  require_instruction("v_cvt_pk_f32_bf8", Arch::gfx942);
  return widen_from<bf8>(codes, is_high ? 1 : 0);
}

inline std::uint32_t __builtin_amdgcn_cvt_scalef32_pk_fp4_f32(std::uint32_t old, float first,
                                                              float second, float scale, int byte) {
  require_instruction("v_cvt_scalef32_pk_fp4_f32", Arch::gfx950);
  return narrow_into<ElementType::e2m1>(old, byte, first / exponent_of(scale),
                                        second / exponent_of(scale));
}

inline FloatPair __builtin_amdgcn_cvt_scalef32_pk_f32_fp4(std::uint32_t codes, float scale,
                                                          int byte) {
  require_instruction("v_cvt_scalef32_pk_f32_fp4", Arch::gfx950);
  return widen_from<ElementType::e2m1>(codes, byte, exponent_of(scale));
}

/// With a NaN among them, the least of the others.
inline float __builtin_amdgcn_fmed3f(float x, float y, float z) {
  if (std::isnan(x) || std::isnan(y) || std::isnan(z)) return std::fmin(std::fmin(x, y), z);
  return std::fmax(std::fmin(x, y), std::fmin(std::fmax(x, y), z));
}

}  // namespace builtins
}  // namespace wavetile::sim::detail
