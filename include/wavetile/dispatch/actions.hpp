// What can be done with a problem: launch it, or describe that.
#pragma once

#include <wavetile/dispatch/options.hpp>
#include <wavetile/dispatch/pick.hpp>
#include <wavetile/dispatch/workspace_lease.hpp>
#include <wavetile/epilogue/poison.hpp>
#include <wavetile/epilogue/sums.hpp>
#include <wavetile/problem/check_tiling.hpp>
#include <wavetile/runtime/status.hpp>

namespace wavetile::detail {

/// Kernels only ever raise amax.
template <class Problem>
Status clear_amax(const Problem& problem, [[maybe_unused]] Stream stream) {
  Status status;
  [[maybe_unused]] const auto clear = [&](float* amax) {
    if (amax != nullptr && status.ok())
      status = runtime::status_of(runtime::clear(amax, sizeof *amax, stream), "amax");
  };
  unpack(problem.outputs, [&](const auto&... es) { (clear(es.amax), ...); });
  return status;
}

inline Status check_split(const Options& options, bool follows_plan, Axis group_axis) {
  const int split_k = options.split_k;
  if (split_k == 0 || split_k == 1) return {};
  if (options.batch_invariant) {
    return failure(StatusCode::invalid_option, "split_k: ", split_k,
                   " must be 0 or 1 with batch_invariant");
  }
  if (!follows_plan && group_axis == Axis::none) {
    return failure(StatusCode::invalid_option, "split_k: ", split_k,
                   " must be 0 or 1 for a tile order of your own");
  }
  if (split_k > 1 || (split_k == stream_k && follows_plan)) return {};
  return failure(StatusCode::invalid_option, "split_k: ", split_k,
                 follows_plan ? " must be 0 (automatic), a number of parts, or stream_k"
                              : " must be 0 (automatic) or a number of parts for groups");
}

inline Status check_jobs(Index jobs) {
  if (jobs >= 0 && jobs < Index{1} << 31) return {};
  return failure(StatusCode::too_large, "tile order: its ", jobs,
                 " jobs must be from 0 to 2^31 - 1");
}

inline bool is_empty(const ProblemShape& problem) {
  return problem.m == 0 || problem.n == 0 || problem.batches == 0;
}

/// Whether the kernel exists on the device, and can tile the problem.
template <class Choice, class Problem>
Status check_kernel(const KernelFacts& facts, const Problem& problem, const Device& device) {
  if (facts.broken) {
    return failure(StatusCode::unsupported_policy, name_of(device.arch), ": ",
                   facts.broken.message);
  }
  // That many times -128 by -128 is 2^31.
  if (Problem::traits.sums() == ElementType::int32 && problem.k >= 1 << 17) {
    return failure(StatusCode::too_large, "A: k = ", problem.k,
                   " must be at most 131071 for int8 by int8, whose sums could overflow int32");
  }
  Policy policy = facts.policy;
  if (!is_transposing<Choice>) policy.tile = Problem::traits.results_in(policy.tile);
  return check_tiling(policy, problem, Problem::group_axis);
}

/// Returns `use(Choice{}, plan, device)`, unless the problem is empty or refused.
template <class Picker, class Problem, class Use>
WAVETILE_COMPACT Status with_plan(Problem& problem, const Options& options, Use use) {
  problem.is_batch_invariant = options.batch_invariant;
  Status status = check_split(options, Problem::follows_plan, Problem::group_axis);
  if (!status.ok() || is_empty(problem)) return status;
  Device device;
  status = find_device(device);
  if (!status.ok()) return status;
  const auto check_and_use = [&]<class Choice>(Choice, const KernelFacts& facts, const Plan& plan) {
    Status fits = check_kernel<Choice>(facts, problem, device);
    if (!fits.ok()) return fits;
    const auto launch = backend::plan<Choice>(problem, facts.policy, plan, device);
    fits = check_jobs(launch.jobs);
    return fits.ok() ? use(Choice{}, launch, device) : fits;
  };
  const bool may_split = (Problem::follows_plan || Problem::can_split) && !options.batch_invariant;
  return Picker::pick(problem, device, may_split ? options.split_k : 1, check_and_use);
}

/// Gives the problem's sums their tables, after the plan's part of the workspace. Returns all
/// bytes.
template <class Problem>
std::size_t place_tables([[maybe_unused]] Problem& problem, [[maybe_unused]] void* workspace,
                         const LaunchPlan& plan) {
  std::size_t taken = plan.workspace_bytes;  // NOLINT(misc-const-correctness): sums add to it
  if constexpr (Problem::has_sums) {
    Carver carver(workspace == nullptr ? nullptr : static_cast<char*>(workspace) + taken);
    take_tables(problem, plan.band(), carver);
    taken += carver.bytes();
  }
  return taken;
}

/// Which of a call's launches a problem is. A rehearsal only finds whether it would be refused.
enum class Turn : std::uint8_t { first, later, rehearsal };

/// Calls `go(number, turn)` for each launch of a call. Several are all rehearsed first, since they
/// may differ in their alignment, and so in their kernel and its workspace.
template <class Action, class Go>
Status in_turns(const Action& action, Index launches, Go go) {
  Status status;
  for (Index step = action.touches_memory && launches > 1 ? -launches : 0;
       step < launches && status.ok(); ++step) {
    status = go(step < 0 ? step + launches : step, step < 0    ? Turn::rehearsal
                                                   : step == 0 ? Turn::first
                                                               : Turn::later);
  }
  return status;
}

/// All that the checks ask of an action.
struct Checking {
  const Options& options;
  bool touches_memory = true;
};

/// What `gemm` does with a problem.
struct Launch {
  static constexpr bool touches_memory = true;
  static constexpr bool splits_policies = false;

  const Options& options;
  /// The library has made the index itself.
  bool trusts_index = false;

  template <class Picker, class Problem, class Op>
  [[nodiscard]] Status go(Problem problem, const Op& op, Turn turn) const {
    const Stream stream = options.stream;
    Status status = with_plan<Picker>(
        problem, options, [&]<class Choice>(Choice, const auto& plan, const Device& device) {
          const std::size_t bytes = place_tables(problem, nullptr, plan);
          if (turn == Turn::rehearsal) return check_workspace(bytes, options.workspace);
          WorkspaceLease lease(stream);
          Status done = lease.acquire(bytes, options.workspace);
          if (done.ok() && turn == Turn::first) done = clear_amax(problem, stream);
          if (!done.ok() || plan.jobs == 0) return done;
          place_tables(problem, lease.pointer(), plan);
          done = backend::launch<Choice>(problem, op, plan, device, lease.pointer(), stream);
          return done.ok() ? finish(problem, plan.band(), plan.tiling.plan.alignment) : done;
        });
    if (!status.ok() || !is_empty(problem) || turn == Turn::rehearsal) return status;
    if (turn == Turn::first) status = clear_amax(problem, stream);
    return status.ok() ? finish(problem, summed_band, 1) : status;
  }

 private:
  /// The small kernels that follow the GEMM. Sums of nothing are zeros.
  template <class Problem>
  [[nodiscard]] Status finish([[maybe_unused]] const Problem& problem, [[maybe_unused]] int band,
                              [[maybe_unused]] int alignment) const {
    Status status;  // NOLINT(misc-const-correctness): some problems set it
    if constexpr (Problem::has_sums) status = sum_bands(problem, band, alignment, options.stream);
    if constexpr (Problem::has_index) {
      if (status.ok() && !trusts_index) status = check_indices(problem, options.stream);
    }
    return status;
  }
};

/// What `kernel_info` does with one.
struct Describe {
  static constexpr bool touches_memory = false;
  static constexpr bool splits_policies = false;

  const Options& options;
  KernelInfo& info;
  float* modelled_time = nullptr;

  template <class Picker, class Problem, class Op>
  [[nodiscard]] Status go(Problem problem, const Op& /*op*/, Turn /*turn*/) const {
    return with_plan<Picker>(
        problem, options, [&](auto /*choice*/, const auto& plan, const Device& /*device*/) {
          const Split& split = plan.split;
          info.policy = plan.policy;
          if (problem.is_transposed != plan.is_transposing) info.policy = transposed(plan.policy);
          info.split_k = split.run_tiles > 1 ? stream_k : static_cast<int>(split.run_shares);
          info.split_tiles = Index{split.tiles} * plan.team.size();
          info.workgroups = Index{plan.tiling.plan.workers} * plan.team.size();
          info.workspace_bytes = max(info.workspace_bytes, place_tables(problem, nullptr, plan));
          if (modelled_time != nullptr) *modelled_time = plan.time;
          return Status{};
        });
  }
};

}  // namespace wavetile::detail
