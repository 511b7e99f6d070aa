// What a back end has decided about one call, before it launches anything.
#pragma once

#include <cstddef>
#include <cstdint>
#include <wavetile/problem/problem.hpp>
#include <wavetile/problem/workspace.hpp>
#include <wavetile/tile_order/cost_model.hpp>
#include <wavetile/tile_order/tile_order.hpp>

namespace wavetile::detail {

struct LaunchPlan : Plan {
  Policy policy;
  Tiling tiling;
  /// How many workers could be busy at once. For groups, the most that there can be.
  Index jobs;
  /// The shape of the slots, which have no memory yet.
  PartialSums slots;
  std::size_t workspace_bytes = 0;
  /// The kernel computes the transposed product.
  bool is_transposing = false;

  [[nodiscard]] bool has_second_kernel() const { return split.tiles > 0 && !adds_in_cluster; }

  /// The workers of a cluster, which share a tile's K. Groups do that in pairs.
  [[nodiscard]] int sharers_of_k() const {
    return adds_in_cluster ? max(static_cast<int>(split.run_shares), 2) : 1;
  }

  /// The rows, or columns, of which the kernel leaves one sum.
  [[nodiscard]] int band() const { return width > 0 ? width : summed_band; }

  /// The tiling as the kernel gets it, once the number of workers is final.
  template <class Order>
  [[nodiscard]] Tiling tiling_for(const Order& order, std::uint32_t workers) const {
    Tiling dealt = tiling;
    dealt.plan.workers = workers;
    dealt.plan.jobs = static_cast<std::uint32_t>(order.jobs(dealt));
    if (group_axis_of<Order> != Axis::none && adds_in_cluster) dealt.plan.jobs += workers;
    return dealt;
  }

  PartialSums take_partial_sums(Carver& workspace) const {
    if (!has_second_kernel()) return {};
    PartialSums taken = slots;
    taken.data = workspace.take(Index{split.slots()} * slots.slot_size() * slots.sum_bytes);
    return taken;
  }
};

/// Tiles begin on 16 bytes of all that is contiguous along the groups, and within blocks of scales.
template <class Problem>
constexpr int group_alignment(const Shape& tile) {
  const bool is_rows = Problem::group_axis == Axis::m;
  const OperandTraits operand = is_rows ? Problem::traits.a : Problem::traits.b;
  if (has_squares(operand.scaling)) {
    return power_of_two_in(is_rows ? tile.m : tile.n, float_block);
  }
  return is_rows && (operand.major == Major::k || operand.is_indexed) && !Problem::has_col_major_d
             ? 1
             : 16;
}

/// The problem has passed `check_tiling`.
template <class Problem>
WAVETILE_COMPACT LaunchPlan launch_plan_of(const Problem& problem, const Policy& policy,
                                           Plan chosen, const Device& device,
                                           bool is_transposing = false) {
  const auto narrow = [](Index count) { return static_cast<std::uint32_t>(count); };
  const Shape tile = chosen.team.covers(Problem::traits.results_in(policy.tile));
  constexpr bool is_grouped = Problem::group_axis != Axis::none;
  // The cost model has only guessed the tiles of groups, all of which are split.
  if (is_grouped && chosen.split.tiles > 0)
    chosen.split.tiles = narrow(most_tiles(problem, Problem::group_axis, tile));
  const TileGrid grid{narrow(ceil_div(problem.m, tile.m)), narrow(ceil_div(problem.n, tile.n)),
                      is_grouped ? 1 : narrow(problem.batches)};
  Tiling tiling{problem.m,
                problem.n,
                problem.k,
                {tile.m, tile.n, unit_of_k(tile.k, Problem::traits)},
                {.grid = grid,
                 .workers = 0,
                 .split = chosen.split,
                 .alignment = group_alignment<Problem>(tile)}};
  const Index jobs = Problem::follows_plan ? Index{tiling.plan.tiles_and_shares()}
                                           : Index{problem.order.jobs(tiling)};
  const Index most_busy = is_grouped && chosen.adds_in_cluster ? 2 * jobs : jobs;
  tiling.plan.workers =
      narrow(policy.persistent ? min<Index>(device.teams(chosen.team.size()), most_busy) : jobs);
  const auto slots_for = [](Index m, Index n, int rows, int columns) {
    // Only a plain E is ever taken in single elements, and a block of scales is taken whole.
    constexpr int unit = Problem::has_plain_output ? PartialSums::run_length
                                                   : max(Problem::traits.outputs.block, 16);
    return PartialSums{nullptr, static_cast<int>(min<Index>(m, rows)),
                       static_cast<int>(min<Index>(round_up(n, unit), columns)), Problem::branches,
                       bytes_of<typename Problem::Sum>};
  };
  const PartialSums slots = is_transposing ? slots_for(problem.n, problem.m, tile.n, tile.m)
                                           : slots_for(problem.m, problem.n, tile.m, tile.n);
  return {chosen, policy, tiling, jobs, slots, 0, is_transposing};
}

}  // namespace wavetile::detail
