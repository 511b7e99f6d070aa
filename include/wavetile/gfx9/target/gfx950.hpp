// MI350 and MI355.
#pragma once

#include <wavetile/gfx9/target/chip.hpp>

namespace wavetile::detail::gfx9 {

inline constexpr Chip gfx950{
    .arch = Arch::gfx950,
    .lds_bytes = 160 * 1024,
    .instructions = {{{Inputs::fp32, 1, 310},
                      {Inputs::fp16, 4, 2450},
                      {Inputs::fp16, 8, 4900},
                      {Inputs::bf16, 4, 2450},
                      {Inputs::bf16, 8, 4900},
                      {Inputs::ocp_fp8, 8, 4900},
                      {Inputs::ocp_and_mx, 32, 9800},
                      {Inputs::int8, 8, 4900},
                      {Inputs::int8, 16, 9800},
                      {Inputs::fp64, 1, 155}}},
    .loads_to_lds = true,
    .cus_per_chiplet = 32,
    .has_square_tiles = true,
    // Twice a CU's share of the memory's, for the cache in front of that.
    .own_bandwidth = 50,
    .l2_bandwidth = 64,
};

}  // namespace wavetile::detail::gfx9
