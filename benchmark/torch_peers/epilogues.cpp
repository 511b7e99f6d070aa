// Wavetile's side of epilogues.py. Each function takes x, the weights and y, and then its own.
#include "call.hpp"

namespace wavetile::bench {
namespace {

template <class E, class... Fusion>
const char* project(const Call& call, const E& e, const Fusion&... fusion) {
  const Index k = call.extents[2];
  return answer(gemm(call.matrix<bf16>(0, call.extents[0], k),
                     call.weights<bf16>(1, k, call.extents[1]), e, fusion..., call.options()));
}

template <class T>
auto results(const Call& call, int tensor = 2) {
  return call.matrix<T>(tensor, call.extents[0], call.extents[1]);
}

}  // namespace

extern "C" const char* plain(const Call& call) { return project(call, results<bf16>(call)); }

extern "C" const char* batch_invariant(const Call& call) {
  const auto [m, n, k, unused, spare] = call.extents;
  Options options = call.options();
  options.batch_invariant = true;
  return answer(
      gemm(call.matrix<bf16>(0, m, k), call.weights<bf16>(1, k, n), results<bf16>(call), options));
}

extern "C" const char* quantized(const Call& call) {
  const auto scales = call.matrix<float>(3, call.extents[0], call.extents[1] / 128);
  return project(call, block_scaled<1, 128>(results<e4m3>(call), scales));
}

extern "C" const char* with_column_sums(const Call& call) {
  return project(call,
                 outputs(results<bf16>(call), column_sums(static_cast<float*>(call.tensors[3]))));
}

}  // namespace wavetile::bench
