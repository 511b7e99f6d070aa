// Ranks kernels, and ways to split K, by waves of tiles and by traffic. Times are in nanoseconds.
#pragma once

#include <cstdint>
#include <wavetile/core/policy.hpp>
#include <wavetile/core/tile_order.hpp>

namespace wavetile {

/// As `Options::split_k`: the tiles of the last wave are shared out evenly among all CUs.
inline constexpr int stream_k = -1;

namespace detail {

inline constexpr int max_cluster = 8;

/// What the model knows of one kernel on one target.
struct Rates {
  float step = 1;           ///< Multiplying one K step, on a CU that is kept fed.
  float tile = 0;           ///< What each tile adds, such as an epilogue that nothing hides.
  float start = 0;          ///< Filling the pipeline, and the last epilogue.
  float a_bytes = 1;        ///< Of one row of A, for one K step.
  float b_bytes = 1;        ///< Of one column of B.
  float e_bytes = 1;        ///< Of one element of E, with its Ds.
  float cu_bandwidth = 1;   ///< Bytes that one CU can load in a nanosecond.
  float l2_bandwidth = 1;   ///< The same while all CUs load.
  float own_bandwidth = 1;  ///< One CU's share of the memory's.
  float second_kernel = 0;  ///< The least that a kernel which adds up partial sums takes.
  /// How much of an idle CU's share of the memory the others can use.
  float spare_use = 1;
  /// A split into equal parts gives way to stream-K if it cannot occupy this much of the CUs.
  float least_fill = 0;
  int unit_k = 1;  ///< K is split in multiples of this.
  /// Whether the workgroups of a cluster can add up their sums without a second kernel.
  bool adds_in_cluster = false;
};

/// A problem and a device, as the model sees them.
struct Workload {
  Extents extents;
  Index batches;
  bool shares_a;  ///< Among the batches.
  bool shares_b;
  int compute_units;
  /// For each size, how many clusters run at once.
  const Array<int, max_cluster + 1>& clusters;
};

struct Plan {
  Split split{};
  bool adds_in_cluster = false;
  float time = 0;
};

/// The plans for one kernel on one workload.
class Planner {
 public:
  Planner(const Shape& tile, const Rates& rates, const Workload& load)
      : rates_(rates),
        load_(load),
        rows_(static_cast<float>(min<Index>(load.extents.m, tile.m))),
        columns_(static_cast<float>(min<Index>(load.extents.n, tile.n))),
        tiles_(ceil_div(load.extents.m, tile.m) * ceil_div(load.extents.n, tile.n) * load.batches),
        units_(ceil_div(load.extents.k, rates.unit_k)),
        steps_per_unit_(static_cast<float>(
            min<Index>(rates.unit_k / tile.k, ceil_div(load.extents.k, tile.k)))),
        memory_time_(memory_time(tile)) {}

  /// `split_k` is as in Options.
  [[nodiscard]] Plan plan(int split_k) const {
    const Index rest = tiles_ % load_.compute_units;
    if (split_k == 1 || units_ < 2) return unsplit();
    if (split_k == stream_k) return streamed(rest);
    if (split_k > 1) return split(tiles_, split_k);

    Plan best = unsplit();
    if (rest == 0 || rates_.start + memory_time_ + rates_.second_kernel / 2 > best.time)
      return best;
    // Splitting must promise a clear gain, most of all where it costs a workspace and a launch.
    const auto consider = [&](Plan plan) {
      plan.time *= plan.adds_in_cluster ? 1.02F : 1.05F;
      if (plan.time < best.time) best = plan;
    };
    const Index most = min(load_.compute_units / rest, units_);
    const Index in_cluster = most_in_cluster(min(most, best_ways(cluster_time_per_way())));
    if (in_cluster > 1) consider(split(rest, in_cluster));
    if (most > 1 && equal_parts_can_fill())
      consider(split(rest, min(most, best_ways(second_kernel_time_per_way(rest)))));
    if (most < max_cluster) consider(streamed(rest));
    return best;
  }

 private:
  static constexpr Index max_count = (Index{1} << 31) - 1;

  static float real(Index count) { return static_cast<float>(count); }

  /// Where a tile's time over the ways, plus `cost` for each, is least.
  [[nodiscard]] Index best_ways(float cost) const {
    const float ways = __builtin_sqrtf(job_time(units_, load_.compute_units) / cost);
    return max<Index>(static_cast<Index>(min(ways, 1e6F)) + 1, 2);
  }

  [[nodiscard]] bool equal_parts_can_fill() const {
    const Index cus = load_.compute_units;
    return tiles_ > cus || real(cus / tiles_ * tiles_) >= rates_.least_fill * real(cus);
  }

  [[nodiscard]] Index most_in_cluster(Index limit) const {
    int ways = rates_.adds_in_cluster ? static_cast<int>(min<Index>(limit, max_cluster)) : 1;
    while (ways > 1 && tiles_ > load_.clusters[ways]) --ways;
    return ways;
  }

  [[nodiscard]] Plan unsplit() const { return {.time = time_of(tiles_, 0, 0, 0)}; }

  /// The last `tiles` are each split `ways` ways.
  [[nodiscard]] Plan split(Index tiles, Index ways) const {
    ways = min(min(ways, units_), max_count / tiles_);
    if (ways < 2) return unsplit();
    const bool fits_clusters = tiles == tiles_ && most_in_cluster(ways) == ways;
    const float adding =
        fits_clusters ? rates_.second_kernel / 2 + real(ways) * cluster_time_per_way()
                      : rates_.second_kernel + real(ways) * second_kernel_time_per_way(tiles);
    return {split_of(tiles, 1, ways), fits_clusters,
            time_of(tiles_ - tiles, tiles * ways, ceil_div(units_, ways), adding)};
  }

  [[nodiscard]] Plan streamed(Index tiles) const {
    const auto shares = min<Index>(load_.compute_units, tiles * units_);
    if (shares <= tiles || tiles * units_ > max_count) return unsplit();
    const float adding = rates_.second_kernel +
                         real(tiles + shares) / real(tiles) * second_kernel_time_per_way(tiles);
    return {
        split_of(tiles, tiles, shares), false,
        time_of(tiles_ - tiles, shares, ceil_div(tiles * units_, shares), adding + rates_.tile)};
  }

  [[nodiscard]] Split split_of(Index tiles, Index run_tiles, Index run_shares) const {
    const auto narrow = [](Index count) { return static_cast<std::uint32_t>(count); };
    return {narrow(tiles), narrow(run_tiles), narrow(run_shares), narrow(units_),
            narrow(rates_.unit_k)};
  }

  [[nodiscard]] float time_of(Index whole_tiles, Index shares, Index share_units,
                              float adding) const {
    const float cu_time = waves_time(whole_tiles, units_) + waves_time(shares, share_units);
    const Index cus = load_.compute_units;
    const Index last_wave = shares > 0 ? shares : whole_tiles;
    const float idle =
        whole_tiles > 0 && shares > 0 ? 0 : 1 - real(last_wave) / real(round_up(last_wave, cus));
    const float memory = memory_time_ / (1 - idle * (1 - rates_.spare_use));
    // Neither limit is reached when the other is near.
    return rates_.start + max(cu_time, memory) + min(cu_time, memory) / 4 + adding;
  }

  [[nodiscard]] float waves_time(Index jobs, Index units) const {
    const Index cus = load_.compute_units;
    const Index full_waves = jobs / cus;
    return (full_waves == 0 ? 0 : real(full_waves) * job_time(units, cus)) +
           (jobs % cus == 0 ? 0 : job_time(units, jobs % cus));
  }

  [[nodiscard]] float job_time(Index units, Index busy_cus) const {
    const float bandwidth =
        min(rates_.cu_bandwidth, rates_.l2_bandwidth * real(load_.compute_units) / real(busy_cus));
    const float loading = (rows_ * rates_.a_bytes + columns_ * rates_.b_bytes) / bandwidth;
    return real(units) * steps_per_unit_ * max(rates_.step, loading) + rates_.tile;
  }

  [[nodiscard]] float memory_time(const Shape& tile) const {
    const auto& [m, n, k] = load_.extents;
    const float operands = real(load_.shares_a ? m : m * load_.batches) * rates_.a_bytes +
                           real(load_.shares_b ? n : n * load_.batches) * rates_.b_bytes;
    const float results = real(m) * real(n) * real(load_.batches) * rates_.e_bytes;
    return (operands * real(k) / real(tile.k) + results) /
           (rates_.own_bandwidth * real(load_.compute_units));
  }

  [[nodiscard]] float slot_bytes() const { return rows_ * columns_ * sizeof(float); }

  [[nodiscard]] float cluster_time_per_way() const {
    return rates_.second_kernel / 16 + slot_bytes() / (2 * rates_.cu_bandwidth);
  }

  /// The slots are written, and then read from the cache, a tile's one after another.
  [[nodiscard]] float second_kernel_time_per_way(Index tiles) const {
    return rates_.second_kernel / 32 +
           3 * slot_bytes() * real(tiles) / (rates_.own_bandwidth * real(load_.compute_units));
  }

  const Rates& rates_;
  const Workload& load_;
  float rows_;
  float columns_;
  Index tiles_;
  Index units_;
  float steps_per_unit_;
  float memory_time_;
};

}  // namespace detail
}  // namespace wavetile
