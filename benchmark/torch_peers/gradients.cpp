// Wavetile's side of experts.py, for the gradients of the experts' weights.
#include "call.hpp"

namespace wavetile::bench {

/// The sorted rows of dy and of x, where the groups end, and each expert's dy^T x.
extern "C" const char* weight_gradients(const Call& call) {
  const auto [m, n, rows, experts, unused] = call.extents;
  return answer(
      grouped_gemm(depth_groups(offsets(static_cast<const int*>(call.tensors[2])), experts),
                   transposed(call.matrix<bf16>(0, rows, m)), call.matrix<bf16>(1, rows, n),
                   call.matrix<bf16>(3, m, n, experts), call.options()));
}

}  // namespace wavetile::bench
