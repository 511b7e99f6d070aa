// Runs a launch: deals its workgroups to host threads, of which each is one resident workgroup.
#include <algorithm>
#include <array>
#include <mutex>
#include <random>
#include <thread>
#include <vector>
#include <wavetile/runtime/status.hpp>
#include <wavetile/sim/engine.hpp>
#include <wavetile/sim/simulator.hpp>

#include "symbols.hpp"
#include "workgroup.hpp"

namespace wavetile::sim {
namespace {

constinit thread_local Counters totals;

void add(Counters& sum, const Counters& part) {
  for (const auto field :
       {&Counters::launches, &Counters::workgroups, &Counters::barriers,
        &Counters::matrix_instructions, &Counters::lds_instructions, &Counters::lds_bank_conflicts,
        &Counters::global_bytes_read, &Counters::global_bytes_written, &Counters::global_loads,
        &Counters::global_stores}) {
    sum.*field += part.*field;
  }
}

}  // namespace

Settings& settings() {
  static constinit thread_local Settings instance;
  return instance;
}

Counters take_counters() { return std::exchange(totals, {}); }

namespace detail {
namespace {

using wavetile::detail::concat;

std::uint64_t volume(dim3 extents) { return std::uint64_t{extents.x} * extents.y * extents.z; }

Finding check_configuration(const Launch& launch) {
  const auto& [arch, grid, block, kernel, invoke, arguments] = launch;
  if (volume(grid) == 0 || volume(block) == 0) return "empty launch: no workgroups or no threads";
  if (volume(block) > max_threads) {
    return concat("too many threads: ", volume(block), " in a workgroup, but the limit is 1024");
  }
  const std::uint64_t longest =
      std::max({std::uint64_t{grid.x} * block.x, std::uint64_t{grid.y} * block.y,
                std::uint64_t{grid.z} * block.z});
  if (longest >> 32 != 0) {
    return concat("too many threads: ", longest, " along the grid, but the limit is 2^32 - 1");
  }
  return {};
}

std::vector<std::uint64_t> starting_order(std::uint64_t count) {
  std::vector<std::uint64_t> order;
  const auto runs = settings().runs_workgroup;
  for (std::uint64_t index = 0; index < count; ++index) {
    if (runs == nullptr || runs(index, count)) order.push_back(index);
  }
  if (settings().shuffle_seed != 0)
    std::ranges::shuffle(order, std::mt19937(settings().shuffle_seed));
  return order;
}

class Grid {
 public:
  explicit Grid(const Launch& launch)
      : launch_(launch),
        order_(starting_order(volume(launch.grid))),
        max_resident_(std::min<std::size_t>(compute_units(launch.arch), order_.size())) {}

  Finding run() {
    std::unique_lock lock(mutex_);
    resident_ = 1;
    while (resident_ < std::min<std::size_t>(std::thread::hardware_concurrency(), max_resident_)) {
      add_thread();
    }
    lock.unlock();
    work();
    // Threads are added only while workgroups wait to start, and none do now.
    for (std::thread& thread : threads_) thread.join();
    add(totals, counters_);
    return fault_;
  }

 private:
  /// One workgroup's count of the times that it looked, and found nothing changed anywhere.
  struct Patience {
    std::uint64_t seen_progress = 0;
    int looks = 0;
  };

  void add_thread() {
    ++resident_;
    threads_.emplace_back([this] { work(); });
  }

  void note_progress() {
    ++progress_;
    stuck_ = 0;
  }

  void work() {
    Workgroup workgroup(launch_, allocations_);
    const dim3 grid = launch_.grid;
    std::unique_lock lock(mutex_);
    while (next_ < order_.size() && !fault_) {
      const std::uint64_t index = order_[next_++];
      lock.unlock();
      Patience patience;
      Finding fault =
          workgroup.run(dim3(index % grid.x, index / grid.x % grid.y, index / grid.x / grid.y),
                        [&](bool has_written) { return wait_for_others(patience, has_written); });
      lock.lock();
      if (!fault_) fault_ = std::move(fault);
      note_progress();
    }
    --resident_;
    add(counters_, workgroup.counters);
  }

  // Only as many workgroups as there are cores run at first. More become resident, up to one for
  // each CU, when those wait for them.
  bool wait_for_others(Patience& patience, bool has_written) {
    constexpr int looks_until_stuck = 1000;
    std::this_thread::yield();
    const std::scoped_lock lock(mutex_);
    if (fault_) return false;
    if (has_written) note_progress();
    if (patience.seen_progress != progress_) patience = {progress_, 0};
    if (next_ < order_.size() && resident_ < max_resident_) {
      add_thread();
    } else if (++patience.looks == looks_until_stuck) {
      ++stuck_;
    }
    return stuck_ < resident_;
  }

  const Launch& launch_;
  const AllocationMap allocations_;
  const std::vector<std::uint64_t> order_;
  const std::size_t max_resident_;

  std::mutex mutex_;
  std::vector<std::thread> threads_;
  std::size_t next_ = 0;
  std::size_t resident_ = 0;
  std::size_t stuck_ = 0;
  std::uint64_t progress_ = 0;
  Counters counters_{.launches = 1};
  Finding fault_;
};

}  // namespace

int compute_units(Arch arch) {
  // MI50, MI100, one die of MI250X, MI300X and MI355X.
  constexpr std::array flagships{60, 120, 110, 304, 256};
  return settings().compute_units > 0 ? settings().compute_units
                                      : flagships.at(static_cast<int>(arch));
}

std::string run(const Launch& launch) {
  Finding fault = check_configuration(launch);
  if (!fault) fault = Grid(launch).run();
  if (!fault) return {};
  return concat("simulated ", name_of(launch.arch), ": ", *fault, " in kernel ",
                function_name(launch.kernel));
}

}  // namespace detail
}  // namespace wavetile::sim
