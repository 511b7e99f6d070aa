// The kernels among which the library chooses on Hopper, and their rates for the cost model, which
// are fitted to timings on an H100, so that its choices are good rather than its times exact.
#pragma once

#include <initializer_list>
#include <wavetile/sm90/target/rules.hpp>
#include <wavetile/tile_order/cost_model.hpp>

namespace wavetile::detail::sm90 {

/// What any kernel, and any tile, takes beside the part that grows with the tile's area.
inline constexpr float kernel_start = 1180;
inline constexpr float tile_time = 345;
/// The least that a pass before the kernel takes.
inline constexpr float pass_time = 1100;
/// The same for the kernel that adds up bands of sums.
inline constexpr float summing_time = 2000;
inline constexpr float cluster_adding_time = 170;
/// From the release of a stage until it is full again. The other stages have to last that long.
inline constexpr float refill_time = 1210;
inline constexpr float own_bandwidth = 28;
/// The bytes that one warp gathers from a source in a nanosecond.
inline constexpr float gather_bandwidth = 8;
/// The same through an index.
inline constexpr float index_bandwidth = 24;

/// Block scales on the tokens keep those on wgmma's M, where one row too many costs a whole tile.
/// So does a gate.
constexpr bool gains_from_64_by_256(const ProblemTraits& traits) {
  return (has_squares(traits.b.scaling) || traits.b.branches > 1) && !traits.gathers();
}

struct DefaultTiles {
  Array<Shape, 7> tiles{};
  int count = 0;
};

/// `traits` are from after the pre-passes.
constexpr DefaultTiles default_tiles(Math math, const ProblemTraits& traits) {
  DefaultTiles all;
  const auto add = [&](std::initializer_list<Shape> tiles) {
    for (const Shape& tile : tiles) {
      const bool is_whole =
          tile.n % traits.least_tile_n() == 0 && tile.n % (64 * traits.b.branches) == 0;
      if (is_whole || tile.n == 160) all.tiles[all.count++] = tile;
    }
  };
  if (uses_ffma({.math = math}, traits)) {
    // With more than 64 sums in a thread, ptxas cannot keep FFMA's operands in different banks.
    add({{256, 64}, {128, 128}, {128, 64}, {64, 128}, {64, 64}});
    if (all.count == 0) add({{128, 256}});
    return all;
  }
  if (uses_dmma(traits)) {
    add({{128, 128}, {128, 64}, {64, 128}, {64, 64}});
    return all;
  }
  add({{128, 256}, {128, 192}, {128, 128}, {128, 64}, {64, 128}, {64, 64}});
  if (has_128_by_160(traits)) {
    add({{128, 160}});
  } else if (gains_from_64_by_256(traits)) {
    add({{64, 256}});
  } else if (traits.outputs.block == float_block && !promotes({.math = math}, traits) &&
             !traits.gathers() && traits.outputs.matrices == 1) {
    // In place of 128 x 192, as the largest whose epilogue is hidden.
    add({{192, 128}});
  }
  return all;
}

constexpr int default_count(Math math, const ProblemTraits& traits) {
  return default_tiles(math, after_prepass(traits, math)).count;
}

constexpr Policy default_policy(int index, Math math, const ProblemTraits& given) {
  const ProblemTraits traits = after_prepass(given, math);
  Policy policy{.tile = default_tiles(math, traits).tiles[index], .math = math};
  const int narrow = max(128, traits.least_tile_n());
  policy.tile.k = 128 / size_of(traits.a.type);
  // A scale for each column takes the registers that a large tile would need.
  if (traits.b.scaling != Scaling::none && scale_rows(traits.b.scaling) == 1) {
    policy.tile.n = min(policy.tile.n, narrow);
  }
  // So do the warps that gather, beside those of promotion.
  if (traits.gathers() && (promotes(policy, traits) || keeps_columns(traits)))
    policy.tile.n = min(policy.tile.n, narrow);
  // D tensors leave less shared memory. Four shallow steps in flight then beat two deep ones.
  const int least_stages = uses_ffma(policy, traits) || maps_pair_to_pair(traits) ? 3 : 4;
  while (shared_budget(policy, traits).stages < least_stages &&
         !broken_depth_rule(policy.tile.k / 2, traits) && !uses_dmma(traits)) {
    policy.tile.k /= 2;
  }
  return policy;
}

constexpr Rates rates_of(const Policy& policy, const ProblemTraits& given) {
  const ProblemTraits traits = after_prepass(given, policy.math);
  const Shape& tile = policy.tile;
  const auto area = static_cast<float>(tile.m * tile.n);
  const auto depth = static_cast<float>(tile.k * product_count(policy.math));
  const auto bytes = static_cast<float>(size_of(traits.b.type));
  const bool is_ffma = uses_ffma(policy, traits);
  const bool has_promotion = promotes(policy, traits);
  // Steps of less than a line do not hide their barriers.
  const float waiting = depth * bytes < 128 ? 45 : 0;
  const float multiplying = is_ffma             ? 560 + area * depth / 210
                            : uses_dmma(traits) ? 100 + area * depth / 230
                            : has_promotion     ? 132 + area * depth * bytes / 6840
                                                : waiting + area * depth * bytes / 6530;
  const bool alternates = is_ping_pong(policy, traits);
  const OutputTraits& outputs = traits.outputs;
  const float effort = static_cast<float>(outputs.matrices) + (outputs.block > 0 ? 0.8F : 0) +
                       (outputs.has_sums() ? 0.5F : 0) + (stores_vectors(traits) ? 0.6F : 0);
  const float epilogue = effort * area /
                         (has_promotion            ? 10.8F
                          : has_d_subtiles(traits) ? 12.0F
                                                   : 13.7F);
  const int gathered_rows =
      max(traits.a.is_gathered ? tile.m : 0, traits.b.is_gathered ? tile.n : 0);
  const float gathering = static_cast<float>(gathered_rows) * depth * bytes /
                          (gather_bandwidth * static_cast<float>(gathering_warps(traits)));
  // Gathering does not hide quite all else, so wider or shorter tiles than it needs are not free.
  const float indexing = static_cast<float>(traits.a.is_indexed ? tile.m : 0) * depth * bytes /
                         (index_bandwidth * static_cast<float>(loading_warps(traits)));
  const float least_step = gathered_rows > 0 ? gathering + 20 + multiplying / 8 : indexing;
  const float refilling = refill_time * static_cast<float>(product_count(policy.math)) /
                          static_cast<float>(max(shared_budget(policy, traits).stages - 1, 1));
  const Rates rates{
      .step = multiplying,
      .tile = tile_time + (alternates ? 0 : epilogue) + (outputs.has_sums() ? area / 100 : 0),
      // Of consumers that take turns, only the last epilogue shows.
      .start = kernel_start + (alternates ? effort * area / 12.1F : 0) +
               (outputs.has_sums() ? summing_time : 0),
      .cu_bandwidth = 142,
      .l2_bandwidth = 66.2F,
      .own_bandwidth = own_bandwidth,
      .second_kernel = 2250,
      .each_slot = 19,
      .slot_traffic = 1.65F,
      .least_step = max(max(least_step, 123.0F), refilling),
      .idle_gain = 0.2F,
      .contention = 0.044F,
      .unmerged = 0.9F,
      .rereading = 0.32F,
      .stream_k_slowdown = 1.42F,
      .cached_bytes = 18e6F,
      .spare_use = 0.71F,
      .most_drawn = 57.8F,
      .most_drawn_in_pair = 40,
      .cluster_adding = can_add_in_cluster(policy, traits) ? cluster_adding_time : 0,
      .each_way = 151,
      // Consumers that wait for many Ds would hold up their whole team.
      .team_start = alternates && traits.full_d_bytes > 2 ? 0.0F : 120.0F,
      // Each block still fetches its own scales.
      .each_teammate = traits.a.scaling != Scaling::none ? 8.0F : 1.5F};
  return with_sizes(rates, tile.k, product_count(policy.math), given, traits);
}

// What choices ask of a back end. This one has a single architecture.

constexpr Resolution resolve_on(Arch /*arch*/, const Policy& given, Layout e_layout,
                                const ProblemTraits& traits) {
  return resolve(given, e_layout, traits);
}

constexpr Resolution default_on(Arch /*arch*/, int number, Math math, const ProblemTraits& traits) {
  return resolve(default_policy(number, math, traits), Layout::row_major, traits);
}

constexpr Rates rates_on(Arch /*arch*/, const Policy& policy, const ProblemTraits& traits) {
  return rates_of(policy, traits);
}

}  // namespace wavetile::detail::sm90
