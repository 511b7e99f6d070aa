#include <wavetile/instance.hpp>

#include "kernels.hpp"

wavetile::Registry wavetile::bench::fp8_kernels() {
  return {instance<"gemm_fp8-bf16_rcr_default">(),
          instance<"gemm_fp8-bf16_rcr_default_fast_accumulate">(),
          instance<"gemm_blockfp8-squarefp8-bf16_rcr_default">()};
}
