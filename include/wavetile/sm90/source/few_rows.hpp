// With few rows of activations a GEMM only waits for its weights, and a pre-pass would make those
// cross memory three times. Instead they become wgmma's A, and are widened in its registers.
#pragma once

#include <cstdint>
#include <wavetile/sm90/target/defaults.hpp>
#include <wavetile/tile_order/kernel_facts.hpp>
#include <wavetile/tile_order/tile_order.hpp>

namespace wavetile::detail::sm90 {

enum class Weights : std::uint8_t { a, b };

/// Up to how many rows of activations the weights are widened in registers.
constexpr int most_widening_rows(const ProblemTraits& traits, Math math, Weights weights) {
  // That kernel transposes the product, which only `store` and strided operands allow.
  if (!traits.stores || traits.gathers() || traits.outputs.reduces()) return 0;
  // The weights must be strided, and if gated, B with its branches apart.
  if (weights == Weights::a ? traits.a.is_indexed || traits.b.branches > 1
                            : may_pair_neighbours(traits.b)) {
    return 0;
  }
  const Route route = route_of(traits, hopper);
  if (traits.sums() != ElementType::fp32 || route.wider() == ElementType::fp32) return 0;
  const OperandTraits& operand = weights == Weights::a ? traits.a : traits.b;
  if (needs_prepass(operand, weights == Weights::a ? route.a : route.b)) {
    // Each 128 rows widen the weights again, from L2.
    return operand.major == Major::k || !is_packed(operand.type) ? 4 * 128 : 0;
  }
  // The FP8 unit keeps 14 bits, which only a float E shows. Few rows have no use for its rate.
  return route.is_narrow() && traits.output == ElementType::fp32 && math == Math::precise ? 32 : 0;
}

/// Of the kernel that widens A.
constexpr Route widening_route(const ProblemTraits& traits) {
  return passes_for_fp8(traits.a, traits.b, hopper.instructions)
             ? route_of(traits, hopper)
             : widened_route(traits, hopper.flushes_subnormals);
}

/// As the kernel sees them: the weights are A, and the activations have been widened.
constexpr ProblemTraits widening_traits(const ProblemTraits& given, Weights weights) {
  ProblemTraits traits = weights == Weights::a ? given : transposed(given);
  traits.b = after_prepass(traits.b, widening_route(traits).b);
  return traits;
}

/// Wider weights wait for memory. Those of 4 bits wait for their widening, and so get deeper steps
/// and a tile of fewer rows.
constexpr bool waits_for_widening(const ProblemTraits& given, Weights weights) {
  const ProblemTraits traits = widening_traits(given, weights);
  return looks_up_pairs({.tile = {128, 16}}, traits) && traits.b.major == Major::k;
}

/// For 128 of K, and of each branch's rows.
constexpr float widening_time(int rows, const ProblemTraits& traits) {
  const bool is_fp8 = is_narrow(traits.b.type);
  const float share = traits.a.is_prepacked ? 0.9F : 1;
  switch (rows) {
    case 16: return 395 * share;
    case 32: return (is_fp8 ? 360.0F : 450.0F) * share;
    case 64: return (is_fp8 ? 400.0F : 560.0F) * share;
    case 160: return (is_fp8 ? 570.0F : 1000.0F) * share;
    default: return (is_fp8 ? 480.0F : 850.0F) * share;
  }
}

/// Over tiles of 128, which take five sixths of the time.
constexpr bool gains_from_160_rows(Index rows) {
  return 6 * ceil_div(rows, 160) < 5 * ceil_div(rows, 128);
}

/// The choice of that kernel, for tiles of 128 rows of each branch of the weights by `Rows` of
/// activations.
template <Weights W, int Rows>
struct Widening {
  /// `traits` are the caller's, and the policy is as the kernel sees the problem.
  static constexpr KernelFacts facts(Arch /*arch*/, const ProblemTraits& traits) {
    const ProblemTraits own = widening_traits(traits, W);
    const int depth = Rows <= 32 && waits_for_widening(traits, W) ? 256 : 128;
    // Few results are not worth the stages that their buffers would cost.
    const bool stages_results = Rows >= 64 && traits.outputs.are_halves &&
                                traits.outputs.matrices == 1 && traits.full_d_bytes == 0;
    const Policy policy =
        completed({.tile = {128 * traits.branches(), Rows, depth},
                   .epilogue = stages_results ? Epilogue::cshuffle : Epilogue::direct},
                  traits);
    Rates rates = rates_of(policy, W == Weights::a ? traits : transposed(traits));
    rates.step = widening_time(Rows, own) * static_cast<float>(traits.branches() * depth) / 128;
    rates.a_bytes = static_cast<float>(bytes_in(depth, own.a.type));
    rates.b_bytes = static_cast<float>(bytes_in(depth, own.b.type));
    // The widening is what limits it, and neither loads nor a partner change that. Only the widest
    // tile of FP8 is fast enough to wait for L2.
    rates.least_step = 0;
    rates.contention = 0;
    rates.idle_gain = 0;
    if (!is_narrow(own.b.type) || Rows < 128) rates.team_start = 0;
    rates.cluster_adding = cluster_adding_time;
    rates.adds_last_wave_in_cluster = true;
    return {{policy}, rates};
  }

  static constexpr Resolution resolve(Arch arch, const ProblemTraits& traits) {
    return {facts(arch, traits).policy};
  }

  /// How many experts have tokens is known only on the device. So their blocks run in pairs, which
  /// halve the tiles of the last wave if that is at most half full.
  template <class Problem>
  static Plan best_plan(Workload load, int split_k, float limit) {
    if (!Problem::follows_plan) load.largest_team = {};
    constexpr KernelFacts own = facts(Arch::sm90, Problem::traits);
    const Plan plan = detail::best_plan(own.policy.tile, own.rates, load, split_k, limit);
    const bool halves = W == Weights::b && Problem::group_axis == Axis::m && split_k == 0 &&
                        plan.split.run_shares <= 2 && 2 * load.clusters[2] == load.compute_units &&
                        load.extents.k >= max(1024, 2 * own.rates.unit_k);
    return halves ? Plan{.adds_in_cluster = true, .time = plan.time} : plan;
  }
};

template <class Choice>
inline constexpr bool is_widening = false;
template <Weights W, int Rows>
inline constexpr bool is_widening<Widening<W, Rows>> = true;

template <class T, DKind K, int R>
constexpr auto transposed_of(const DTensor<T, K, R>& d) {
  constexpr DKind kind = K == DKind::row_major    ? DKind::col_major
                         : K == DKind::col_major  ? DKind::row_major
                         : K == DKind::per_row    ? DKind::per_column
                         : K == DKind::per_column ? DKind::per_row
                                                  : K;
  return DTensor<T, kind, R>{d.data, d.ld, d.batch_stride};
}

template <class D, class Map>
constexpr auto transposed_of(const MappedD<D, Map>& d) {
  const auto plain = transposed_of(static_cast<const D&>(d));
  return MappedD<std::remove_const_t<decltype(plain)>, Map>{plain, d.map};
}

/// The problem of the transposed product. E stays as it lies, which the kernel must be told.
template <class... Types>
constexpr auto transposed_of(const Problem<Types...>& problem) {
  auto result = assemble(
      problem, transposed_order(problem.order), problem.b, problem.a, problem.outputs,
      unpack(problem.ds, [](const auto&... ds) { return tuple_of(transposed_of(ds)...); }));
  result.m = problem.n;
  result.n = problem.m;
  return result;
}

}  // namespace wavetile::detail::sm90

namespace wavetile::detail {

template <int Rows>
inline constexpr bool is_transposing<sm90::Widening<sm90::Weights::b, Rows>> = true;

}  // namespace wavetile::detail
