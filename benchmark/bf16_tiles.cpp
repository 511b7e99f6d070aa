#include <wavetile/instance.hpp>

#include "kernels.hpp"

wavetile::Registry wavetile::bench::bf16_tiles() {
  return {
      instance<"gemm_bf16_rcr_auto_auto_auto_True_True_True_auto_64x64x0_0x0x0_0x0x0">(),
      instance<"gemm_bf16_rcr_auto_auto_auto_True_True_True_auto_64x128x0_0x0x0_0x0x0">(),
      instance<"gemm_bf16_rcr_auto_auto_auto_True_True_True_auto_128x64x0_0x0x0_0x0x0">(),
      instance<"gemm_bf16_rcr_auto_auto_auto_True_True_True_auto_128x128x0_0x0x0_0x0x0">(),
      instance<"gemm_bf16_rcr_auto_auto_auto_True_True_True_auto_128x256x0_0x0x0_0x0x0">(),
      instance<"gemm_bf16_rcr_auto_auto_auto_True_True_True_auto_256x128x0_0x0x0_0x0x0">(),
#if WAVETILE_CUDA
      instance<"gemm_bf16_rcr_auto_auto_auto_True_True_True_auto_64x192x0_0x0x0_0x0x0">(),
      instance<"gemm_bf16_rcr_auto_auto_auto_True_True_True_auto_64x256x0_0x0x0_0x0x0">(),
      instance<"gemm_bf16_rcr_auto_auto_auto_True_True_True_auto_192x64x0_0x0x0_0x0x0">(),
      instance<"gemm_bf16_rcr_auto_auto_auto_True_True_True_auto_256x64x0_0x0x0_0x0x0">(),
      instance<"gemm_bf16_rcr_auto_auto_auto_True_True_True_auto_128x192x0_0x0x0_0x0x0">(),
      instance<"gemm_bf16_rcr_auto_auto_auto_True_True_True_auto_192x128x0_0x0x0_0x0x0">(),
#endif
  };
}
