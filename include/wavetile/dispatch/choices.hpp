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
  const Route route = route_of(traits, arch);
  const int full_line = 8 * gfx9::per_chunk(route.wider());
  if (size == TileSize::small) return {.tile = {64, 64, full_line}};
  if (gfx9::is_bulky(traits, route)) {
    const bool has_room = size == TileSize::large && !route.has(ScaleUse::promoted);
    return {.tile = {has_room ? 128 : 64, 128}};
  }
  // The tiles are as large as leaves registers to spare in every layout. Promoted sums cannot stay
  // in the accumulation registers.
  if (gfx9::has_mfma(arch) && !route.has(ScaleUse::promoted)) {
    return {.tile = {size == TileSize::large ? 256 : 128, 128}};
  }
  if (size == TileSize::medium) return {.tile = {64, 128}};
  const bool has_dot2 = route.wider() == ElementType::fp16 && !route.has(ScaleUse::promoted);
  if (gfx9::has_mfma(arch) || has_dot2) return {.tile = {128, 128}};
  return {.tile = {64, 128, full_line}};
}

constexpr Policy default_sm90_policy(TileSize size, Math math, const ProblemTraits& given) {
  const ProblemTraits traits = sm90::after_prepass(given, route_of(given, Arch::sm90));
  Policy policy{.tile = {128, 128, 128 / size_of(traits.a.type)}, .math = math};
  if (size == TileSize::small) policy.tile = {64, 64, policy.tile.k};
  // A scale for each column takes the registers that a large tile would need.
  const bool scales_columns =
      traits.b.scaling != Scaling::none && scale_rows(traits.b.scaling) == 1;
  if (size == TileSize::large && !scales_columns) {
    // FFMA reads B once for all of a thread's rows, so fp32 gives each consumer more rows.
    (traits.a.type == ElementType::fp32 ? policy.tile.m : policy.tile.n) = 256;
  }
  // D tensors leave less shared memory. Four shallow steps in flight then beat two deep ones.
  while (sm90::shared_budget(policy, traits).stages < 4 &&
         broken_depth_rule(policy.tile.k / 2, traits) == Rule::none) {
    policy.tile.k /= 2;
  }
  return policy;
}

/// One of the kernels among which the library picks.
template <TileSize Size, Math M = Math::precise>
struct Default {
  using Unaligned = Default<TileSize::medium, M>;

  static constexpr Resolution resolve(Arch arch, const ProblemTraits& traits) {
    const Policy policy = arch == Arch::sm90 ? default_sm90_policy(Size, M, traits)
                                             : default_gfx9_policy(Size, arch, traits);
    return detail::resolve(policy, Layout::row_major, arch, traits);
  }
};

}  // namespace wavetile::detail
