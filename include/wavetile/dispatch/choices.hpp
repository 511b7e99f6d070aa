// A "choice" names a kernel before the target is known: `resolve(arch, traits)` gives its policy
// on any target. Kernels are templates on a choice, so one symbol serves every target of a binary.
#pragma once

#include <wavetile/dispatch/resolve.hpp>
#include <wavetile/problem/main_loop.hpp>

namespace wavetile::detail {

/// The caller's own policy.
template <Policy P, Layout ELayout, class MainLoop = Pipelined<>>
struct Explicit {
  using Loop = MainLoop;
  /// The choice for operands that the fast loads cannot address.
  using Unaligned = Explicit;

  static constexpr Resolution resolve(Arch arch, const ProblemTraits& traits) {
    return detail::resolve(P, ELayout, arch, traits);
  }

  static constexpr KernelFacts facts(Arch arch, const ProblemTraits& traits) {
    return facts_of(resolve(arch, traits), arch, traits);
  }
};

constexpr int default_count(Math math, const ProblemTraits& traits) {
  return WAVETILE_CUDA != 0 ? sm90::default_count(math, traits) : gfx9::default_count;
}

/// One of the kernels among which the library picks.
template <int Number, Math M = Math::precise>
struct Default {
  using Loop = Pipelined<>;
  using Unaligned = Default<gfx9::unaligned_default, M>;

  static constexpr Resolution resolve(Arch arch, const ProblemTraits& traits) {
    Policy policy = arch == Arch::sm90
                        ? sm90::default_policy(Number, M, traits)
                        : gfx9::default_policy(Number, gfx9::chip_of(arch, traits), traits);
    policy.math = M;
    return detail::resolve(policy, Layout::row_major, arch, traits);
  }

  static constexpr KernelFacts facts(Arch arch, const ProblemTraits& traits) {
    return facts_of(resolve(arch, traits), arch, traits);
  }
};

template <int Number, Math M>
inline constexpr bool is_default<Default<Number, M>> = true;

}  // namespace wavetile::detail
