// Wavetile's side of weights.py. It takes x, y, and then the weights and their scales.
#include "call.hpp"

namespace wavetile::bench {

extern "C" const char* by_int4(const Call& call) {
  const auto [m, n, k, unused, spare] = call.extents;
  return answer(gemm(call.matrix<bf16>(0, m, k), call.prepacked(2, call.int4_weights(2, k, n)),
                     call.matrix<bf16>(1, m, n), call.options()));
}

/// Before other weights take the addresses of these.
extern "C" const char* forget_prepacked(const Call& /*call*/) {
  Call::prepacked_copies.clear();
  return "";
}

}  // namespace wavetile::bench
