// Ranks kernels, and ways to split K, by waves of tiles and by traffic. Times are in nanoseconds.
#pragma once

#include <cstdint>
#include <wavetile/problem/policy.hpp>
#include <wavetile/tile_order/job_plan.hpp>
#include <wavetile/tile_order/rates.hpp>

namespace wavetile {

/// As `Options::split_k`: the tiles of the last wave are shared out evenly among all CUs.
inline constexpr int stream_k = -1;

namespace detail {

struct Plan {
  Split split{};
  bool adds_in_cluster = false;
  float time = 0;
  Team team{};
};

/// The plans for one kernel on one workload.
class Planner {
 public:
  Planner(const Shape& tile, Team team, const Rates& rates, const Workload& load)
      : rates_(rates),
        load_(load),
        team_(team),
        workers_(load.compute_units / team.size()),
        own_(part_of(tile)),
        shared_(part_of(team.covers(tile))),
        tiles_(ceil_div(load.extents.m, team.covers(tile).m) *
               ceil_div(load.extents.n, team.covers(tile).n) * load.batches),
        is_one_line_(load.extents.m <= team.covers(tile).m ||
                     load.extents.n <= team.covers(tile).n),
        units_(ceil_div(load.extents.k, rates.unit_k)),
        steps_per_unit_(static_cast<float>(
            min<Index>(rates.unit_k / tile.k, ceil_div(load.extents.k, tile.k)))),
        memory_time_(memory_time(tile)) {}

  /// `split_k` is as in Options.
  [[nodiscard]] Plan plan(int split_k) const {
    const Index rest = tiles_ % workers_;
    if (split_k == 1 || units_ < 2) return unsplit();
    if (split_k == stream_k) return streamed(rest);
    if (split_k > 1) return split(tiles_, split_k);

    Plan best = unsplit();
    if (rest == 0 || rates_.start + memory_time_ + rates_.second_kernel / 2 > best.time)
      return best;
    // Splitting must promise a clear gain, most of all where it costs a workspace and a launch.
    const auto consider = [&](Plan plan) {
      const float margin = plan.time * (plan.adds_in_cluster ? 0.02F : 0.05F);
      // The time of one line is that of its bytes, which is seldom off by much.
      plan.time += is_one_line_ ? min(margin, 4 * rates_.second_kernel) : margin;
      if (plan.time < best.time) best = plan;
    };
    const Index most = min(workers_ / rest, units_);
    const Index in_cluster = most_in_cluster(min(most, best_ways(cluster_time_per_way())));
    if (in_cluster > 1) consider(split(rest, in_cluster));
    if (most > 1 && equal_parts_can_fill())
      consider(split(rest, min(most, best_ways(second_kernel_time_per_way(rest)))));
    if (most < max_cluster) consider(streamed(rest));
    return best;
  }

  [[nodiscard]] bool leaves_cus_idle() const { return 8 * tiles_ < 7 * workers_; }
  [[nodiscard]] bool is_one_wave() const { return tiles_ <= workers_; }

 private:
  static constexpr Index max_count = (Index{1} << 31) - 1;

  /// What exists of a tile.
  struct Part {
    float step_bytes;
    float sum_bytes;
  };

  static float real(Index count) { return static_cast<float>(count); }

  [[nodiscard]] Part part_of(const Shape& tile) const {
    const float rows = real(min<Index>(load_.extents.m, tile.m));
    const float columns = real(min<Index>(load_.extents.n, tile.n));
    return {rows * rates_.a_bytes + columns * rates_.b_bytes, rows * columns * sizeof(float)};
  }

  /// Where a tile's time over the ways, plus `cost` for each, is least.
  [[nodiscard]] Index best_ways(float cost) const {
    const float ways = __builtin_sqrtf(job_time(units_, workers_) / cost);
    return max<Index>(static_cast<Index>(min(ways, 1e6F)) + 1, 2);
  }

  [[nodiscard]] bool equal_parts_can_fill() const {
    return tiles_ > workers_ ||
           real(workers_ / tiles_ * tiles_) >= rates_.least_fill * real(workers_);
  }

  [[nodiscard]] Index most_in_cluster(Index limit) const {
    if (rates_.cluster_adding == 0) return 1;
    int ways = static_cast<int>(min<Index>(limit, max_cluster / team_.size()));
    while (ways > 1 && tiles_ > load_.clusters[ways * team_.size()]) --ways;
    return ways;
  }

  [[nodiscard]] Plan unsplit() const { return {.time = time_of(tiles_, 0, 0, 0), .team = team_}; }

  /// The last `tiles` are each split `ways` ways.
  [[nodiscard]] Plan split(Index tiles, Index ways) const {
    ways = min(min(ways, units_), max_count / tiles_);
    if (ways < 2) return unsplit();
    const bool fits_clusters = tiles == tiles_ && most_in_cluster(ways) == ways;
    const float adding =
        fits_clusters ? rates_.cluster_adding + real(ways) * cluster_time_per_way()
                      : rates_.second_kernel + real(ways) * second_kernel_time_per_way(tiles);
    return {split_of(tiles, 1, ways), fits_clusters,
            time_of(tiles_ - tiles, tiles * ways, ceil_div(units_, ways), adding), team_};
  }

  [[nodiscard]] Plan streamed(Index tiles) const {
    const auto shares = min(workers_, tiles * units_);
    if (shares <= tiles || tiles * units_ > max_count) return unsplit();
    const float adding = rates_.second_kernel +
                         real(tiles + shares) / real(tiles) * second_kernel_time_per_way(tiles);
    const Index share_units = ceil_div(tiles * units_, shares);
    const float missing =
        is_one_line_ ? 0 : (rates_.stream_k_slowdown - 1) * waves_time(shares, share_units);
    return {split_of(tiles, tiles, shares), false,
            time_of(tiles_ - tiles, shares, share_units, adding + missing + rates_.tile), team_};
  }

  [[nodiscard]] Split split_of(Index tiles, Index run_tiles, Index run_shares) const {
    const auto narrow = [](Index count) { return static_cast<std::uint32_t>(count); };
    return {narrow(tiles), narrow(run_tiles), narrow(run_shares), narrow(units_),
            narrow(rates_.unit_k)};
  }

  [[nodiscard]] float time_of(Index whole_tiles, Index shares, Index share_units,
                              float adding) const {
    const float cu_time = waves_time(whole_tiles, units_) + waves_time(shares, share_units);
    const float memory = memory_time_ * memory_slowdown(whole_tiles, shares);
    const float start = rates_.start + (team_.size() > 1 ? rates_.pairing : 0);
    // Neither limit is reached when the other is near.
    return start + max(cu_time, memory) + min(cu_time, memory) / 4 + adding;
  }

  /// For want of busy CUs.
  [[nodiscard]] float memory_slowdown(Index whole_tiles, Index shares) const {
    const Index jobs = shares > 0 ? shares : whole_tiles;
    const Index last_wave = jobs % workers_;
    if (last_wave == 0) return 1;
    const float idle =
        whole_tiles > 0 && shares > 0 ? 0 : 1 - real(jobs) / real(round_up(jobs, workers_));
    const float uneven = 1 / (1 - idle * (1 - rates_.spare_use));
    if (rates_.most_drawn == 0) return uneven;
    const float last_part = real(last_wave) / real(jobs) *
                            real(shares > 0 ? tiles_ - whole_tiles : tiles_) / real(tiles_);
    const float drawn = rates_.most_drawn * real(last_wave * team_.size());
    return max(uneven, 1 + last_part * (memory_bandwidth() / drawn - 1));
  }

  [[nodiscard]] float waves_time(Index jobs, Index units) const {
    const Index full_waves = jobs / workers_;
    return (full_waves == 0 ? 0 : real(full_waves) * job_time(units, workers_)) +
           (jobs % workers_ == 0 ? 0 : job_time(units, jobs % workers_));
  }

  [[nodiscard]] float job_time(Index units, Index busy_workers) const {
    const float loading = max(own_.step_bytes / rates_.cu_bandwidth,
                              shared_.step_bytes * real(busy_workers) /
                                  (rates_.l2_bandwidth * real(load_.compute_units)));
    const float step = max(rates_.step, loading) + rates_.contention * min(rates_.step, loading);
    const float waking = is_one_line_ ? rates_.starved_step : 0;
    return real(units) * steps_per_unit_ * (step + waking) + rates_.tile;
  }

  [[nodiscard]] float memory_bandwidth() const {
    return load_.memory_bandwidth > 0 ? load_.memory_bandwidth
                                      : rates_.own_bandwidth * real(load_.compute_units);
  }

  [[nodiscard]] float memory_time(const Shape& tile) const {
    const auto& [m, n, k] = load_.extents;
    const float operands = real(load_.shares_a ? m : m * load_.batches) * rates_.a_bytes +
                           real(load_.shares_b ? n : n * load_.batches) * rates_.b_bytes;
    const float results = real(m) * real(n) * real(load_.batches) * rates_.e_bytes;
    return (operands * real(k) / real(tile.k) + results) / memory_bandwidth();
  }

  [[nodiscard]] float cluster_time_per_way() const {
    return rates_.cluster_adding / 16 + own_.sum_bytes / rates_.cu_bandwidth;
  }

  /// The slots are written, and then read from the cache, a tile's one after another.
  [[nodiscard]] float second_kernel_time_per_way(Index tiles) const {
    return rates_.each_slot + 3 * shared_.sum_bytes * real(tiles) / memory_bandwidth();
  }

  const Rates& rates_;
  const Workload& load_;
  Team team_;
  Index workers_;
  Part own_;
  Part shared_;
  Index tiles_;
  /// Of tiles, which then share only a small operand.
  bool is_one_line_;
  Index units_;
  float steps_per_unit_;
  float memory_time_;
};

/// The best plan for one kernel, alone or in pairs.
inline Plan best_plan(const Shape& tile, const Rates& rates, const Workload& load, int split_k) {
  Plan best = Planner(tile, {}, rates, load).plan(split_k);
  if (rates.pairing == 0 || !load.may_pair || load.compute_units < 2) return best;
  const auto consider = [&](Team team, bool shares_larger) {
    if (team.rows > 1 ? load.extents.m <= tile.m : load.extents.n <= tile.n) return;
    const Planner planner(tile, team, rates, load);
    const Plan plan = planner.plan(split_k);
    // The cache then has bandwidth to spare, and partners only wait for each other.
    if (plan.split.tiles == 0 && planner.leaves_cus_idle()) return;
    // In a tie the larger operand is the one to share, since the cache serves the other better.
    // In a single wave that outweighs a few percent.
    const bool must_gain = !shares_larger && best.team.size() > 1 && planner.is_one_wave();
    if (plan.time * (must_gain ? 1.03F : 1) < best.time) best = plan;
  };
  const bool is_wide = load.extents.n >= load.extents.m;
  consider(is_wide ? Team{2, 1} : Team{1, 2}, true);
  consider(is_wide ? Team{1, 2} : Team{2, 1}, false);
  return best;
}

}  // namespace detail
}  // namespace wavetile
