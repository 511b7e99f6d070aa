// The kernels among which the library chooses on Hopper, and their rates for the cost model, which
// are fitted to timings on an H200.
#pragma once

#include <wavetile/core/cost_model.hpp>
#include <wavetile/core/sm90_rules.hpp>

namespace wavetile::detail::sm90 {

inline constexpr float start_time = 2400;
inline constexpr float pass_time = 1400;
inline constexpr float own_bandwidth = 35;

constexpr int default_count(Math math, const ProblemTraits& traits) {
  return uses_ffma({.math = math}, after_prepass(traits, math)) ? 4 : 6;
}

constexpr Policy default_policy(int index, Math math, const ProblemTraits& given) {
  constexpr Array<Shape, 6> for_wgmma{
      {{128, 256}, {128, 192}, {128, 128}, {128, 64}, {64, 128}, {64, 64}}};
  // With more than 64 sums in a thread, ptxas cannot keep FFMA's operands in different banks.
  constexpr Array<Shape, 4> for_ffma{{{256, 64}, {128, 128}, {128, 64}, {64, 128}}};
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
  const auto depth = static_cast<float>(tile.k * product_count(policy.math));
  const auto bytes = static_cast<float>(size_of(traits.b.type));
  const bool is_ffma = uses_ffma(policy, traits);
  const float waiting = is_ffma ? 250 : promotes(policy, traits) ? 130 : 20;
  // An epilogue that is hidden still competes with the other consumer.
  const float epilogue = is_ping_pong(policy, traits) ? 400 : area / (is_ffma ? 9 : 16);
  return {.step = waiting + area * depth * (is_ffma ? 1.0F / 220 : bytes / 7200),
          .tile = epilogue,
          .start = start_time,
          .cu_bandwidth = 140,
          .l2_bandwidth = 95,
          .own_bandwidth = own_bandwidth,
          .second_kernel = pass_time,
          .spare_use = 0.7F,
          .adds_in_cluster = can_add_in_cluster(policy, traits)};
}

}  // namespace wavetile::detail::sm90
