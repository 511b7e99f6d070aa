// The kernels that are measured: `gemm` with no policy. Each input type has a source file of its
// own, to build in parallel.
#pragma once

#include <wavetile/registry.hpp>

namespace wavetile::bench {

Registry fp16_kernels();
Registry bf16_kernels();
Registry bf16_backward_kernels();
Registry fp32_kernels();
Registry fp8_kernels();
Registry mx_kernels();

/// With a policy each, as rivals of the library's choice.
Registry bf16_tiles();

}  // namespace wavetile::bench
