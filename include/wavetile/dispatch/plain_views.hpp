// From views of fixed layouts and strides, through their checks, to the problem that an action
// takes.
#pragma once

#include <wavetile/dispatch/actions.hpp>
#include <wavetile/dispatch/kernel.hpp>
#include <wavetile/problem/arguments.hpp>
#include <wavetile/problem/check_wrapped.hpp>
#include <wavetile/problem/prepacked.hpp>
#include <wavetile/problem/slices.hpp>

namespace wavetile::detail {

/// Checks what the action relies on.
template <class D, class Action, class Call>
Status check_erased(const Action& action, const Call& call, std::initializer_list<D> ds) {
  return action.touches_memory ? check_call(call, ds, action.options.stream) : check_geometry(call);
}

template <class Action, class Order, class A, class B, class E, class Op, class... Ds>
WAVETILE_COMPACT Status check_for(const Action& action, const Order& order, const A& a, const B& b,
                                  const E& e, const Op& op, const Ds&... ds) {
  const Workspace& workspace = action.options.workspace;
  if constexpr (has_wrapped<A, B, E, Ds...>) {
    return check_erased<AnyArgument>(action, wrapped_call(order, a, b, e, op, workspace),
                                     {any_argument(ds, rows_of(a), columns_of(b))...});
  } else {
    const AnyCall call = any_call(order, a, b, e, op, workspace);
    return check_erased<AnyScaled>(action, call, {any_scaled(ds, call.e.rows, call.e.columns)...});
  }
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
Status go_on(const Action& action, const Problem& problem, const Op& op, Turn turn = Turn::first) {
  constexpr std::uint32_t broken = broken_by<Loop, ELayout, Problem>;
  static_cast<void>(RequireValidPolicy<broken>{});
  if constexpr (broken == 0 && backend::require_support<Problem>()) {
    using Picker = typename Picking<Loop>::template Picker<ELayout, Action::splits_policies>;
    return action.template go<Picker>(problem, op, turn);
  }
  return {};
}

/// An action whose B is prepacked, which only the kernel needs to know.
template <class Action>
struct OnPrepacked : Action {};

template <class Loop, Layout ELayout, class Action, class Problem, class Op>
Status go_on(const OnPrepacked<Action>& action, const Problem& problem, const Op& op,
             Turn turn = Turn::first) {
  return go_on<Loop, ELayout, Action>(static_cast<const Action&>(action),
                                      with_bands<true, ELayout>(problem), op, turn);
}

/// Code of the caller's own would see the wrong numbers of matrices.
template <class Order, class A, class B>
inline constexpr bool takes_two_levels =
    std::is_same_v<Order, AllTiles> && !is_source_view<ValuesOf<A>> && !is_source_view<ValuesOf<B>>;

/// Nothing is launched until all slices have passed.
template <class Action, class Order, class A, class B, class E, class Op, class... Ds>
WAVETILE_COMPACT Status check_slices(const Slices& slices, const Action& action, const Order& order,
                                     const A& a, const B& b, const E& e, const Op& op,
                                     const Ds&... ds) {
  Status status;
  if (slices.are_several())
    status = slices.check(ViewList(a, b, e, ds...).list(), action.touches_memory);
  for (Index i = 0; i < slices.count() && status.ok(); ++i) {
    status = check_for(action, order, slices.slice(a, i), slices.slice(b, i), slices.slice(e, i),
                       op, slices.slice(ds, i)...);
  }
  return status;
}

/// For views that have passed their checks.
template <class Order, class A, class B, class E, class Op, class... Ds>
auto problem_for(const Order& order, const A& a, const B& b, const E& e, const Op& op,
                 const Ds&... ds) {
  constexpr Layout layout = orientation_of<A, B, E, Ds...>();
  const Extents extents{rows_of(a), columns_of(b), values_of(unwrapped(a)).columns};
  auto problem =
      make_problem(reads_of(op), oriented_order<layout>(order_of(order, extents)), a, b, e, ds...);
  if constexpr (group_axis_of<Order> == Axis::k)
    problem.order.sizes.unit = static_cast<std::uint8_t>(unit_of_k(1, decltype(problem)::traits));
  return problem;
}

}  // namespace wavetile::detail
