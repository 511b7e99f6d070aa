// The target that this program simulates.
#pragma once

#include <wavetile/sim/engine.hpp>

namespace wavetile::sim::detail {

inline constexpr Arch target = WAVETILE_SIM_TARGET == 0x906   ? Arch::gfx906
                               : WAVETILE_SIM_TARGET == 0x908 ? Arch::gfx908
                               : WAVETILE_SIM_TARGET == 0x90a ? Arch::gfx90a
                               : WAVETILE_SIM_TARGET == 0x942 ? Arch::gfx942
                                                              : Arch::gfx950;

/// What the builtins call fp8 and bf8.
inline constexpr ElementType fp8 =
    target == Arch::gfx942 ? ElementType::e4m3_fnuz : ElementType::e4m3;
inline constexpr ElementType bf8 =
    target == Arch::gfx942 ? ElementType::e5m2_fnuz : ElementType::e5m2;

}  // namespace wavetile::sim::detail
