#include <wavetile/instance.hpp>

#include "kernels.hpp"

wavetile::Registry wavetile::bench::bf16_backward_kernels() {
  return {instance<"gemm_bf16_rrr_default">(), instance<"gemm_bf16_crr_default">()};
}
