// The warpgroup matrix instruction: 64 x N x 32 bytes of K. B is in shared memory, and A there or
// in registers.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/numeric/element.hpp>
#include <wavetile/problem/instruction.hpp>
#include <wavetile/problem/problem.hpp>
#include <wavetile/sm90/target/sync.hpp>
#include <wavetile/sm90/warp/sum_registers.hpp>

namespace wavetile::detail::sm90 {

template <class T>
inline constexpr int wgmma_k = 32 / bytes_of<T>;

/// With q = lane % 4, word j holds k = 2 q + 8 (j / 2) and the next, of row
/// 16 warp + lane / 4 + 8 (j % 2). In FP8 it holds four, from twice that k on.
using RegistersOfA = Array<std::uint32_t, 4>;

/// Describes a ring of SharedTiles to wgmma, from `row` of A (or column of B) on.
template <Major M, class Tile>
class Descriptor {
 public:
  WAVETILE_DEVICE Descriptor(const void* ring, int row)
      : start_((shared_address(ring) + offset(row, 0)) % 0x40000 / 16) {}

  WAVETILE_DEVICE void keep() { start_ = kept(start_); }

  /// Moved on by whole instructions. Slots are `stride` times 16 bytes apart.
  [[nodiscard]] WAVETILE_DEVICE std::uint64_t at(std::uint32_t slot, int row, int k,
                                                 std::uint32_t stride = sizeof(Tile) / 16) const {
    constexpr std::uint32_t swizzle = Tile::panel_width == 128  ? 1
                                      : Tile::panel_width == 64 ? 2
                                                                : 3;
    constexpr std::uint32_t to_next_panel = M == Major::mn ? Tile::panel_bytes / 16 : 1;
    constexpr std::uint32_t to_next_8_lines = 8 * Tile::panel_width / 16;
    const std::uint32_t low = start_ + slot * stride + offset(row, k) / 16 + (to_next_panel << 16);
    return std::uint64_t{swizzle << 30 | to_next_8_lines} << 32 | low;
  }

 private:
  WAVETILE_DEVICE static constexpr std::uint32_t offset(int row, int k) {
    return M == Major::k ? Tile::plain_offset(row, k) : Tile::plain_offset(k, row);
  }

  std::uint32_t start_;
};

// clang-format off
#define WAVETILE_WGMMA_OF(TYPE_A, TYPE_B, SUFFIX, WIDTH, OPERANDS, ...)                           \
  if constexpr (N == (WIDTH) && std::is_same_v<TA, TYPE_A> && std::is_same_v<TB, TYPE_B>)         \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #WIDTH SUFFIX                                \
                 " {%0" WAVETILE_REGISTERS_##WIDTH(WAVETILE_NAME) "}, " OPERANDS ";"              \
                 : "+f"(d[0]) WAVETILE_REGISTERS_##WIDTH(WAVETILE_BIND) : __VA_ARGS__);
#define WAVETILE_WGMMA_16(...)                                                                    \
  WAVETILE_WGMMA_OF(fp16, fp16, "k16.f32.f16.f16", __VA_ARGS__)                                   \
  WAVETILE_WGMMA_OF(bf16, bf16, "k16.f32.bf16.bf16", __VA_ARGS__)
#define WAVETILE_WGMMA_K_MAJOR(...)                                                               \
  WAVETILE_WGMMA_OF(float, float, "k8.f32.tf32.tf32", __VA_ARGS__)                                \
  WAVETILE_WGMMA_OF(e4m3, e4m3, "k32.f32.e4m3.e4m3", __VA_ARGS__)                                 \
  WAVETILE_WGMMA_OF(e4m3, e5m2, "k32.f32.e4m3.e5m2", __VA_ARGS__)                                 \
  WAVETILE_WGMMA_OF(e5m2, e4m3, "k32.f32.e5m2.e4m3", __VA_ARGS__)                                 \
  WAVETILE_WGMMA_OF(e5m2, e5m2, "k32.f32.e5m2.e5m2", __VA_ARGS__)
#define WAVETILE_WGMMA(WIDTH, A, B, ADDS, TRANSPOSE_A, TRANSPOSE_B)                                         \
  WAVETILE_WGMMA_K_MAJOR(WIDTH, A ", " B ", " ADDS ", 1, 1", "l"(a), "l"(b), "n"(int{Adds}))      \
  WAVETILE_WGMMA_16(WIDTH, A ", " B ", " ADDS ", 1, 1, " TRANSPOSE_A ", " TRANSPOSE_B, "l"(a), "l"(b),      \
                    "n"(int{Adds}), "n"(int{MajorA == Major::mn}), "n"(int{MajorB == Major::mn}))
#define WAVETILE_WGMMA_FROM_REGISTERS(WIDTH, OPERANDS)                                            \
  WAVETILE_WGMMA_16(WIDTH, OPERANDS, "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b),          \
                    "n"(int{Adds}), "n"(int{MajorB == Major::mn}))
#define WAVETILE_WGMMA_FP8_FROM_REGISTERS(WIDTH, OPERANDS)                                        \
  WAVETILE_WGMMA_K_MAJOR(WIDTH, OPERANDS, "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b),     \
                         "n"(int{Adds}))
#define WAVETILE_WGMMA_INT8(WIDTH, OPERANDS)                                                      \
  if constexpr (N == (WIDTH))                                                                     \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #WIDTH "k32.s32.s8.s8"                       \
                 " {%0" WAVETILE_REGISTERS_##WIDTH(WAVETILE_NAME) "}, " OPERANDS ", 1;"           \
                 : "+r"(d[0]) WAVETILE_REGISTERS_##WIDTH(WAVETILE_BIND_INTEGER) : "l"(a), "l"(b));
// clang-format on

/// Starts d += a b, or d = a b unless it `Adds`.
template <int N, bool Adds, class TA, class TB, Major MajorA, Major MajorB>
WAVETILE_DEVICE void wgmma(Array<float, N / 2>& d, std::uint64_t a, std::uint64_t b) {
  WAVETILE_WGMMA(64, "%32", "%33", "%34", "%35", "%36")
  WAVETILE_WGMMA(128, "%64", "%65", "%66", "%67", "%68")
  WAVETILE_WGMMA(160, "%80", "%81", "%82", "%83", "%84")
  WAVETILE_WGMMA(192, "%96", "%97", "%98", "%99", "%100")
  WAVETILE_WGMMA(256, "%128", "%129", "%130", "%131", "%132")
}

template <int N, bool Adds, class TA, class TB, Major MajorA, Major MajorB>
WAVETILE_DEVICE void wgmma(Array<float, N / 2>& d, const RegistersOfA& a, std::uint64_t b) {
  static_assert(N == 32 || N == 64 || N == 128 || N == 160 || (bytes_of<TA> == 2 && N == 16));
  WAVETILE_WGMMA_FROM_REGISTERS(16, "{%8, %9, %10, %11}, %12, %13, 1, 1, %14")
  WAVETILE_WGMMA_FROM_REGISTERS(32, "{%16, %17, %18, %19}, %20, %21, 1, 1, %22")
  WAVETILE_WGMMA_FROM_REGISTERS(64, "{%32, %33, %34, %35}, %36, %37, 1, 1, %38")
  WAVETILE_WGMMA_FROM_REGISTERS(128, "{%64, %65, %66, %67}, %68, %69, 1, 1, %70")
  WAVETILE_WGMMA_FROM_REGISTERS(160, "{%80, %81, %82, %83}, %84, %85, 1, 1, %86")
  WAVETILE_WGMMA_FP8_FROM_REGISTERS(32, "{%16, %17, %18, %19}, %20, %21, 1, 1")
  WAVETILE_WGMMA_FP8_FROM_REGISTERS(64, "{%32, %33, %34, %35}, %36, %37, 1, 1")
  WAVETILE_WGMMA_FP8_FROM_REGISTERS(128, "{%64, %65, %66, %67}, %68, %69, 1, 1")
  WAVETILE_WGMMA_FP8_FROM_REGISTERS(160, "{%80, %81, %82, %83}, %84, %85, 1, 1")
}

template <int N, bool Adds, class TA, class TB, Major MajorA, Major MajorB>
WAVETILE_DEVICE void wgmma(Array<std::int32_t, N / 2>& d, std::uint64_t a, std::uint64_t b) {
  static_assert(Adds);
  WAVETILE_WGMMA_INT8(64, "%32, %33")
  WAVETILE_WGMMA_INT8(128, "%64, %65")
  WAVETILE_WGMMA_INT8(192, "%96, %97")
  WAVETILE_WGMMA_INT8(256, "%128, %129")
}

#undef WAVETILE_WGMMA_INT8
#undef WAVETILE_WGMMA_FP8_FROM_REGISTERS
#undef WAVETILE_WGMMA_FROM_REGISTERS
#undef WAVETILE_WGMMA
#undef WAVETILE_WGMMA_K_MAJOR
#undef WAVETILE_WGMMA_16
#undef WAVETILE_WGMMA_OF

/// How 64 x N sums lie in the 128 threads of a warpgroup.
template <int N, class SumType = float>
struct WarpgroupLayout {
  using Sum = SumType;
  using Sums = Array<Sum, N / 2>;
  static constexpr int m = 64;
  static constexpr int n = N;

  WAVETILE_HOST_DEVICE static constexpr unsigned row_of(unsigned thread, int i) {
    return thread / warp_size * 16 + thread % warp_size / 4 + i / 2 % 2 * 8;
  }

  WAVETILE_HOST_DEVICE static constexpr unsigned column_of(unsigned thread, int i) {
    return thread % 4 * 2 + i / 4 * 8 + i % 2;
  }
};

/// A fragment is a descriptor of shared memory, or for A may be RegistersOfA.
template <int N, class TA, class TB, Major MajorA, Major MajorB, class OfA = std::uint64_t>
struct Wgmma : WarpgroupLayout<N, std::conditional_t<std::is_integral_v<TB>, std::int32_t, float>> {
  using A = TA;
  using B = TB;
  using FragmentA = OfA;
  using FragmentB = std::uint64_t;
  static constexpr int k = wgmma_k<TB>;

  /// Only starts it. Unless it `Adds`, the sums are overwritten.
  template <bool Adds = true>
  WAVETILE_DEVICE static void multiply(typename Wgmma::Sums& sums, const FragmentA& a,
                                       FragmentB b) {
    wgmma<N, Adds, TA, TB, MajorA, MajorB>(sums, a, b);
  }
};

WAVETILE_DEVICE void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

WAVETILE_DEVICE void wgmma_commit() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/// Waits until at most `Running` committed groups remain.
template <int Running>
WAVETILE_DEVICE void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Running) : "memory");
}

/// Keeps the compiler from moving uses of the registers across a fence or a wait.
template <int Count>
WAVETILE_DEVICE void pin(Array<float, Count>& registers) {
  WAVETILE_UNROLL
  for (int i = 0; i < Count; ++i) asm volatile("" : "+f"(registers[i])::"memory");
}

template <class Word, int Count>
  requires std::is_integral_v<Word>
WAVETILE_DEVICE void pin(Array<Word, Count>& registers) {
  WAVETILE_UNROLL
  for (Word& word : registers.items) asm volatile("" : "+r"(word)::"memory");
}

}  // namespace wavetile::detail::sm90
