// What Hopper says of a policy that breaks one of its rules.
#pragma once

#include <wavetile/problem/rule.hpp>

namespace wavetile::detail::sm90::rules {

using namespace detail::rules;

#define WAVETILE_SM90_RULES(RULE)                                                                  \
  RULE(tile_m, "policy.tile.m must be 64, 128, 192 or 256 on Hopper")                              \
  RULE(tile_n, "policy.tile.n must be 64, 128, 192 or 256 on Hopper")                              \
  RULE(gated_tile_n, "policy.tile.n must be 128 or 256 on Hopper if B is gated")                   \
  RULE(source_tile_n,                                                                              \
       "policy.tile.n must be at most 192 on Hopper where an operand source meets a gated B "      \
       "or a quantised E")                                                                         \
  RULE(direct_output, "policy.epilogue: direct cannot store FP6 or FP4")                           \
  RULE(tile_k, "policy.tile.k must be at most 256 on Hopper")                                      \
  RULE(tile_area, "policy.tile: m * n must be at most 128 * 256 to fit Hopper's registers")        \
  RULE(double_tile,                                                                                \
       "policy.tile: for doubles on Hopper, m * n must be at most 128 * 128, and k a multiple of " \
       "16")                                                                                       \
  RULE(shared_size,                                                                                \
       "policy.tile: two stages of (tile.m + tile.n) * tile.k elements must fit in Hopper's 227 "  \
       "KiB of shared memory, beside the epilogue's buffers")

WAVETILE_SM90_RULES(WAVETILE_RULE_CONSTANT)

template <std::uint32_t Broken>
struct Require {
  WAVETILE_COMMON_RULES(WAVETILE_RULE_ASSERT)
  WAVETILE_SM90_RULES(WAVETILE_RULE_ASSERT)
};
#undef WAVETILE_SM90_RULES

}  // namespace wavetile::detail::sm90::rules
