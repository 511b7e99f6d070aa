// Wavetile's side of experts.py, in bf16.
#include <cstdint>

#include "call.hpp"

namespace wavetile::bench {

/// x, ids, weights, up, down and y.
extern "C" const char* layer_bf16(const Call& call) {
  const auto [tokens, inner, hidden, experts, top_k] = call.extents;
  return answer(moe(call.matrix<bf16>(0, tokens, hidden),
                    call.matrix<std::int32_t>(1, tokens, top_k),
                    call.matrix<float>(2, tokens, top_k),
                    gated(call.weights<bf16>(3, hidden, 2 * inner, experts), Gate::halves),
                    call.weights<bf16>(4, inner, hidden, experts),
                    call.matrix<bf16>(5, tokens, hidden), fuse(SwiGlu{}), call.options()));
}

/// Sorted rows, the experts' weights, where the groups end, and the results.
extern "C" const char* grouped_bf16(const Call& call) {
  const auto [m, n, k, experts, unused] = call.extents;
  return answer(grouped_gemm(row_groups(offsets(static_cast<const int*>(call.tensors[2])), experts),
                             call.matrix<bf16>(0, m, k), call.weights<bf16>(1, k, n, experts),
                             call.matrix<bf16>(3, m, n), call.options()));
}

}  // namespace wavetile::bench
