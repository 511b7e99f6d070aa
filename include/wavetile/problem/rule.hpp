// Every rule that a policy can break, with the message that the compiler and `Status` both give.
#pragma once

#include <cstdint>

// A macro, because a C++20 static_assert takes only a literal message.
#define WAVETILE_POLICY_RULES(RULE)                                                               \
  RULE(tile_range, "policy.tile: each extent must be between 0 (automatic) and 4096")             \
  RULE(warps_range, "policy.warps: each count must be between 0 (automatic) and 16")              \
  RULE(warp_tile_range, "policy.warp_tile: each extent must be between 0 (automatic) and 4096")   \
  RULE(tile_k_bytes, "policy.tile.k must span a multiple of 32 bytes: 16 halves or 8 floats")     \
  RULE(tile_k_narrow, "policy.tile.k must be a multiple of 32 for FP8, FP6 and FP4")              \
  RULE(tile_k_blocks, "policy.tile.k must divide 128, or be a multiple of it, for block scales")  \
  RULE(async_target, "policy.pipeline: async needs gfx950")                                       \
  RULE(async_conversion,                                                                          \
       "policy.pipeline: async cannot widen or split A or B, as these types need")                \
  RULE(warp_tile_m, "policy.warp_tile.m must be 16 or 32")                                        \
  RULE(warp_tile_n, "policy.warp_tile.n must be 16 or 32")                                        \
  RULE(warp_tile_k_power, "policy.warp_tile.k must be a power of two")                            \
  RULE(warp_tile_k_depth,                                                                         \
       "policy.warp_tile.k must be at least the K of one of the target's instructions for this "  \
       "type, math and warp_tile")                                                                \
  RULE(warp_tile_k_scales,                                                                        \
       "policy.warp_tile.k must be at most 128 for block scales, and 32 for MX beside fp16")      \
  RULE(warp_count, "policy.warps: a workgroup holds at most 16 waves")                            \
  RULE(tile_m_split, "policy.tile.m must be a multiple of warps.m * warp_tile.m")                 \
  RULE(tile_n_split, "policy.tile.n must be a multiple of warps.n * warp_tile.n")                 \
  RULE(tile_k_split, "policy.tile.k must be a multiple of warps.k * warp_tile.k")                 \
  RULE(lds_size,                                                                                  \
       "policy.tile: compv4's two buffers of (tile.m + tile.n) * tile.k elements, as multiplied " \
       "and with their scales, must fit in LDS, which has 64 KiB (160 KiB on gfx950)")            \
  RULE(lds_size_single,                                                                           \
       "policy.tile: the buffer of compv3 or mem, (tile.m + tile.n) * tile.k elements as "        \
       "multiplied and with their scales, must fit in LDS, which has 64 KiB (160 KiB on gfx950)") \
  RULE(accumulator_count,                                                                         \
       "policy.warps: too few for the tile, since a lane holds at most 256 accumulators")         \
  RULE(sm90_tile_m, "policy.tile.m must be 64, 128, 192 or 256 on Hopper")                        \
  RULE(sm90_tile_n, "policy.tile.n must be 64, 128, 192 or 256 on Hopper")                        \
  RULE(sm90_tile_k, "policy.tile.k must be at most 256 on Hopper")                                \
  RULE(sm90_tile_area, "policy.tile: m * n must be at most 128 * 256 to fit Hopper's registers")  \
  RULE(sm90_shared_size,                                                                          \
       "policy.tile: two stages of (tile.m + tile.n) * tile.k elements must fit in Hopper's 227 " \
       "KiB of shared memory, beside the epilogue's buffers")

namespace wavetile::detail {

#define WAVETILE_RULE_NAME(name, message) name,
enum class Rule : std::uint8_t { none, WAVETILE_POLICY_RULES(WAVETILE_RULE_NAME) };
#undef WAVETILE_RULE_NAME

constexpr const char* message_of(Rule rule) {
#define WAVETILE_RULE_MESSAGE(name, message) \
  case Rule::name: return message;
  switch (rule) {
    WAVETILE_POLICY_RULES(WAVETILE_RULE_MESSAGE)
    default: return "";
  }
#undef WAVETILE_RULE_MESSAGE
}

/// Instantiating this with a broken rule gives one compiler error.
template <Rule Broken>
struct RequireValidPolicy {
  // A named condition spares the reader clang's second trace, about the values compared.
  template <Rule R>
  static constexpr bool obeys = R != Broken;

#define WAVETILE_RULE_ASSERT(name, message) static_assert(obeys<Rule::name>, message);
  WAVETILE_POLICY_RULES(WAVETILE_RULE_ASSERT)
#undef WAVETILE_RULE_ASSERT
};

}  // namespace wavetile::detail

#undef WAVETILE_POLICY_RULES
