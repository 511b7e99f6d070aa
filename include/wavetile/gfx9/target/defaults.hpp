// The kernels among which the library chooses on gfx9, and their rates for the cost model. The
// rates are estimates from AMD's data sheets, and serve only to rank kernels: none has been
// measured.
#pragma once

#include <cstdint>
#include <wavetile/gfx9/target/rules.hpp>
#include <wavetile/tile_order/cost_model.hpp>

namespace wavetile::detail::gfx9 {

enum class Purpose : std::uint8_t { large, medium, small, few_rows, few_columns, unaligned };

/// The last is no candidate, but stands in for all others where their loads cannot be used.
inline constexpr int unaligned_default = static_cast<int>(Purpose::unaligned);

constexpr int default_count(Math /*math*/, const ProblemTraits& /*traits*/) {
  return unaligned_default;
}

/// The K that fills a cache line of 128 bytes, as multiplied.
constexpr int line_depth(const Route& route) { return 8 * per_chunk(route.wider()); }

/// Whether steps are a whole line deep, even if only one then fits in LDS. Operands that are
/// widened would otherwise be fetched in less than half lines.
constexpr bool takes_whole_lines(const Chip& chip, const ProblemTraits& traits) {
  const Route route = route_of(traits, chip);
  return chip.has_matrix_unit && bit_width(route.wider()) < 32 &&
         (chip.prefers_whole_lines || converts(traits, route));
}

/// Eight waves keep their sums in vector registers.
/// Those of four would fill the accumulation registers, among which clang then tends to move them.
constexpr Policy largest_policy(const Chip& chip, const ProblemTraits& traits) {
  const Route route = route_of(traits, chip);
  const bool is_k_major = traits.a.major == Major::k && traits.b.major == Major::k;
  const bool is_f8f6f4 = inputs_of(chip, route, Math::precise) == Inputs::ocp_and_mx;
  const bool promotes = route.has(ScaleUse::promoted);
  // Blocks of 32 halve the registers that MX scales take. FP4 has room for deeper slices too.
  if (route.has(ScaleUse::instruction) && !promotes) {
    const int slice_k = bit_width(route.wider()) == 4 ? 128 : 64;
    return {.tile = {256, 256}, .warps = {2, 2, 1}, .warp_tile = {32, 32, slice_k}};
  }
  const bool has_room_for_square = !promotes && (is_k_major || !converts(traits, route));
  // The fragments of f8f6f4 are too large for eight.
  if (has_room_for_square) return {.tile = {256, 256}, .warps = {2, is_f8f6f4 ? 2 : 4, 1}};
  // A scale for each column takes four registers for each block.
  const bool is_crowded =
      promotes && (traits.b.scaling == Scaling::row_blocks || !(is_k_major || is_f8f6f4));
  if (route.is_narrow() && !is_crowded) return {.tile = {256, 128}, .warps = {4, 2, 1}};
  return {.tile = {promotes ? 128 : 256, 128}};
}

/// The tiles are as large as leaves registers to spare in every layout.
constexpr Policy broad_policy(bool is_large, const Chip& chip, const ProblemTraits& traits) {
  const Route route = route_of(traits, chip);
  const bool promotes = route.has(ScaleUse::promoted);
  if (route.sum_bytes() > 4) {
    if (!chip.has_matrix_unit) return {.tile = {64, is_large ? 128 : 64}};
    return {.tile = {is_large ? 128 : 64, 128, line_depth(route)}};
  }
  if (is_bulky(traits, route)) return {.tile = {is_large && !promotes ? 128 : 64, 128}};
  if (is_large && chip.has_square_tiles && route.wider() != ElementType::fp32)
    return largest_policy(chip, traits);
  // Promoted sums cannot stay in the accumulation registers.
  if (chip.has_matrix_unit && !promotes) return {.tile = {is_large ? 256 : 128, 128}};
  if (!is_large) return {.tile = {64, 128}};
  const bool has_dot =
      (route.wider() == ElementType::fp16 || route.wider() == ElementType::int8) && !promotes;
  if (chip.has_matrix_unit || has_dot) return {.tile = {128, 128}};
  return {.tile = {64, 128, line_depth(route)}};
}

/// Twice as deep, if four waves could not otherwise load 16 bytes in each lane, and LDS has room.
constexpr Policy deepened(Policy policy, const Chip& chip, const ProblemTraits& traits) {
  const Route route = route_of(traits, chip);
  const auto is_thin = [&](int rows, const OperandTraits& operand) {
    // A lane that transposes takes a dword of K from each row.
    const int vectors = operand.major == Major::k ? 1 : max(32 / bit_width(operand.type), 1);
    return rows * policy.tile.k < 4 * wave_size * vectors * per_chunk(operand.type);
  };
  const bool has_room =
      step_bytes(policy.tile, route.a.multiplied, route.b.multiplied) <= 20 * 1024;
  if (chip.has_matrix_unit && has_room &&
      (is_thin(policy.tile.m, traits.a) || is_thin(policy.tile.n, traits.b))) {
    policy.tile.k *= 2;
  }
  return policy;
}

constexpr Policy with_depth(Policy policy, const Chip& chip, const ProblemTraits& traits) {
  const Route route = route_of(traits, chip);
  if (takes_whole_lines(chip, traits)) {
    policy.tile.k = line_depth(route);
    policy = deepened(policy, chip, traits);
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
constexpr Policy few_rows_policy(const Chip& chip, const ProblemTraits& traits) {
  const int chunk_k = per_chunk(route_of(traits, chip).wider());
  const bool is_thin =
      traits.b.major == Major::k && bit_width(traits.b.type) >= bit_width(traits.a.type);
  const Policy policy{.tile = {16, is_thin ? 16 : 64, (is_thin ? 32 : 16) * chunk_k},
                      .warps = {1, is_thin ? 1 : 2, is_thin ? 4 : 2},
                      .pipeline = Pipeline::mem};
  return deepened(policy, chip, traits);
}

/// The waves lie side by side, so that no two load the same part of B. A step is deep enough for
/// loads of 16 bytes.
constexpr Policy prepacked_policy(Purpose purpose, const Chip& chip, const ProblemTraits& traits) {
  const Route route = route_of(traits, chip);
  const int depth = max(line_depth(route), 4 * per_chunk(traits.b.type));
  const int least_n = 64 * traits.branches();
  const bool has_room =
      depth == line_depth(route) && !route.has(ScaleUse::promoted) && route.sum_bytes() == 4;
  Policy policy{.tile = {64, least_n, depth}, .warps = {1, 4, 1}, .pipeline = Pipeline::compv3};
  if (purpose == Purpose::large) policy.tile = {128, has_room ? 256 : 128, depth};
  if (purpose == Purpose::large && has_room) policy.warps.n = 8;
  if (purpose == Purpose::medium) policy.tile = {has_room ? 128 : 64, 128, depth};
  if (purpose == Purpose::few_rows) {
    policy.tile.m = 16;
    policy.pipeline = Pipeline::mem;
  }
  if (route.is_narrow() && route.has(ScaleUse::promoted)) policy.warp_tile.k = float_block;
  // The rules count B's step too, since an operand off the grid sends it through LDS.
  while (pipeline_lds_bytes(completed(policy, chip, traits), traits, route) > chip.lds_bytes)
    (policy.tile.m > 64 ? policy.tile.m : policy.tile.k) /= 2;
  return policy;
}

constexpr Policy policy_for(Purpose purpose, const Chip& chip, const ProblemTraits& traits) {
  // Thin tiles take it as they are.
  const bool is_thin =
      purpose == Purpose::few_rows && bit_width(traits.b.type) >= bit_width(traits.a.type);
  if (can_skip_lds(chip, traits, Math::precise) && purpose <= Purpose::few_rows && !is_thin)
    return prepacked_policy(purpose, chip, traits);
  const int full_line = line_depth(route_of(traits, chip));
  switch (purpose) {
    case Purpose::large: return with_depth(broad_policy(true, chip, traits), chip, traits);
    case Purpose::medium: return with_depth(broad_policy(false, chip, traits), chip, traits);
    case Purpose::small: return with_depth({.tile = {64, 64, full_line}}, chip, traits);
    case Purpose::few_rows: return few_rows_policy(chip, traits);
    case Purpose::few_columns: return transposed(few_rows_policy(chip, transposed(traits)));
    case Purpose::unaligned: break;
  }
  // The extent that is off the grid is often n, and short, as ResNet-50's 49.
  return {.tile = {chip.has_matrix_unit ? 128 : 64, 64, full_line}, .pipeline = Pipeline::compv3};
}

/// Wide enough for two branches, and for whole blocks of an output's scales. It gives up rows for
/// that, and then depth.
constexpr Policy widened(Policy policy, const Chip& chip, const ProblemTraits& traits) {
  Shape& tile = policy.tile;
  const int growth = max(traits.least_tile_n() / tile.n, 1);
  tile = {max(tile.m / growth, min(tile.m, 32)), tile.n * growth, tile.k};
  if (growth > 2) {
    policy.warps = {};
    tile.k = min(tile.k, max(line_depth(route_of(traits, chip)), policy.warp_tile.k));
  } else if (growth == 2 && policy.warps.m > 1) {
    policy.warps = {policy.warps.m / 2, policy.warps.n * 2, policy.warps.k};
  }
  const auto is_too_large = [&] {
    const Policy whole = completed(policy, chip, traits);
    return pipeline_lds_bytes(whole, traits, route_of(traits, chip)) > chip.lds_bytes;
  };
  if (is_too_large() && lds_buffers(policy) == 2) policy.pipeline = Pipeline::compv3;
  if (is_too_large()) tile.k = completed(policy, chip, traits).tile.k / 2;
  return policy;
}

constexpr Policy default_policy(int index, const Chip& chip, const ProblemTraits& traits) {
  const Policy policy = policy_for(static_cast<Purpose>(index), chip, traits);
  return traits.outputs.is_plain ? policy : widened(policy, chip, traits);
}

/// Memory reaches its full rate only when nearly all CUs load.
inline constexpr float least_fill = 0.8F;

/// Whether the cost model is to rank a default's tile at all, since its rates are only estimates.
constexpr bool is_candidate(const Shape& tile, const Extents& each, Index batches, bool can_split,
                            int compute_units) {
  if (tile.m == 16 || tile.n == 16)
    return (tile.m == 16 && each.m <= 32) || (tile.n == 16 && each.n <= 32);
  if (can_split) return true;
  // A large tile gives way if it leaves many CUs idle, and no split can share its work out.
  const Index tiles = ceil_div(each.m, tile.m) * ceil_div(each.n, tile.n) * batches;
  return tile.m * tile.n <= 64 * 64 || tiles <= compute_units / 2 ||
         static_cast<float>(tiles) >= least_fill * static_cast<float>(compute_units);
}

constexpr Rates rates_of(const Policy& policy, const Chip& chip, const ProblemTraits& traits) {
  constexpr float latency = 400;
  const Shape& tile = policy.tile;
  const Route route = route_of(traits, chip);
  const float rate = chip.instructions.rate(inputs_of(chip, route, policy.math)) /
                     (policy.math == Math::split_bf16 ? term_products : 1.0F);
  // Reading LDS grows with the tile's edge.
  const auto work = static_cast<float>(tile.m * tile.n + 32 * (tile.m + tile.n));
  // However little of the tile a problem fills, only so many steps are in flight at once.
  const float waiting = latency / static_cast<float>(staged_steps(policy, chip, route));
  const Rates rates{.step = max(work * static_cast<float>(tile.k) / rate, waiting),
                    .tile = static_cast<float>(tile.m * tile.n) / 16,
                    .start = 2000,
                    .cu_bandwidth = 64,
                    .l2_bandwidth = chip.l2_bandwidth,
                    .own_bandwidth = chip.own_bandwidth,
                    .second_kernel = 2500,
                    .slot_traffic = 1.5F,
                    .least_fill = least_fill};
  return with_sizes(rates, tile.k, 1, traits, traits);
}

// What choices ask of a back end.

constexpr Resolution resolve_on(Arch arch, const Policy& given, Layout e_layout,
                                const ProblemTraits& traits) {
  return resolve(given, e_layout, chip_of(arch, traits), traits);
}

constexpr Resolution default_on(Arch arch, int number, Math math, const ProblemTraits& traits) {
  Policy policy = default_policy(number, chip_of(arch, traits), traits);
  policy.math = math;
  return resolve_on(arch, policy, Layout::row_major, traits);
}

constexpr Rates rates_on(Arch arch, const Policy& policy, const ProblemTraits& traits) {
  return rates_of(policy, chip_of(arch, traits), traits);
}

}  // namespace wavetile::detail::gfx9
