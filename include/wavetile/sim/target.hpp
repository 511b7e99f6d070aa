// The target that this program simulates.
#pragma once

#include <wavetile/sim/engine.hpp>

namespace wavetile::sim::detail {

inline constexpr Arch target = wavetile::detail::gfx9_arch_in(__amdgcn_processor__);

/// What the builtins call fp8 and bf8.
inline constexpr ElementType fp8 =
    target == Arch::gfx942 ? ElementType::e4m3_fnuz : ElementType::e4m3;
inline constexpr ElementType bf8 =
    target == Arch::gfx942 ? ElementType::e5m2_fnuz : ElementType::e5m2;

}  // namespace wavetile::sim::detail
