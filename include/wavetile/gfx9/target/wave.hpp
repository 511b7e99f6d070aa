// A lane's identity, its registers as raw words, and the workgroup's barrier.
#pragma once

#include <cstdint>
#include <wavetile/gfx9/target/primitives.hpp>
#include <wavetile/gfx9/target/rules.hpp>
#include <wavetile/numeric/packed.hpp>
#include <wavetile/runtime/arch.hpp>
#include <wavetile/runtime/wave.hpp>

namespace wavetile::detail::gfx9 {

// The target of this compiler pass. The host pass, and one for another GPU, build no kernel body.
#if defined(__amdgcn_processor__) && (defined(__HIP_DEVICE_COMPILE__) || !defined(__HIP__))
inline constexpr Arch this_arch = gfx9_arch_in(__amdgcn_processor__);
#else
inline constexpr Arch this_arch = Arch::sm90;
#endif

template <int N>
using Words = Vec<std::uint32_t, N>;

using Chunk = Words<chunk_bytes / 4>;

WAVETILE_DEVICE unsigned thread_id() { return threadIdx.x; }
WAVETILE_DEVICE unsigned lane_id() { return threadIdx.x % wave_size; }
WAVETILE_DEVICE unsigned wave_id() { return threadIdx.x / wave_size; }

/// The thread's number, kept in a scalar register. Else clang keeps it, and parts of the addresses
/// that follow from it, in vector registers all through a main loop.
class KeptThreadId {
 public:
  WAVETILE_DEVICE KeptThreadId()
      : first_(__builtin_amdgcn_readfirstlane(static_cast<int>(thread_id()))) {}

  [[nodiscard]] WAVETILE_DEVICE unsigned recall() const {
    return (first_ + lane_id_afresh()) % (max_waves * wave_size);
  }

 private:
  unsigned first_;
};

/// A kernel's argument, to be loaded again from here on. Clang would load all of it at the start.
template <class Argument>
WAVETILE_DEVICE const Argument& reloaded(const Argument& argument) {
  return (&argument)[static_cast<unsigned>(opaque(0))];
}

template <class Body, int... Is>
WAVETILE_DEVICE void repeat(std::integer_sequence<int, Is...> /*indices*/,
                            [[maybe_unused]] const Body& body) {
  (body(Is), ...);
}

/// `body(0)` to `body(N - 1)`, with no loop. Clang has to count the calls of `interleave` before it
/// can tell which registers each multiply names. And it is slow to unroll the many copies of a
/// short loop that inlining leaves in a kernel.
template <int N, class Body>
WAVETILE_DEVICE void repeat(const Body& body) {
  repeat(Indices<N>{}, body);
}

/// Calls `body(Constant<index>{})`. Registers cannot be indexed at run time, but branched on.
template <int Count, class Body>
WAVETILE_DEVICE void with_constant(int index, const Body& body) {
  static_for<Count>([&](auto candidate) WAVETILE_INLINE_LAMBDA {
    if (index == candidate.value) body(candidate);
  });
}

template <class Word, int... Is>
WAVETILE_DEVICE Words<sizeof...(Is)> words_by(std::integer_sequence<int, Is...> /*indices*/,
                                              const Word& word) {
  return {static_cast<std::uint32_t>(word(Is))...};
}

/// `word(0)` to `word(N - 1)`, likewise.
template <int N, class Word>
WAVETILE_DEVICE Words<N> words_by(const Word& word) {
  return words_by(Indices<N>{}, word);
}

/// Words `first` to `first + N` of `words`.
template <int N, class From>
WAVETILE_DEVICE Words<N> slice_of(const From& words, int first) {
  return words_by<N>([&](int i) WAVETILE_INLINE_LAMBDA { return words[first + i]; });
}

/// Three words of a vector take the room of four, so a cast cannot always do this.
template <int N, class From>
WAVETILE_DEVICE Words<N> words_of(const From& from) {
  if constexpr (N == 1) {
    return bit_cast<Words<1>>(from);
  } else {
    return slice_of<N>(from, 0);
  }
}

/// The lower or upper halves of two words.
WAVETILE_DEVICE std::uint32_t halves(std::uint32_t first, std::uint32_t second, int which) {
  return __builtin_amdgcn_perm(second, first, which == 0 ? 0x05040100 : 0x07060302);
}

/// A factor in two registers. Given one, clang's packed multiply also names its neighbour, and
/// waits for any load that is on its way there.
using Twice = Array<float, 2>;

WAVETILE_DEVICE Twice twice(float factor) { return {factor, afresh(factor)}; }

/// Waits for the wave's global accesses, those straight into LDS included, but for the newest few.
template <int Newest = 0>
WAVETILE_DEVICE void wait_for_global_loads() {
  constexpr int count = min(Newest, 62);
  constexpr int vmcnt = 0x0F70 | count % 16 | count / 16 << 14;
  asm volatile("" ::: "memory");
  __builtin_amdgcn_s_waitcnt(vmcnt);
  asm volatile("" ::: "memory");
}

WAVETILE_DEVICE void wait_for_lds() {
  constexpr int lgkmcnt_zero = 0xC07F;
  asm volatile("" ::: "memory");
  __builtin_amdgcn_s_waitcnt(lgkmcnt_zero);
}

/// Publishes LDS writes to the workgroup. Unlike __syncthreads, it leaves global loads in flight.
WAVETILE_DEVICE void lds_barrier() {
  wait_for_lds();
  bare_barrier();
  asm volatile("" ::: "memory");
}

}  // namespace wavetile::detail::gfx9
