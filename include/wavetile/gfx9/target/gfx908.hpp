// MI100.
#pragma once

#include <wavetile/gfx9/target/chip.hpp>

namespace wavetile::detail::gfx9 {

inline constexpr Chip gfx908{
    .arch = Arch::gfx908,
    .instructions = {{{Inputs::fp32, 1, 190},
                      {Inputs::fp16, 4, 770},
                      {Inputs::bf16, 2, 385},
                      {Inputs::int8, 4, 770},
                      {Inputs::fp64, 1, 48}}},
    .has_fp64_matrix_unit = false,
    .own_bandwidth = 8,
    .l2_bandwidth = 24,
};

}  // namespace wavetile::detail::gfx9
