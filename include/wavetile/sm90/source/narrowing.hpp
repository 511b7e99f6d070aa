// Tokens come in any number, but wgmma's M is 64. Its N is any multiple of 8, so these kernels cut
// one extent of E into tiles of just the width that shares the work out evenly. If that extent is
// m, they compute the transposed product.
#pragma once

#include <wavetile/sm90/target/defaults.hpp>
#include <wavetile/tile_order/kernel_facts.hpp>

namespace wavetile::detail::sm90 {

/// Two full Ds would leave too few stages.
constexpr bool can_narrow(const ProblemTraits& traits) {
  return has_plain_halves(traits) && traits.stores && size_of(traits.output) == 2 &&
         traits.full_d_bytes <= 2;
}

/// The choice of such a kernel. Its tiles are up to `Most` along `Narrowed`, and 128 the other way.
template <Axis Narrowed, int Most>
struct Narrowing {
  /// `traits` are the caller's, and the policy is as the kernel sees the problem.
  static constexpr KernelFacts facts(Arch /*arch*/, const ProblemTraits& traits) {
    const Policy policy = completed({.tile = {128, Most}}, own(traits));
    return {{policy}, rates_of(policy, own(traits))};
  }

  static constexpr Resolution resolve(Arch arch, const ProblemTraits& traits) {
    return {facts(arch, traits).policy};
  }

  /// The best plan of any width. `load` is as the kernel sees it.
  template <class Problem>
  static Plan best_plan(const Workload& load, int split_k, float limit) {
    // Else tiles would begin inside a sector.
    constexpr int step = own(Problem::traits).b.major == Major::k ? 8 : 16;
    Plan best{.time = never};
    for (int width = Most; width >= step; width -= step) {
      // Of the widths that make as many tiles, only the least is of use.
      const Index tiles = ceil_div(load.extents.n, width);
      if (width > step && tiles * (width - step) >= load.extents.n) continue;
      const Plan plan = detail::best_plan({128, width, 64}, rates_at<Problem>(width), load, split_k,
                                          min(limit, best.time));
      if (plan.time >= best.time) continue;
      best = plan;
      best.width = width;
    }
    return best;
  }

  template <class Problem>
  static Rates rates_at(int width) {
    constexpr ProblemTraits traits = own(Problem::traits);
    constexpr KernelFacts widest = facts(Arch::sm90, Problem::traits);
    constexpr int ring_bytes = shared_budget(widest.policy, traits).ring_bytes;
    constexpr bool alternates = is_ping_pong(widest.policy, traits);
    constexpr float narrowed_start = 1360;
    const float part = static_cast<float>(width) / Most;
    Rates rates = widest.rates;
    rates.step *= part;
    rates.tile = tile_time + (rates.tile - tile_time) * part;
    rates.start = kernel_start + narrowed_start + (rates.start - kernel_start) * part;
    rates.cluster_adding = cluster_adding_time;
    rates.cluster_ways = cluster_ways({128, width}, alternates, ring_bytes);
    if (const int held = held_columns(width, traits.b.major); held != width) {
      // Whole panels come, and each line of one straddles two lines of the cache.
      rates.b_waste = 1.2F * static_cast<float>(held) / static_cast<float>(width);
    }
    return rates;
  }

 private:
  static constexpr ProblemTraits own(const ProblemTraits& traits) {
    return Narrowed == Axis::m ? transposed(traits) : traits;
  }
};

}  // namespace wavetile::detail::sm90

namespace wavetile::detail {

template <int Most>
inline constexpr bool is_transposing<sm90::Narrowing<Axis::m, Most>> = true;
template <Axis Narrowed, int Most>
inline constexpr bool is_narrowing<sm90::Narrowing<Narrowed, Most>> = true;

}  // namespace wavetile::detail
