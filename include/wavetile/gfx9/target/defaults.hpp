// The kernels among which the library chooses on gfx9, and their rates for the cost model. The
// rates are estimates from AMD's data sheets, and serve only to rank kernels: none has been
// measured.
#pragma once

#include <cstdint>
#include <wavetile/tile_order/cost_model.hpp>
#include <wavetile/gfx9/target/rules.hpp>

namespace wavetile::detail::gfx9 {

enum class Purpose : std::uint8_t { large, medium, small, few_rows, few_columns, unaligned };

/// The last is no candidate, but stands in for all others where their loads cannot be used.
inline constexpr int unaligned_default = static_cast<int>(Purpose::unaligned);
inline constexpr int default_count = unaligned_default;

/// The K that fills a cache line of 128 bytes, as multiplied.
constexpr int line_depth(const Route& route) { return 8 * per_chunk(route.wider()); }

/// Whether steps are a whole line deep, even if only one then fits in LDS. That is faster on gfx942
/// than two buffers of half lines, and operands that are widened would be fetched in still less.
constexpr bool takes_whole_lines(Arch arch, const ProblemTraits& traits) {
  const Route route = route_of(traits, arch);
  return has_mfma(arch) && route.wider() != ElementType::fp32 &&
         (arch == Arch::gfx942 || converts(traits, route));
}

/// For gfx942 and gfx950. Eight waves keep their sums in vector registers.
/// Those of four would fill the accumulation registers, among which clang then tends to move them.
constexpr Policy largest_policy(Arch arch, const ProblemTraits& traits) {
  const Route route = route_of(traits, arch);
  const bool is_k_major = traits.a.major == Major::k && traits.b.major == Major::k;
  const bool is_f8f6f4 = arch == Arch::gfx950 && route.is_narrow();
  const bool promotes = route.has(ScaleUse::promoted);
  const bool has_room_for_square =
      !promotes && !route.has(ScaleUse::instruction) && (is_k_major || !converts(traits, route));
  // The fragments of f8f6f4 are too large for eight.
  if (has_room_for_square) return {.tile = {256, 256}, .warps = {2, is_f8f6f4 ? 2 : 4, 1}};
  // A scale for each column takes four registers for each block.
  const bool is_crowded =
      promotes && (traits.b.scaling == Scaling::row_blocks || !(is_k_major || is_f8f6f4));
  if (route.is_narrow() && !is_crowded) return {.tile = {256, 128}, .warps = {4, 2, 1}};
  return {.tile = {promotes ? 128 : 256, 128}};
}

/// The tiles are as large as leaves registers to spare in every layout.
constexpr Policy broad_policy(bool is_large, Arch arch, const ProblemTraits& traits) {
  const Route route = route_of(traits, arch);
  const bool promotes = route.has(ScaleUse::promoted);
  if (is_bulky(traits, route)) return {.tile = {is_large && !promotes ? 128 : 64, 128}};
  if (is_large && arch >= Arch::gfx942 && route.wider() != ElementType::fp32)
    return largest_policy(arch, traits);
  // Promoted sums cannot stay in the accumulation registers.
  if (has_mfma(arch) && !promotes) return {.tile = {is_large ? 256 : 128, 128}};
  if (!is_large) return {.tile = {64, 128}};
  const bool has_dot2 = route.wider() == ElementType::fp16 && !promotes;
  if (has_mfma(arch) || has_dot2) return {.tile = {128, 128}};
  return {.tile = {64, 128, line_depth(route)}};
}

/// Twice as deep, if four waves could not otherwise load 16 bytes in each lane, and LDS has room.
constexpr Policy deepened(Policy policy, Arch arch, const ProblemTraits& traits) {
  const Route route = route_of(traits, arch);
  const auto is_thin = [&](int rows, const OperandTraits& operand) {
    // A lane that transposes takes a dword of K from each row.
    const int vectors = operand.major == Major::k ? 1 : 32 / bit_width(operand.type);
    return rows * policy.tile.k < 4 * wave_size * vectors * per_chunk(operand.type);
  };
  const bool has_room =
      step_bytes(policy.tile, route.a.multiplied, route.b.multiplied) <= 20 * 1024;
  if (has_mfma(arch) && has_room &&
      (is_thin(policy.tile.m, traits.a) || is_thin(policy.tile.n, traits.b))) {
    policy.tile.k *= 2;
  }
  return policy;
}

constexpr Policy with_depth(Policy policy, Arch arch, const ProblemTraits& traits) {
  const Route route = route_of(traits, arch);
  if (takes_whole_lines(arch, traits)) {
    policy.tile.k = line_depth(route);
    policy = deepened(policy, arch, traits);
    // Two buffers would leave no room for a second workgroup.
    if (step_bytes(policy.tile, route.a.multiplied, route.b.multiplied) > 16 * 1024)
      policy.pipeline = Pipeline::compv3;
  }
  // Each scale then multiplies a sum as seldom as it can.
  if (route.is_narrow() && route.has(ScaleUse::promoted)) policy.warp_tile.k = float_block;
  return policy;
}

/// For few rows of A, where reading B is all that takes time. Tiles of 16 columns give all CUs work
/// without splitting K. But B needs more if they are its contiguous extent, or if A outweighs it.
constexpr Policy few_rows_policy(Arch arch, const ProblemTraits& traits) {
  const int chunk_k = per_chunk(route_of(traits, arch).wider());
  const bool is_thin =
      traits.b.major == Major::k && bit_width(traits.b.type) >= bit_width(traits.a.type);
  const Policy policy{.tile = {16, is_thin ? 16 : 64, (is_thin ? 32 : 16) * chunk_k},
                      .warps = {1, is_thin ? 1 : 2, is_thin ? 4 : 2},
                      .pipeline = Pipeline::mem};
  return deepened(policy, arch, traits);
}

constexpr Policy default_policy(int index, Arch arch, const ProblemTraits& traits) {
  const int full_line = line_depth(route_of(traits, arch));
  switch (static_cast<Purpose>(index)) {
    case Purpose::large: return with_depth(broad_policy(true, arch, traits), arch, traits);
    case Purpose::medium: return with_depth(broad_policy(false, arch, traits), arch, traits);
    case Purpose::small: return with_depth({.tile = {64, 64, full_line}}, arch, traits);
    case Purpose::few_rows: return few_rows_policy(arch, traits);
    case Purpose::few_columns: return transposed(few_rows_policy(arch, transposed(traits)));
    case Purpose::unaligned: break;
  }
  // The extent that is off the grid is often n, and short, as ResNet-50's 49.
  return {.tile = {has_mfma(arch) ? 128 : 64, 64, full_line}, .pipeline = Pipeline::compv3};
}

/// Memory reaches its full rate only when nearly all CUs load.
inline constexpr float least_fill = 0.8F;

/// Whether the cost model is to rank a default's tile at all, since its rates are only estimates.
constexpr bool is_candidate(const Shape& tile, const Extents& each, Index batches,
                            int compute_units) {
  if (tile.m == 16 || tile.n == 16)
    return (tile.m == 16 && each.m <= 32) || (tile.n == 16 && each.n <= 32);
  // A large tile gives way if it has too few tiles to fill the CUs, and too many to split in two.
  const Index tiles = ceil_div(each.m, tile.m) * ceil_div(each.n, tile.n) * batches;
  return tile.m * tile.n <= 64 * 64 || tiles <= compute_units / 2 ||
         static_cast<float>(tiles) >= least_fill * static_cast<float>(compute_units);
}

/// Multiply-adds of one CU in a nanosecond.
constexpr float multiply_rate(Arch arch, ElementType type, Math math) {
  constexpr Array<float, gfx9_arch_count> of_fp16{220, 770, 870, 2150, 4900};
  constexpr Array<float, gfx9_arch_count> of_fp32{110, 190, 220, 270, 310};
  const int index = static_cast<int>(arch);
  if (math == Math::tf32) return of_fp16[index] / 2;
  if (math == Math::split_bf16) return of_fp16[index] / 6;
  if (type == ElementType::fp32) return of_fp32[index];
  if (type == ElementType::bf16 && arch <= Arch::gfx908) return of_fp16[index] / 2;
  return of_fp16[index] * (is_narrow(type) ? 2.0F : 1.0F);
}

/// Without the rates that follow from the types alone.
constexpr Rates rates_of(const Policy& policy, Arch arch, const ProblemTraits& traits) {
  // On gfx942 and gfx950 twice a CU's share of the memory's, for the cache in front of that.
  constexpr Array<float, gfx9_arch_count> own_bandwidth{14, 8, 12, 28, 50};
  constexpr Array<float, gfx9_arch_count> l2_bandwidth{42, 24, 36, 42, 64};
  constexpr float latency = 400;
  const Shape& tile = policy.tile;
  const Route route = route_of(traits, arch);
  const float rate = multiply_rate(arch, route.wider(), policy.math);
  // Reading LDS grows with the tile's edge.
  const auto work = static_cast<float>(tile.m * tile.n + 32 * (tile.m + tile.n));
  // However little of the tile a problem fills, only so many steps are in flight at once.
  const float waiting = latency / static_cast<float>(staged_steps(policy, arch, route));
  return {.step = max(work * static_cast<float>(tile.k) / rate, waiting),
          .tile = static_cast<float>(tile.m * tile.n) / 16,
          .start = 2000,
          .cu_bandwidth = 64,
          .l2_bandwidth = l2_bandwidth[static_cast<int>(arch)],
          .own_bandwidth = own_bandwidth[static_cast<int>(arch)],
          .second_kernel = 3000,
          .least_fill = least_fill};
}

}  // namespace wavetile::detail::gfx9
