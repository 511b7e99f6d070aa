// A consumer's side of core/recompute.hpp.
#pragma once

#include <wavetile/core/recompute.hpp>
#include <wavetile/sm90/config.hpp>
#include <wavetile/sm90/fragment.hpp>

namespace wavetile::detail::sm90 {

/// Called by a whole warp, whose first row and column are `corner`.
template <class C>
WAVETILE_DEVICE void recompute_non_finite(typename C::Accumulators& sums,
                                          const typename C::Operands& given, const Work& work,
                                          Origin corner) {
  constexpr int per_block = C::consumer_n / 2;
  const auto place_of = [&](int i) -> Origin {
    return {corner.row + lane_row() + i / per_block * block_rows + row_step(i),
            corner.column + lane_column() + column_step(i % per_block)};
  };
  const auto is_stored = [&](int i) {
    const auto [row, column] = place_of(i);
    return row >= work.rows.begin && row < work.rows.end && column >= work.columns.begin &&
           column < work.columns.end;
  };
  const auto exact = [&](int i) {
    const auto [row, column] = place_of(i);
    return exact_sum<PlainMemory>(given.a, given.b, work, C::turns_e ? column : row,
                                  C::turns_e ? row : column);
  };
  detail::recompute_non_finite<C::row_blocks * per_block>(
      [&](int i) -> float& { return sums[i / per_block][i % per_block]; }, is_stored, exact);
  __syncwarp();
}

}  // namespace wavetile::detail::sm90
