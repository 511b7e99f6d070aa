// A policy as one target understands it. The compiler and run-time checks both ask here.
#pragma once

#include <wavetile/runtime/arch.hpp>
#include <wavetile/gfx9/target/defaults.hpp>
#include <wavetile/problem/policy.hpp>
#include <wavetile/problem/problem.hpp>
#include <wavetile/problem/rule.hpp>
#include <wavetile/sm90/target/defaults.hpp>

namespace wavetile::detail {

struct Resolution {
  Policy policy{};  ///< With no automatic field left, and turned as the kernel sees the problem.
  Rule broken = Rule::none;
};

constexpr bool is_within(const Shape& shape, int limit) {
  return min(min(shape.m, shape.n), shape.k) >= 0 && max(max(shape.m, shape.n), shape.k) <= limit;
}

/// `e_layout` is the caller's. Kernels compute a column-major E as the transposed product, but a
/// broken rule names m and n as the caller wrote them.
constexpr Resolution resolve(const Policy& given, Layout e_layout, Arch arch,
                             const ProblemTraits& traits) {
  if (!is_within(given.tile, 4096)) return {given, Rule::tile_range};
  if (!is_within(given.warps, gfx9::max_waves)) return {given, Rule::warps_range};
  if (!is_within(given.warp_tile, 4096)) return {given, Rule::warp_tile_range};

  const auto turned = [&](const auto& value) {
    return e_layout == Layout::col_major ? transposed(value) : value;
  };
  if (arch == Arch::sm90) {
    Policy policy = turned(given);
    policy.math = sm90::effective_math(given.math, traits);
    const ProblemTraits prepared = sm90::after_prepass(traits, policy.math);
    policy = sm90::resolve(policy, prepared);
    return {policy, sm90::broken_rule(turned(policy), turned(prepared), e_layout)};
  }
  const Policy policy = gfx9::resolve(turned(given), arch, traits);
  return {policy, gfx9::broken_rule(turned(policy), arch, turned(traits))};
}

/// None if the policy suits any target of this build. Otherwise, what the newest one objects to.
constexpr Rule rule_broken_everywhere(const Policy& given, Layout e_layout,
                                      const ProblemTraits& traits) {
  Rule broken = Rule::none;
  for (int index = 0; index < arch_count; ++index) {
    const auto arch = static_cast<Arch>(index);
    if (!may_target(arch)) continue;
    broken = resolve(given, e_layout, arch, traits).broken;
    if (broken == Rule::none) break;
  }
  return broken;
}

/// Whether the kernel of a choice computes the transposed product.
template <class Choice>
inline constexpr bool is_transposing = false;

/// A kernel as the host sees it.
struct KernelFacts : Resolution {
  Rates rates{};
};

constexpr Rates rates_of(const Policy& policy, Arch arch, const ProblemTraits& given) {
  const bool is_hopper = arch == Arch::sm90;
  const ProblemTraits traits = is_hopper ? sm90::after_prepass(given, policy.math) : given;
  Rates rates = is_hopper ? sm90::rates_of(policy, traits) : gfx9::rates_of(policy, arch, traits);
  const int depth = policy.tile.k * (is_hopper ? sm90::product_count(policy.math) : 1);
  rates.a_bytes = static_cast<float>(bytes_in(depth, traits.a.type));
  rates.b_bytes = static_cast<float>(bytes_in(depth, traits.b.type));
  rates.e_bytes = static_cast<float>(size_of(traits.output) + traits.full_d_bytes);
  const auto block_of = [](const OperandTraits& operand) {
    return operand.scaling == Scaling::none ? 1 : scale_depth(operand.scaling);
  };
  rates.unit_k = max(policy.tile.k, max(block_of(given.a), block_of(given.b)));
  return rates;
}

/// What `Choice::resolve` gives on the device's target, from a table that the compiler fills.
template <class Choice, class Problem>
const KernelFacts& facts_on(Arch arch) {
  static constexpr Array<KernelFacts, arch_count> table = [] {
    Array<KernelFacts, arch_count> all{};
    for (int i = 0; i < arch_count; ++i) {
      const auto target = static_cast<Arch>(i);
      if (!may_target(target)) continue;
      all[i] = {Choice::resolve(target, Problem::traits)};
      if (all[i].broken == Rule::none)
        all[i].rates = rates_of(all[i].policy, target, Problem::traits);
    }
    return all;
  }();
  return table[static_cast<int>(arch)];
}

}  // namespace wavetile::detail
