// Plans a problem for the Hopper kernel: its pre-passes, its workspace and its grid.
#pragma once

#include <cstdint>
#include <wavetile/sm90/small_matrices.hpp>
#include <wavetile/sm90/source/executors.hpp>
#include <wavetile/sm90/source/few_rows.hpp>
#include <wavetile/sm90/source/narrowing.hpp>
#include <wavetile/sm90/source/prepass.hpp>
#include <wavetile/sm90/sources.hpp>

namespace wavetile::detail::sm90 {

template <class Choice, class Problem>
const KernelFacts& facts_of([[maybe_unused]] const Problem& problem, const Device& device) {
  if constexpr (is_default<Choice>) {
    constexpr Policy own = Choice::resolve(Arch::sm90, Problem::traits).policy;
    constexpr ProblemTraits traits = after_prepass(Problem::traits, own.math);
    constexpr bool differs =
        run_depth(own, traits) != run_depth(default_policy(0, own.math, Problem::traits), traits);
    if (differs && problem.is_batch_invariant) return passed_over;
  }
  return facts_on<Choice, Problem>(device.arch);
}

template <Weights W, int MostRows, class Problem, class Use>
auto pick_widening(Index rows, Use use) {
  // Some groups have more rows than the mean, and a second tile would read their weights again.
  if (Problem::group_axis == (W == Weights::b ? Axis::m : Axis::n)) rows += rows / 8 + 4;
  if constexpr (waits_for_widening(Problem::traits, W)) {
    if (rows <= 16) return use(Widening<W, 16>{});
  }
  if constexpr (MostRows > 64 && Problem::branches == 1 && is_packed(Problem::traits.b.type)) {
    if (rows > 32 && rows <= 64) return use(Widening<W, 64>{});
  }
  return rows <= 32 ? use(Widening<W, 32>{})
                    : use(Widening<W, min(MostRows, 128 / Problem::branches)>{});
}

template <class Problem>
inline constexpr bool may_narrow_and_widen =
    Problem::follows_plan && can_narrow_and_widen(Problem::traits);

template <Math M, class Problem, class Use, class Otherwise>
auto pick_by_size(const Problem& problem, [[maybe_unused]] Use use, Otherwise otherwise) {
  [[maybe_unused]] const Extents mean = mean_extents(problem, Problem::group_axis);
  if constexpr (may_narrow_and_widen<Problem>) {
    // Such narrow tiles are bound by their widening, which a fixed width hides better.
    if constexpr (is_prepacked<typename Problem::B> && Problem::A::major == Major::k) {
      if (mean.m <= 320 && gains_from_160_rows(mean.m)) return use(Widening<Weights::b, 160>{});
    }
    if (mean.m > 128 && Narrowing<true>::suits(problem)) return otherwise(problem);
  }
  // Only then do both ways to the multiplier give the same bits.
  constexpr Route route = route_of(Problem::traits, hopper);
  [[maybe_unused]] const bool may_follow_size =
      !problem.is_batch_invariant || (!route.is_narrow() && !route.has(ScaleUse::promoted));
  if constexpr (constexpr int most = most_widening_rows(Problem::traits, M, Weights::b); most > 0) {
    if (may_follow_size ? mean.m <= min<Index>(most, mean.n) : !route.is_narrow()) {
      return pick_widening<Weights::b, most, Problem>(mean.m, use);
    }
  }
  if constexpr (constexpr int most = most_widening_rows(Problem::traits, M, Weights::a); most > 0) {
    if (may_follow_size && mean.n <= min<Index>(most, mean.m)) {
      return pick_widening<Weights::a, most, Problem>(mean.n, use);
    }
  }
  if constexpr (Problem::follows_plan && SmallMatrices::can_take(Problem::traits)) {
    if (SmallMatrices::suits(problem)) return use(SmallMatrices{});
  }
  return otherwise(problem);
}

/// Returns `use(Choice{})` for a kernel outside the default list that suits the problem, or else
/// `otherwise(problem)`.
template <Math M, class Problem, class Use, class Otherwise>
auto pick_special(const Problem& problem, Use use, [[maybe_unused]] Otherwise otherwise) {
  constexpr int most = most_widening_rows(Problem::traits, M, Weights::b);
  // A pre-pass would widen every expert, chosen or not. And it would leave the FP8 unit a scale for
  // each column, which costs far more than one for each row.
  constexpr bool is_fp8 = passes_for_fp8(Problem::traits.b, Problem::traits.a, hopper.instructions);
  if constexpr ((Problem::group_axis == Axis::m || is_fp8) && most >= 128) {
    if constexpr (is_fp8 && Problem::follows_plan && Problem::branches == 1 &&
                  Problem::A::scaling == Scaling::none) {
      if (gains_from_160_rows(problem.m)) return use(Widening<Weights::b, 160>{});
    }
    return pick_widening<Weights::b, most, Problem>(mean_extents(problem, Problem::group_axis).m,
                                                    use);
  } else if constexpr (Problem::group_axis == Axis::k && unit_of_k(1, Problem::traits) > 1) {
    // Widening reads runs of MX scales, within which a group could begin.
    return otherwise(problem);
  } else {
    return pick_by_size<M>(problem, use, otherwise);
  }
}

/// The kernels that compete with the default ones.
template <class Problem>
using ExtraChoices = std::conditional_t<
    Problem::follows_plan && has_plain_halves(Problem::traits) &&
        can_store_narrowed(Problem::traits),
    Choices<Narrowing<false>>,
    std::conditional_t<may_narrow_and_widen<Problem>, Choices<Narrowing<true>>, Choices<>>>;

/// Gives an error for each problem that this back end cannot run. Pre-passes read only strided
/// memory.
template <class Problem>
constexpr bool require_support() {
  constexpr ProblemTraits traits = Problem::traits;
  constexpr Route route = route_of(traits, hopper);
  constexpr bool takes_sources = !(traits.a.is_gathered && needs_prepass(traits.a, route.a)) &&
                                 !(traits.b.is_gathered && needs_prepass(traits.b, route.b));
  static_assert(takes_sources,
                "wavetile: on Hopper an operand source must have the type that is multiplied, so "
                "it can be neither FNUZ nor the narrow one of two types");
  return takes_sources;
}

template <class Choice, class Problem>
inline constexpr Math math_of = Choice::resolve(Arch::sm90, Problem::traits).policy.math;

/// Runs the pre-passes that a choice needs, and returns the problem that is left for its kernel.
template <class Choice, class Problem, class Executor>
auto prepare(Choice /*choice*/, const Problem& problem, Carver& workspace, Executor& executor) {
  constexpr Route route = route_of(Problem::traits, hopper);
  constexpr Math math = math_of<Choice, Problem>;
  const auto a = prepass<route.a.multiplied, math, route.fold_exponent()>(
      problem.a, problem.m, problem.k, problem.batches, workspace, executor);
  const auto b = prepass<route.b.multiplied, math, route.fold_exponent()>(
      problem.b, problem.n, problem.k, problem.batches, workspace, executor);
  return with_operands(problem, a, b);
}

template <Weights W, int Rows, class Problem, class Executor>
auto prepare(Widening<W, Rows> /*choice*/, const Problem& problem, Carver& workspace,
             Executor& executor) {
  if constexpr (W == Weights::b) {
    return prepare(Widening<Weights::a, Rows>{}, transposed_of(problem), workspace, executor);
  } else {
    constexpr Route route = widening_route(Problem::traits);
    const auto b = prepass<route.b.multiplied, Math::precise, route.fold_exponent()>(
        problem.b, problem.n, problem.k, problem.batches, workspace, executor);
    return with_operands(problem, problem.a, b);
  }
}

template <bool Widens, class Problem, class Executor>
auto prepare(Narrowing<Widens> /*choice*/, const Problem& problem,
             [[maybe_unused]] Carver& workspace, [[maybe_unused]] Executor& executor) {
  if constexpr (Widens) {
    return prepare(Widening<Weights::b, 0>{}, problem, workspace, executor);
  } else {
    return transposed_of(problem);
  }
}

template <class Choice, class Problem>
  requires std::is_same_v<Choice, SmallMatrices>
HopperPlan plan(const Problem& problem, Policy policy, const Plan& chosen, const Device& device) {
  HopperPlan launch{launch_plan_of(problem, policy, chosen, device)};
  launch.tiling.plan.workers = static_cast<std::uint32_t>(ceil_div(launch.jobs, Choice::warps));
  return launch;
}

template <class Choice, class Problem>
// NOLINTNEXTLINE(misc-no-recursion): once at most
HopperPlan plan(const Problem& problem, Policy policy, const Plan& chosen, const Device& device) {
  if (is_narrowing<Choice>) policy.tile.n = chosen.width;
  Carver workspace(nullptr);
  DryRun dry_run;
  const auto prepared = prepare(Choice{}, problem, workspace, dry_run);
  constexpr ProblemTraits traits = decltype(prepared)::traits;
  HopperPlan launch{launch_plan_of(prepared, policy, chosen, device, is_transposing<Choice>)};
  if (is_transposing<Choice>)
    launch.tiling.plan.alignment = group_alignment<Problem>(transposed(policy).tile);
  // A wave should hold few different tiles of the operand that its teams do not share.
  const Team team = chosen.team;
  launch.tiling.plan.grid.band_rows = (team.rows > 1 && policy.tile.n < 256 ? 8 : 16) / team.rows;

  Sources sources(prepared, policy);
  sources.plan_repacking(launch, mean_extents(problem, Problem::group_axis).k, device);
  sources.move_to_workspace(launch, workspace);
  // Only TMA loads for others. A split stays as it is, since it counts the tiles of teams.
  const bool can_share = (team.rows == 1 || takes_maps(sources.b, traits.b)) &&
                         (team.columns == 1 || takes_maps(sources.a, traits.a));
  if (!can_share && chosen.split.tiles == 0) {
    return plan<Choice>(problem, policy, {.time = chosen.time, .width = chosen.width}, device);
  }
  launch.take_partial_sums(workspace);
  launch.workspace_bytes = workspace.bytes();
  return launch;
}

}  // namespace wavetile::detail::sm90
