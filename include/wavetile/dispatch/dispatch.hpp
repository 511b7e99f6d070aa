// From the arguments of a call to its launch, or to a description of that.
#pragma once

#include <wavetile/dispatch/kernel.hpp>
#include <wavetile/dispatch/options.hpp>
#include <wavetile/dispatch/workspace_lease.hpp>
#include <wavetile/problem/arguments.hpp>
#include <wavetile/problem/check.hpp>
#include <wavetile/problem/check_tiling.hpp>
#include <wavetile/problem/dynamic_view.hpp>
#include <wavetile/runtime/status.hpp>

namespace wavetile::detail {

/// Kernels only ever raise amax.
inline Status clear_amax(float* amax, Stream stream) {
  if (amax == nullptr) return {};
  return runtime::status_of(runtime::clear(amax, sizeof *amax, stream), "amax");
}

inline Status check_split(int split_k, bool can_split, Axis group_axis) {
  if (split_k == 0 || split_k == 1) return {};
  if (!can_split) {
    return failure(StatusCode::invalid_option, "split_k: ", split_k, " must be 0 or 1 for ",
                   group_axis != Axis::none ? "groups" : "a tile order of your own");
  }
  if (split_k > 1 || split_k == stream_k) return {};
  return failure(StatusCode::invalid_option, "split_k: ", split_k,
                 " must be 0 (automatic), a number of parts, or stream_k");
}

inline Status check_jobs(Index jobs) {
  if (jobs >= 0 && jobs < Index{1} << 31) return {};
  return failure(StatusCode::too_large, "tile order: its ", jobs,
                 " jobs must be from 0 to 2^31 - 1");
}

inline bool is_empty(const ProblemShape& problem) {
  return problem.m == 0 || problem.n == 0 || problem.batches == 0;
}

/// Returns `use(Choice{}, plan, device)`, unless the problem is empty or refused.
template <class Picker, class Problem, class Use>
Status with_plan(const Problem& problem, int split_k, Use use) {
  Status status = check_split(split_k, Problem::can_split, Problem::group_axis);
  if (!status.ok() || is_empty(problem)) return status;
  Device device;
  status = find_device(device);
  if (!status.ok()) return status;
  const auto check_and_use = [&]<class Choice>(Choice, const KernelFacts& facts, const Plan& plan) {
    if (facts.broken) {
      return failure(StatusCode::unsupported_policy, name_of(device.arch), ": ",
                     facts.broken.message);
    }
    Status fits = check_tiling(facts.policy, problem, Problem::group_axis);
    if (!fits.ok()) return fits;
    const auto launch = backend::plan<Choice>(problem, facts.policy, plan, device);
    fits = check_jobs(launch.jobs);
    return fits.ok() ? use(Choice{}, launch, device) : fits;
  };
  return Picker::pick(problem, device, Problem::can_split ? split_k : 1, check_and_use);
}

/// What `gemm` does with a problem.
struct Launch {
  static constexpr bool touches_memory = true;
  static constexpr bool splits_policies = false;

  const Options& options;

  template <class Picker, class Problem, class Op>
  [[nodiscard]] Status go(const Problem& problem, const Op& op) const {
    const Stream stream = options.stream;
    Status status = with_plan<Picker>(
        problem, options.split_k,
        [&]<class Choice>(Choice, const auto& plan, const Device& device) {
          WorkspaceLease lease(stream);
          Status ready = lease.acquire(plan.workspace_bytes, options.workspace);
          if (ready.ok()) ready = clear_amax(problem.e.amax, stream);
          if (!ready.ok() || plan.jobs == 0) return ready;
          return backend::launch<Choice>(problem, op, plan, device, lease.pointer(), stream);
        });
    if (status.ok() && is_empty(problem)) status = clear_amax(problem.e.amax, stream);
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
  [[nodiscard]] Status go(const Problem& problem, const Op& /*op*/) const {
    return with_plan<Picker>(
        problem, options.split_k, [&](auto /*choice*/, const auto& plan, const Device& /*device*/) {
          const Split& split = plan.split;
          info.policy = plan.policy;
          if (problem.is_transposed != plan.is_transposing) info.policy = transposed(plan.policy);
          info.split_k = split.run_tiles > 1 ? stream_k : static_cast<int>(split.run_shares);
          info.split_tiles = Index{split.tiles} * plan.team.size();
          info.workgroups = Index{plan.tiling.plan.workers} * plan.team.size();
          info.workspace_bytes = plan.workspace_bytes;
          if (modelled_time != nullptr) *modelled_time = plan.time;
          return Status{};
        });
  }
};

/// Checks what the action relies on.
template <class Action>
Status check_for(const Action& action, const AnyCall& call, std::initializer_list<AnyScaled> ds) {
  return action.touches_memory ? check_call(call, ds, action.options.stream)
                               : check_geometry(call.a.values, call.b.values, call.e, call.groups);
}

/// The rule that a main loop's policy breaks on every target, if it has a policy.
template <class Loop, Layout ELayout, class Problem>
inline constexpr std::uint32_t broken_by = [] {
  if constexpr (Picking<Loop>::has_policy) {
    return rule_broken_everywhere(Picking<Loop>::policy, ELayout, Problem::traits).number;
  }
  return 0U;
}();

template <class Loop, Layout ELayout, class Action, class Problem, class Op>
Status go_on(const Action& action, const Problem& problem, const Op& op) {
  constexpr std::uint32_t broken = broken_by<Loop, ELayout, Problem>;
  static_cast<void>(RequireValidPolicy<broken>{});
  if constexpr (broken == 0 && backend::require_support<Problem>()) {
    using Picker = typename Picking<Loop>::template Picker<ELayout, Action::splits_policies>;
    return action.template go<Picker>(problem, op);
  }
  return {};
}

/// With the built-in epilogue.
template <class Action, class Order, class Loop, class E, class Op, class... Ds, class A, class B>
Status dispatch(const Action& action, const Kernel<Order, Loop, Store<E, Op, Ds...>>& kernel,
                const A& a, const B& b) {
  const E& e = kernel.epilogue.e;
  const Op& op = kernel.epilogue.fusion.op;
  const Tuple<Ds...>& all_ds = kernel.epilogue.fusion.ds;
  if constexpr (has_dynamic_layout<A> || has_dynamic_layout<B> ||
                (has_dynamic_layout<E> || ... || has_dynamic_layout<Ds>)) {
    const auto again = [&](const auto& fixed_a, const auto& fixed_b, const auto& fixed_e,
                           const auto&... ds) {
      return dispatch(action, Kernel{kernel.order, Loop{}, store(fixed_e, fuse(op, ds...))},
                      fixed_a, fixed_b);
    };
    return unpack(all_ds, [&](const Ds&... ds) { return with_layouts(again, a, b, e, ds...); });
  } else if constexpr (!require_parts<Order, Loop>()) {
  } else if constexpr (!require_operands<group_axis_of<Order>, A, B>()) {
  } else if constexpr (require_store<E, Op, Ds...>()) {
    const AnyCall call = any_call(kernel.order, a, b, e, op, action.options.workspace);
    Status status = unpack(all_ds, [&](const Ds&... ds) {
      return check_for(action, call, {any_scaled(ds, call.e.rows, call.e.columns)...});
    });
    if (!status.ok()) return status;
    constexpr Layout layout = ValuesOf<E>::layout;
    const Extents extents{call.e.rows, call.e.columns, call.a.values.columns};
    const auto problem = unpack(all_ds, [&](const Ds&... ds) {
      return make_problem(call.reads, oriented_order<layout>(order_of(kernel.order, extents)),
                          as_scaled(a), as_scaled(b), e, as_scaled(ds)...);
    });
    return go_on<Loop, layout>(action, problem, op);
  }
  return {};
}

/// With an epilogue of the caller's own, which takes the functor's place.
template <class Action, class Order, class Loop, class Own, class A, class B>
Status dispatch(const Action& action, const Kernel<Order, Loop, Own>& kernel, const A& a,
                const B& b) {
  if constexpr (has_dynamic_layout<A> || has_dynamic_layout<B>) {
    return with_layouts([&](const auto&... fixed) { return dispatch(action, kernel, fixed...); }, a,
                        b);
  } else if constexpr (!require_parts<Order, Loop>()) {
  } else if constexpr (!require_operands<Axis::none, A, B>()) {
  } else if constexpr (require_epilogue<Order, Own>()) {
    const auto& left = values_of(a);
    const auto& right = values_of(b);
    const ProblemShape shape{{left.rows, right.columns, left.columns},
                             left.batch.count != 1 ? left.batch.count : right.batch.count};
    const AnyView results =
        view_without_memory(ElementType::fp32, Layout::row_major, shape.m, shape.n, shape.batches);
    Status status = check_for(action,
                              {any_scaled(a, Depth::columns),
                               any_scaled(b, Depth::rows),
                               results,
                               {},
                               action.options.workspace,
                               {},
                               false,
                               Axis::none,
                               {}},
                              {});
    if (!status.ok()) return status;
    const auto problem =
        assemble(shape, kernel.order, operand_of(as_scaled(a)),
                 operand_of(wavetile::transposed(as_scaled(b))), Results<void>{}, Tuple<>{});
    return go_on<Loop, Layout::row_major>(
        action, problem,
        with_factors(kernel.epilogue, factors_of(as_scaled(a), as_scaled(b), shape.k)));
  }
  return {};
}

/// The kernel of `gemm` and `grouped_gemm`. `How` is a Policy or a Math.
template <auto How, class Order, class E, class Op, class... Ds>
constexpr Kernel<Order, Pipelined<How>, Store<E, Op, Ds...>> built_in(
    const Order& order, const E& e, const Fusion<Op, Ds...>& fusion) {
  return {order, {}, {e, fusion}};
}

/// The problem that `gemm` makes of such views.
template <class A, class B, class E, class... Ds>
using ProblemOf =
    decltype(make_problem(Reads{}, AllTiles{}, PartsOf<A>{}, PartsOf<B>{}, E{}, PartsOf<Ds>{}...));

}  // namespace wavetile::detail
