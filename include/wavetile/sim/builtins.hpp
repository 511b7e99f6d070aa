// The __builtin_amdgcn_* functions, under their own names. Operands may be of any type of the right
// size, since g++ lacks clang's vector types.
#pragma once

#include <cstdint>
#include <wavetile/numeric/bits.hpp>
#include <wavetile/numeric/half.hpp>
#include <wavetile/sim/convert_builtins.hpp>
#include <wavetile/sim/engine.hpp>
#include <wavetile/sim/matrix_builtins.hpp>
#include <wavetile/utility.hpp>

namespace wavetile::sim::detail {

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
inline constexpr BufferLoad<Dwords<3>> __builtin_amdgcn_raw_buffer_load_b96;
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

inline int __builtin_amdgcn_ds_bpermute(int lane_times_4, int value, int line = __builtin_LINE()) {
  return static_cast<int>(
      exchange(static_cast<std::uint32_t>(value), line)[lane_times_4 >> 2 & 63]);
}

inline std::uint64_t __builtin_amdgcn_ballot_w64(bool condition, int line = __builtin_LINE()) {
  const std::uint64_t* votes = exchange(condition ? 1 : 0, line);
  std::uint64_t lanes = 0;
  for (int lane = 0; lane < 64; ++lane) lanes |= votes[lane] << lane;
  return lanes;
}

inline Dwords<2> __builtin_amdgcn_ds_read_tr16_b64_v4i16(const void* lds,
                                                         int line = __builtin_LINE()) {
  return wavetile::detail::bit_cast<Dwords<2>>(lds_read_transposed(lds, 16, line));
}

inline Dwords<2> __builtin_amdgcn_ds_read_tr8_b64_v2i32(const void* lds,
                                                        int line = __builtin_LINE()) {
  return wavetile::detail::bit_cast<Dwords<2>>(lds_read_transposed(lds, 8, line));
}

// These steer the compiler's scheduler or the hardware's, and change no result.
inline void __builtin_amdgcn_s_setprio(short /*priority*/) {}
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

/// Four products of signed bytes. The sum wraps round.
inline int __builtin_amdgcn_sdot4(int a, int b, int sum, bool /*clamp*/) {
  auto total = static_cast<unsigned>(sum);
  for (int shift = 0; shift < 32; shift += 8)
    total += static_cast<std::int8_t>(a >> shift) * static_cast<std::int8_t>(b >> shift);
  return static_cast<int>(total);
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
