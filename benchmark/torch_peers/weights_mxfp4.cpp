// Wavetile's side of weights.py. It takes x, y, and then the weights and their scales.
#include "call.hpp"

namespace wavetile::bench {

extern "C" const char* by_mxfp4(const Call& call) {
  const auto [m, n, k, unused, spare] = call.extents;
  return answer(gemm(call.matrix<bf16>(0, m, k), call.prepacked(2, call.mxfp4_weights(2, k, n)),
                     call.matrix<bf16>(1, m, n), call.options()));
}

}  // namespace wavetile::bench
