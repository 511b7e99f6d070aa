// What a back end has decided about one call, before it launches anything.
#pragma once

#include <cstddef>
#include <cstdint>
#include <wavetile/tile_order/cost_model.hpp>
#include <wavetile/tile_order/group_order.hpp>
#include <wavetile/problem/problem.hpp>
#include <wavetile/problem/workspace.hpp>

namespace wavetile::detail {

struct LaunchPlan : Plan {
  Policy policy;
  TileOrder order;
  GroupOrder groups;
  /// Whole tiles and shares. For groups, the most that there can be.
  std::uint32_t jobs;
  /// The shape of the slots, which have no memory yet.
  PartialSums slots;
  std::size_t workspace_bytes = 0;
  /// The kernel computes the transposed product.
  bool is_transposing = false;

  [[nodiscard]] bool has_second_kernel() const { return split.tiles > 0 && !adds_in_cluster; }

  PartialSums take_partial_sums(Carver& workspace) const {
    if (!has_second_kernel()) return {};
    void* data = workspace.take(Index{split.slots()} * slots.slot_size() * bytes_of<float>);
    return {static_cast<float*>(data), slots.rows, slots.columns};
  }
};

/// Tiles begin on 16 bytes of all that is contiguous along the groups, and within blocks of scales.
template <class Problem>
constexpr int group_alignment(const Shape& tile) {
  const bool is_rows = Problem::group_axis == Axis::m;
  const OperandTraits operand = is_rows ? Problem::traits.a : Problem::traits.b;
  if (operand.scaling == Scaling::square_blocks) {
    return power_of_two_in(is_rows ? tile.m : tile.n, float_block);
  }
  return is_rows && operand.major == Major::k && !Problem::has_col_major_d ? 1 : 16;
}

/// The problem has passed `check_tiling`.
template <class Problem>
LaunchPlan launch_plan_of(const Problem& problem, const Policy& policy, const Plan& chosen,
                          int compute_units) {
  const auto narrow = [](Index count) { return static_cast<std::uint32_t>(count); };
  const Shape tile = chosen.team.covers(policy.tile);
  constexpr bool is_grouped = Problem::group_axis != Axis::none;
  TileOrder order{.grid = {narrow(ceil_div(problem.m, tile.m)), narrow(ceil_div(problem.n, tile.n)),
                           is_grouped ? 1 : narrow(problem.batches)},
                  .workers = 0,
                  .split = chosen.split};
  const std::uint32_t jobs =
      is_grouped ? narrow(most_tiles(problem, Problem::group_axis, tile)) : order.jobs();
  order.workers = policy.persistent && !chosen.adds_in_cluster
                      ? min(narrow(compute_units / chosen.team.size()), jobs)
                      : jobs;
  const PartialSums slots{
      nullptr, static_cast<int>(min<Index>(problem.m, tile.m)),
      static_cast<int>(min<Index>(round_up(problem.n, PartialSums::run_length), tile.n))};
  return {chosen, policy,
          order,  {problem.groups, group_alignment<Problem>(tile), problem.grouped_extent},
          jobs,   slots};
}

}  // namespace wavetile::detail
