// Plans a problem for the gfx9 kernel, and launches it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <wavetile/epilogue/reduce.hpp>
#include <wavetile/gfx9/kernel.hpp>
#include <wavetile/gfx9/source/wide_loads.hpp>
#include <wavetile/gfx9/target/defaults.hpp>
#include <wavetile/runtime/api.hpp>
#include <wavetile/runtime/status.hpp>
#include <wavetile/tile_order/kernel_facts.hpp>
#include <wavetile/tile_order/launch_plan.hpp>

namespace wavetile::detail::gfx9 {

/// The mode, or `precise` where it would change nothing on any target.
constexpr Math effective_math(Math math, const ProblemTraits& traits) {
  for (const Chip& chip : chips.items) {
    if (math_in_effect(math, chip, traits) != Math::precise) return math;
  }
  return Math::precise;
}

/// Gives an error for each problem that this back end cannot run. There is none.
template <class Problem>
constexpr bool require_support() {
  return true;
}

template <class Choice>
struct StandIn {
  using Type = Choice;
};

template <class Choice>
  requires is_default<Choice>
struct StandIn<Choice> {
  using Type = typename Choice::template Numbered<unaligned_default>;
};

/// The choice for operands that the wide loads cannot address.
template <class Choice>
using Unaligned = typename StandIn<Choice>::Type;

template <class Problem>
inline constexpr bool has_wide_kernel =
    may_load_wide<typename Problem::A> && may_load_wide<typename Problem::B>;

template <class Problem>
WAVETILE_COMPACT bool suits_wide_kernel(const Problem& problem, const Shape& tile) {
  const auto suits = [&]<class Operand>(const Operand& operand, Index rows, int tile_rows) {
    // Without block scales, a group may begin and end at any k.
    const bool has_whole_chunks = Problem::group_axis != Axis::k || Operand::major == Major::mn ||
                                  unit_of_k(1, Problem::traits) > 1;
    return has_whole_chunks && allows_wide_loads(operand, rows, problem.k, tile_rows, tile.k);
  };
  return has_wide_kernel<Problem> && suits(problem.a, problem.m, tile.m) &&
         suits(problem.b, problem.n, tile.n);
}

/// Where the order of K must be the same at any size and alignment, it is the unaligned kernel's.
template <class Choice, class Problem>
bool takes_wide_kernel(const Problem& problem, Arch arch) {
  const Policy& policy = facts_on<Choice, Problem>(arch).policy;
  return suits_wide_kernel(problem, policy.tile) &&
         (!problem.is_batch_invariant ||
          (have_same_order(policy, facts_on<Unaligned<Choice>, Problem>(arch).policy) &&
           (!Problem::traits.b.is_prepacked ||
            reads_per_load(policy, chip_of(arch, Problem::traits), Problem::traits) == 1)));
}

/// The kernel that a choice comes to for this problem.
template <class Choice, class Problem>
const KernelFacts& facts_of(const Problem& problem, const Device& device) {
  const KernelFacts& facts = facts_on<Choice, Problem>(device.arch);
  const Shape& tile = facts.policy.tile;
  if (facts.broken) return facts;
  if (!takes_wide_kernel<Choice>(problem, device.arch))
    return facts_on<Unaligned<Choice>, Problem>(device.arch);

  constexpr bool has_rivals = is_default<Choice>;
  Extents each = mean_extents(problem, Problem::group_axis);
  each.n *= Problem::branches;
  return !has_rivals ||
                 is_candidate(tile, each, busy_batches(problem, Problem::group_axis),
                              Problem::follows_plan && Problem::can_split, device.compute_units)
             ? facts
             : passed_over;
}

/// Returns `use(Choice{})` for a kernel outside the default list that suits the problem, or else
/// `otherwise(problem)`. gfx9 has none.
template <Math M, class Problem, class Use, class Otherwise>
auto pick_special(const Problem& problem, Use /*use*/, Otherwise otherwise) {
  return otherwise(problem);
}

/// The kernels that compete with the default ones.
template <class Problem>
using ExtraChoices = Choices<>;

/// A persistent kernel's workgroups are counted at one for each CU.
template <class Choice, class Problem>
WAVETILE_COMPACT LaunchPlan plan(const Problem& problem, const Policy& policy, const Plan& chosen,
                                 const Device& device) {
  LaunchPlan launch = launch_plan_of(problem, policy, chosen, device);
  if (Problem::follows_plan) {
    launch.tiling.plan.chiplets =
        static_cast<std::uint32_t>(chiplet_count(chip_of(device.arch), device.compute_units));
  }
  // Every conversion happens inside the kernel.
  Carver workspace(nullptr);
  launch.take_partial_sums(workspace);
  launch.workspace_bytes = workspace.bytes();
  return launch;
}

/// A grid holds fewer than 2^32 threads. This many workgroups also divide among 6 or 8 chiplets.
inline constexpr std::uint32_t max_workgroups = 3U << 20;

template <class Choice, Access LoadAccess, class Problem, class Op>
WAVETILE_COMPACT Status launch_kernel(Parameters<Problem>& parameters, const Op& op,
                                      const LaunchPlan& plan, Stream stream) {
  auto* const kernel = &gemm_kernel<Choice, LoadAccess, Problem, Op>;
  const int threads = wave_count(plan.policy) * wave_size;
  runtime::Error error = hipSuccess;
  std::uint32_t workers = plan.tiling.plan.workers;
  if (plan.policy.persistent) {
    int resident = 0;
    error = runtime::resident_workgroups(kernel, threads, resident);
    workers = static_cast<std::uint32_t>(min(Index{workers} * max(resident, 1), plan.jobs));
  }
  parameters.tiling = plan.tiling_for(parameters.problem.order, workers);
  const std::uint32_t workgroups = plan.policy.persistent ? workers : parameters.tiling.plan.jobs;

  for (std::uint32_t& first = parameters.first_worker; first < workgroups && error == hipSuccess;
       first += max_workgroups) {
    error = runtime::launch(kernel, min(workgroups - first, max_workgroups), threads, stream,
                            parameters, op);
  }
  return runtime::status_of(error, "gemm");
}

template <class Choice, class Problem, class Op>
WAVETILE_COMPACT Status launch(const Problem& problem, const Op& op, const LaunchPlan& plan,
                               const Device& device, void* workspace, Stream stream) {
  Carver carver(workspace);
  const PartialSums partial_sums = plan.take_partial_sums(carver);
  Parameters<Problem> parameters{problem, {}, partial_sums, 0, false};
  if constexpr (Problem::stores) parameters.is_output_aligned = allows_whole_vectors(problem);
  Status status = [&] {
    if constexpr (has_wide_kernel<Problem>) {
      if (takes_wide_kernel<Choice>(problem, device.arch)) {
        return launch_kernel<Choice, Access::wide>(parameters, op, plan, stream);
      }
    }
    return launch_kernel<Unaligned<Choice>, Access::unaligned>(parameters, op, plan, stream);
  }();
  if (!status.ok()) return status;
  return add_partial_sums(problem, op, plan, partial_sums, stream);
}

}  // namespace wavetile::detail::gfx9
