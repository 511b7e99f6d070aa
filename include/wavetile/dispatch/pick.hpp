// Picks the kernel, and how it splits K. Each picker returns `use(Choice{}, facts, plan)`.
#pragma once

#include <wavetile/dispatch/backend.hpp>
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

/// Groups count as a batch of their mean size.
template <class Problem>
Workload workload_of(const Problem& problem, const Device& device) {
  constexpr Axis axis = Problem::group_axis;
  Extents extents = mean_extents(problem, axis);
  extents.n *= Problem::branches;
  return {extents,
          busy_batches(problem, axis),
          problem.a.batch_stride == 0 && (axis == Axis::none || axis == Axis::n),
          branch_of(problem.b, 0).batch_stride == 0 && (axis == Axis::none || axis == Axis::m),
          Problem::follows_plan,
          largest_team<Problem>(),
          Problem::can_split,
          device.compute_units,
          device.memory_bandwidth,
          device.clusters};
}

/// A choice may say that it cannot run a problem, and may search for its own plan.
template <class Choice, class Problem>
bool suits([[maybe_unused]] const Problem& problem) {
  if constexpr (requires { Choice::suits(problem); }) return Choice::suits(problem);
  return true;
}

/// It may give up where it cannot beat `limit`.
template <class Choice, class Problem>
Plan plan_of(const KernelFacts& facts, const Workload& given, int split_k, float limit = never) {
  if (facts.broken) return {.time = never};
  const Workload load = is_transposing<Choice> ? given.transposed() : given;
  if constexpr (requires { &Choice::template best_plan<Problem>; }) {
    return Choice::template best_plan<Problem>(load, split_k, limit);
  } else {
    return best_plan(facts.policy.tile, facts.rates, load, split_k, limit);
  }
}

template <class Choice, class Problem, class Use>
auto pick_one(const Problem& problem, const Device& device, int split_k, Use use) {
  const KernelFacts& facts = backend::facts_of<Choice>(problem, device);
  return use(Choice{}, facts,
             plan_of<Choice, Problem>(facts, workload_of(problem, device), split_k));
}

/// The library's own choice: the default kernel that the cost model ranks first.
template <Math M>
struct PickDefault {
  template <class Problem, class Use>
  static Status pick(const Problem& problem, const Device& device, int split_k, Use use) {
    // With its type unknown, nvcc would take 128 MB to parse a qualified call.
    constexpr ProblemTraits traits = Problem::traits;
    constexpr Math math = backend::effective_math(M, traits);
    return backend::pick_special<math>(
        problem,
        [&]<class Choice>(Choice) { return pick_one<Choice>(problem, device, split_k, use); },
        [&](const auto& same) {
          return fastest(with_defaults<math>(Indices<backend::default_count(math, traits)>{},
                                             backend::ExtraChoices<Problem>{}),
                         same, device, split_k, use);
        });
  }

 private:
  template <Math Mode, int... Numbers, class... Extra>
  static Choices<Default<Numbers, Mode>..., Extra...> with_defaults(
      std::integer_sequence<int, Numbers...> /*numbers*/, Choices<Extra...> /*extra*/) {
    return {};
  }

  template <class... Each, class Problem, class Use>
  static Status fastest(Choices<Each...> /*choices*/, const Problem& problem, const Device& device,
                        int split_k, Use use) {
    const Workload load = workload_of(problem, device);
    const Question question{
        {(suits<Each>(problem) ? &backend::facts_of<Each>(problem, device) : nullptr)...},
        load.extents.m,
        load.extents.n,
        load.extents.k,
        load.batches,
        device.ordinal,
        load.compute_units,
        split_k,
        load.shares_a,
        load.shares_b};
    RecentChoice& recent = recent_choice(question);
    if (recent.question != question) {
      recent = {question, 0, {.time = never}};
      int number = 0;
      const auto consider = [&](const Plan& plan) {
        if (plan.time < recent.plan.time) recent = {question, number, plan};
      };
      ((question.kernels[number] == nullptr
            ? void()
            : consider(plan_of<Each, Problem>(*question.kernels[number], load, split_k,
                                              recent.plan.time)),
        ++number),
       ...);
    }
    Status status;
    int left = recent.kernel;
    const KernelFacts& facts = *question.kernels[left];
    ((left-- == 0 ? void(status = use(Each{}, facts, recent.plan)) : void()), ...);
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
