// The kernels among which the library chooses on gfx9, and their rates for the cost model. The
// rates come from AMD's data sheets, and serve only to rank kernels: none has been measured.
#pragma once

#include <wavetile/core/cost_model.hpp>
#include <wavetile/core/gfx9_rules.hpp>

namespace wavetile::detail::gfx9 {

inline constexpr int default_count = 3;
/// The default whose tile also serves operands that the fast loads cannot address.
inline constexpr int unaligned_default = 1;

constexpr Policy default_policy(int index, Arch arch, const ProblemTraits& traits) {
  const bool is_large = index == 0;
  const Route route = route_of(traits, arch);
  const int full_line = 8 * per_chunk(route.wider());
  if (index == 2) return {.tile = {64, 64, full_line}};
  if (is_bulky(traits, route)) {
    const bool has_room = is_large && !route.has(ScaleUse::promoted);
    return {.tile = {has_room ? 128 : 64, 128}};
  }
  // The tiles are as large as leaves registers to spare in every layout. Promoted sums cannot stay
  // in the accumulation registers.
  if (has_mfma(arch) && !route.has(ScaleUse::promoted))
    return {.tile = {is_large ? 256 : 128, 128}};
  if (!is_large) return {.tile = {64, 128}};
  const bool has_dot2 = route.wider() == ElementType::fp16 && !route.has(ScaleUse::promoted);
  if (has_mfma(arch) || has_dot2) return {.tile = {128, 128}};
  return {.tile = {64, 128, full_line}};
}

/// Multiply-adds of one CU in a nanosecond.
constexpr float multiply_rate(Arch arch, ElementType type) {
  constexpr Array<float, gfx9_arch_count> of_fp16{220, 770, 870, 2150, 4900};
  constexpr Array<float, gfx9_arch_count> of_fp32{110, 190, 220, 270, 310};
  const int index = static_cast<int>(arch);
  if (type == ElementType::fp32) return of_fp32[index];
  if (type == ElementType::bf16 && arch <= Arch::gfx908) return of_fp16[index] / 2;
  return of_fp16[index] * (is_narrow(type) ? 2.0F : 1.0F);
}

/// Without the rates that follow from the types alone.
constexpr Rates rates_of(const Policy& policy, Arch arch, const ProblemTraits& traits) {
  constexpr Array<float, gfx9_arch_count> own_bandwidth{14, 8, 12, 14, 25};
  const Shape& tile = policy.tile;
  const float rate = multiply_rate(arch, route_of(traits, arch).wider());
  // Reading LDS grows with the tile's edge.
  const auto work = static_cast<float>(tile.m * tile.n + 32 * (tile.m + tile.n));
  const float own = own_bandwidth[static_cast<int>(arch)];
  return {.step = work * static_cast<float>(tile.k) / rate,
          .tile = static_cast<float>(tile.m * tile.n) / 16,
          .start = 2000,
          .cu_bandwidth = 64,
          .l2_bandwidth = 3 * own,
          .own_bandwidth = own,
          .second_kernel = 3000};
}

}  // namespace wavetile::detail::gfx9
