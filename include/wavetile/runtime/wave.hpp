// How the lanes of a wave pass values to each other, on either vendor's GPU. All of them must call.
#pragma once

#include <cstdint>
#include <wavetile/runtime/memory.hpp>

namespace wavetile::detail {

struct Wave : DeviceMemory {
  static constexpr unsigned size = WAVETILE_CUDA != 0 ? 32 : 64;

  WAVETILE_DEVICE static unsigned lane() { return threadIdx.x % size; }

  /// A bit for each lane in which `condition` holds.
  WAVETILE_DEVICE static std::uint64_t ballot(bool condition) {
#if WAVETILE_CUDA
    return __ballot_sync(0xffffffff, static_cast<int>(condition));
#else
    return __builtin_amdgcn_ballot_w64(condition);
#endif
  }

  template <class T>
  WAVETILE_DEVICE static T from_lane(T value, unsigned source) {
    return word_by_word(value, [&](int word) WAVETILE_INLINE_LAMBDA {
#if WAVETILE_CUDA
      return __shfl_sync(0xffffffff, word, static_cast<int>(source));
#else
      return __builtin_amdgcn_ds_bpermute(static_cast<int>(source * 4), word);
#endif
    });
  }

  /// From the lane whose number differs in the bits of `distance`.
  template <class T>
  WAVETILE_DEVICE static T from_partner(T value, unsigned distance) {
#if WAVETILE_CUDA
    return word_by_word(value, [&](int word) {
      return __shfl_xor_sync(0xffffffff, word, static_cast<int>(distance));
    });
#else
    return from_lane(value, lane() ^ distance);
#endif
  }

  /// For a value that is the same in all lanes. What follows from it stays in scalar registers.
  template <class T>
  WAVETILE_DEVICE static T uniform(T value) {
#if WAVETILE_CUDA
    return from_lane(value, 0);
#else
    return word_by_word(value, [](int word) WAVETILE_INLINE_LAMBDA {
      return __builtin_amdgcn_readfirstlane(word);
    });
#endif
  }

  /// The largest among each `team` neighbouring lanes, a power of two.
  WAVETILE_DEVICE static std::uint32_t max(std::uint32_t value, unsigned team = size) {
    for (unsigned distance = 1; distance < team; distance *= 2)
      value = detail::max(value, from_partner(value, distance));
    return value;
  }

  /// The sum over the lanes of each `team` that lie a multiple of `spacing` apart.
  template <class T>
  WAVETILE_DEVICE static T sum(T value, unsigned team = size, unsigned spacing = 1) {
    for (unsigned distance = spacing; distance < team; distance *= 2)
      value += from_partner(value, distance);
    return value;
  }

  /// The sum over this lane and those before it.
  template <class T>
  WAVETILE_DEVICE static T running_sum(T value) {
    WAVETILE_UNROLL
    for (unsigned distance = 1; distance < size; distance *= 2)
      value += from_earlier(value, distance);
    return value;
  }

 private:
  /// From the lane `distance` before this one, or zero if there is none.
  template <class T>
  WAVETILE_DEVICE static T from_earlier(T value, unsigned distance) {
#if WAVETILE_CUDA
    // ptxas would keep each test of the lane's number in a predicate, and spill others for them.
    return word_by_word(value, [&](int word) {
      asm volatile(
          "{.reg .pred p; shfl.sync.up.b32 %0|p, %0, %1, 0, 0xffffffff; selp.b32 %0, %0, 0, p;}"
          : "+r"(word)
          : "r"(distance));
      return word;
    });
#else
    const T earlier = from_lane(value, (lane() - distance) % size);
    return lane() >= distance ? earlier : 0;
#endif
  }

  template <class T, class Move>
  WAVETILE_DEVICE static T word_by_word(T value, const Move& move) {
    auto words = bit_cast<Array<int, bytes_of<T> / 4>>(value);
    WAVETILE_UNROLL
    for (int& word : words.items) word = move(word);
    return bit_cast<T>(words);
  }
};

}  // namespace wavetile::detail
