// The multiply instructions, on operands that are held as raw words.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/gfx9/target/wave.hpp>

namespace wavetile::detail::gfx9 {

// `instruction_k` in the rules decides which of these a target may ask for. Compilers that are
// older than gfx950 do not know its builtins.

/// Two floats a lane are gfx942's xf32, which keeps 10 fraction bits of each.
template <int Width, int N, class Sums>
WAVETILE_DEVICE Sums mfma_f32(Words<N> a, Words<N> b, Sums c) {
  using Operand = std::conditional_t<N == 1, float, Vec<float, N>>;
  const auto x = bit_cast<Operand>(a);
  const auto y = bit_cast<Operand>(b);
  if constexpr (N == 1) {
    if constexpr (Width == 16) return __builtin_amdgcn_mfma_f32_16x16x4f32(x, y, c, 0, 0, 0);
    if constexpr (Width == 32) return __builtin_amdgcn_mfma_f32_32x32x2f32(x, y, c, 0, 0, 0);
  } else {
    if constexpr (Width == 16) return __builtin_amdgcn_mfma_f32_16x16x8_xf32(x, y, c, 0, 0, 0);
    if constexpr (Width == 32) return __builtin_amdgcn_mfma_f32_32x32x4_xf32(x, y, c, 0, 0, 0);
  }
}

template <int Width, int N, class Sums>
WAVETILE_DEVICE Sums mfma_f16(Words<N> a, Words<N> b, Sums c) {
  const auto x = bit_cast<Vec<Half, 2 * N>>(a);
  const auto y = bit_cast<Vec<Half, 2 * N>>(b);
  if constexpr (N == 2) {
    if constexpr (Width == 16) return __builtin_amdgcn_mfma_f32_16x16x16f16(x, y, c, 0, 0, 0);
    if constexpr (Width == 32) return __builtin_amdgcn_mfma_f32_32x32x8f16(x, y, c, 0, 0, 0);
  } else {
#if defined(__gfx950__)
    if constexpr (Width == 16) return __builtin_amdgcn_mfma_f32_16x16x32_f16(x, y, c, 0, 0, 0);
    if constexpr (Width == 32) return __builtin_amdgcn_mfma_f32_32x32x16_f16(x, y, c, 0, 0, 0);
#endif
  }
}

template <int Width, int N, class Sums>
WAVETILE_DEVICE Sums mfma_bf16(Words<N> a, Words<N> b, Sums c) {
  using Operand = Vec<std::conditional_t<N == 4, BFloat, short>, 2 * N>;
  const auto x = bit_cast<Operand>(a);
  const auto y = bit_cast<Operand>(b);
  if constexpr (N == 1) {
    if constexpr (Width == 16) return __builtin_amdgcn_mfma_f32_16x16x8bf16(x, y, c, 0, 0, 0);
    if constexpr (Width == 32) return __builtin_amdgcn_mfma_f32_32x32x4bf16(x, y, c, 0, 0, 0);
  } else if constexpr (N == 2) {
    if constexpr (Width == 16) return __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(x, y, c, 0, 0, 0);
    if constexpr (Width == 32) return __builtin_amdgcn_mfma_f32_32x32x8bf16_1k(x, y, c, 0, 0, 0);
  } else {
#if defined(__gfx950__)
    if constexpr (Width == 16) return __builtin_amdgcn_mfma_f32_16x16x32_bf16(x, y, c, 0, 0, 0);
    if constexpr (Width == 32) return __builtin_amdgcn_mfma_f32_32x32x16_bf16(x, y, c, 0, 0, 0);
#endif
  }
}

/// FNUZ on gfx942, and OCP on gfx950.
template <class TA, class TB, int Width, class Sums>
WAVETILE_DEVICE Sums mfma_fp8(Words<2> a, Words<2> b, Sums c) {
  constexpr int bf8 = (is_bf8(element_type_of<TA>) ? 2 : 0) + (is_bf8(element_type_of<TB>) ? 1 : 0);
  const auto x = bit_cast<long>(a);
  const auto y = bit_cast<long>(b);
  if constexpr (Width == 16) {
    if constexpr (bf8 == 0) return __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8(x, y, c, 0, 0, 0);
    if constexpr (bf8 == 1) return __builtin_amdgcn_mfma_f32_16x16x32_fp8_bf8(x, y, c, 0, 0, 0);
    if constexpr (bf8 == 2) return __builtin_amdgcn_mfma_f32_16x16x32_bf8_fp8(x, y, c, 0, 0, 0);
    if constexpr (bf8 == 3) return __builtin_amdgcn_mfma_f32_16x16x32_bf8_bf8(x, y, c, 0, 0, 0);
  } else {
    if constexpr (bf8 == 0) return __builtin_amdgcn_mfma_f32_32x32x16_fp8_fp8(x, y, c, 0, 0, 0);
    if constexpr (bf8 == 1) return __builtin_amdgcn_mfma_f32_32x32x16_fp8_bf8(x, y, c, 0, 0, 0);
    if constexpr (bf8 == 2) return __builtin_amdgcn_mfma_f32_32x32x16_bf8_fp8(x, y, c, 0, 0, 0);
    if constexpr (bf8 == 3) return __builtin_amdgcn_mfma_f32_32x32x16_bf8_bf8(x, y, c, 0, 0, 0);
  }
}

/// c + a b for one block of `Width` x `Width`, each lane giving `N` words of each operand.
template <class TA, class TB, int Width, int N, class Sums>
WAVETILE_DEVICE Sums mfma(Words<N> a, Words<N> b, Sums c) {
  if constexpr (std::is_same_v<TA, float>) return mfma_f32<Width, N>(a, b, c);
  if constexpr (std::is_same_v<TA, fp16>) return mfma_f16<Width, N>(a, b, c);
  if constexpr (std::is_same_v<TA, bf16>) return mfma_bf16<Width, N>(a, b, c);
  if constexpr (bytes_of<TA> == 1) return mfma_fp8<TA, TB, Width>(a, b, c);
}

template <class T>
inline constexpr int f8f6f4_format = std::is_same_v<T, e4m3>   ? 0
                                     : std::is_same_v<T, e5m2> ? 1
                                     : std::is_same_v<T, e2m3> ? 2
                                     : std::is_same_v<T, e3m2> ? 3
                                                               : 4;

/// The same for gfx950's instructions of 32 elements a lane, in as many words as their type has
/// bits. Each lane also gives the MX scale of one block, in the lowest byte of a word.
template <class TA, class TB, int Width, bool IsScaled, class Sums>
WAVETILE_DEVICE Sums mfma_f8f6f4([[maybe_unused]] Words<8> a, [[maybe_unused]] Words<8> b, Sums c,
                                 [[maybe_unused]] int scale_a, [[maybe_unused]] int scale_b) {
#if defined(__gfx950__)
  constexpr int fa = f8f6f4_format<TA>;
  constexpr int fb = f8f6f4_format<TB>;
  const auto x = bit_cast<Vec<int, 8>>(a);
  const auto y = bit_cast<Vec<int, 8>>(b);
  if constexpr (!IsScaled) {
    c = mfma_unscaled_f8f6f4<Width, fa, fb>(x, y, c);
  } else if constexpr (Width == 16) {
    c = __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(x, y, c, fa, fb, 0, scale_a, 0, scale_b);
  } else {
    c = __builtin_amdgcn_mfma_scale_f32_32x32x64_f8f6f4(x, y, c, fa, fb, 0, scale_a, 0, scale_b);
  }
#endif
  return c;
}

/// sum + a . b within one lane, for one word of each operand.
template <class T>
WAVETILE_DEVICE float dot(Words<1> a, Words<1> b, float sum) {
  if constexpr (std::is_same_v<T, fp16>) {
    return __builtin_amdgcn_fdot2(bit_cast<Vec<Half, 2>>(a), bit_cast<Vec<Half, 2>>(b), sum, false);
  } else {
    WAVETILE_UNROLL
    for (int i = 0; i < 4 / bytes_of<T>; ++i) sum += element_of<T>(a, i) * element_of<T>(b, i);
    return sum;
  }
}

}  // namespace wavetile::detail::gfx9
