// Tokens come in any number, but wgmma's M is 64. Its N is any multiple of 8, so this kernel
// computes the transposed product, and cuts m into tiles of just the width that shares the work out
// evenly.
#pragma once

#include <wavetile/sm90/source/tensor_map.hpp>
#include <wavetile/sm90/target/defaults.hpp>
#include <wavetile/tile_order/kernel_facts.hpp>

namespace wavetile::detail::sm90 {

/// The choice of that kernel. Its tiles are up to `most` along m, and 128 along n.
struct Narrowing {
  static constexpr int most = 256;

  /// `traits` are the caller's, and the policy is as the kernel sees the problem.
  static constexpr KernelFacts facts(Arch /*arch*/, const ProblemTraits& traits) {
    const Policy policy = completed({.tile = {128, most}}, transposed(traits));
    ProblemTraits own = transposed(traits);
    // A lane adds up its own rows, which costs next to nothing.
    own.outputs.sums_columns = false;
    return {{policy}, rates_of(policy, own)};
  }

  static constexpr Resolution resolve(Arch arch, const ProblemTraits& traits) {
    return {facts(arch, traits).policy};
  }

  /// It has no loads or stores but TMA's.
  template <class Problem>
  static bool suits(const Problem& problem) {
    const auto& [m, n, k] = static_cast<const Extents&>(problem);
    const Index batches = problem.batches;
    const auto can_store = [&]<class E>([[maybe_unused]] const E& e) {
      if constexpr (E::is_matrix)
        return tma_can_address(global_matrix(e, problem.m, problem.n, batches, true), 2);
      return true;
    };
    return tma_can_address(global_matrix(problem.a, m, k, batches, Math::precise), 2) &&
           tma_can_address(global_matrix(problem.b, n, k, batches, Math::precise), 2) &&
           unpack(problem.outputs, [&](const auto&... es) { return (can_store(es) && ...); }) &&
           n % 8 == 0;
  }

  /// The best plan of any width. `load` is as the kernel sees it.
  template <class Problem>
  static Plan best_plan(const Workload& load, int split_k, float limit) {
    // Else tiles would begin inside a sector.
    constexpr int step = Problem::traits.a.major == Major::k ? 8 : 16;
    Plan best{.time = never};
    for (int width = most; width >= step; width -= step) {
      // Of the widths that make as many tiles, only the least is of use.
      const Index tiles = ceil_div(load.extents.n, width);
      if (width > step && tiles * (width - step) >= load.extents.n) continue;
      Rates rates = rates_at<Problem>(width);
      if (Problem::has_sums && tiles > 1) rates.start += summing_time;
      const Plan plan =
          detail::best_plan({128, width, 64}, rates, load, split_k, min(limit, best.time));
      if (plan.time >= best.time) continue;
      best = plan;
      best.width = width;
    }
    return best;
  }

  template <class Problem>
  static Rates rates_at(int width) {
    constexpr ProblemTraits traits = transposed(Problem::traits);
    constexpr KernelFacts widest = facts(Arch::sm90, Problem::traits);
    constexpr int ring_bytes = shared_budget(widest.policy, traits).ring_bytes;
    const int held = held_columns(width, traits.b.major);
    const int stages = min(ring_bytes / ((128 + held) * 128), most_stages);
    const float part = static_cast<float>(width) / most;
    Rates rates = widest.rates;
    // The jump to a width's instructions is what a step adds, and its longer code the start.
    rates.step = rates.step * part + 8;
    rates.least_step = max(192.0F, refill_time / static_cast<float>(stages - 1));
    rates.tile = tile_time + 0.81F * (rates.tile - tile_time) * part;
    rates.start += 800;
    rates.cluster_adding = cluster_adding_time;
    rates.cluster_ways = cluster_ways({128, width}, false, ring_bytes);
    if (held != width) {
      // Whole panels come, and each line of one straddles two lines of the cache.
      rates.b_waste = 1.2F * static_cast<float>(held) / static_cast<float>(width);
    }
    return rates;
  }
};

}  // namespace wavetile::detail::sm90

namespace wavetile::detail {

template <>
inline constexpr bool is_transposing<sm90::Narrowing> = true;
template <>
inline constexpr bool is_narrowing<sm90::Narrowing> = true;

}  // namespace wavetile::detail
