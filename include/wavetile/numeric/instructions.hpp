// The instructions that convert elements of 8 bits or fewer, where this compiler pass has them.
#pragma once

#include <cstdint>
#include <wavetile/numeric/bits.hpp>
#include <wavetile/numeric/element_type.hpp>
#include <wavetile/numeric/half.hpp>

namespace wavetile::detail {

#if defined(__gfx942__) || defined(__gfx950__)

// The same builtins mean FNUZ on gfx942 and OCP on gfx950.
#if defined(__gfx942__)
template <ElementType Type>
inline constexpr bool has_conversions = is_fnuz(Type);
#else
template <ElementType Type>
inline constexpr bool has_conversions = is_ocp_fp8(Type) || (is_narrow(Type) && is_packed(Type));
#endif

/// The instructions do not saturate, and fp6 and fp4 have no code for NaN.
template <ElementType Type>
WAVETILE_DEVICE float clamped_to(float value) {
  constexpr auto largest = bit_cast<float>(float_bits_of(largest_code(Type), Type));
  if (magnitude_bits(value) > float_infinity_bits) return is_packed(Type) ? 0.0F : value;
  return __builtin_amdgcn_fmed3f(value, -largest, largest);
}

#if defined(__gfx950__)

#if defined(__HIP__)
template <class T, int N>
using Registers = T __attribute__((ext_vector_type(N)));
#else
template <class T, int N>
using Registers = Array<T, N>;
#endif

/// Up to 32 values at once, rounded and saturated, as a stream of fp6 codes.
template <ElementType Type, int N>
WAVETILE_DEVICE auto narrow_to_fp6(const Array<float, N>& values) {
  Registers<float, 16> even{};
  Registers<float, 16> odd{};
  WAVETILE_UNROLL
  for (int i = 0; i < N / 2; ++i) {
    even[i] = clamped_to<Type>(values[2 * i]);
    odd[i] = clamped_to<Type>(values[2 * i + 1]);
  }
#if defined(__HIP__)
  // It writes before it has read all, but up to clang 22 the builtin's result may overlap a source.
  Registers<std::uint32_t, 6> codes;
  if constexpr (Type == ElementType::e2m3) {
    asm("v_cvt_scalef32_2xpk16_fp6_f32 %0, %1, %2, 1.0" : "=&v"(codes) : "v"(even), "v"(odd));
  } else {
    asm("v_cvt_scalef32_2xpk16_bf6_f32 %0, %1, %2, 1.0" : "=&v"(codes) : "v"(even), "v"(odd));
  }
  return codes;
#else
  return Type == ElementType::e2m3 ? __builtin_amdgcn_cvt_scalef32_2xpk16_fp6_f32(even, odd, 1.0F)
                                   : __builtin_amdgcn_cvt_scalef32_2xpk16_bf6_f32(even, odd, 1.0F);
#endif
}

/// Byte `i` of a word of FP4, times the power of two in `scale`, as two fp16 or bf16.
template <class To>
WAVETILE_DEVICE std::uint32_t widen_fp4(std::uint32_t codes, int i, float scale) {
  // The builtins take only a constant.
  const auto of_byte = [&]<int I>(Constant<I> /*byte*/) WAVETILE_INLINE_LAMBDA {
    if constexpr (std::is_same_v<To, fp16>) {
      return bit_cast<std::uint32_t>(__builtin_amdgcn_cvt_scalef32_pk_f16_fp4(codes, scale, I));
    } else {
      return bit_cast<std::uint32_t>(__builtin_amdgcn_cvt_scalef32_pk_bf16_fp4(codes, scale, I));
    }
  };
  if (i < 2) return i == 0 ? of_byte(Constant<0>{}) : of_byte(Constant<1>{});
  return i == 2 ? of_byte(Constant<2>{}) : of_byte(Constant<3>{});
}

/// The 32 values of a stream of fp6 codes, of which `Count` words are given.
template <ElementType Type, int Count, class Words>
WAVETILE_DEVICE auto widen_fp6(const Words& words) {
  Registers<std::uint32_t, 6> codes{};
  WAVETILE_UNROLL
  for (int i = 0; i < Count; ++i) codes[i] = words[i];
  return Type == ElementType::e2m3 ? __builtin_amdgcn_cvt_scalef32_pk32_f32_fp6(codes, 1.0F)
                                   : __builtin_amdgcn_cvt_scalef32_pk32_f32_bf6(codes, 1.0F);
}

#endif

/// Two codes, side by side from the lowest bit, rounded to nearest even and saturated.
template <ElementType Type>
WAVETILE_DEVICE std::uint32_t narrow_by_instruction(float first, float second) {
  const float x = clamped_to<Type>(first);
  const float y = clamped_to<Type>(second);
#if defined(__gfx950__)
  if constexpr (bit_width(Type) == 6) return narrow_to_fp6<Type>(Array<float, 2>{first, second})[0];
  if constexpr (bit_width(Type) == 4)
    return __builtin_amdgcn_cvt_scalef32_pk_fp4_f32(0, x, y, 1.0F, 0);
#endif
  return is_bf8(Type) ? __builtin_amdgcn_cvt_pk_bf8_f32(x, y, 0, false)
                      : __builtin_amdgcn_cvt_pk_fp8_f32(x, y, 0, false);
}

template <ElementType Type>
WAVETILE_DEVICE Array<float, 2> widen_by_instruction(std::uint32_t codes) {
  using Pair = Array<float, 2>;
#if defined(__gfx950__)
  if constexpr (bit_width(Type) == 6) {
    const auto values = widen_fp6<Type, 1>(&codes);
    return {values[0], values[1]};
  }
  if constexpr (bit_width(Type) == 4) {
    return bit_cast<Pair>(__builtin_amdgcn_cvt_scalef32_pk_f32_fp4(codes, 1.0F, 0));
  }
#endif
  return bit_cast<Pair>(is_bf8(Type) ? __builtin_amdgcn_cvt_pk_f32_bf8(codes, false)
                                     : __builtin_amdgcn_cvt_pk_f32_fp8(codes, false));
}

#elif defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 890

template <ElementType Type>
inline constexpr bool has_conversions = is_ocp_fp8(Type);

template <ElementType Type>
WAVETILE_DEVICE std::uint32_t narrow_by_instruction(float first, float second) {
  std::uint16_t codes = 0;
  if constexpr (is_bf8(Type)) {
    asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(codes) : "f"(second), "f"(first));
  } else {
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(codes) : "f"(second), "f"(first));
  }
  return codes;
}

template <ElementType Type>
WAVETILE_DEVICE std::uint32_t halves_by_instruction(std::uint32_t codes) {
  const auto pair = static_cast<std::uint16_t>(codes);
  std::uint32_t halves = 0;
  if constexpr (is_bf8(Type)) {
    asm("cvt.rn.f16x2.e5m2x2 %0, %1;" : "=r"(halves) : "h"(pair));
  } else {
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(pair));
  }
  return halves;
}

template <ElementType Type>
WAVETILE_DEVICE Array<float, 2> widen_by_instruction(std::uint32_t codes) {
  return floats_of_halves(halves_by_instruction<Type>(codes));
}

#else

template <ElementType Type>
inline constexpr bool has_conversions = false;

template <ElementType Type>
WAVETILE_HOST_DEVICE std::uint32_t narrow_by_instruction(float first, float second) = delete;

template <ElementType Type>
WAVETILE_HOST_DEVICE Array<float, 2> widen_by_instruction(std::uint32_t codes) = delete;

#endif

}  // namespace wavetile::detail
