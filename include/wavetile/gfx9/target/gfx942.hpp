// MI300 and MI325.
#pragma once

#include <wavetile/gfx9/target/chip.hpp>

namespace wavetile::detail::gfx9 {

inline constexpr Chip gfx942{
    .arch = Arch::gfx942,
    .instructions = {{{Inputs::fp32, 1, 270},
                      {Inputs::tf32, 2, 1075},
                      {Inputs::fp16, 4, 2150},
                      {Inputs::bf16, 4, 2150},
                      {Inputs::fnuz, 8, 4300},
                      {Inputs::int8, 8, 4300},
                      {Inputs::fp64, 1, 270}}},
    .cus_per_chiplet = 38,
    .has_square_tiles = true,
    .prefers_whole_lines = true,
    // Twice a CU's share of the memory's, for the cache in front of that.
    .own_bandwidth = 28,
    .l2_bandwidth = 42,
};

}  // namespace wavetile::detail::gfx9
