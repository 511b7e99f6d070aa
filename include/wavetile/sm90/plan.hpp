// Plans a problem for the Hopper kernel: its pre-passes, its workspace and its grid.
#pragma once

#include <cstdint>
#include <wavetile/core/launch_plan.hpp>
#include <wavetile/core/resolve.hpp>
#include <wavetile/sm90/few_rows.hpp>
#include <wavetile/sm90/prepass.hpp>
#include <wavetile/sm90/repack.hpp>

namespace wavetile::detail::sm90 {

template <class Choice, class Problem>
const KernelFacts& facts_of(const Problem& /*problem*/, const Device& device) {
  if constexpr (is_few_rows<Choice>) {
    static constexpr KernelFacts facts = few_rows_facts(Problem::traits);
    return facts;
  } else {
    return facts_on<Choice, Problem>(device.arch);
  }
}

/// Returns `use(Choice{})` for a kernel outside the default list that suits the problem, or else
/// `otherwise()`.
template <class Problem, class Use, class Otherwise>
auto pick_special(const Problem& problem, [[maybe_unused]] Use use, Otherwise otherwise) {
  [[maybe_unused]] const Extents mean = mean_extents(problem, Problem::group_axis);
  if constexpr (can_widen_in_registers(Problem::traits, Weights::b)) {
    if (has_few_rows(mean.m, mean.n)) return use(FewRows<Weights::b>{});
  }
  if constexpr (can_widen_in_registers(Problem::traits, Weights::a)) {
    if (has_few_rows(mean.n, mean.m)) return use(FewRows<Weights::a>{});
  }
  return otherwise();
}

template <class Choice, class Problem>
inline constexpr Math math_of = Choice::resolve(Arch::sm90, Problem::traits).policy.math;

/// Runs the pre-passes that a choice needs, and returns the problem that is left for its kernel.
template <class Choice, class Problem, class Executor>
auto prepare(Choice /*choice*/, const Problem& problem, Carver& workspace, Executor& executor) {
  constexpr Route route = route_of(Problem::traits, Arch::sm90);
  constexpr Math math = math_of<Choice, Problem>;
  const auto a = prepass<route.a.multiplied, math>(problem.a, problem.m, problem.k, problem.batches,
                                                   workspace, executor);
  const auto b = prepass<route.b.multiplied, math>(problem.b, problem.n, problem.k, problem.batches,
                                                   workspace, executor);
  return with_operands(problem, a, b);
}

template <Weights W, class Problem, class Executor>
auto prepare(FewRows<W> /*choice*/, const Problem& problem, Carver& workspace, Executor& executor) {
  if constexpr (W == Weights::b) {
    return prepare(FewRows<Weights::a>{}, turned(problem), workspace, executor);
  } else {
    constexpr Route route = widened_route(Problem::traits, Arch::sm90);
    const auto b = prepass<route.b.multiplied, Math::precise>(problem.b, problem.n, problem.k,
                                                              problem.batches, workspace, executor);
    return with_operands(problem, problem.a, b);
  }
}

struct HopperPlan : LaunchPlan {
  bool repacks_a = false;
  bool repacks_b = false;
};

/// A and B as the kernel loads them, with no maps yet.
struct Sources {
  GlobalMatrix a;
  GlobalMatrix b;
  RepackBoth repack{};

  template <class Problem>
  Sources(const Problem& prepared, const Policy& policy)
      : a(global_matrix(prepared.a, prepared.m, prepared.k, prepared.batches, policy.math)),
        b(global_matrix(prepared.b, prepared.n, prepared.k, prepared.batches, policy.math)) {}

  void move_to_workspace(const ProblemTraits& traits, const HopperPlan& plan, Carver& workspace) {
    if (plan.repacks_a) repack.a = Repack::of(a, size_of(traits.a.type), workspace);
    if (plan.repacks_b) repack.b = Repack::of(b, size_of(traits.b.type), workspace);
  }
};

inline void plan_repacking(HopperPlan& plan, const Sources& sources, const ProblemTraits& traits,
                           Index k, const Device& device) {
  const Shape& tile = plan.policy.tile;
  const auto tiles = static_cast<float>(plan.jobs - plan.split.shares() + plan.split.tiles);
  const float tiles_per_block =
      tiles / static_cast<float>(min<Index>(plan.jobs, device.compute_units));
  const auto pays = [&](const GlobalMatrix& matrix, int rows, ElementType type) {
    const auto tile_bytes = static_cast<float>(bytes_in(round_up(k, tile.k) * rows, type));
    return repacking_pays(matrix, size_of(type), tiles_per_block * tile_bytes,
                          loading_warps(traits), plan, device);
  };
  plan.repacks_a = pays(sources.a, tile.m, traits.a.type);
  plan.repacks_b = pays(sources.b, tile.n, traits.b.type);
}

/// Pairs of blocks share their loads of B, where there is enough work to keep all pairs busy.
inline void plan_pairs(HopperPlan& plan, const Device& device) {
  TileGrid& grid = plan.order.grid;
  const bool wastes_little = grid.rows % 2 == 0 || grid.rows > 32;
  if (!wastes_little || plan.split.tiles > 0 || device.compute_units < 2 ||
      plan.jobs <= static_cast<std::uint32_t>(device.compute_units)) {
    return;
  }
  plan.workgroups_per_worker = 2;
  grid.rows = ceil_div(grid.rows, 2);
  grid.band_rows /= 2;
  plan.jobs = grid.tiles();
  plan.order.workers = plan.policy.persistent ? min(plan.order.workers / 2, plan.jobs) : plan.jobs;
}

template <class Choice, class Problem>
HopperPlan plan(const Problem& problem, const Policy& policy, const Plan& chosen,
                const Device& device) {
  Carver workspace(nullptr);
  DryRun dry_run;
  const auto prepared = prepare(Choice{}, problem, workspace, dry_run);
  constexpr ProblemTraits traits = decltype(prepared)::traits;
  HopperPlan launch{launch_plan_of(prepared, policy, chosen, device.compute_units)};
  launch.is_turned = std::is_same_v<Choice, FewRows<Weights::b>>;
  launch.order.grid.band_rows = 16;

  Sources sources(prepared, policy);
  plan_repacking(launch, sources, traits, mean_extents(problem, Problem::group_axis).k, device);
  sources.move_to_workspace(traits, launch, workspace);
  if (Problem::group_axis == Axis::none && tma_can_address(sources.b, size_of(traits.b.type))) {
    plan_pairs(launch, device);
  }
  launch.take_partial_sums(workspace);
  launch.workspace_bytes = workspace.bytes();
  return launch;
}

}  // namespace wavetile::detail::sm90
