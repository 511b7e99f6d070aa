// H100 and H200.
#pragma once

#include <wavetile/problem/target.hpp>

namespace wavetile::detail::sm90 {

struct Chip {
  Arch arch;
  int lds_bytes;  ///< The shared memory of one block.
  InstructionSet instructions;
  bool flushes_subnormals = false;
};

/// Its rates are fitted to timings, and stand with the default kernels.
inline constexpr Chip hopper{
    .arch = Arch::sm90,
    .lds_bytes = 227 * 1024,
    .instructions = {{{Inputs::fp32, 1},
                      {Inputs::tf32, 2},
                      {Inputs::fp16, 4},
                      {Inputs::bf16, 4},
                      {Inputs::ocp_fp8, 8},
                      {Inputs::int8, 8},
                      {Inputs::fp64, 2}}},
};

}  // namespace wavetile::detail::sm90
