// The multiply instructions, on operands that are held as raw words.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/gfx9/target/wave.hpp>
#include <wavetile/problem/instruction.hpp>
#include <wavetile/problem/operand.hpp>

namespace wavetile::detail::gfx9 {

// A chip's list of instructions decides which of these it may ask for. Compilers that are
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

template <int Width, int N, class Sums>
WAVETILE_DEVICE Sums mfma_i8(Words<N> a, Words<N> b, Sums c) {
  using Operand = std::conditional_t<N == 1, int, std::conditional_t<N == 2, long, Vec<int, 4>>>;
  const auto x = bit_cast<Operand>(a);
  const auto y = bit_cast<Operand>(b);
  if constexpr (N == 1) {
    if constexpr (Width == 16) return __builtin_amdgcn_mfma_i32_16x16x16i8(x, y, c, 0, 0, 0);
    if constexpr (Width == 32) return __builtin_amdgcn_mfma_i32_32x32x8i8(x, y, c, 0, 0, 0);
  } else if constexpr (N == 2) {
    if constexpr (Width == 16) return __builtin_amdgcn_mfma_i32_16x16x32_i8(x, y, c, 0, 0, 0);
    if constexpr (Width == 32) return __builtin_amdgcn_mfma_i32_32x32x16_i8(x, y, c, 0, 0, 0);
  } else {
#if defined(__gfx950__)
    if constexpr (Width == 16) return __builtin_amdgcn_mfma_i32_16x16x64_i8(x, y, c, 0, 0, 0);
    if constexpr (Width == 32) return __builtin_amdgcn_mfma_i32_32x32x32_i8(x, y, c, 0, 0, 0);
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

template <class T>
inline constexpr int f8f6f4_format = std::is_same_v<T, e4m3>   ? 0
                                     : std::is_same_v<T, e5m2> ? 1
                                     : std::is_same_v<T, e2m3> ? 2
                                     : std::is_same_v<T, e3m2> ? 3
                                                               : 4;

/// The instructions of 32 elements a lane, in as many words as their type has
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

/// A lane's share of one operand of an instruction.
template <int N>
struct Operands {
  Words<N> words;
  int scale = 0;  ///< For those that take MX scales.
};

/// What the products of a type, as multiplied, are added up in.
template <class T>
using SumOf = ElementOf<sum_type({element_type_of<T>}, {element_type_of<T>})>;

/// How a square block of sums lies in a wave: each lane holds runs of four neighbours in one row,
/// or of doubles every fourth.
template <int Width, class SumType = float>
struct BlockLayout {
  using Sum = SumType;
  using Sums = Vec<Sum, Width * Width / wave_size>;
  static constexpr int m = Width;
  static constexpr int n = Width;
  static constexpr int run_length = std::is_same_v<Sum, double> ? 1 : 4;

  WAVETILE_HOST_DEVICE static constexpr unsigned row_of(unsigned lane, int /*i*/) {
    return lane % Width;
  }

  WAVETILE_HOST_DEVICE static constexpr unsigned column_of(unsigned lane, int i) {
    return lane / Width * run_length + i / run_length * (run_length == 1 ? 4 : 8) + i % run_length;
  }
};

/// An instruction of the matrix unit. `IsScaled` ones take MX scales.
template <class TA, class TB, int Width, int K, bool IsScaled = false>
struct Mfma : BlockLayout<Width, SumOf<TA>> {
  using A = TA;
  using B = TB;
  using typename BlockLayout<Width, SumOf<TA>>::Sums;
  static constexpr int k = K;
  static constexpr int lane_k = K * Width / wave_size;
  static constexpr bool is_f8f6f4 = lane_k == 32;
  static constexpr int words = is_f8f6f4 ? 8 : lane_k * bits_of<TA> / 32;
  using FragmentA = Operands<words>;
  using FragmentB = Operands<words>;

  // B goes first, which transposes the block and gives each lane neighbours in a row of E.
  WAVETILE_DEVICE static void multiply(Sums& sums, const FragmentA& a, const FragmentB& b) {
    if constexpr (is_f8f6f4) {
      sums = mfma_f8f6f4<TB, TA, Width, IsScaled>(b.words, a.words, sums, b.scale, a.scale);
    } else if constexpr (is_fp8(element_type_of<TA>)) {
      sums = mfma_fp8<TB, TA, Width>(b.words, a.words, sums);
    } else if constexpr (std::is_same_v<TA, std::int8_t>) {
      sums = mfma_i8<Width, words>(b.words, a.words, sums);
    } else if constexpr (std::is_same_v<TA, double>) {
      sums = __builtin_amdgcn_mfma_f64_16x16x4f64(bit_cast<TA>(b.words), bit_cast<TA>(a.words),
                                                  sums, 0, 0, 0);
    } else if constexpr (std::is_same_v<TA, fp16>) {
      sums = mfma_f16<Width, words>(b.words, a.words, sums);
    } else if constexpr (std::is_same_v<TA, bf16>) {
      sums = mfma_bf16<Width, words>(b.words, a.words, sums);
    } else {
      sums = mfma_f32<Width, words>(b.words, a.words, sums);
    }
  }
};

/// What a lane does on its own, with one word of each operand or one double: v_dot2_f32_f16,
/// v_dot4_i32_i8, or else FMA.
template <class T>
struct Dot {
  using A = T;
  using B = T;
  using Sum = SumOf<T>;
  using Sums = Sum;
  static constexpr int words = ceil_div(bytes_of<T>, 4);
  using FragmentA = Words<words>;
  using FragmentB = Words<words>;
  static constexpr int m = 1;
  static constexpr int n = 1;
  static constexpr int k = 4 * words / bytes_of<T>;

  WAVETILE_HOST_DEVICE static constexpr unsigned row_of(unsigned /*lane*/, int /*i*/) { return 0; }
  WAVETILE_HOST_DEVICE static constexpr unsigned column_of(unsigned /*lane*/, int /*i*/) {
    return 0;
  }

  WAVETILE_DEVICE static void multiply(Sums& sum, const FragmentA& a, const FragmentB& b) {
    if constexpr (std::is_same_v<T, fp16>) {
      sum =
          __builtin_amdgcn_fdot2(bit_cast<Vec<Half, 2>>(a), bit_cast<Vec<Half, 2>>(b), sum, false);
    } else if constexpr (std::is_same_v<T, std::int8_t>) {
      sum = __builtin_amdgcn_sdot4(static_cast<int>(a[0]), static_cast<int>(b[0]), sum, false);
    } else if constexpr (std::is_same_v<T, double>) {
      sum = __builtin_fma(bit_cast<T>(a), bit_cast<T>(b), sum);
    } else {
      WAVETILE_UNROLL
      for (int i = 0; i < k; ++i) sum += element_of<T>(a, i) * element_of<T>(b, i);
    }
  }
};

/// A main loop may put an instruction of its own in the place of the target's.
template <class Loop, class Usual>
struct InstructionFor {
  using Type = Usual;
};

template <class Loop, class Usual>
  requires requires { typename Loop::template Instruction<Usual>; }
struct InstructionFor<Loop, Usual>
    : RequireInstruction<typename Loop::template Instruction<Usual>> {
  using Own = typename Loop::template Instruction<Usual>;
  using Type = std::conditional_t<concepts::Instruction<Own>, Own, Usual>;
};

}  // namespace wavetile::detail::gfx9
