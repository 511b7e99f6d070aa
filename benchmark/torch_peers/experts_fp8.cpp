// Wavetile's side of experts.py, in FP8 with block scales.
#include <cstdint>

#include "call.hpp"

namespace wavetile::bench {

/// x, ids, weights, up and down, of which the FP8 ones are followed by their scales, and y.
extern "C" const char* layer_fp8(const Call& call) {
  const auto [tokens, inner, hidden, experts, top_k] = call.extents;
  const auto x = block_scaled<1, 128>(call.matrix<e4m3>(0, tokens, hidden),
                                      call.matrix<float>(1, tokens, detail::ceil_div(hidden, 128)));
  return answer(moe(x, call.matrix<std::int32_t>(2, tokens, top_k),
                    call.matrix<float>(3, tokens, top_k),
                    gated(call.block_weights(4, hidden, 2 * inner, experts), Gate::halves),
                    call.block_weights(6, inner, hidden, experts),
                    call.matrix<bf16>(8, tokens, hidden), fuse(SwiGlu{}), call.options()));
}

}  // namespace wavetile::bench
