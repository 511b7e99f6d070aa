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
  const auto rows_down = [](int i) { return i / per_block * block_rows + row_step(i); };
  const auto columns_on = [](int i) { return column_step(i % per_block); };
  const auto within_tile = [](Index left) {
    return static_cast<int>(max<Index>(min<Index>(left, 256), 0));
  };
  const auto exists = [&](int i) {
    return rows_down(i) < within_tile(work.rows.end - corner.row) - lane_row() &&
           columns_on(i) < within_tile(work.columns.end - corner.column) - lane_column();
  };
  const auto exact = [&](int i) {
    const Index row = corner.row + lane_row() + rows_down(i);
    const Index column = corner.column + lane_column() + columns_on(i);
    return exact_sum<PlainMemory>(given.a, given.b, work, C::turns_e ? column : row,
                                  C::turns_e ? row : column);
  };
  detail::recompute_non_finite<C::row_blocks * per_block>(
      [&](int i) -> float& { return sums[i / per_block][i % per_block]; }, exists, exact);
  __syncwarp();
}

}  // namespace wavetile::detail::sm90
