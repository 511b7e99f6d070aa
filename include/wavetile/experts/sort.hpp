// Sorts the slots by expert, in one kernel. Each workgroup reads all ids, and picks out those of
// one expert. That needs no atomic and no waiting, and is little work beside the layer's.
#pragma once

#include <cstdint>
#include <wavetile/problem/indexed_views.hpp>
#include <wavetile/runtime/wave.hpp>

namespace wavetile::detail::experts {

struct Sorting {
  static constexpr int most_threads = 1024;
  static constexpr unsigned in_flight = 8;

  const void* ids;
  int bytes_each;
  Index ld;
  std::uint32_t top_k;
  std::uint32_t slots;
  std::uint32_t experts;
  std::int32_t* sizes;
  std::int32_t* order;
  /// Where each slot is in the order, or -1. It may be null.
  std::int32_t* places;

  /// The workgroup after the last expert's takes the ids of -1.
  template <class Lanes>
  WAVETILE_DEVICE void pick_out(std::uint32_t expert) const {
    Tally tally{};
    bool is_wrong = false;
    for_each_key([&](std::uint32_t /*slot*/, std::uint32_t key) {
      tally.before += key < expert ? 1 : 0;
      tally.own += key == expert ? 1 : 0;
      is_wrong |= key == wrong;
    });
    tally = {Wave::ballot(is_wrong) != 0 ? wrong : Wave::sum(tally.before), Wave::sum(tally.own)};
    const Tally of_wave = Lanes::template from_waves<most_threads>(tally);
    const bool has_wrong_id = Wave::ballot(of_wave.before == wrong) != 0;
    const std::uint32_t size = Wave::sum(of_wave.own);
    if (threadIdx.x == 0 && expert < experts) store(sizes, expert, has_wrong_id ? none : size);
    if (has_wrong_id) {
      if (expert == experts) leave_all_out();
      return;
    }

    const bool is_earlier = Wave::lane() < threadIdx.x / Wave::size;
    std::uint32_t next = Wave::sum(of_wave.before + (is_earlier ? of_wave.own : 0));
    if (tally.own == 0) return;
    for_each_key([&](std::uint32_t slot, std::uint32_t key) {
      const std::uint64_t lanes = Wave::ballot(key == expert);
      const std::uint32_t place =
          next + __builtin_popcountll(lanes & ((std::uint64_t{1} << Wave::lane()) - 1));
      next += __builtin_popcountll(lanes);
      if (key != expert) return;
      store(order, place, expert < experts ? slot : none);
      store(places, slot, expert < experts ? place : none);
    });
  }

 private:
  static constexpr std::uint32_t none = ~0U;
  static constexpr std::uint32_t wrong = none - 1;

  /// How many slots sort before those of the expert, and how many are its own.
  struct alignas(8) Tally {
    std::uint32_t before;
    std::uint32_t own;
  };

  /// Calls `visit(slot, key)` in all lanes, for each of the wave's slots in order. The key is the
  /// id, `experts` for -1, `wrong`, or `none` past the end.
  template <class Visit>
  WAVETILE_DEVICE void for_each_key(Visit visit) const {
    const std::uint32_t share = ceil_div(slots, blockDim.x) * Wave::size;
    const std::uint32_t begin = threadIdx.x / Wave::size * share;
    const std::uint32_t end = min(begin + share, slots);
    WAVETILE_NO_UNROLL
    for (std::uint32_t first = begin; first < end; first += in_flight * Wave::size) {
      Array<Index, in_flight> found;
      WAVETILE_UNROLL
      for (unsigned i = 0; i < in_flight; ++i) {
        const std::uint32_t slot = min(first + i * Wave::size + Wave::lane(), end - 1);
        const Index index = ld == top_k ? slot : slot / top_k * ld + slot % top_k;
        found[i] = integer_at<DeviceMemory>(ids, bytes_each, index);
      }
      WAVETILE_UNROLL
      for (unsigned i = 0; i < in_flight; ++i) {
        const std::uint32_t slot = first + i * Wave::size + Wave::lane();
        const std::uint32_t key = found[i] == -1 ? experts
                                  : found[i] >= 0 && found[i] < experts
                                      ? static_cast<std::uint32_t>(found[i])
                                      : wrong;
        visit(slot, slot < end ? key : none);
      }
    }
  }

  WAVETILE_DEVICE void leave_all_out() const {
    WAVETILE_NO_UNROLL
    for (std::uint32_t slot = threadIdx.x; slot < slots; slot += blockDim.x) {
      store(order, slot, none);
      store(places, slot, none);
    }
  }

  WAVETILE_DEVICE static void store(std::int32_t* list, std::uint32_t index, std::uint32_t value) {
    if (list != nullptr) DeviceMemory::store(list + index, static_cast<std::int32_t>(value));
  }
};

template <class Lanes>
__global__ __launch_bounds__(Sorting::most_threads) void sort_kernel(const Sorting sorting) {
  runtime::let_next_kernel_start();
  runtime::wait_for_earlier_kernels();
  sorting.pick_out<Lanes>(blockIdx.x);
}

/// `Lanes` is a back end's way to pass values between waves.
template <class Lanes>
Status launch_sort(const Sorting& sorting, Stream stream) {
  const auto waves = max(ceil_div(sorting.slots, Sorting::in_flight * Wave::size), 1);
  const auto threads = static_cast<int>(min(waves * Wave::size, Sorting::most_threads));
  return runtime::status_of(
      runtime::launch_early(&sort_kernel<Lanes>, sorting.experts + 1, threads, stream, sorting),
      "route");
}

}  // namespace wavetile::detail::experts
