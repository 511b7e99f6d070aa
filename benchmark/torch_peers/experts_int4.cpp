// Wavetile's side of weights.py, for a layer of experts.
#include <cstdint>

#include "call.hpp"

namespace wavetile::bench {

/// x, ids, weights, up and its scales, down and its scales, and y.
extern "C" const char* layer_int4(const Call& call) {
  const auto [tokens, inner, hidden, experts, top_k] = call.extents;
  return answer(
      moe(call.matrix<bf16>(0, tokens, hidden), call.matrix<std::int32_t>(1, tokens, top_k),
          call.matrix<float>(2, tokens, top_k),
          call.prepacked(3, gated(call.int4_weights(3, hidden, 2 * inner, experts), Gate::halves)),
          call.prepacked(5, call.int4_weights(5, inner, hidden, experts)),
          call.matrix<bf16>(7, tokens, hidden), fuse(SwiGlu{}), call.options()));
}

}  // namespace wavetile::bench
