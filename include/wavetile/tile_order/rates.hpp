// What the cost model is told of a kernel, a problem and a device. Times are in nanoseconds.
#pragma once

#include <wavetile/problem/problem.hpp>
#include <wavetile/runtime/device.hpp>
#include <wavetile/tile_order/job_plan.hpp>

namespace wavetile::detail {

/// One kernel on one target.
struct Rates {
  float step = 1;           ///< Multiplying one K step, on a CU that is kept fed.
  float tile = 0;           ///< What each tile adds, such as an epilogue that nothing hides.
  float start = 0;          ///< Filling the pipeline, and the last epilogue.
  float a_bytes = 1;        ///< Of one row of A, for one K step.
  float b_bytes = 1;        ///< Of one column of B.
  float b_waste = 1;        ///< How many times those bytes a CU loads.
  float e_bytes = 1;        ///< Of E and its Ds, for one product.
  float cu_bandwidth = 1;   ///< Bytes that one CU can load in a nanosecond.
  float l2_bandwidth = 1;   ///< The same while all CUs load.
  float own_bandwidth = 1;  ///< One CU's share of the memory's, unless the device tells.
  float second_kernel = 0;  ///< The least that a kernel which adds up partial sums takes.
  /// What each part of a tile adds to that, apart from its bytes.
  float each_slot = second_kernel / 32;
  /// How often the bytes of partial sums cross the memory system.
  float slot_traffic = 2;
  float least_step = 0;  ///< However few multiplies a step has.
  /// How much faster a CU multiplies while the others idle, and leave it their power.
  float idle_gain = 0;
  /// How much of a step's loads and multiplies fails to overlap, if they take equally long.
  float contention = 0;
  /// How much of the traffic is left where the hardware merges the requests of neighbours.
  float unmerged = 1;
  /// What memory loses where several workers read each part of the larger operand.
  float rereading = 0;
  /// Workers at different depths of K find less of each other's loads in the cache.
  float stream_k_slowdown = 1;
  /// Unless they share only an operand of fewer bytes than this.
  float cached_bytes = 3e38F;
  /// How much of an idle CU's share of the memory the others can use.
  float spare_use = 1;
  /// The most that one CU can draw from memory, however few do. 0 if unknown.
  float most_drawn = 0;
  /// The same where over half of them do, so that some share a path with their neighbour.
  float most_drawn_in_pair = most_drawn;
  /// A plan for a large problem gives way to stream-K if it cannot occupy this much of the CUs.
  float least_fill = 0;
  int unit_k = 1;  ///< K is split in multiples of this.
  /// The least that a cluster takes to add up its sums itself, or 0 if it cannot.
  float cluster_adding = 0;
  int cluster_ways = max_cluster;  ///< The most shares that it can add up.
  float each_way = 0;              ///< What each share adds to that, apart from its bytes.
  /// Whether clusters may also take whole tiles first. Kernels that wait for memory lose by that.
  bool adds_last_wave_in_cluster = false;
  /// What it costs to start workgroups in teams, or 0 if they cannot share loads.
  float team_start = 0;
  float each_teammate = 0;  ///< What a step waits for each.
};

/// Adds the rates that follow from the types alone. A K step is `products` stages deep, and
/// `loaded` is what any pre-pass leaves of the `given` problem.
constexpr Rates with_sizes(Rates rates, int tile_k, int products, const ProblemTraits& given,
                           const ProblemTraits& loaded) {
  rates.a_bytes = static_cast<float>(bytes_in(tile_k * products, loaded.a.type));
  rates.b_bytes = static_cast<float>(bytes_in(tile_k * products, loaded.b.type));
  rates.e_bytes =
      static_cast<float>(loaded.outputs.matrices * size_of(loaded.output) + loaded.full_d_bytes) /
      static_cast<float>(loaded.branches());
  rates.unit_k = unit_of_k(tile_k, given);
  return rates;
}

/// Groups make teams only along the axes that they do not cut, as two tiles would waste more at a
/// group's end than they save.
template <class Problem>
constexpr Team largest_team() {
  constexpr Axis axis = Problem::group_axis;
  if (Problem::follows_plan) return {4, 4};
  if (axis == Axis::none || Problem::traits.a.is_indexed || Problem::traits.gathers()) return {};
  return {axis == Axis::m ? 1 : 2, axis == Axis::n ? 1 : 2};
}

/// A problem on a device.
struct Workload {
  Extents extents;  ///< Of the products.
  Index batches;
  bool shares_a;  ///< Among the batches.
  bool shares_b;
  /// Whether workgroups may add up a split in clusters, and split only some of the tiles.
  bool follows_plan;
  Team largest_team;
  bool has_second_kernel;  ///< Whether one can add up partial sums.
  int compute_units;
  /// Bytes in a nanosecond, or 0 if unknown.
  float memory_bandwidth;
  /// For each size, how many clusters run at once.
  const Array<int, max_cluster + 1>& clusters;

  [[nodiscard]] Workload transposed() const {
    Workload other = *this;
    std::swap(other.extents.m, other.extents.n);
    std::swap(other.shares_a, other.shares_b);
    std::swap(other.largest_team.rows, other.largest_team.columns);
    return other;
  }
};

}  // namespace wavetile::detail
