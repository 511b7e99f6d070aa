// A "choice" names a kernel before the target is known: `resolve(arch, traits)` gives its policy
// on any target. Kernels are templates on a choice, so one symbol serves every target of a binary.
#pragma once

#include <cstdint>
#include <wavetile/core/resolve.hpp>

namespace wavetile::detail {

/// The caller's own policy.
template <Policy P, Layout ELayout>
struct Explicit {
  /// The choice for operands that the fast loads cannot address.
  using Unaligned = Explicit;

  static constexpr Resolution resolve(Arch arch, const ProblemTraits& traits) {
    return detail::resolve(P, ELayout, arch, traits);
  }
};

enum class TileSize : std::uint8_t { large, medium, small };

constexpr Policy default_gfx9_policy(TileSize size, Arch arch, const ProblemTraits& traits) {
  const int full_line = 128 / size_of(traits.input);
  if (size == TileSize::small) return {.tile = {64, 64, full_line}};
  // The tiles are as large as leaves registers to spare in every layout.
  if (gfx9::has_mfma(arch)) return {.tile = {size == TileSize::large ? 256 : 128, 128}};
  if (size == TileSize::medium) return {.tile = {64, 128}};
  if (traits.input == ElementType::fp16) return {.tile = {128, 128}};
  return {.tile = {64, 128, full_line}};
}

constexpr Policy default_sm90_policy(TileSize size, const ProblemTraits& traits) {
  Policy policy{.tile = {128, 128, 128 / size_of(traits.input)}};
  if (size == TileSize::small) policy.tile = {64, 64, policy.tile.k};
  if (size == TileSize::large) {
    // FFMA reads B once for all of a thread's rows, so fp32 gives each consumer more rows.
    (traits.input == ElementType::fp32 ? policy.tile.m : policy.tile.n) = 256;
  }
  // D tensors leave less shared memory. Four shallow steps in flight then beat two deep ones.
  while (sm90::shared_budget(policy, traits).stages < 4 &&
         policy.tile.k * size_of(traits.input) > 32) {
    policy.tile.k /= 2;
  }
  return policy;
}

/// One of the kernels among which the library picks.
template <TileSize Size>
struct Default {
  using Unaligned = Default<TileSize::medium>;

  static constexpr Resolution resolve(Arch arch, const ProblemTraits& traits) {
    const Policy policy = arch == Arch::sm90 ? default_sm90_policy(Size, traits)
                                             : default_gfx9_policy(Size, arch, traits);
    return detail::resolve(policy, Layout::row_major, arch, traits);
  }
};

}  // namespace wavetile::detail
