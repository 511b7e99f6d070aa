#include <wavetile/instance.hpp>

#include "kernels.hpp"

wavetile::Registry wavetile::bench::fp32_kernels() {
  return {instance<"gemm_fp32_rcr_default">(), instance<"gemm_fp32_rrr_default">(),
          instance<"gemm_fp32_crr_default">(), instance<"gemm_fp32_rcr_default_tf32">(),
          instance<"gemm_fp32_rcr_default_split_bf16">()};
}
