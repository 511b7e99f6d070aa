// A policy as one target understands it. The compiler and run-time checks both ask here.
#pragma once

#include <wavetile/core/arch.hpp>
#include <wavetile/core/gfx9_rules.hpp>
#include <wavetile/core/policy.hpp>
#include <wavetile/core/problem.hpp>
#include <wavetile/core/rule.hpp>
#include <wavetile/core/sm90_rules.hpp>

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
    const ProblemTraits prepared = sm90::after_prepass(traits, route_of(traits, arch));
    const Policy policy = sm90::resolve(turned(given), prepared);
    return {policy, sm90::broken_rule(turned(policy), turned(prepared))};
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

/// What `Choice::resolve` gives on the device's target, from a table that the compiler fills.
template <class Choice, class Problem>
const Resolution& resolution_on(Arch arch) {
  static constexpr Array<Resolution, arch_count> table = [] {
    Array<Resolution, arch_count> all{};
    for (int i = 0; i < arch_count; ++i) {
      all[i] = Choice::resolve(static_cast<Arch>(i), Problem::traits);
    }
    return all;
  }();
  return table[static_cast<int>(arch)];
}

}  // namespace wavetile::detail
