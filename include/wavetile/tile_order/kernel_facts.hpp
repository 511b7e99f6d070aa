// A kernel as the host sees it. A "choice" is a type that names a kernel before the target is
// known.
#pragma once

#include <wavetile/problem/rule.hpp>
#include <wavetile/tile_order/rates.hpp>

namespace wavetile::detail {

struct KernelFacts : Resolution {
  Rates rates{};
};

/// It ranks behind every kernel.
inline constexpr KernelFacts passed_over{{.policy = {.tile = {64, 64, 64}}}, {.start = 1e30F}};

/// Whether a choice is one of the list among which the library picks.
template <class Choice>
inline constexpr bool is_default = false;

/// Whether the kernel of a choice computes the transposed product.
template <class Choice>
inline constexpr bool is_transposing = false;

/// Whether its tile's columns are cut down to `Plan::width` at launch.
template <class Choice>
inline constexpr bool is_narrowing = false;

template <class... Each>
struct Choices {};

/// `Choice::facts` for the device's target, from a table that the compiler fills.
template <class Choice, class Problem>
const KernelFacts& facts_on(Arch arch) {
  static constexpr Array<KernelFacts, arch_count> table = [] {
    Array<KernelFacts, arch_count> all{};
#ifndef __HIP_DEVICE_COMPILE__  // Only the host reads it.
    for (int i = 0; i < arch_count; ++i) {
      const auto target = static_cast<Arch>(i);
      if (may_target(target)) all[i] = Choice::facts(target, Problem::traits);
    }
#endif
    return all;
  }();
  return table[static_cast<int>(arch)];
}

}  // namespace wavetile::detail
