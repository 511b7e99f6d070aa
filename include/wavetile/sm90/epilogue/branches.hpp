// Where a consumer holds the two sums of a gated result.
#pragma once

#include <wavetile/runtime/wave.hpp>
#include <wavetile/sm90/warp/config.hpp>

namespace wavetile::detail::sm90 {

/// The sums of one branch, for one block of rows of results. Those of a gated B are the halves of
/// each row, and those of a gated A the consumer's two blocks.
template <class C, class Accumulators>
WAVETILE_DEVICE auto* sums_of(Accumulators& sums, int block, int branch) {
  return C::branches_a > 1 ? &sums[branch][0] : &sums[block][branch * C::consumer_result_n / 2];
}

/// For a tile whose gate and up are its even and odd columns: moves them to the halves of each row.
/// A lane has one result of each 8 columns, and needs two neighbours of each 16.
template <class C>
WAVETILE_DEVICE void part_neighbours(typename C::Accumulators& sums) {
  const unsigned own = lane_id() % 4;
  const unsigned source = lane_id() - own + own % 2 * 2;
  const bool is_odd = own % 2 != 0;
  const bool is_late = own >= 2;
  WAVETILE_UNROLL
  for (int block = 0; block < C::row_blocks; ++block) {
    const auto mixed = sums[block];
    WAVETILE_UNROLL
    for (int i = 0; i < C::consumer_n / 4; ++i) {
      // Its bits are the branch, the row and the group of 16 columns.
      const auto early = mixed[i / 4 * 8 + i % 4];
      const auto late = mixed[i / 4 * 8 + i % 4 + 4];
      const auto first = Wave::from_lane(is_odd ? late : early, source + (is_late ? 1 : 0));
      const auto second = Wave::from_lane(is_odd ? early : late, source + (is_late ? 0 : 1));
      auto* const pair = sums_of<C>(sums, block, i % 2) + i / 2 * 2;
      pair[0] = is_late ? second : first;
      pair[1] = is_late ? first : second;
    }
  }
}

}  // namespace wavetile::detail::sm90
