// What gfx9 says of a policy that breaks one of its rules.
#pragma once

#include <wavetile/problem/rule.hpp>

namespace wavetile::detail::gfx9::rules {

using namespace detail::rules;

#define WAVETILE_GFX9_RULES(RULE)                                                                  \
  RULE(async_target, "policy.pipeline: async needs gfx950")                                        \
  RULE(async_conversion,                                                                           \
       "policy.pipeline: async cannot widen or split A or B, as these types need")                 \
  RULE(async_source, "policy.pipeline: async cannot load from an operand source")                  \
  RULE(warp_tile_m, "policy.warp_tile.m must be 16 or 32")                                         \
  RULE(warp_tile_n, "policy.warp_tile.n must be 16 or 32")                                         \
  RULE(warp_tile_k_power, "policy.warp_tile.k must be a power of two")                             \
  RULE(warp_tile_k_depth,                                                                          \
       "policy.warp_tile.k must be at least the K of one of the target's instructions for this "   \
       "type, math and warp_tile")                                                                 \
  RULE(warp_tile_k_scales,                                                                         \
       "policy.warp_tile.k must be at most 128 for block scales, 32 for MX beside fp16, "          \
       "and one group for group scales that multiply the sums")                                    \
  RULE(double_policy,                                                                              \
       "policy: doubles need a warp_tile of 16 along m or n, cshuffle, and a pipeline other than " \
       "async")                                                                                    \
  RULE(warp_count, "policy.warps: a workgroup holds at most 16 waves")                             \
  RULE(tile_m_split, "policy.tile.m must be a multiple of warps.m * warp_tile.m")                  \
  RULE(tile_n_split, "policy.tile.n must be a multiple of warps.n * warp_tile.n")                  \
  RULE(gated_tile_n,                                                                               \
       "policy.tile.n must be a multiple of 2 * warps.n * warp_tile.n if B is gated")              \
  RULE(direct_output,                                                                              \
       "policy.epilogue: direct stores only one plain matrix, of a B that is not gated")           \
  RULE(strip_size,                                                                                 \
       "policy.warps: with these outputs, or a gated B, warps.m * warps.k * warp_tile.m "          \
       "rows of tile.n floats must fit in LDS")                                                    \
  RULE(tile_k_split, "policy.tile.k must be a multiple of warps.k * warp_tile.k")                  \
  RULE(lds_size,                                                                                   \
       "policy.tile: compv4's two buffers of (tile.m + tile.n) * tile.k elements, as multiplied "  \
       "and with their scales, must fit in LDS, which has 64 KiB (160 KiB on gfx950)")             \
  RULE(lds_size_single,                                                                            \
       "policy.tile: the buffer of compv3 or mem, (tile.m + tile.n) * tile.k elements as "         \
       "multiplied and with their scales, must fit in LDS, which has 64 KiB (160 KiB on gfx950)")  \
  RULE(accumulator_count,                                                                          \
       "policy.warps: too few for the tile, since a lane holds at most 256 accumulators")

WAVETILE_GFX9_RULES(WAVETILE_RULE_CONSTANT)

template <std::uint32_t Broken>
struct Require {
  WAVETILE_COMMON_RULES(WAVETILE_RULE_ASSERT)
  WAVETILE_GFX9_RULES(WAVETILE_RULE_ASSERT)
};
#undef WAVETILE_GFX9_RULES

}  // namespace wavetile::detail::gfx9::rules
