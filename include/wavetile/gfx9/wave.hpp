// A lane's identity, its registers as raw words, and the workgroup's barrier.
#pragma once

#include <cstdint>
#include <wavetile/core/arch.hpp>
#include <wavetile/core/gfx9_rules.hpp>
#include <wavetile/gfx9/primitives.hpp>
#include <wavetile/numeric/bits.hpp>

namespace wavetile::detail::gfx9 {

// The target of this compiler pass. The host pass, and one for another GPU, build no kernel body.
#if defined(__gfx906__)
inline constexpr Arch this_arch = Arch::gfx906;
#elif defined(__gfx908__)
inline constexpr Arch this_arch = Arch::gfx908;
#elif defined(__gfx90a__)
inline constexpr Arch this_arch = Arch::gfx90a;
#elif defined(__gfx942__)
inline constexpr Arch this_arch = Arch::gfx942;
#elif defined(__gfx950__)
inline constexpr Arch this_arch = Arch::gfx950;
#else
inline constexpr Arch this_arch = Arch::sm90;
#endif

template <int N>
using Words = Vec<std::uint32_t, N>;

using Chunk = Words<chunk_bytes / 4>;

WAVETILE_DEVICE unsigned thread_id() { return threadIdx.x; }
WAVETILE_DEVICE unsigned lane_id() { return threadIdx.x % wave_size; }
WAVETILE_DEVICE unsigned wave_id() { return threadIdx.x / wave_size; }

/// Words `first` to `first + N` of `words`.
template <int N, class From>
WAVETILE_DEVICE Words<N> slice_of(const From& words, int first) {
  Words<N> part;
  WAVETILE_UNROLL
  for (int i = 0; i < N; ++i) part[i] = words[first + i];
  return part;
}

/// Element `i` of `words` that are packed with T.
template <class T, class From>
WAVETILE_DEVICE float element_of(const From& words, int i) {
  if constexpr (bytes_of<T> == 4) {
    return bit_cast<float>(std::uint32_t{words[i]});
  } else {
    return T::from_bits(static_cast<std::uint16_t>(words[i / 2] >> (i % 2 * 16)));
  }
}

/// Publishes LDS writes to the workgroup. Unlike __syncthreads, it leaves global loads in flight.
WAVETILE_DEVICE void lds_barrier() {
  constexpr int lgkmcnt_zero = 0xC07F;
  asm volatile("" ::: "memory");
  __builtin_amdgcn_s_waitcnt(lgkmcnt_zero);
  __builtin_amdgcn_s_barrier();
  asm volatile("" ::: "memory");
}

}  // namespace wavetile::detail::gfx9
