// From the arguments of a call to its launch, or to a description of that.
#pragma once

#include <wavetile/dispatch/plain_views.hpp>
#include <wavetile/dispatch/pointer_batches.hpp>
#include <wavetile/epilogue/scaled_epilogue.hpp>
#include <wavetile/problem/dynamic_view.hpp>

namespace wavetile::detail {

template <class Action, class Parts, class A, class B>
Status dispatch_prepacked(const Action& action, const Parts& kernel, const A& a, const B& b) {
  constexpr bool suits = group_axis_of<decltype(Parts::order)> != Axis::k;
  static_assert(suits, "wavetile: groups of depth cannot cut a prepacked B");
  if constexpr (suits) return dispatch(OnPrepacked<Action>{action}, kernel, a, b.in_bands);
  return {};
}

/// With the built-in epilogue.
template <class Action, class Order, class Loop, class E, class Op, class... Ds, class A, class B>
Status dispatch(const Action& action, const Kernel<Order, Loop, Store<E, Op, Ds...>>& kernel,
                const A& a, const B& b) {
  const E& e = kernel.epilogue.e;
  // Copies, since g++ takes a reference to an empty member for one to uninitialised memory.
  [[maybe_unused]] const Op op = kernel.epilogue.fusion.op;
  [[maybe_unused]] const Order order = kernel.order;
  const Tuple<Ds...>& all_ds = kernel.epilogue.fusion.ds;
  if constexpr (is_prepacked_view<B>) {
    return dispatch_prepacked(action, kernel, a, b);
  } else if constexpr (has_dynamic_layout<A> || has_dynamic_layout<B> ||
                       (has_dynamic_layout<E> || ... || has_dynamic_layout<Ds>)) {
    const auto again = [&](const auto& fixed_a, const auto& fixed_b, const auto& fixed_e,
                           const auto&... ds) {
      return dispatch(action, Kernel{order, Loop{}, store(fixed_e, fuse(op, ds...))}, fixed_a,
                      fixed_b);
    };
    return unpack(all_ds, [&](const Ds&... ds) { return with_layouts(again, a, b, e, ds...); });
  } else if constexpr (!require_parts<Order, Loop>()) {
  } else if constexpr (pointer_batches_in<Tuple<A, B, E, Ds...>> > 0) {
    return unpack(all_ds, [&](const Ds&... ds) {
      return with_pointer_batches<Order, Loop>(action, a, b, e, op, ds...);
    });
  } else if constexpr (!require_operands<group_axis_of<Order>, A, B>()) {
  } else if constexpr (require_store<Order, A, B, E, Op, Ds...>()) {
    return unpack(all_ds, [&](const Ds&... ds) {
      const Slices slices =
          takes_two_levels<Order, A, B> ? Slices::of_call(a, b, e, ds...) : Slices();
      Status status = check_slices(slices, action, order, a, b, e, op, ds...);
      if (!status.ok()) return status;
      return in_turns(action, slices.count(), [&](Index i, Turn turn) {
        const auto problem = problem_for(order, slices.slice(a, i), slices.slice(b, i),
                                         slices.slice(e, i), op, slices.slice(ds, i)...);
        return go_on<Loop, orientation_of<A, B, E, Ds...>()>(action, problem, op, turn);
      });
    });
  }
  return {};
}

/// With an epilogue of the caller's own, which takes the functor's place.
template <class Action, class Order, class Loop, class Own, class A, class B>
Status dispatch(const Action& action, const Kernel<Order, Loop, Own>& kernel, const A& a,
                const B& b) {
  if constexpr (is_prepacked_view<B>) {
    return dispatch_prepacked(action, kernel, a, b);
  } else if constexpr (has_dynamic_layout<A> || has_dynamic_layout<B>) {
    return with_layouts([&](const auto&... fixed) { return dispatch(action, kernel, fixed...); }, a,
                        b);
  } else if constexpr (!require_parts<Order, Loop>()) {
  } else if constexpr (!require_operands<Axis::none, A, B>()) {
  } else if constexpr (require_epilogue<Order, Own, A, B>()) {
    const auto& left = values_of(a);
    const auto& right = values_of(b);
    const ProblemShape shape{{left.rows, right.columns, left.columns},
                             left.batch.count != 1 ? left.batch.count : right.batch.count};
    const AnyView results =
        view_without_memory(ElementType::fp32, Layout::row_major, shape.m, shape.n, shape.batches);
    const AnyCall call{.a = any_scaled(a, Depth::columns),
                       .b = any_scaled(b, Depth::rows),
                       .e = results,
                       .workspace = action.options.workspace};
    Status status = check_erased<AnyScaled>(action, call, {});
    if (!status.ok()) return status;
    const auto problem = assemble(shape, kernel.order, left_operand_of<operand_type<B>>(a),
                                  right_operand_of<operand_type<A>>(b), Tuple<>{}, Tuple<>{});
    return go_on<Loop, Layout::row_major>(
        action, problem,
        with_factors(kernel.epilogue, factors_of(a, shape.k > 0) + factors_of(b, shape.k > 0)));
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
using ProblemOf = decltype(make_problem(Reads{}, AllTiles{}, A{}, B{}, E{}, Ds{}...));

}  // namespace wavetile::detail
