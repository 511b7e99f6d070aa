// Tokens come in any number, but wgmma's M is 64. Its N is any multiple of 8, so this kernel
// computes the transposed product, and cuts m into tiles of just the width that shares the work out
// evenly.
#pragma once

#include <wavetile/sm90/source/few_rows.hpp>
#include <wavetile/sm90/source/tensor_map.hpp>
#include <wavetile/sm90/target/defaults.hpp>
#include <wavetile/tile_order/kernel_facts.hpp>

namespace wavetile::detail::sm90 {

/// Whether that kernel has a kind that widens the weights in its registers.
constexpr bool can_narrow_and_widen(const ProblemTraits& traits) {
  const Route route = route_of(traits, hopper);
  return most_widening_rows(traits, Math::precise, Weights::b) >= 128 && !route.is_narrow() &&
         !route.has(ScaleUse::promoted) && traits.b.major == Major::k &&
         bit_width(traits.b.type) != 6 && !traits.a.is_indexed && traits.branches() == 1 &&
         can_store_narrowed(traits);
}

/// The choice of that kernel. Its tiles are up to `most` along m, and 128 along n.
template <bool Widens>
struct Narrowing {
  static constexpr int most = 256;

  /// From the caller's traits to the kernel's.
  static constexpr ProblemTraits own_traits(const ProblemTraits& traits) {
    return Widens ? widening_traits(traits, Weights::b) : transposed(traits);
  }

  /// `traits` are the caller's, and the policy is as the kernel sees the problem.
  static constexpr KernelFacts facts(Arch /*arch*/, const ProblemTraits& traits) {
    ProblemTraits own = transposed(traits);
    const Policy policy = completed({.tile = {128, most, 64}}, own);
    // A lane adds up its own rows, which costs next to nothing.
    own.outputs.sums_columns = false;
    Rates rates = rates_of(policy, own);
    rates.a_bytes = static_cast<float>(bytes_in(64, own.a.type));
    return {{policy}, rates};
  }

  static constexpr Resolution resolve(Arch arch, const ProblemTraits& traits) {
    return {facts(arch, traits).policy};
  }

  /// It has no loads or stores but TMA's.
  template <class Problem>
  static bool suits(const Problem& problem) {
    const auto can_load = [&]<class Operand>(const Operand& operand, Index rows) {
      return tma_can_address(
          global_matrix(operand, rows, problem.k, problem.batches, Math::precise),
          size_of(Operand::traits.type));
    };
    const auto can_store = [&]<class E>([[maybe_unused]] const E& e) {
      if constexpr (E::is_matrix)
        return tma_can_address(global_matrix(e, problem.m, problem.n, problem.batches, true), 2);
      return true;
    };
    return can_load(problem.a, problem.m) && can_load(problem.b, problem.n) &&
           unpack(problem.outputs, [&](const auto&... es) { return (can_store(es) && ...); }) &&
           problem.n % 8 == 0;
  }

  /// The best plan of any width. `load` is as the kernel sees it.
  template <class Problem>
  static Plan best_plan(const Workload& load, int split_k, float limit) {
    // Else tiles would begin inside a sector.
    constexpr int step = Problem::traits.a.major == Major::k ? 8 : 16;
    // The times of its rivals leave out their pre-pass, which is the same for all of them.
    const float spared = Widens ? prepass_time(load, Problem::traits.b.type) : 0;
    limit += spared;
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
    best.time -= spared;
    return best;
  }

  static float prepass_time(const Workload& load, ElementType weights) {
    const Index count = load.extents.m * load.extents.k * (load.shares_a ? 1 : load.batches);
    return pass_time + static_cast<float>(bytes_in(count, weights) + 2 * count) /
                           (0.75F * load.memory_bandwidth);
  }

  template <class Problem>
  static Rates rates_at(int width) {
    constexpr ProblemTraits traits = own_traits(Problem::traits);
    constexpr KernelFacts widest = facts(Arch::sm90, Problem::traits);
    constexpr int ring_bytes = narrowed_ring_bytes(widest.policy, traits);
    const int held = held_columns(width, traits.b.major);
    const int stages = min(ring_bytes / (128 * bytes_in(64, traits.a.type) + held * 128),
                           most_narrowed_stages(traits));
    const float part = static_cast<float>(width) / most;
    Rates rates = widest.rates;
    // The jump to a width's instructions is what a step adds, and its longer code the start.
    constexpr float added = !Widens ? 8 : traits.a.is_prepacked ? 110 : 180;
    constexpr float least = !Widens ? 192 : traits.a.is_prepacked ? 470 : 530;
    rates.step = rates.step * part * (Widens ? 0.92F : 1) + added;
    rates.least_step = max(least, refill_time / static_cast<float>(stages - 1));
    rates.tile = tile_time + 0.81F * (rates.tile - tile_time) * part;
    rates.start += 800;
    rates.cluster_adding = cluster_adding_time;
    rates.adds_last_wave_in_cluster = Widens;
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

template <bool Widens>
inline constexpr bool is_transposing<sm90::Narrowing<Widens>> = true;
template <bool Widens>
inline constexpr bool is_narrowing<sm90::Narrowing<Widens>> = true;

}  // namespace wavetile::detail
