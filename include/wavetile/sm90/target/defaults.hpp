// The kernels among which the library chooses on Hopper, and their rates for the cost model, which
// are fitted to timings on an H100 and an H200.
#pragma once

#include <wavetile/sm90/target/rules.hpp>
#include <wavetile/tile_order/cost_model.hpp>

namespace wavetile::detail::sm90 {

inline constexpr float start_time = 2200;
inline constexpr float pass_time = 1100;
inline constexpr float cluster_adding_time = 800;
inline constexpr float own_bandwidth = 28;
/// The bytes that one warp gathers from a source in a nanosecond.
inline constexpr float gather_bandwidth = 8;

constexpr int default_count(Math math, const ProblemTraits& traits) {
  const ProblemTraits prepared = after_prepass(traits, math);
  if (uses_ffma({.math = math}, prepared)) return 5;
  return has_128_by_160(prepared) ? 7 : 6;
}

constexpr Policy default_policy(int index, Math math, const ProblemTraits& given) {
  constexpr Array<Shape, 7> for_wgmma{
      {{128, 256}, {128, 192}, {128, 128}, {128, 64}, {64, 128}, {64, 64}, {128, 160}}};
  // With more than 64 sums in a thread, ptxas cannot keep FFMA's operands in different banks.
  constexpr Array<Shape, 5> for_ffma{{{256, 64}, {128, 128}, {128, 64}, {64, 128}, {64, 64}}};
  const ProblemTraits traits = after_prepass(given, math);
  Policy policy{.math = math};
  policy.tile = uses_ffma(policy, traits) ? for_ffma[index] : for_wgmma[index];
  policy.tile.k = 128 / size_of(traits.a.type);
  // A scale for each column takes the registers that a large tile would need.
  if (traits.b.scaling != Scaling::none && scale_rows(traits.b.scaling) == 1) {
    policy.tile.n = min(policy.tile.n, 128);
  }
  // So do the warps that gather, beside those of promotion.
  if (traits.gathers() && promotes(policy, traits)) policy.tile.n = min(policy.tile.n, 128);
  // D tensors leave less shared memory. Four shallow steps in flight then beat two deep ones.
  while (shared_budget(policy, traits).stages < (uses_ffma(policy, traits) ? 3 : 4) &&
         !broken_depth_rule(policy.tile.k / 2, traits)) {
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
  const float waiting = is_ffma ? 560 : promotes(policy, traits) ? 77 : 45;
  const bool alternates = is_ping_pong(policy, traits);
  const float epilogue = area / (is_ffma || has_d_subtiles(traits) ? 18.0F : 22.0F);
  const int gathered_rows =
      max(traits.a.is_gathered ? tile.m : 0, traits.b.is_gathered ? tile.n : 0);
  const float gathering = static_cast<float>(gathered_rows) * depth * bytes /
                          (gather_bandwidth * static_cast<float>(gathering_warps(traits)));
  const Rates rates{.step = max(waiting + area * depth * (is_ffma ? 1.0F / 210 : bytes / 7000),
                                max(gathering, 140.0F)),
                    .tile = 90 + (alternates ? 0 : epilogue),
                    // Of consumers that take turns, only the last epilogue shows.
                    .start = start_time + (alternates ? area / 38 : 0),
                    .cu_bandwidth = 170,
                    .l2_bandwidth = 83,
                    .own_bandwidth = own_bandwidth,
                    .second_kernel = pass_time,
                    .each_slot = 2,
                    .contention = 0.29F,
                    .starved_step = 20,
                    .stream_k_slowdown = 1.9F,
                    .spare_use = 0.76F,
                    .most_drawn = 42,
                    .cluster_adding = can_add_in_cluster(policy, traits) ? cluster_adding_time : 0,
                    .pairing = 660};
  return with_sizes(rates, tile.k, product_count(policy.math), given, traits);
}

}  // namespace wavetile::detail::sm90
