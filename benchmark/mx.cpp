#include <wavetile/instance.hpp>

#include "kernels.hpp"

wavetile::Registry wavetile::bench::mx_kernels() {
  return {instance<"gemm_mxfp8-bf16_rcr_default">(), instance<"gemm_mxfp4-bf16_rcr_default">()};
}
