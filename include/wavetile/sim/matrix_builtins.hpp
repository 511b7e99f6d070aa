// The builtins of the matrix instructions.
#pragma once

#include <cstdint>
#include <wavetile/sim/target.hpp>

namespace wavetile::sim::detail {

/// Callable as the builtin of one matrix instruction.
template <int Width, int K, ElementType A, ElementType B = A>
struct Mfma {
  MatrixInstruction instruction;

  constexpr Mfma(const char* name, Arch oldest, Arch newest = Arch::gfx950)
      : instruction{name, Width, K, oldest, newest, A == ElementType::fp32 && Width * K == 128} {}

  template <class Operand, class Sums>
  Sums operator()(Operand a, Operand b, Sums sums, int cbsz, int abid, int blgp) const {
    static_assert(int{sizeof(Operand)} * 64 == Width * K * size_of(A), "wrong operand size");
    static_assert(int{sizeof(Sums)} * 64 == Width * Width * (A == ElementType::fp64 ? 8 : 4),
                  "wrong accumulator size");
    multiply(instruction, {&a, A}, {&b, B}, &sums, cbsz | abid | blgp);
    return sums;
  }
};

template <int Width, int K>
using MfmaF32 = Mfma<Width, K, ElementType::fp32>;
template <int Width, int K>
using MfmaF16 = Mfma<Width, K, ElementType::fp16>;
template <int Width, int K>
using MfmaBf16 = Mfma<Width, K, ElementType::bf16>;

template <int Width, int K>
using MfmaI8 = Mfma<Width, K, ElementType::int8>;

/// Scale 0 is always 2^-127 here, whereas clang takes two literal zeros to mean no scaling.
template <int Width>
struct ScaledMfma {
  MatrixInstruction instruction;

  constexpr explicit ScaledMfma(const char* name)
      : instruction{name, Width, 2048 / Width, Arch::gfx950, Arch::gfx950} {}

  template <class Operand, class Sums>
  Sums operator()(Operand a, Operand b, Sums sums, int format_a, int format_b, int byte_a,
                  int scales_a, int byte_b, int scales_b) const {
    static_assert(sizeof(Operand) == 32, "wrong operand size");
    static_assert(int{sizeof(Sums)} * 64 == Width * Width * 4, "wrong accumulator size");
    const auto input = [](const Operand& registers, int format, int byte, int scales) {
      constexpr ElementType types[] = {ElementType::e4m3, ElementType::e5m2, ElementType::e2m3,
                                       ElementType::e3m2, ElementType::e2m1};
      return MatrixInput{&registers, types[format], static_cast<std::uint8_t>(scales >> 8 * byte)};
    };
    multiply(instruction, input(a, format_a, byte_a, scales_a),
             input(b, format_b, byte_b, scales_b), &sums, 0);
    return sums;
  }
};

namespace builtins {

// clang-format off
inline constexpr MfmaF32<16, 4>   __builtin_amdgcn_mfma_f32_16x16x4f32      {"v_mfma_f32_16x16x4f32", Arch::gfx908};
inline constexpr MfmaF32<32, 2>   __builtin_amdgcn_mfma_f32_32x32x2f32      {"v_mfma_f32_32x32x2f32", Arch::gfx908};
inline constexpr MfmaF32<16, 8>   __builtin_amdgcn_mfma_f32_16x16x8_xf32    {"v_mfma_f32_16x16x8_xf32", Arch::gfx942, Arch::gfx942};
inline constexpr MfmaF32<32, 4>   __builtin_amdgcn_mfma_f32_32x32x4_xf32    {"v_mfma_f32_32x32x4_xf32", Arch::gfx942, Arch::gfx942};
inline constexpr MfmaF16<16, 16>  __builtin_amdgcn_mfma_f32_16x16x16f16     {"v_mfma_f32_16x16x16f16", Arch::gfx908};
inline constexpr MfmaF16<32, 8>   __builtin_amdgcn_mfma_f32_32x32x8f16      {"v_mfma_f32_32x32x8f16", Arch::gfx908};
inline constexpr MfmaF16<16, 32>  __builtin_amdgcn_mfma_f32_16x16x32_f16    {"v_mfma_f32_16x16x32_f16", Arch::gfx950};
inline constexpr MfmaF16<32, 16>  __builtin_amdgcn_mfma_f32_32x32x16_f16    {"v_mfma_f32_32x32x16_f16", Arch::gfx950};
inline constexpr MfmaBf16<16, 8>  __builtin_amdgcn_mfma_f32_16x16x8bf16     {"v_mfma_f32_16x16x8bf16", Arch::gfx908, Arch::gfx90a};
inline constexpr MfmaBf16<32, 4>  __builtin_amdgcn_mfma_f32_32x32x4bf16     {"v_mfma_f32_32x32x4bf16", Arch::gfx908, Arch::gfx90a};
inline constexpr MfmaBf16<16, 16> __builtin_amdgcn_mfma_f32_16x16x16bf16_1k {"v_mfma_f32_16x16x16bf16_1k", Arch::gfx90a};
inline constexpr MfmaBf16<32, 8>  __builtin_amdgcn_mfma_f32_32x32x8bf16_1k  {"v_mfma_f32_32x32x8bf16_1k", Arch::gfx90a};
inline constexpr MfmaBf16<16, 32> __builtin_amdgcn_mfma_f32_16x16x32_bf16   {"v_mfma_f32_16x16x32_bf16", Arch::gfx950};
inline constexpr MfmaBf16<32, 16> __builtin_amdgcn_mfma_f32_32x32x16_bf16   {"v_mfma_f32_32x32x16_bf16", Arch::gfx950};

inline constexpr MfmaI8<16, 16>   __builtin_amdgcn_mfma_i32_16x16x16i8      {"v_mfma_i32_16x16x16i8", Arch::gfx908, Arch::gfx90a};
inline constexpr MfmaI8<32, 8>    __builtin_amdgcn_mfma_i32_32x32x8i8       {"v_mfma_i32_32x32x8i8", Arch::gfx908, Arch::gfx90a};
inline constexpr MfmaI8<16, 32>   __builtin_amdgcn_mfma_i32_16x16x32_i8     {"v_mfma_i32_16x16x32_i8", Arch::gfx942};
inline constexpr MfmaI8<32, 16>   __builtin_amdgcn_mfma_i32_32x32x16_i8     {"v_mfma_i32_32x32x16_i8", Arch::gfx942};
inline constexpr MfmaI8<16, 64>   __builtin_amdgcn_mfma_i32_16x16x64_i8     {"v_mfma_i32_16x16x64_i8", Arch::gfx950};
inline constexpr MfmaI8<32, 32>   __builtin_amdgcn_mfma_i32_32x32x32_i8     {"v_mfma_i32_32x32x32_i8", Arch::gfx950};
inline constexpr Mfma<16, 4, ElementType::fp64> __builtin_amdgcn_mfma_f64_16x16x4f64 {"v_mfma_f64_16x16x4f64", Arch::gfx90a};

inline constexpr Mfma<16, 32, fp8, fp8> __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8 {"v_mfma_f32_16x16x32_fp8_fp8", Arch::gfx942};
inline constexpr Mfma<16, 32, fp8, bf8> __builtin_amdgcn_mfma_f32_16x16x32_fp8_bf8 {"v_mfma_f32_16x16x32_fp8_bf8", Arch::gfx942};
inline constexpr Mfma<16, 32, bf8, fp8> __builtin_amdgcn_mfma_f32_16x16x32_bf8_fp8 {"v_mfma_f32_16x16x32_bf8_fp8", Arch::gfx942};
inline constexpr Mfma<16, 32, bf8, bf8> __builtin_amdgcn_mfma_f32_16x16x32_bf8_bf8 {"v_mfma_f32_16x16x32_bf8_bf8", Arch::gfx942};
inline constexpr Mfma<32, 16, fp8, fp8> __builtin_amdgcn_mfma_f32_32x32x16_fp8_fp8 {"v_mfma_f32_32x32x16_fp8_fp8", Arch::gfx942};
inline constexpr Mfma<32, 16, fp8, bf8> __builtin_amdgcn_mfma_f32_32x32x16_fp8_bf8 {"v_mfma_f32_32x32x16_fp8_bf8", Arch::gfx942};
inline constexpr Mfma<32, 16, bf8, fp8> __builtin_amdgcn_mfma_f32_32x32x16_bf8_fp8 {"v_mfma_f32_32x32x16_bf8_fp8", Arch::gfx942};
inline constexpr Mfma<32, 16, bf8, bf8> __builtin_amdgcn_mfma_f32_32x32x16_bf8_bf8 {"v_mfma_f32_32x32x16_bf8_bf8", Arch::gfx942};

inline constexpr ScaledMfma<16> __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4 {"v_mfma_scale_f32_16x16x128_f8f6f4"};
inline constexpr ScaledMfma<32> __builtin_amdgcn_mfma_scale_f32_32x32x64_f8f6f4  {"v_mfma_scale_f32_32x32x64_f8f6f4"};
// clang-format on

}  // namespace builtins
}  // namespace wavetile::sim::detail
