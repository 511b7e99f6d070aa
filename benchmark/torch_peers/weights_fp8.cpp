// Wavetile's side of weights.py. It takes x, y, the weights, their scales, and those of x's rows.
#include "call.hpp"

namespace wavetile::bench {

extern "C" const char* fp8_by_int4(const Call& call) {
  const auto [m, n, k, unused, spare] = call.extents;
  return answer(gemm(scaled(call.matrix<e4m3>(0, m, k), per_row<float>(call.tensors[4])),
                     call.prepacked(2, call.int4_weights(2, k, n)), call.matrix<bf16>(1, m, n),
                     call.options()));
}

}  // namespace wavetile::bench
