// What the gfx9 targets offer, how they fill in a policy, and what they require of it.
#pragma once

#include <wavetile/core/arch.hpp>
#include <wavetile/core/policy.hpp>
#include <wavetile/core/rule.hpp>
#include <wavetile/core/utility.hpp>
#include <wavetile/numeric/element.hpp>

namespace wavetile::detail::gfx9 {

inline constexpr int wave_size = 64;
inline constexpr int max_waves = 16;

/// The widest access of one lane, to LDS or to global memory.
inline constexpr int chunk_bytes = 16;

constexpr bool has_mfma(Arch arch) { return arch != Arch::gfx906; }

constexpr int lds_capacity(Arch arch) { return (arch == Arch::gfx950 ? 160 : 64) * 1024; }

/// Each chiplet has its own L2. Partition modes expose fewer of them, so they are counted in CUs.
constexpr int chiplet_count(Arch arch, int compute_units) {
  if (arch == Arch::gfx942) return max(compute_units / 38, 1);
  return arch == Arch::gfx950 ? max(compute_units / 32, 1) : 1;
}

/// Matrix instructions are square. A warp tile of 16 x 32 is two blocks of 16 x 16.
constexpr int block_width(const Shape& warp_tile) { return min(warp_tile.m, warp_tile.n); }

/// K of the target's deepest instruction that is no deeper than the warp tile, or 0 if none is.
/// gfx906 has no such instruction, and multiplies one dword of K at a time in each lane.
constexpr int instruction_k(Arch arch, ElementType input, const Shape& warp_tile) {
  const int lane_groups = has_mfma(arch) ? wave_size / block_width(warp_tile) : 4;
  const auto depth_of = [&](int lane_bytes) { return lane_groups * lane_bytes / size_of(input); };
  const bool is_16_bit = has_mfma(arch) && size_of(input) == 2;
  const bool is_bf16 = input == ElementType::bf16;

  const bool has_16_bytes = is_16_bit && arch == Arch::gfx950;
  const bool has_8_bytes = is_16_bit && (!is_bf16 || arch != Arch::gfx908);
  const bool has_4_bytes = !is_16_bit || (is_bf16 && arch <= Arch::gfx90a);
  if (has_16_bytes && depth_of(16) <= warp_tile.k) return depth_of(16);
  if (has_8_bytes && depth_of(8) <= warp_tile.k) return depth_of(8);
  return has_4_bytes && depth_of(4) <= warp_tile.k ? depth_of(4) : 0;
}

constexpr int wave_count(const Policy& policy) {
  return policy.warps.m * policy.warps.n * policy.warps.k;
}

constexpr int accumulators_per_lane(const Policy& policy) {
  return policy.tile.m * policy.tile.n / (policy.warps.m * policy.warps.n * wave_size);
}

constexpr int pipeline_lds_bytes(const Shape& tile, ElementType input) {
  return 2 * (tile.m + tile.n) * tile.k * size_of(input);
}

/// Lower is better: no spills first, then a wave for each SIMD, then few LDS reads.
constexpr int wave_grid_cost(const Policy& policy, Arch arch) {
  const int waves = policy.warps.m * policy.warps.n;
  const bool spills = accumulators_per_lane(policy) > (has_mfma(arch) ? 256 : 64);
  // Without a matrix unit a lane reads a row of B for each of its four columns in a block.
  const int reads =
      policy.tile.m / policy.warps.m + policy.tile.n / policy.warps.n * (has_mfma(arch) ? 1 : 4);
  const int imbalance = spills ? 2 * max_waves - waves : max(waves - 4, 4 - waves);
  return imbalance * 65536 + reads;
}

constexpr Shape automatic_warps(const Policy& given, Arch arch) {
  Policy best = given;
  best.warps = {max(given.warps.m, 1), max(given.warps.n, 1), max(given.warps.k, 1)};
  for (int m = 1; m <= max_waves; ++m) {
    for (int n = 1; m * n <= max_waves; ++n) {
      Policy candidate = best;
      candidate.warps.m = given.warps.m == 0 ? m : given.warps.m;
      candidate.warps.n = given.warps.n == 0 ? n : given.warps.n;
      const bool fits = given.tile.m % (candidate.warps.m * given.warp_tile.m) == 0 &&
                        given.tile.n % (candidate.warps.n * given.warp_tile.n) == 0 &&
                        wave_count(candidate) <= max_waves;
      if (fits && wave_grid_cost(candidate, arch) < wave_grid_cost(best, arch)) best = candidate;
    }
  }
  return best.warps;
}

/// Fills in every automatic field, so that it suits the fields that were given.
constexpr Policy resolve(Policy policy, Arch arch, ElementType input) {
  Shape& tile = policy.tile;
  Shape& warp_tile = policy.warp_tile;
  choose_if_automatic(warp_tile.m, 16);
  choose_if_automatic(warp_tile.n, 16);
  choose_if_automatic(tile.m, round_up(128, max(policy.warps.m, 1) * warp_tile.m));
  choose_if_automatic(tile.n, round_up(128, max(policy.warps.n, 1) * warp_tile.n));
  const int step_bytes = arch == Arch::gfx950 ? 128 : 64;
  choose_if_automatic(tile.k, max(step_bytes / size_of(input), warp_tile.k));
  // As deep as one 16-byte LDS read in each lane.
  const int read_bytes = (has_mfma(arch) && block_width(warp_tile) == 32 ? 2 : 4) * chunk_bytes;
  choose_if_automatic(warp_tile.k, power_of_two_in(tile.k, read_bytes / size_of(input)));
  policy.warps = automatic_warps(policy, arch);
  choose_if_automatic(policy.pipeline, Pipeline::compv4);
  choose_if_automatic(policy.scheduler, Scheduler::intrawave);
  choose_if_automatic(policy.epilogue, Epilogue::cshuffle);
  choose_if_automatic(policy.persistent, Toggle(false));
  return policy;
}

/// The first rule that a resolved policy breaks.
constexpr Rule broken_rule(const Policy& policy, Arch arch, ElementType input) {
  const Shape& tile = policy.tile;
  const Shape& warps = policy.warps;
  const Shape& warp_tile = policy.warp_tile;
  if (tile.k * size_of(input) % 32 != 0) return Rule::tile_k_bytes;
  if (warp_tile.m != 16 && warp_tile.m != 32) return Rule::warp_tile_m;
  if (warp_tile.n != 16 && warp_tile.n != 32) return Rule::warp_tile_n;
  if ((warp_tile.k & (warp_tile.k - 1)) != 0) return Rule::warp_tile_k_power;
  if (instruction_k(arch, input, warp_tile) == 0) return Rule::warp_tile_k_depth;
  if (warps.k != 1) return Rule::warps_k;
  if (wave_count(policy) > max_waves) return Rule::warp_count;
  if (tile.m % (warps.m * warp_tile.m) != 0) return Rule::tile_m_split;
  if (tile.n % (warps.n * warp_tile.n) != 0) return Rule::tile_n_split;
  if (tile.k % warp_tile.k != 0) return Rule::tile_k_split;
  if (pipeline_lds_bytes(tile, input) > lds_capacity(arch)) return Rule::lds_size;
  if (accumulators_per_lane(policy) > 256) return Rule::accumulator_count;
  return Rule::none;
}

}  // namespace wavetile::detail::gfx9
