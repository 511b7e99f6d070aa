// Wavetile's side of block_fp8.py: a GEMM on DeepGEMM's own operands.
#include "call.hpp"

namespace wavetile::bench {

/// x, its column-major scales, the weights, their scales, and y.
extern "C" const char* block_fp8(const Call& call) {
  const auto [m, n, k, scales_ld, unused] = call.extents;
  return answer(gemm(block_scaled<1, 128>(call.matrix<e4m3>(0, m, k),
                                          col_major<float>(call.tensors[1], m, k / 128, scales_ld)),
                     call.block_weights(2, k, n), call.matrix<bf16>(4, m, n), call.options()));
}

}  // namespace wavetile::bench
