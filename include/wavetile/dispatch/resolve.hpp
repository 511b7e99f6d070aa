// Questions about any architecture, each passed to the back end that knows it. They are for
// tools and the reference: a call compiles only the rules of its own back end.
#pragma once

#include <wavetile/gfx9/target/defaults.hpp>
#include <wavetile/sm90/target/defaults.hpp>

namespace wavetile::detail {

constexpr Route route_on(Arch arch, const ProblemTraits& traits) {
  return arch == Arch::sm90 ? route_of(traits, sm90::hopper)
                            : route_of(traits, gfx9::chip_of(arch));
}

constexpr Resolution resolve(const Policy& given, Layout e_layout, Arch arch,
                             const ProblemTraits& traits) {
  return arch == Arch::sm90 ? sm90::resolve_on(arch, given, e_layout, traits)
                            : gfx9::resolve_on(arch, given, e_layout, traits);
}

}  // namespace wavetile::detail
