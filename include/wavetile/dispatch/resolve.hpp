// Questions about any architecture, each passed to the back end that knows it.
#pragma once

#include <type_traits>
#include <wavetile/gfx9/target/defaults.hpp>
#include <wavetile/sm90/target/defaults.hpp>
#include <wavetile/tile_order/kernel_facts.hpp>

namespace wavetile::detail {

constexpr Route route_on(Arch arch, const ProblemTraits& traits) {
  return arch == Arch::sm90 ? route_of(traits, sm90::hopper)
                            : route_of(traits, gfx9::chip_of(arch));
}

/// The compiler's checks of a policy and those at run time both ask here.
constexpr Resolution resolve(const Policy& given, Layout e_layout, Arch arch,
                             const ProblemTraits& traits) {
  return arch == Arch::sm90 ? sm90::resolve(given, e_layout, traits)
                            : gfx9::resolve(given, e_layout, gfx9::chip_of(arch, traits), traits);
}

constexpr KernelFacts facts_of(const Resolution& kernel, Arch arch, const ProblemTraits& traits) {
  if (kernel.broken) return {kernel};
  return {kernel, arch == Arch::sm90
                      ? sm90::rates_of(kernel.policy, traits)
                      : gfx9::rates_of(kernel.policy, gfx9::chip_of(arch, traits), traits)};
}

/// None if the policy suits any target of this build. Otherwise, what the newest one objects to.
constexpr Rule rule_broken_everywhere(const Policy& given, Layout e_layout,
                                      const ProblemTraits& traits) {
  Rule broken;
  for (int index = 0; index < arch_count; ++index) {
    const auto arch = static_cast<Arch>(index);
    if (!may_target(arch)) continue;
    broken = resolve(given, e_layout, arch, traits).broken;
    if (!broken) break;
  }
  return broken;
}

/// Instantiating this with the number of a broken rule gives one compiler error.
template <std::uint32_t Broken>
using RequireValidPolicy = std::conditional_t<WAVETILE_CUDA != 0, sm90::rules::Require<Broken>,
                                              gfx9::rules::Require<Broken>>;

}  // namespace wavetile::detail
