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
  /// The columns of a tile, where the kernel narrows it.
  int width = 0;
};

/// The plans for one kernel on one workload.
class Planner {
 public:
  WAVETILE_COMPACT Planner(const Shape& tile, Team team, const Rates& rates, const Workload& load)
      : rates_(rates),
        load_(load),
        team_(team),
        workers_(team.size() > 1 ? load.clusters[team.size()] : load.compute_units),
        own_(part_of(tile)),
        shared_(part_of(team.covers(tile))),
        tiles_(ceil_div(load.extents.m, team.covers(tile).m) *
               ceil_div(load.extents.n, team.covers(tile).n) * load.batches),
        shares_little_(shares_little(team.covers(tile))),
        reads_larger_once_(load.extents.m > load.extents.n ? load.extents.n <= team.covers(tile).n
                                                           : load.extents.m <= team.covers(tile).m),
        units_(ceil_div(load.extents.k, rates.unit_k)),
        steps_per_unit_(static_cast<float>(
            min<Index>(rates.unit_k / tile.k, ceil_div(load.extents.k, tile.k)))),
        memory_time_(memory_time(tile)) {}

  /// `split_k` is as in Options.
  [[nodiscard]] WAVETILE_COMPACT Plan plan(int split_k) const {
    const Index rest = tiles_ % workers_;
    if (split_k == 1 || units_ < 2) return unsplit();
    if (split_k == stream_k) return streamed(rest);
    if (split_k > 1) return split(tiles_, split_k);

    Plan best = unsplit();
    if (!load_.follows_plan) return faster_of(best, split_if_few());
    if (rest == 0) return best;
    if (has_much_to_read() && real(tiles_) < rates_.least_fill * real(workers_)) {
      best = streamed(rest);
    } else if (rates_.start + memory_time_ + least_adding() > best.time) {
      return best;
    }
    const auto consider = [&](const Plan& plan) { best = faster_of(best, plan); };
    const Index most = min(workers_ / rest, units_);
    const Index in_cluster = most_in_cluster(rest, most);
    for (Index ways = 2; ways <= in_cluster; ++ways) consider(split(rest, ways));
    if (most > in_cluster && equal_parts_can_fill())
      consider(split(rest, min(most, best_ways(second_kernel_time_per_way(rest)))));
    if (most < max_cluster) consider(streamed(rest));
    return best;
  }

  /// No plan for this tile takes less, in any team.
  [[nodiscard]] float least_time() const {
    const float work =
        real(tiles_) * real(units_) * steps_per_unit_ * max(rates_.step, rates_.least_step);
    return rates_.start + max(memory_time_ / (1 + rereading()), work / real(workers_));
  }

 private:
  static constexpr Index max_count = (Index{1} << 31) - 1;

  /// What exists of a tile.
  struct Part {
    float step_bytes;
    float sum_bytes;
  };

  static float real(Index count) { return static_cast<float>(count); }

  static Plan faster_of(const Plan& first, const Plan& second) {
    return second.time < first.time ? second : first;
  }

  /// Groups split all of their tiles alike.
  [[nodiscard]] Plan split_if_few() const {
    return split(tiles_, min(workers_ / tiles_, best_ways(second_kernel_time_per_way(tiles_))));
  }

  [[nodiscard]] Part part_of(const Shape& tile) const {
    const float rows = real(min<Index>(load_.extents.m, tile.m));
    const float columns = real(min<Index>(load_.extents.n, tile.n));
    return {rows * rates_.a_bytes + columns * rates_.b_bytes * rates_.b_waste,
            rows * columns * sizeof(float)};
  }

  /// Whether the tiles make one line, and the operand that they share stays in the cache.
  [[nodiscard]] bool shares_little(const Shape& tile) const {
    const auto& [m, n, k] = load_.extents;
    const float cached_rows = rates_.cached_bytes / (real(k) / real(tile.k));
    return (m <= tile.m && real(m) * rates_.a_bytes <= cached_rows) ||
           (n <= tile.n && real(n) * rates_.b_bytes <= cached_rows);
  }

  /// So much that a second kernel costs less than idle CUs do.
  [[nodiscard]] bool has_much_to_read() const {
    const bool has_few_rows = min(load_.extents.m, load_.extents.n) <= 128;
    return units_ >= (has_few_rows ? 8 : 24) && 2 * memory_time_ > rates_.second_kernel;
  }

  [[nodiscard]] float least_adding() const {
    return rates_.cluster_adding > 0 ? rates_.cluster_adding : rates_.second_kernel / 2;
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

  /// For the last `tiles`. After whole ones, all workers must be in such clusters.
  [[nodiscard]] WAVETILE_COMPACT Index most_in_cluster(Index tiles, Index limit) const {
    if (rates_.cluster_adding == 0 || !load_.follows_plan) return 1;
    if (tiles < tiles_ && !rates_.adds_last_wave_in_cluster) return 1;
    const auto fit = [&](int ways) {
      const int clusters = load_.clusters[ways * team_.size()];
      return tiles == tiles_ ? tiles <= clusters : Index{clusters} * ways == workers_;
    };
    int ways =
        static_cast<int>(min<Index>(limit, min(rates_.cluster_ways, max_cluster / team_.size())));
    while (ways > 1 && !fit(ways)) --ways;
    return ways;
  }

  [[nodiscard]] WAVETILE_COMPACT Plan unsplit() const {
    return {.time = time_of(tiles_, 0, 0, 0), .team = team_};
  }

  /// The last `tiles` are each split `ways` ways.
  [[nodiscard]] WAVETILE_COMPACT Plan split(Index tiles, Index ways) const {
    ways = min(min(ways, units_), max_count / tiles_);
    if (!load_.has_second_kernel) ways = most_in_cluster(tiles, ways);
    if (ways < 2) return unsplit();
    const bool fits_clusters = most_in_cluster(tiles, ways) == ways;
    const float adding =
        fits_clusters ? rates_.cluster_adding + real(ways) * cluster_time_per_way()
                      : rates_.second_kernel + real(ways) * second_kernel_time_per_way(tiles);
    return {split_of(tiles, 1, ways), fits_clusters,
            time_of(tiles_ - tiles, tiles * ways, ceil_div(units_, ways), adding), team_};
  }

  [[nodiscard]] WAVETILE_COMPACT Plan streamed(Index tiles) const {
    const auto shares = min(workers_, tiles * units_);
    if (!load_.has_second_kernel || shares <= tiles || tiles * units_ > max_count) return unsplit();
    const float adding = rates_.second_kernel +
                         real(tiles + shares) / real(tiles) * second_kernel_time_per_way(tiles);
    const Index share_units = ceil_div(tiles * units_, shares);
    const float missing =
        shares_little_ ? 0 : (rates_.stream_k_slowdown - 1) * waves_time(shares, share_units);
    return {split_of(tiles, tiles, shares), false,
            time_of(tiles_ - tiles, shares, share_units, adding + missing + rates_.tile), team_};
  }

  [[nodiscard]] Split split_of(Index tiles, Index run_tiles, Index run_shares) const {
    const auto narrow = [](Index count) { return static_cast<std::uint32_t>(count); };
    return {narrow(tiles), narrow(run_tiles), narrow(run_shares), narrow(units_),
            narrow(rates_.unit_k)};
  }

  [[nodiscard]] WAVETILE_COMPACT float time_of(Index whole_tiles, Index shares, Index share_units,
                                               float adding) const {
    const float cu_time = waves_time(whole_tiles, units_) + waves_time(shares, share_units);
    const float memory = memory_time_ * memory_slowdown(whole_tiles, shares);
    const float start = rates_.start + (team_.size() > 1 ? rates_.team_start : 0);
    return start + together(cu_time, memory, 0.18F) + adding;
  }

  /// Neither of two limits is reached when the other is near.
  static float together(float first, float second, float loss) {
    const float longer = max(first, second);
    const float shorter = min(first, second);
    return longer + (shorter > 0 ? loss * shorter * shorter / longer : 0);
  }

  /// For want of busy CUs.
  [[nodiscard]] float memory_slowdown(Index whole_tiles, Index shares) const {
    const Index jobs = shares > 0 ? shares : whole_tiles;
    const Index last_wave = jobs % workers_;
    const float idle =
        whole_tiles > 0 && shares > 0
            ? 0
            : 1 - real(jobs * team_.size()) / real(ceil_div(jobs, workers_) * load_.compute_units);
    const float uneven = 1 / (1 - idle * (1 - rates_.spare_use));
    if (rates_.most_drawn == 0 || last_wave == 0) return uneven;
    const float last_part = real(last_wave) / real(jobs) *
                            real(shares > 0 ? tiles_ - whole_tiles : tiles_) / real(tiles_);
    const Index busy = last_wave * team_.size();
    const float drawn = real(busy) * (2 * busy > load_.compute_units ? rates_.most_drawn_in_pair
                                                                     : rates_.most_drawn);
    return max(uneven, 1 + last_part * (memory_bandwidth() / drawn - 1));
  }

  [[nodiscard]] WAVETILE_COMPACT float waves_time(Index jobs, Index units) const {
    const Index full_waves = jobs / workers_;
    return (full_waves == 0 ? 0 : real(full_waves) * job_time(units, workers_)) +
           (jobs % workers_ == 0 ? 0 : job_time(units, jobs % workers_));
  }

  [[nodiscard]] WAVETILE_COMPACT float job_time(Index units, Index busy_workers) const {
    const float busy = real(busy_workers) / real(load_.compute_units);
    const float traffic = shared_.step_bytes * busy * (team_.size() > 1 ? 1 : rates_.unmerged);
    const float loading = max(own_.step_bytes / rates_.cu_bandwidth, traffic / rates_.l2_bandwidth);
    const float multiplying = max(
        rates_.step * (1 - rates_.idle_gain * (1 - busy * real(team_.size()))), rates_.least_step);
    const float step = together(multiplying, loading, rates_.contention) +
                       rates_.each_teammate * real(team_.size() - 1);
    return real(units) * steps_per_unit_ * step + rates_.tile;
  }

  [[nodiscard]] float rereading() const { return reads_larger_once_ ? 0 : rates_.rereading; }

  [[nodiscard]] float memory_bandwidth() const {
    return load_.memory_bandwidth > 0 ? load_.memory_bandwidth
                                      : rates_.own_bandwidth * real(load_.compute_units);
  }

  [[nodiscard]] float memory_time(const Shape& tile) const {
    const auto& [m, n, k] = load_.extents;
    const float operands = real(load_.shares_a ? m : m * load_.batches) * rates_.a_bytes +
                           real(load_.shares_b ? n : n * load_.batches) * rates_.b_bytes;
    const float results = real(m) * real(n) * real(load_.batches) * rates_.e_bytes;
    return (operands * real(k) / real(tile.k) + results) * (1 + rereading()) / memory_bandwidth();
  }

  [[nodiscard]] float cluster_time_per_way() const {
    return rates_.each_way + own_.sum_bytes / rates_.cu_bandwidth;
  }

  /// The slots are written, and then read from the cache, a tile's one after another.
  [[nodiscard]] float second_kernel_time_per_way(Index tiles) const {
    return rates_.each_slot +
           rates_.slot_traffic * shared_.sum_bytes * real(tiles) / memory_bandwidth();
  }

  const Rates& rates_;
  const Workload& load_;
  Team team_;
  Index workers_;
  Part own_;
  Part shared_;
  Index tiles_;
  bool shares_little_;
  bool reads_larger_once_;
  Index units_;
  float steps_per_unit_;
  float memory_time_;
};

inline constexpr float never = 3e38F;

/// The best plan for one kernel, alone or in teams. It does not search where it cannot beat
/// `limit`.
WAVETILE_COMPACT inline Plan best_plan(const Shape& tile, const Rates& rates, const Workload& load,
                                       int split_k, float limit = never) {
  const Planner alone(tile, {}, rates, load);
  if (alone.least_time() > limit) return {.time = never};
  Plan best = alone.plan(split_k);
  constexpr float most_gain = 1.4F;
  const bool splits_groups = !load.follows_plan && (split_k > 1 || best.split.tiles > 0);
  if (rates.team_start == 0 || splits_groups || best.time / most_gain > limit) return best;
  // Only a pair may leave a workgroup without a tile, and only among several.
  const auto suits = [](int members, int most, Index tiles) {
    return members <= most && (tiles % members == 0 || (members == 2 && tiles >= 5));
  };
  const Index rows = ceil_div(load.extents.m, tile.m);
  const Index columns = ceil_div(load.extents.n, tile.n);
  constexpr Team teams[] = {{2, 1}, {1, 2}, {3, 1}, {1, 3}, {2, 2}, {4, 1}, {1, 4}};
  for (const Team team : teams) {
    if (load.clusters[team.size()] == 0 || !suits(team.rows, load.largest_team.rows, rows) ||
        !suits(team.columns, load.largest_team.columns, columns)) {
      continue;
    }
    const Plan plan = Planner(tile, team, rates, load).plan(load.follows_plan ? split_k : 1);
    // In a tie the larger operand is the one to share, since the cache serves the other better.
    const bool shares_larger = (load.extents.n >= load.extents.m) == (team.rows > team.columns);
    if (plan.time < best.time || (plan.time == best.time && shares_larger)) best = plan;
  }
  return best;
}

}  // namespace detail
}  // namespace wavetile
