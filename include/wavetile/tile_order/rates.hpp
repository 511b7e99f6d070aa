// What the cost model is told of a kernel, a problem and a device. Times are in nanoseconds.
#pragma once

#include <wavetile/tile_order/all_tiles.hpp>

namespace wavetile::detail {

inline constexpr int max_cluster = 8;

/// One kernel on one target.
struct Rates {
  float step = 1;           ///< Multiplying one K step, on a CU that is kept fed.
  float tile = 0;           ///< What each tile adds, such as an epilogue that nothing hides.
  float start = 0;          ///< Filling the pipeline, and the last epilogue.
  float a_bytes = 1;        ///< Of one row of A, for one K step.
  float b_bytes = 1;        ///< Of one column of B.
  float e_bytes = 1;        ///< Of one element of E, with its Ds.
  float cu_bandwidth = 1;   ///< Bytes that one CU can load in a nanosecond.
  float l2_bandwidth = 1;   ///< The same while all CUs load.
  float own_bandwidth = 1;  ///< One CU's share of the memory's, unless the device tells.
  float second_kernel = 0;  ///< The least that a kernel which adds up partial sums takes.
  /// What each part of a tile adds to that, apart from its bytes.
  float each_slot = second_kernel / 32;
  /// How much of the shorter of a step's loads and multiplies the longer fails to hide.
  float contention = 0;
  /// What a step adds where the multiplies wait for memory at each one.
  float starved_step = 0;
  /// Workers at different depths of K find less of each other's loads in the cache.
  float stream_k_slowdown = 1;
  /// How much of an idle CU's share of the memory the others can use.
  float spare_use = 1;
  /// The most that one CU can draw from memory, however few do. 0 if unknown.
  float most_drawn = 0;
  /// A split into equal parts gives way to stream-K if it cannot occupy this much of the CUs.
  float least_fill = 0;
  int unit_k = 1;  ///< K is split in multiples of this.
  /// The least that a cluster takes to add up its sums itself, or 0 if it cannot.
  float cluster_adding = 0;
  /// What it costs to start workgroups in pairs, or 0 if they cannot share loads.
  float pairing = 0;
};

/// A problem on a device.
struct Workload {
  Extents extents;
  Index batches;
  bool shares_a;  ///< Among the batches.
  bool shares_b;
  bool is_grouped;
  int compute_units;
  /// Bytes in a nanosecond, or 0 if unknown.
  float memory_bandwidth;
  /// For each size, how many clusters run at once.
  const Array<int, max_cluster + 1>& clusters;

  [[nodiscard]] Workload transposed() const {
    Workload turned = *this;
    std::swap(turned.extents.m, turned.extents.n);
    std::swap(turned.shares_a, turned.shares_b);
    return turned;
  }
};

}  // namespace wavetile::detail
