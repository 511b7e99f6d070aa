// MI210 and MI250.
#pragma once

#include <wavetile/gfx9/target/chip.hpp>

namespace wavetile::detail::gfx9 {

inline constexpr Chip gfx90a{
    .arch = Arch::gfx90a,
    .instructions = {{{Inputs::fp32, 1, 220},
                      {Inputs::fp16, 4, 870},
                      {Inputs::bf16, 2, 435},
                      {Inputs::bf16, 4, 870},
                      {Inputs::int8, 4, 870},
                      {Inputs::fp64, 1, 220}}},
    .flushes_subnormals = true,
    .own_bandwidth = 12,
    .l2_bandwidth = 36,
};

}  // namespace wavetile::detail::gfx9
