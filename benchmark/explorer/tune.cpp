#include <chrono>
#include <list>

#include "jobs.hpp"
#include "outputs.hpp"
#include "report.hpp"

namespace wavetile::bench {
namespace {

struct Candidate {
  const Instance* instance;
  int split_k;
  KernelInfo info;
  /// Seconds, or on the simulator the cost model's estimate.
  double cost;
};

/// Finds the best instance and split for one problem.
class Tuner {
 public:
  Tuner(const Job& job, const Registry& registry) : operands_(job.problem), reference_(operands_) {
    for (const std::size_t index : job.instances) consider(registry.instances()[index], 0);
    if (is_simulator) return;
    // Only the leaders are worth the time that other splits take.
    for (const Candidate& leader : leaders(4)) {
      for (const int split_k : {1, 2, 3, 4, 6, 8, 16, 32, stream_k}) {
        const bool has_many_tiles = tiles_of(leader) > Index{4} * current_device().compute_units;
        if (split_k <= 1 || !has_many_tiles) consider(*leader.instance, split_k);
      }
    }
  }

  [[nodiscard]] int wrong_count() const { return wrong_count_; }

  /// The winner, and the default if there is one. Throws if no instance can run the problem.
  [[nodiscard]] std::pair<Candidate, std::optional<Candidate>> decide() const {
    if (candidates_.empty()) throw std::runtime_error("no instance can run it: " + refusal_);
    std::vector<Candidate> finalists = leaders(3);
    std::erase_if(finalists, is_default);
    const auto plain = std::ranges::find_if(candidates_, is_default);
    if (plain != candidates_.end()) finalists.push_back(*plain);
    if (!is_simulator) time_in_turns(finalists);
    const Candidate best = std::ranges::min(finalists, {}, &Candidate::cost);
    if (plain == candidates_.end()) return {best, {}};
    // A gain that could be noise is no reason to leave the default.
    constexpr double least_gain = 1.02;
    return {best.cost * least_gain < finalists.back().cost ? best : finalists.back(),
            finalists.back()};
  }

 private:
  static bool is_default(const Candidate& candidate) {
    return candidate.instance->is_default() && candidate.split_k == 0;
  }

  [[nodiscard]] Index tiles_of(const Candidate& candidate) const {
    const Size& size = operands_.problem().size;
    const Shape& tile = candidate.info.policy.tile;
    const Signature& signature = operands_.problem().signature;
    return most_tiles({{size.m, size.n * signature.branches(), size.k}, size.batch},
                      signature.group_axis, tile);
  }

  [[nodiscard]] std::vector<Candidate> leaders(std::size_t count) const {
    // A list, since the stable_sort of libstdc++ 12 warns under clang 22.
    std::list<Candidate> sorted(candidates_.begin(), candidates_.end());
    sorted.sort([](const Candidate& x, const Candidate& y) { return x.cost < y.cost; });
    sorted.resize(std::min(count, sorted.size()));
    return {sorted.begin(), sorted.end()};
  }

  void consider(const Instance& instance, int split_k) {
    const GemmCall call(operands_.first(), {.split_k = split_k});
    if (const Status status = instance.supports(call); !status.ok()) {
      refusal_ = status.message();
      return;
    }
    const KernelInfo info = instance.kernel_info(call);
    const auto is_same = [&](const Candidate& other) {
      return other.instance == &instance && other.info.policy == info.policy &&
             other.info.split_k == info.split_k && other.info.split_tiles == info.split_tiles;
    };
    if (std::ranges::any_of(candidates_, is_same)) return;
    const Runner runner(instance, operands_, split_k);
    if (const std::string fault = reference_.check(runner); !fault.empty()) {
      std::cerr << "error: " << instance.name() << " with split_k " << split_k << ": " << fault
                << '\n';
      refusal_ = fault;
      ++wrong_count_;
      return;
    }
    candidates_.push_back({&instance, split_k, info,
                           is_simulator ? detail::InstanceAccess::modelled_time(instance, call)
                                        : seconds_of(runner)});
  }

  [[nodiscard]] double seconds_of(const Runner& runner) const {
    const auto watch = operands_.stopwatch(std::cref(runner));
    const double seconds = watch->median_seconds(3);
    require(watch->status());
    return seconds;
  }

  /// So that a change of the clock meets all alike.
  void time_in_turns(std::vector<Candidate>& finalists) const {
    std::list<Runner> runners;
    std::vector<std::unique_ptr<Stopwatch>> watches;
    watches.reserve(finalists.size());
    for (const Candidate& finalist : finalists) {
      watches.push_back(operands_.stopwatch(
          std::cref(runners.emplace_back(*finalist.instance, operands_, finalist.split_k))));
    }
    std::vector<std::vector<double>> seconds(finalists.size());
    for (int round = 0; round < 11; ++round) {
      for (std::size_t i = 0; i < finalists.size(); ++i)
        seconds[i].push_back(watches[i]->seconds());
    }
    for (std::size_t i = 0; i < finalists.size(); ++i) {
      require(watches[i]->status());
      finalists[i].cost = median(seconds[i]);
    }
  }

  Operands operands_;
  Reference reference_;
  std::vector<Candidate> candidates_;
  std::string refusal_;
  int wrong_count_ = 0;
};

TuningEntry entry_for(const Case& problem) {
  const auto [m, n, k, batch] = problem.size;
  return {name_of(current_device().arch),
          detail::device_name_from(device_name()),
          m,
          n,
          k,
          batch,
          name_of(default_spec(problem.signature))};
}

/// Returns the entry, and prints the end of its line of progress.
TuningEntry entry_for(const Case& problem, const Tuner& tuner) {
  const auto [winner, plain] = tuner.decide();
  TuningEntry entry = entry_for(problem);
  // An entry's size is that which its instance sees.
  if (detail::InstanceAccess::spec(*winner.instance).signature != problem.signature)
    std::swap(entry.m, entry.n);
  entry.instance = winner.instance->name();
  entry.split_k = winner.split_k;
  if (!is_simulator) {
    entry.speed = std::round(problem.flops() / winner.cost * 1e-6) / 1e3;
    std::cerr << fixed(winner.cost * 1e6, 2) << " us, ";
    if (plain) std::cerr << fixed(plain->cost / winner.cost, 2) << " times the default's speed, ";
  }
  std::cerr << entry.instance << " (" << text_of(winner.info) << ")\n";
  return entry;
}

}  // namespace

int tune(const TuneOptions& options, const Registry& registry) {
  std::vector<Job> jobs = jobs_of(options, registry);
  const TuningTable before = table_at_output(options.output);
  require_writable(options.output);
  if (!options.restarts) {
    const auto done = std::erase_if(
        jobs, [&](const Job& job) { return before.find(entry_for(job.problem)) != nullptr; });
    if (done > 0) {
      std::cerr << done << " sizes are in " << options.output
                << " already. --restart tunes them again.\n";
    }
  }
  if (is_simulator) {
    std::cerr << "The simulator has no clock. It verifies the instances, and the cost model ranks "
                 "them.\n";
  }

  bool has_failed = false;
  std::size_t count = before.entries().size();
  const auto start = std::chrono::steady_clock::now();
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    std::cerr << "[" << i + 1 << "/" << jobs.size() << ", " << fixed(elapsed.count(), 0) << " s] "
              << text_of(jobs[i]) << ": " << std::flush;
    TuningEntry entry;
    try {
      const Tuner tuner(jobs[i], registry);
      has_failed |= tuner.wrong_count() > 0;
      entry = entry_for(jobs[i].problem, tuner);
    } catch (const std::runtime_error& error) {
      std::cerr << "error: " << error.what() << '\n';
      has_failed = true;
      continue;
    }
    // Each size is saved at once, so that an interruption costs no more than one.
    count = update_table(options.output, [&](TuningTable& table) { require(table.put(entry)); });
  }
  std::cerr << options.output << ": " << count << " entries\n";
  return has_failed ? 1 : 0;
}

}  // namespace wavetile::bench
