// A rule that a policy can break, with the message that the compiler and `Status` both give. Each
// back end adds its own to those here.
#pragma once

#include <cstdint>
#include <wavetile/problem/policy.hpp>
#include <wavetile/problem/route.hpp>

namespace wavetile::detail {

/// The empty one stands for none.
struct Rule {
  const char* message = "";
  /// What a template can be told of it: a hash of its name.
  std::uint32_t number = 0;

  constexpr Rule() = default;
  constexpr Rule(const char* name, const char* text) : message(text) {
    for (; *name != '\0'; ++name) number = number * 31 + static_cast<std::uint32_t>(*name);
  }

  constexpr explicit operator bool() const { return number != 0; }
  constexpr bool operator==(const Rule& other) const { return number == other.number; }
};

/// Naming the condition spares the reader clang's second trace, about the values compared.
template <std::uint32_t Broken, std::uint32_t Number>
inline constexpr bool obeys = Number != Broken;

// Macros, because a C++20 static_assert takes only a literal message. From a list of rules they
// make each `name`, and the body of a `Require<Broken>`, which gives that rule's error.
#define WAVETILE_RULE_CONSTANT(name, message) inline constexpr Rule name{#name, message};
#define WAVETILE_RULE_ASSERT(name, message) static_assert(obeys<Broken, (name).number>, message);

#define WAVETILE_COMMON_RULES(RULE)                                                             \
  RULE(tile_range, "policy.tile: each extent must be between 0 (automatic) and 4096")           \
  RULE(warps_range, "policy.warps: each count must be between 0 (automatic) and 16")            \
  RULE(warp_tile_range, "policy.warp_tile: each extent must be between 0 (automatic) and 4096") \
  RULE(tile_k_bytes, "policy.tile.k must span a multiple of 32 bytes: 16 halves or 8 floats")   \
  RULE(tile_k_narrow, "policy.tile.k must be a multiple of 32 for elements of 8 bits or fewer") \
  RULE(quantized_tile_n,                                                                        \
       "policy.tile.n must hold whole blocks of E's scales: a multiple of 32 for MX and "       \
       "of 128 for block scales, or of twice that if B is gated")                               \
  RULE(tile_k_blocks,                                                                           \
       "policy.tile.k must divide the K of a block or group of scales, or be a multiple of it")

namespace rules {
WAVETILE_COMMON_RULES(WAVETILE_RULE_CONSTANT)
}  // namespace rules

/// A policy as one target understands it.
struct Resolution {
  Policy policy{};  ///< With no automatic field left, and as the kernel sees the problem.
  Rule broken{};
};

/// What must hold before a target can fill in the automatic fields.
constexpr Rule broken_range_rule(const Policy& policy) {
  const auto is_within = [](const Shape& shape, int limit) {
    return min(min(shape.m, shape.n), shape.k) >= 0 && max(max(shape.m, shape.n), shape.k) <= limit;
  };
  if (!is_within(policy.tile, 4096)) return rules::tile_range;
  if (!is_within(policy.warps, 16)) return rules::warps_range;
  return is_within(policy.warp_tile, 4096) ? Rule{} : rules::warp_tile_range;
}

/// What every target requires of the depth of a K step.
constexpr Rule broken_depth_rule(int tile_k, const ProblemTraits& traits) {
  for (const OperandTraits& operand : {traits.a, traits.b}) {
    const bool was_narrow = is_quantized(operand.type) || operand.scaling == Scaling::mx;
    if (was_narrow && tile_k % mx_block != 0) return rules::tile_k_narrow;
    const int depth = scale_depth(operand.scaling);
    if (operand.scaling != Scaling::none && max(tile_k, depth) % min(tile_k, depth) != 0) {
      return rules::tile_k_blocks;
    }
  }
  return tile_k * size_of(traits.a.type) % 32 == 0 ? Rule{} : rules::tile_k_bytes;
}

}  // namespace wavetile::detail
