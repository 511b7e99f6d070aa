// What becomes of the sums over a part of K: the blocks of a cluster add them up among themselves,
// or they go to the workspace for a second kernel.
#pragma once

#include <cstdint>
#include <wavetile/sm90/config.hpp>
#include <wavetile/sm90/fragment.hpp>

namespace wavetile::detail::sm90 {

template <class C>
WAVETILE_DEVICE void store_partial_sums(const typename C::Accumulators& sums,
                                        const PartialSums& slots, const Work& work, int consumer,
                                        int warp) {
  const int row = C::first_row_of(consumer) + warp * rows_per_warp + lane_row();
  const int column = C::first_column_of(consumer) + lane_column();
  WAVETILE_UNROLL
  for (int half = 0; half < 2 * C::row_blocks; ++half) {
    const int line = row + half / 2 * block_rows + half % 2 * 8;
    if (line >= slots.rows) continue;
    auto* pairs = reinterpret_cast<float2*>(slots.slot(work.slot) + (line * slots.columns + column));
    WAVETILE_UNROLL
    for (int j = 0; j < C::consumer_n; j += 8) {
      const float* pair = &sums[half / 2][j / 2 + half % 2 * 2];
      if (column + j < slots.columns) pairs[j / 2] = {pair[0], pair[1]};
    }
  }
}

/// The blocks of a cluster hold the shares of one tile. Each warp's part of it is finished by one
/// of them, which adds the shares in the order of K.
template <class C>
class ClusterAdder {
  static constexpr int count = C::row_blocks * C::consumer_n / 2;
  static constexpr int quads = count / 4;
  static constexpr int warps = warps_per_group * (C::ping_pong ? 1 : consumer_count);

 public:
  /// `memory` is the ring's, which has served its only tile. Returns whether `sums` are the totals.
  WAVETILE_DEVICE static bool add(typename C::Accumulators& sums, void* memory, int blocks,
                                  int warp, bool is_needed) {
    float4* const own = static_cast<float4*>(memory) + warp * quads * warp_size + lane_id();
    asm volatile("bar.sync 1, %0;" ::"n"(warps * warp_size) : "memory");
    if (is_needed) {
      WAVETILE_UNROLL
      for (int i = 0; i < count; i += 4) {
        own[i / 4 * warp_size] = {at(sums, i), at(sums, i + 1), at(sums, i + 2), at(sums, i + 3)};
      }
    }
    arrive_in_cluster<true>();
    wait_for_cluster();
    if (!is_needed || warp % blocks != rank_in_cluster()) return false;

    constexpr int at_once = max(96 / count, 1);
    sums = {};
    WAVETILE_NO_UNROLL
    for (int first = 0; first < blocks; first += at_once) {
      WAVETILE_UNROLL
      for (int rank = first; rank < first + at_once; ++rank) {
        add_share(sums, in_block(own, min(rank, blocks - 1)), at_once == 1 || rank < blocks);
      }
    }
    return true;
  }

 private:
  WAVETILE_DEVICE static float& at(typename C::Accumulators& sums, int i) {
    return sums[i / (C::consumer_n / 2)][i % (C::consumer_n / 2)];
  }

  WAVETILE_DEVICE static const float4* in_block(const float4* own, int rank) {
    const float4* twin = nullptr;
    asm("mapa.u64 %0, %1, %2;" : "=l"(twin) : "l"(own), "r"(rank));
    return twin;
  }

  WAVETILE_DEVICE static void add_share(typename C::Accumulators& sums, const float4* share,
                                        bool exists) {
    WAVETILE_UNROLL
    for (int i = 0; i < count; i += 4) {
      const float4 part = exists ? share[i / 4 * warp_size] : float4{};
      at(sums, i) += part.x;
      at(sums, i + 1) += part.y;
      at(sums, i + 2) += part.z;
      at(sums, i + 3) += part.w;
    }
  }
};

}  // namespace wavetile::detail::sm90
