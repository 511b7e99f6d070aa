#include <wavetile/instance.hpp>

#include "kernels.hpp"

wavetile::Registry wavetile::bench::bf16_kernels() { return {instance<"gemm_bf16_rcr_default">()}; }
