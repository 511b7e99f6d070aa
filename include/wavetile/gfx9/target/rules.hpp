// How the gfx9 targets fill in a policy, and what they require of it.
#pragma once

#include <wavetile/gfx9/target/chips.hpp>
#include <wavetile/gfx9/target/messages.hpp>
#include <wavetile/numeric/element.hpp>
#include <wavetile/problem/policy.hpp>
#include <wavetile/problem/route.hpp>
#include <wavetile/utility.hpp>

namespace wavetile::detail::gfx9 {

inline constexpr int max_waves = 16;

/// The widest access of one lane, to LDS or to global memory.
inline constexpr int chunk_bytes = 16;

/// The products of bf16 terms that stand for one of floats.
inline constexpr int term_products = 6;

/// Partition modes expose fewer chiplets, so they are counted in CUs.
constexpr int chiplet_count(const Chip& chip, int compute_units) {
  return chip.cus_per_chiplet == 0 ? 1 : max(compute_units / chip.cus_per_chiplet, 1);
}

/// Matrix instructions are square. A warp tile of 16 x 32 is two blocks of 16 x 16.
constexpr int block_width(const Shape& warp_tile) { return min(warp_tile.m, warp_tile.n); }

/// The elements in one chunk of LDS. fp6 leaves the last 4 bytes unused.
constexpr int per_chunk(ElementType type) {
  return bit_width(type) == 6 ? 16 : chunk_bytes * 8 / bit_width(type);
}

/// The groups of lanes that share out an instruction's K.
constexpr int lane_groups(const Chip& chip, const Shape& warp_tile) {
  return chip.has_matrix_unit ? wave_size / block_width(warp_tile) : 4;
}

/// What a mode comes to on a target. These matrix units always sum in fp32.
constexpr Math math_in_effect(Math math, const Chip& chip, const ProblemTraits& traits) {
  if (math == Math::flush_subnormals) {
    const bool has_fp16 = traits.a.type == ElementType::fp16 || traits.b.type == ElementType::fp16;
    const bool flushes =
        chip.flushes_subnormals && route_of(traits, chip).wider() == ElementType::fp16;
    return has_fp16 && flushes ? math : Math::precise;
  }
  const InstructionSet& set = chip.instructions;
  const bool exists =
      (math == Math::tf32 && set.has(Inputs::tf32)) ||
      (math == Math::split_bf16 && set.rate(Inputs::bf16) / term_products > set.rate(Inputs::fp32));
  return exists && traits.a.type == ElementType::fp32 ? math : Math::precise;
}

/// What the fastest instructions for a route take.
constexpr Inputs inputs_of(const Chip& chip, const Route& route, Math math) {
  const ElementType type = route.a.multiplied;
  if (math == Math::tf32) return Inputs::tf32;
  if (type == ElementType::int8) return Inputs::int8;
  if (type == ElementType::fp64) return Inputs::fp64;
  if (math == Math::split_bf16 || type == ElementType::bf16) return Inputs::bf16;
  if (!route.is_narrow()) return type == ElementType::fp16 ? Inputs::fp16 : Inputs::fp32;
  if (is_fnuz(type)) return Inputs::fnuz;
  return chip.instructions.has(Inputs::ocp_and_mx) ? Inputs::ocp_and_mx : Inputs::ocp_fp8;
}

/// K of the target's deepest instruction that is no deeper than the warp tile, or 0 if none is.
constexpr int instruction_k(const Chip& chip, const Route& route, const Policy& policy) {
  const int groups = lane_groups(chip, policy.warp_tile);
  const auto deepest = [&](Inputs inputs) {
    return groups * chip.instructions.lane_k(inputs, policy.warp_tile.k / groups);
  };
  const bool is_plain_fp8 = is_ocp_fp8(route.a.multiplied) && is_ocp_fp8(route.b.multiplied) &&
                            !route.has(ScaleUse::instruction);
  return max(deepest(inputs_of(chip, route, policy.math)),
             is_plain_fp8 ? deepest(Inputs::ocp_fp8) : 0);
}

constexpr int wave_count(const Policy& policy) {
  return policy.warps.m * policy.warps.n * policy.warps.k;
}

constexpr int accumulators_per_lane(const Policy& policy) {
  return policy.tile.m * policy.tile.n / (policy.warps.m * policy.warps.n * wave_size);
}

/// Those that a lane's sums take.
constexpr int sum_registers(const Policy& policy, const Route& route) {
  return accumulators_per_lane(policy) * route.sum_bytes() / 4;
}

/// What the sums leave a lane of a matrix unit's registers, which the waves of a SIMD share.
constexpr int spare_registers(const Policy& policy, const Route& route) {
  return 512 / ceil_div(wave_count(policy), 4) - sum_registers(policy, route);
}

/// Rows of a tile that share one scale in LDS.
constexpr int scale_granule(Scaling scaling) { return min(scale_rows(scaling), 16); }

/// The scales that LDS holds for one K step of an operand. Every thread writes as many.
constexpr int lds_scale_count(const Policy& policy, int rows, Scaling scaling, ScaleUse use) {
  if (use != ScaleUse::promoted && use != ScaleUse::instruction) return 0;
  return round_up(rows / scale_granule(scaling) * ceil_div(policy.tile.k, scale_depth(scaling)),
                  wave_count(policy) * wave_size);
}

constexpr int lds_buffers(const Policy& policy) {
  return policy.pipeline == Pipeline::compv3 || policy.pipeline == Pipeline::mem ? 1 : 2;
}

/// The bf16 terms of a float take twice its room.
constexpr int lds_planes(const Policy& policy) { return policy.math == Math::split_bf16 ? 2 : 1; }

/// Of one K step of A and B, were they of these types.
constexpr int step_bytes(const Shape& tile, ElementType a, ElementType b) {
  return tile.m * bytes_in(tile.k, a) + tile.n * bytes_in(tile.k, b);
}

/// The K steps that can be on their way to registers at once. `mem` spends up to 64 registers on
/// them, and half that without a matrix unit, where operands take more. Elements count as
/// multiplied, which leaves room for the scales of those that are widened.
constexpr int staged_steps(const Policy& policy, const Chip& chip, const Route& route) {
  if (policy.pipeline != Pipeline::mem) return 1;
  const int registers = chip.has_matrix_unit ? min(spare_registers(policy, route) / 4, 64) : 32;
  const int room = registers * 4 * wave_size * wave_count(policy);
  return min(max(room / step_bytes(policy.tile, route.a.multiplied, route.b.multiplied), 2), 8);
}

constexpr int pipeline_lds_bytes(const Policy& policy, const ProblemTraits& traits,
                                 const Route& route) {
  const auto side_bytes = [&](int rows, Scaling scaling, const OperandRoute& its) {
    return rows * policy.tile.k / per_chunk(its.multiplied) * chunk_bytes * lds_planes(policy) +
           lds_scale_count(policy, rows, scaling, its.scales) *
               (its.scales == ScaleUse::promoted ? bytes_of<float> : 1);
  };
  return lds_buffers(policy) * (side_bytes(policy.tile.m, traits.a.scaling, route.a) +
                                traits.b.branches * side_bytes(policy.tile.n / traits.b.branches,
                                                               traits.b.scaling, route.b));
}

/// Whether the waves can take a prepacked B straight into their registers. Lifting fp16 reads it
/// twice, and the terms of floats take too many.
constexpr bool can_skip_lds(const Chip& chip, const ProblemTraits& traits, Math math) {
  const bool may_lift = chip.flushes_subnormals &&
                        route_of(traits, chip).wider() == ElementType::fp16 &&
                        math != Math::flush_subnormals;
  return traits.b.is_prepacked && chip.has_matrix_unit && !may_lift && math != Math::split_bf16;
}

/// The most neighbours along K, of a type, that a lane of the matrix unit can take at once.
constexpr int lane_run(const Policy& policy, const Chip& chip, const ProblemTraits& traits,
                       ElementType type) {
  const int groups = lane_groups(chip, policy.warp_tile);
  return power_of_two_in(
      policy.tile.k / policy.warps.k / groups,
      min(per_chunk(type), promotion_depth(traits, route_of(traits, chip)) / groups));
}

/// Whether they do. A pipeline of two buffers has both operands in those.
constexpr bool skips_lds(const Policy& policy, const Chip& chip, const ProblemTraits& traits) {
  return can_skip_lds(chip, traits, policy.math) && lds_buffers(policy) == 1 &&
         lane_run(policy, chip, traits, traits.b.type) * bit_width(traits.b.type) % 32 == 0;
}

/// How many of its reads of A then go with each of a lane's loads of B, since those are widened.
constexpr int reads_per_load(const Policy& policy, const Chip& chip, const ProblemTraits& traits) {
  const ElementType multiplied = route_of(traits, chip).b.multiplied;
  return skips_lds(policy, chip, traits) ? lane_run(policy, chip, traits, traits.b.type) /
                                               lane_run(policy, chip, traits, multiplied)
                                         : 1;
}

/// Whether two kernels add up K in the same order.
constexpr bool have_same_order(const Policy& x, const Policy& y) {
  return x.tile.k == y.tile.k && x.warps.k == y.warps.k && x.warp_tile.k == y.warp_tile.k &&
         block_width(x.warp_tile) == block_width(y.warp_tile);
}

/// Any epilogue but that of a plain E gathers whole rows of the tile in LDS.
constexpr int strip_lds_bytes(const Policy& policy, const Route& route) {
  return policy.warps.k * policy.warps.m * block_width(policy.warp_tile) * policy.tile.n *
         route.sum_bytes();
}

/// Loads straight into LDS cannot change what they carry.
constexpr bool converts(const ProblemTraits& traits, const Route& route) {
  return route.a.multiplied != traits.a.type || route.b.multiplied != traits.b.type;
}

/// FP8 that is widened to fp32 makes the shallowest K step take twice the usual LDS.
constexpr bool is_bulky(const ProblemTraits& traits, const Route& route) {
  return converts(traits, route) && route.wider() == ElementType::fp32;
}

/// Lower is better: no spills first, then a wave for each SIMD, or two to take turns, then few LDS
/// reads.
constexpr int wave_grid_cost(const Policy& policy, const Chip& chip, const Route& route) {
  const int waves = wave_count(policy);
  const int wanted = policy.scheduler == Scheduler::interwave ? 8 : 4;
  const bool spills = sum_registers(policy, route) > (chip.has_matrix_unit ? 256 : 64);
  // Without a matrix unit a lane reads a row of B for each of its four columns in a block.
  const int reads = policy.tile.m / policy.warps.m +
                    policy.tile.n / policy.warps.n * (chip.has_matrix_unit ? 1 : 4);
  const int imbalance = spills ? 2 * max_waves - waves : max(waves - wanted, wanted - waves);
  return imbalance * 65536 + reads;
}

constexpr Shape automatic_warps(const Policy& given, const Chip& chip, const Route& route,
                                int branches) {
  Policy best = given;
  best.warps = {max(given.warps.m, 1), max(given.warps.n, 1), max(given.warps.k, 1)};
  if (given.warps.m > 0 && given.warps.n > 0) return best.warps;
  for (int m = 1; m <= max_waves; ++m) {
    for (int n = 1; m * n <= max_waves; ++n) {
      Policy candidate = best;
      candidate.warps.m = given.warps.m == 0 ? m : given.warps.m;
      candidate.warps.n = given.warps.n == 0 ? n : given.warps.n;
      const bool fits = given.tile.m % (candidate.warps.m * given.warp_tile.m) == 0 &&
                        given.tile.n % (branches * candidate.warps.n * given.warp_tile.n) == 0 &&
                        wave_count(candidate) <= max_waves;
      if (fits && wave_grid_cost(candidate, chip, route) < wave_grid_cost(best, chip, route))
        best = candidate;
    }
  }
  return best.warps;
}

/// Blocks of 16 draw less power. But the terms of floats, on the deeper instructions, would
/// then take too many registers.
constexpr int automatic_block(const Policy& given, const Chip& chip, int branches) {
  const bool has_room = given.tile.m % (32 * max(given.warps.m, 2)) == 0 &&
                        given.tile.n % (branches * 32 * max(given.warps.n, 2)) == 0;
  const bool is_deep = chip.instructions.lane_k(Inputs::bf16) > 4;
  return given.math == Math::split_bf16 && is_deep && has_room ? 32 : 16;
}

constexpr Pipeline automatic_pipeline(const Policy& given, const Chip& chip,
                                      const ProblemTraits& traits) {
  if (given.math == Math::split_bf16 || can_skip_lds(chip, traits, given.math))
    return Pipeline::compv3;
  const bool needs_registers = converts(traits, route_of(traits, chip)) || traits.gathers() ||
                               traits.sums() == ElementType::fp64;
  return chip.loads_to_lds && !needs_registers ? Pipeline::async : Pipeline::compv4;
}

/// Fills in every automatic field, so that it suits the fields that were given.
constexpr Policy completed(Policy policy, const Chip& chip, const ProblemTraits& traits) {
  const Route route = route_of(traits, chip);
  Shape& tile = policy.tile;
  Shape& warp_tile = policy.warp_tile;
  policy.math = math_in_effect(policy.math, chip, traits);
  choose_if_automatic(warp_tile.m, automatic_block(policy, chip, traits.branches()));
  choose_if_automatic(warp_tile.n, automatic_block(policy, chip, traits.branches()));
  choose_if_automatic(tile.m, round_up(is_bulky(traits, route) || route.sum_bytes() > 4 ? 64 : 128,
                                       max(policy.warps.m, 1) * warp_tile.m));
  choose_if_automatic(tile.n, round_up(max(128, traits.least_tile_n()),
                                       traits.branches() * max(policy.warps.n, 1) * warp_tile.n));
  const int chunk_k = per_chunk(route.wider());
  const int least_k = is_quantized(traits.a.type) || is_quantized(traits.b.type) ? mx_block : 1;
  // As deep as one 16-byte LDS read in each lane, or as an instruction that takes more.
  const int lane_k = max(chunk_k, chip.instructions.lane_k(inputs_of(chip, route, policy.math)));
  const int usual_k = max(lane_groups(chip, warp_tile), 1) * lane_k;
  const int shares = max(policy.warps.k, 1);
  const int least_share = warp_tile.k > 0 ? warp_tile.k : shares > 1 ? usual_k : 1;
  choose_if_automatic(tile.k, round_up(max((chip.lds_bytes > 64 * 1024 ? 8 : 4) * chunk_k, least_k),
                                       shares * least_share));
  choose_if_automatic(
      warp_tile.k, power_of_two_in(tile.k / shares, min(usual_k, promotion_depth(traits, route))));
  policy.warps = automatic_warps(policy, chip, route, traits.branches());
  choose_if_automatic(policy.pipeline, automatic_pipeline(policy, chip, traits));
  choose_if_automatic(policy.scheduler, Scheduler::intrawave);
  if (!traits.stores) policy.epilogue = Epilogue::direct;
  choose_if_automatic(policy.epilogue, Epilogue::cshuffle);
  choose_if_automatic(policy.persistent, Toggle(false));
  return policy;
}

constexpr Rule broken_output_rule(const Policy& policy, const Chip& chip,
                                  const ProblemTraits& traits) {
  const int tile_n = policy.tile.n;
  if (tile_n % (traits.branches() * policy.warps.n * policy.warp_tile.n) != 0)
    return rules::gated_tile_n;
  if (tile_n % traits.least_tile_n() != 0) return rules::quantized_tile_n;
  if (traits.outputs.is_plain) return {};
  if (policy.epilogue == Epilogue::direct) return rules::direct_output;
  return strip_lds_bytes(policy, route_of(traits, chip)) > chip.lds_bytes ? rules::strip_size
                                                                          : Rule{};
}

/// The first rule that a resolved policy breaks.
constexpr Rule broken_rule(const Policy& policy, const Chip& chip, const ProblemTraits& traits) {
  const Route route = route_of(traits, chip);
  const Shape& tile = policy.tile;
  const Shape& warps = policy.warps;
  const Shape& warp_tile = policy.warp_tile;
  if (const Rule rule = broken_depth_rule(tile.k, traits)) return rule;
  if (route.sum_bytes() > 4 &&
      (block_width(warp_tile) != 16 || policy.epilogue == Epilogue::direct ||
       policy.pipeline == Pipeline::async))
    return rules::double_policy;
  if (policy.pipeline == Pipeline::async) {
    if (!chip.loads_to_lds) return rules::async_target;
    if (traits.gathers()) return rules::async_source;
    if (converts(traits, route) || policy.math == Math::split_bf16) return rules::async_conversion;
  }
  if (warp_tile.m != 16 && warp_tile.m != 32) return rules::warp_tile_m;
  if (warp_tile.n != 16 && warp_tile.n != 32) return rules::warp_tile_n;
  if ((warp_tile.k & (warp_tile.k - 1)) != 0) return rules::warp_tile_k_power;
  if (instruction_k(chip, route, policy) == 0) return rules::warp_tile_k_depth;
  if (route.has(ScaleUse::promoted) && warp_tile.k > promotion_depth(traits, route)) {
    return rules::warp_tile_k_scales;
  }
  if (wave_count(policy) > max_waves) return rules::warp_count;
  if (tile.m % (warps.m * warp_tile.m) != 0) return rules::tile_m_split;
  if (tile.n % (warps.n * warp_tile.n) != 0) return rules::tile_n_split;
  if (const Rule rule = broken_output_rule(policy, chip, traits)) return rule;
  if (tile.k % (warps.k * warp_tile.k) != 0) return rules::tile_k_split;
  if (pipeline_lds_bytes(policy, traits, route) > chip.lds_bytes) {
    return lds_buffers(policy) == 2 ? rules::lds_size : rules::lds_size_single;
  }
  if (sum_registers(policy, route) > 256) return rules::accumulator_count;
  return {};
}

/// `e_layout` is the caller's. Kernels compute a column-major E as the transposed product, but a
/// broken rule names m and n as the caller wrote them.
constexpr Resolution resolve(const Policy& given, Layout e_layout, const Chip& chip,
                             const ProblemTraits& traits) {
  if (const Rule rule = broken_range_rule(given)) return {given, rule};
  const Policy policy = completed(oriented(given, e_layout), chip, traits);
  return {policy, broken_rule(oriented(policy, e_layout), chip, oriented(traits, e_layout))};
}

}  // namespace wavetile::detail::gfx9
