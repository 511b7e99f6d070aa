// Picks the kernel, and how it splits K. Each picker returns `use(Choice{}, facts, plan)`.
#pragma once

#include <wavetile/dispatch/choices.hpp>
#include <wavetile/dispatch/recent_choices.hpp>
#include <wavetile/runtime/api.hpp>
#include <wavetile/tile_order/cost_model.hpp>

#if WAVETILE_CUDA
#include <wavetile/sm90/launch.hpp>
#else
#include <wavetile/gfx9/launch.hpp>
#endif

namespace wavetile::detail {

#if WAVETILE_CUDA
namespace backend = sm90;
#else
namespace backend = gfx9;
#endif

/// Groups count as a batch of their mean size.
template <class Problem>
Workload workload_of(const Problem& problem, const Device& device) {
  constexpr Axis axis = Problem::group_axis;
  return {mean_extents(problem, axis),
          problem.batches,
          problem.a.batch_stride == 0 && (axis == Axis::none || axis == Axis::n),
          problem.b.batch_stride == 0 && (axis == Axis::none || axis == Axis::m),
          Problem::can_split,
          device.compute_units,
          device.memory_bandwidth,
          device.clusters};
}

inline Plan plan_of(const KernelFacts& facts, const Workload& load, int split_k) {
  if (facts.broken) return {.time = 3e38F};
  return best_plan(facts.policy.tile, facts.rates, load, split_k);
}

template <class Choice, class Problem, class Use>
auto pick_one(const Problem& problem, const Device& device, int split_k, Use use) {
  const KernelFacts& facts = backend::facts_of<Choice>(problem, device);
  const Workload load = workload_of(problem, device);
  return use(Choice{}, facts,
             plan_of(facts, is_transposing<Choice> ? load.transposed() : load, split_k));
}

/// The library's own choice: the default kernel that the cost model ranks first.
template <Math M>
struct PickDefault {
  template <class Problem, class Use>
  static Status pick(const Problem& problem, const Device& device, int split_k, Use use) {
    constexpr Math math = backend::effective_math(M, Problem::traits);
    return backend::pick_special<math>(
        problem,
        [&]<class Choice>(Choice) { return pick_one<Choice>(problem, device, split_k, use); },
        [&] {
          return fastest<math>(Indices<default_count(math, Problem::traits)>{}, problem, device,
                               split_k, use);
        });
  }

 private:
  template <Math Mode, int... Numbers, class Problem, class Use>
  static Status fastest(std::integer_sequence<int, Numbers...> /*numbers*/, const Problem& problem,
                        const Device& device, int split_k, Use use) {
    const Workload load = workload_of(problem, device);
    const KernelFacts* const facts[] = {
        &backend::facts_of<Default<Numbers, Mode>>(problem, device)...};
    const Question question{{facts[Numbers]...}, load.extents.m, load.extents.n,     load.extents.k,
                            load.batches,        device.ordinal, load.compute_units, split_k,
                            load.shares_a,       load.shares_b};
    RecentChoice& recent = recent_choice(question);
    if (recent.question != question) {
      const Plan plans[] = {plan_of(*facts[Numbers], load, split_k)...};
      int best = 0;
      ((best = plans[Numbers].time < plans[best].time ? Numbers : best), ...);
      recent = {question, best, plans[best]};
    }
    const int best = recent.kernel;
    Status status;
    ((best == Numbers ? void(status = use(Default<Numbers, Mode>{}, *facts[best], recent.plan))
                      : void()),
     ...);
    return status;
  }
};

/// Unless it `MaySplit`, K is split only where the call asks for that.
template <class Choice, bool MaySplit>
struct PickOne {
  template <class Problem, class Use>
  static Status pick(const Problem& problem, const Device& device, int split_k, Use use) {
    return pick_one<Choice>(problem, device, split_k == 0 && !MaySplit ? 1 : split_k, use);
  }
};

}  // namespace wavetile::detail
