// From the arguments of a call to its launch, or to a description of that.
#pragma once

#include <wavetile/problem/dynamic_view.hpp>
#include <wavetile/runtime/status.hpp>
#include <wavetile/problem/arguments.hpp>
#include <wavetile/problem/check.hpp>
#include <wavetile/problem/check_tiling.hpp>
#include <wavetile/dispatch/options.hpp>
#include <wavetile/dispatch/pick.hpp>
#include <wavetile/dispatch/workspace_lease.hpp>

namespace wavetile::detail {

/// Kernels only ever raise amax.
inline Status clear_amax(float* amax, Stream stream) {
  if (amax == nullptr) return {};
  return runtime::status_of(runtime::clear(amax, sizeof *amax, stream), "amax");
}

inline Status check_split(int split_k, Axis group_axis) {
  if (split_k == 0 || split_k == 1) return {};
  if (group_axis != Axis::none) {
    return failure(StatusCode::invalid_option, "split_k: ", split_k, " must be 0 or 1 for groups");
  }
  if (split_k > 1 || split_k == stream_k) return {};
  return failure(StatusCode::invalid_option, "split_k: ", split_k,
                 " must be 0 (automatic), a number of parts, or stream_k");
}

inline bool is_empty(const ProblemShape& problem) {
  return problem.m == 0 || problem.n == 0 || problem.batches == 0;
}

/// Returns `use(Choice{}, plan, device)`, unless the problem is empty or refused.
template <class Picker, class Problem, class Use>
Status with_plan(const Problem& problem, int split_k, Use use) {
  Status status = check_split(split_k, Problem::group_axis);
  if (!status.ok() || is_empty(problem)) return status;
  Device device;
  status = find_device(device);
  if (!status.ok()) return status;
  const auto check_and_use = [&]<class Choice>(Choice, const KernelFacts& facts, const Plan& plan) {
    if (facts.broken != Rule::none) {
      return failure(StatusCode::unsupported_policy, name_of(device.arch), ": ",
                     message_of(facts.broken));
    }
    Status fits = check_tiling(facts.policy, problem, Problem::group_axis);
    if (!fits.ok()) return fits;
    return use(Choice{}, backend::plan<Choice>(problem, facts.policy, plan, device), device);
  };
  return Picker::pick(problem, device, Problem::group_axis == Axis::none ? split_k : 1,
                      check_and_use);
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
          if (!ready.ok()) return ready;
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
          info.workgroups = Index{plan.order.workers} * plan.team.size();
          info.workspace_bytes = plan.workspace_bytes;
          if (modelled_time != nullptr) *modelled_time = plan.time;
          return Status{};
        });
  }
};

/// `How` is a Policy or a Math. The layouts are all constants.
template <auto How, class Action, Axis GroupAxis, class A, class B, class E, class Op, class... Ds>
Status dispatch_fixed(const Action& action, const Groups<GroupAxis>& groups, const A& a, const B& b,
                      const E& e, const Op& op, const Ds&... ds) {
  if constexpr (require_arguments<GroupAxis, A, B, E, Op, Ds...>()) {
    Status status = action.touches_memory
                        ? check_call(groups, a, b, e, action.options.workspace, op, ds...)
                        : check_geometry(any_view(values_of(a)), any_view(values_of(b)),
                                         any_view(values_of(e)), groups.sizes);
    if (!status.ok()) return status;
    const auto problem = make_problem<GroupAxis>(reads_of(op), groups.sizes, as_scaled(a),
                                                 as_scaled(b), e, as_scaled(ds)...);
    if constexpr (std::is_same_v<const decltype(How), const Math>) {
      return action.template go<PickDefault<How>>(problem, op);
    } else {
      constexpr Layout layout = ValuesOf<E>::layout;
      constexpr Rule broken = rule_broken_everywhere(How, layout, decltype(problem)::traits);
      static_cast<void>(RequireValidPolicy<broken>{});
      if constexpr (broken == Rule::none) {
        return action.template go<PickExplicit<How, layout, Action::splits_policies>>(problem, op);
      }
    }
  }
  return {};
}

template <auto How, class Action, Axis GroupAxis, class A, class B, class E, class Op, class... Ds,
          int... Is>
Status dispatch(const Action& action, const Groups<GroupAxis>& groups, const A& a, const B& b,
                const E& e, const Op& op,
                const TupleItems<std::integer_sequence<int, Is...>, Ds...>& ds) {
  // The plain case keeps the compiler's trace of a user's mistake short.
  if constexpr (has_dynamic_layout<A> || has_dynamic_layout<B> ||
                (has_dynamic_layout<E> || ... || has_dynamic_layout<Ds>)) {
    return with_layouts(
        [&](const auto& fixed_a, const auto& fixed_b, const auto& fixed_e,
            const auto&... fixed_ds) {
          return dispatch_fixed<How>(action, groups, fixed_a, fixed_b, fixed_e, op, fixed_ds...);
        },
        a, b, e, get<Is>(ds)...);
  } else {
    return dispatch_fixed<How>(action, groups, a, b, e, op, get<Is>(ds)...);
  }
}

}  // namespace wavetile::detail
