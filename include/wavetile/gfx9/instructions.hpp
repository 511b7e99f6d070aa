// The multiply instructions, on operands that are held as raw words.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/gfx9/wave.hpp>
#include <wavetile/numeric/half.hpp>

namespace wavetile::detail::gfx9 {

// `instruction_k` in the rules decides which of these a target may ask for. Compilers that are
// older than gfx950 do not know its builtins.

template <int Width, int N, class Sums>
WAVETILE_DEVICE Sums mfma_f32(Words<N> a, Words<N> b, Sums c) {
  const auto x = bit_cast<float>(a);
  const auto y = bit_cast<float>(b);
  if constexpr (Width == 16) return __builtin_amdgcn_mfma_f32_16x16x4f32(x, y, c, 0, 0, 0);
  if constexpr (Width == 32) return __builtin_amdgcn_mfma_f32_32x32x2f32(x, y, c, 0, 0, 0);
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

/// c + a b for one block of `Width` x `Width`, each lane giving `N` words of each operand.
template <class T, int Width, int N, class Sums>
WAVETILE_DEVICE Sums mfma(Words<N> a, Words<N> b, Sums c) {
  if constexpr (std::is_same_v<T, float>) return mfma_f32<Width, N>(a, b, c);
  if constexpr (std::is_same_v<T, fp16>) return mfma_f16<Width, N>(a, b, c);
  if constexpr (std::is_same_v<T, bf16>) return mfma_bf16<Width, N>(a, b, c);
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
