// The kernels among which the library chooses on Hopper, and their rates for the cost model, which
// are fitted to timings on an H100.
#pragma once

#include <wavetile/core/cost_model.hpp>
#include <wavetile/core/sm90_rules.hpp>

namespace wavetile::detail::sm90 {

inline constexpr int default_count = 6;

inline constexpr float start_time = 2000;
inline constexpr float pass_time = 2200;
inline constexpr float own_bandwidth = 24;

constexpr Policy default_policy(int index, Math math, const ProblemTraits& given) {
  constexpr Array<Shape, default_count> for_wgmma{
      {{128, 256}, {128, 192}, {128, 128}, {128, 64}, {64, 128}, {64, 64}}};
  // FFMA reads B once for all of a thread's rows, so fp32 gives each consumer more rows.
  constexpr Array<Shape, default_count> for_ffma{
      {{256, 128}, {256, 64}, {128, 128}, {128, 64}, {64, 256}, {64, 128}}};
  const ProblemTraits traits = after_prepass(given, math);
  Policy policy{.math = math};
  policy.tile = uses_ffma(policy, traits) ? for_ffma[index] : for_wgmma[index];
  policy.tile.k = 128 / size_of(traits.a.type);
  // A scale for each column takes the registers that a large tile would need.
  if (traits.b.scaling != Scaling::none && scale_rows(traits.b.scaling) == 1) {
    policy.tile.n = min(policy.tile.n, 128);
  }
  // D tensors leave less shared memory. Four shallow steps in flight then beat two deep ones.
  while (shared_budget(policy, traits).stages < (uses_ffma(policy, traits) ? 3 : 4) &&
         broken_depth_rule(policy.tile.k / 2, traits) == Rule::none) {
    policy.tile.k /= 2;
  }
  return policy;
}

/// `traits` are the kernel's own. Without the rates that follow from the types alone.
constexpr Rates rates_of(const Policy& policy, const ProblemTraits& traits) {
  const Shape& tile = policy.tile;
  const auto area = static_cast<float>(tile.m * tile.n);
  const auto edge = static_cast<float>(tile.m + tile.n);
  const auto depth = static_cast<float>(tile.k * product_count(policy.math));
  const bool hides_epilogue = is_ping_pong(policy, traits);
  const float per_byte = promotes(policy, traits) ? 1.2F : 1.0F;
  const float step = uses_ffma(policy, traits)
                         ? (area + 16 * edge) * depth / 235
                         : (area + 16 * edge) * depth * per_byte *
                               static_cast<float>(size_of(traits.b.type)) / 7400;
  return {.step = step,
          .tile = hides_epilogue ? 0 : area / 24,
          .start = start_time + (hides_epilogue ? area / 16 : 0),
          .cu_bandwidth = 90,
          .l2_bandwidth = 60,
          .own_bandwidth = own_bandwidth,
          .second_kernel = pass_time,
          .adds_in_cluster = can_add_in_cluster(policy, traits)};
}

}  // namespace wavetile::detail::sm90
