// The __builtin_amdgcn_* functions, under their own names. Operands may be of any type of the right
// size, since g++ lacks clang's vector types.
#pragma once

#include <cstdint>
#include <wavetile/core/utility.hpp>
#include <wavetile/numeric/bits.hpp>
#include <wavetile/numeric/half.hpp>
#include <wavetile/sim/engine.hpp>

namespace wavetile::sim::detail {

inline constexpr Arch target = WAVETILE_SIM_TARGET == 0x906   ? Arch::gfx906
                               : WAVETILE_SIM_TARGET == 0x908 ? Arch::gfx908
                               : WAVETILE_SIM_TARGET == 0x90a ? Arch::gfx90a
                               : WAVETILE_SIM_TARGET == 0x942 ? Arch::gfx942
                                                              : Arch::gfx950;

/// Callable as the builtin of one matrix instruction.
template <ElementType Input, int Width, int K>
struct Mfma {
  MatrixInstruction instruction;

  constexpr Mfma(const char* name, Arch oldest, Arch newest = Arch::gfx950)
      : instruction{name, Input, Width, K, oldest, newest} {}

  template <class Operand, class Sums>
  Sums operator()(Operand a, Operand b, Sums sums, int cbsz, int abid, int blgp) const {
    static_assert(int{sizeof(Operand)} * 64 == Width * K * size_of(Input), "wrong operand size");
    static_assert(int{sizeof(Sums)} * 64 == Width * Width * 4, "wrong accumulator size");
    multiply(instruction, &a, &b, reinterpret_cast<float*>(&sums), cbsz | abid | blgp);
    return sums;
  }
};

template <int Width, int K>
using MfmaF32 = Mfma<ElementType::fp32, Width, K>;
template <int Width, int K>
using MfmaF16 = Mfma<ElementType::fp16, Width, K>;
template <int Width, int K>
using MfmaBf16 = Mfma<ElementType::bf16, Width, K>;

inline BufferAccess buffer_access(Buffer buffer, int lane_offset, int scalar_offset, int bytes) {
  return {buffer, static_cast<std::uint32_t>(lane_offset),
          static_cast<std::uint32_t>(scalar_offset), bytes};
}

/// Callable as the builtin that loads a V.
template <class V>
struct BufferLoad {
  V operator()(Buffer buffer, int lane_offset, int scalar_offset, int /*cache_policy*/) const {
    V value;
    buffer_read(&value, buffer_access(buffer, lane_offset, scalar_offset, sizeof(V)));
    return value;
  }
};

template <int Bytes>
struct BufferStore {
  template <class V>
  void operator()(V value, Buffer buffer, int lane_offset, int scalar_offset,
                  int /*cache_policy*/) const {
    static_assert(sizeof(V) == Bytes, "wrong operand size");
    buffer_write(buffer_access(buffer, lane_offset, scalar_offset, Bytes), &value);
  }
};

template <int N>
using Dwords = wavetile::detail::Array<std::uint32_t, N>;

namespace builtins {

// clang-format off
inline constexpr MfmaF32<16, 4>   __builtin_amdgcn_mfma_f32_16x16x4f32      {"v_mfma_f32_16x16x4f32", Arch::gfx908};
inline constexpr MfmaF32<32, 2>   __builtin_amdgcn_mfma_f32_32x32x2f32      {"v_mfma_f32_32x32x2f32", Arch::gfx908};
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
// clang-format on

using __amdgpu_buffer_rsrc_t = Buffer;

/// Like clang, this keeps only the low 32 bits of the size.
inline Buffer __builtin_amdgcn_make_buffer_rsrc(void* base, short /*stride*/, std::int64_t bytes,
                                                int /*flags*/) {
  return {static_cast<unsigned char*>(base), static_cast<std::uint32_t>(bytes)};
}

inline constexpr BufferLoad<std::uint8_t> __builtin_amdgcn_raw_buffer_load_b8;
inline constexpr BufferLoad<std::uint16_t> __builtin_amdgcn_raw_buffer_load_b16;
inline constexpr BufferLoad<std::uint32_t> __builtin_amdgcn_raw_buffer_load_b32;
inline constexpr BufferLoad<Dwords<2>> __builtin_amdgcn_raw_buffer_load_b64;
inline constexpr BufferLoad<Dwords<4>> __builtin_amdgcn_raw_buffer_load_b128;
inline constexpr BufferStore<1> __builtin_amdgcn_raw_buffer_store_b8;
inline constexpr BufferStore<2> __builtin_amdgcn_raw_buffer_store_b16;
inline constexpr BufferStore<4> __builtin_amdgcn_raw_buffer_store_b32;
inline constexpr BufferStore<8> __builtin_amdgcn_raw_buffer_store_b64;
inline constexpr BufferStore<16> __builtin_amdgcn_raw_buffer_store_b128;

inline void __builtin_amdgcn_raw_ptr_buffer_load_lds(Buffer buffer, void* lds, int bytes,
                                                     int lane_offset, int scalar_offset,
                                                     int immediate, int /*cache_policy*/) {
  buffer_read_to_lds(static_cast<unsigned char*>(lds) + immediate,
                     buffer_access(buffer, lane_offset + immediate, scalar_offset, bytes));
}

inline void __builtin_amdgcn_s_waitcnt(int encoded) { wait_for_counters(encoded); }
inline void __builtin_amdgcn_s_barrier(int line = __builtin_LINE()) { workgroup_barrier(line); }
inline void __builtin_amdgcn_wave_barrier(int line = __builtin_LINE()) { wave_barrier(line); }
inline void __builtin_amdgcn_s_sleep(int /*cycles*/) { sleep(); }

inline int __builtin_amdgcn_readfirstlane(int value, int line = __builtin_LINE()) {
  return static_cast<int>(read_first_lane(static_cast<std::uint32_t>(value), line));
}

// These steer the compiler's scheduler, and mean nothing to a running program.
inline void __builtin_amdgcn_sched_barrier(int /*mask*/) {}
inline void __builtin_amdgcn_sched_group_barrier(int /*mask*/, int /*count*/, int /*id*/) {}

/// Each byte of `selector` picks one of the bytes of `low` (0 to 3) or `high` (4 to 7), the sign of
/// one of their halves (8 to 11), zeros (12) or ones.
inline std::uint32_t __builtin_amdgcn_perm(std::uint32_t high, std::uint32_t low,
                                           std::uint32_t selector) {
  const std::uint64_t bytes = std::uint64_t{high} << 32 | low;
  std::uint64_t result = 0;
  for (int shift = 0; shift < 32; shift += 8) {
    const std::uint32_t pick = selector >> shift & 0xff;
    if (pick < 8) {
      result |= (bytes >> (8 * pick) & 0xff) << shift;
    } else if (pick > 12 || (pick < 12 && (bytes >> (16 * (pick - 8) + 15) & 1) != 0)) {
      result |= std::uint64_t{0xff} << shift;
    }
  }
  return static_cast<std::uint32_t>(result);
}

template <class HalfPair>
float __builtin_amdgcn_fdot2(HalfPair a, HalfPair b, float sum, bool /*clamp*/) {
  const auto value = [](HalfPair pair, int i) {
    const auto code =
        static_cast<std::uint16_t>(wavetile::detail::bit_cast<std::uint32_t>(pair) >> (16 * i));
    const bool is_flushed = target == Arch::gfx90a && (code & 0x7c00) == 0;
    return is_flushed ? 0.0F : static_cast<float>(fp16::from_bits(code));
  };
  return sum + value(a, 0) * value(b, 0) + value(a, 1) * value(b, 1);
}

}  // namespace builtins
}  // namespace wavetile::sim::detail

using namespace wavetile::sim::detail::builtins;
