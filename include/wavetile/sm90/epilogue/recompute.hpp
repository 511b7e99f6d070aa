// A consumer's side of epilogue/recompute.hpp.
#pragma once

#include <wavetile/epilogue/recompute.hpp>
#include <wavetile/sm90/pipeline/parameters.hpp>
#include <wavetile/sm90/warp/fragment.hpp>

namespace wavetile::detail::sm90 {

/// Makes up for what the route to the multiplier did to the sums. Called by a whole warp, whose
/// first row and column are `corner`.
template <class C>
WAVETILE_DEVICE void correct_sums(typename C::Accumulators& sums, const typename C::Operands& given,
                                  const Work& work, Origin corner) {
  constexpr int per_block = C::consumer_n / 2;
  constexpr int per_branch = C::consumer_result_n / 2;
  const auto branch = [](int i) { return i / per_branch % C::branches; };
  const auto rows_down = [](int i) {
    return i / (per_branch * C::branches) * block_rows + row_step(i);
  };
  const auto columns_on = [](int i) { return column_step(i % per_branch); };
  const auto within_tile = [](Index left) {
    return static_cast<int>(max<Index>(min<Index>(left, 256), 0));
  };
  const auto exists = [&](int i) {
    return rows_down(i) < within_tile(work.rows.end - corner.row) - lane_row() &&
           columns_on(i) < within_tile(work.columns.end - corner.column) - lane_column();
  };
  const auto term = [&](int i, Index k) {
    // Else ptxas finds all addresses before the loop, and 192 sums leave no registers for them.
    const auto zero = static_cast<int>(k >> 62);
    const Index row = corner.row + (lane_row() + rows_down(i + zero));
    const Index column = corner.column + (lane_column() + columns_on(i + zero));
    return exact_term<PlainMemory>(given.a, given.b, work.batch + zero, branch(i),
                                   C::transposes_e ? column : row, C::transposes_e ? row : column,
                                   k);
  };
  const auto sum = [&](int i) -> float& { return sums[i / per_block][i % per_block]; };
  WAVETILE_UNROLL
  for (int i = 0; i < C::row_blocks * per_block; ++i) sum(i) *= power_of_two(-C::excess_exponent);
  recompute_non_finite<C::row_blocks * per_block>(sum, exists, term, work.depth);
  __syncwarp();
}

}  // namespace wavetile::detail::sm90
