// A "choice" names a kernel before the target is known: `resolve(arch, traits)` gives its policy
// on any target. Kernels are templates on a choice, so one symbol serves every target of a binary.
#pragma once

#include <wavetile/dispatch/backend.hpp>
#include <wavetile/problem/main_loop.hpp>
#include <wavetile/tile_order/kernel_facts.hpp>

#if WAVETILE_CUDA
#include <wavetile/sm90/target/defaults.hpp>
#else
#include <wavetile/gfx9/target/defaults.hpp>
#endif

namespace wavetile::detail {

constexpr KernelFacts facts_of(const Resolution& kernel, Arch arch, const ProblemTraits& traits) {
  if (kernel.broken) return {kernel};
  return {kernel, backend::rates_on(arch, kernel.policy, traits)};
}

/// None if the policy suits any target of this build. Otherwise, what the newest one objects to.
constexpr Rule rule_broken_everywhere(const Policy& given, Layout e_layout,
                                      const ProblemTraits& traits) {
  Rule broken;
  for (int index = 0; index < arch_count; ++index) {
    const auto arch = static_cast<Arch>(index);
    if (!may_target(arch)) continue;
    broken = backend::resolve_on(arch, given, e_layout, traits).broken;
    if (!broken) break;
  }
  return broken;
}

/// Instantiating this with the number of a broken rule gives one compiler error.
template <std::uint32_t Broken>
using RequireValidPolicy = backend::rules::Require<Broken>;

/// The caller's own policy.
template <Policy P, Layout ELayout, class MainLoop = Pipelined<>>
struct Explicit {
  using Loop = MainLoop;

  static constexpr Resolution resolve(Arch arch, const ProblemTraits& traits) {
    return backend::resolve_on(arch, P, ELayout, traits);
  }

  static constexpr KernelFacts facts(Arch arch, const ProblemTraits& traits) {
    return facts_of(resolve(arch, traits), arch, traits);
  }
};

/// One of the kernels among which the library picks.
template <int Number, Math M = Math::precise>
struct Default {
  using Loop = Pipelined<>;
  template <int Other>
  using Numbered = Default<Other, M>;

  static constexpr Resolution resolve(Arch arch, const ProblemTraits& traits) {
    return backend::default_on(arch, Number, M, traits);
  }

  static constexpr KernelFacts facts(Arch arch, const ProblemTraits& traits) {
    return facts_of(resolve(arch, traits), arch, traits);
  }
};

template <int Number, Math M>
inline constexpr bool is_default<Default<Number, M>> = true;

}  // namespace wavetile::detail
