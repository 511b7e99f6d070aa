// Wavetile's side of epilogues.py, where cuBLASLt is the peer. Each takes x, the weights and y.
#include "call.hpp"

namespace wavetile::bench {

extern "C" const char* swiglu(const Call& call) {
  const auto [m, n, k, unused, spare] = call.extents;
  return answer(gemm(call.matrix<bf16>(0, m, k),
                     gated(call.weights<bf16>(1, k, 2 * n), Gate::halves),
                     call.matrix<bf16>(2, m, n), fuse(SwiGlu{}), call.options()));
}

/// And then the bias, and the input of the activation.
extern "C" const char* gelu_keeping_input(const Call& call) {
  const auto [m, n, k, unused, spare] = call.extents;
  return answer(gemm(call.matrix<bf16>(0, m, k), call.weights<bf16>(1, k, n),
                     outputs(call.matrix<bf16>(2, m, n), call.matrix<bf16>(4, m, n)),
                     fuse(KeepInput{FastGelu{}}, per_column<bf16>(call.tensors[3])),
                     call.options()));
}

}  // namespace wavetile::bench
