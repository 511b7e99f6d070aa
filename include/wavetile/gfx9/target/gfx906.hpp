// MI50 and MI60: v_dot2_f32_f16 and v_dot4_i32_i8, and FMA for the other types.
#pragma once

#include <wavetile/gfx9/target/chip.hpp>

namespace wavetile::detail::gfx9 {

inline constexpr Chip gfx906{
    .arch = Arch::gfx906,
    .instructions = {{{Inputs::fp32, 1, 110},
                      {Inputs::fp16, 2, 220},
                      {Inputs::bf16, 2, 110},
                      {Inputs::int8, 4, 440},
                      {Inputs::fp64, 1, 55}}},
    .has_matrix_unit = false,
    .own_bandwidth = 14,
    .l2_bandwidth = 42,
};

}  // namespace wavetile::detail::gfx9
