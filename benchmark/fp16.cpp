#include <wavetile/instance.hpp>

#include "kernels.hpp"

wavetile::Registry wavetile::bench::fp16_kernels() {
  return {instance<"gemm_fp16_rcr_default">(), instance<"gemm_fp16_rrr_default">(),
          instance<"gemm_fp16_crr_default">(),
          instance<"gemm_fp16_rrrr_default_multid_FastGelu_d2">(),
          instance<"gemm_fp16_rrrn_default_multid_FastGelu_d1">()};
}
