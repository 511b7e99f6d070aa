// A call with a `pointer_batch`. gfx9 kernels follow the pointers themselves. On Hopper, whose
// tensor maps and pre-passes need addresses on the host, the matrices pass through the workspace.
#pragma once

#include <wavetile/dispatch/plain_views.hpp>
#include <wavetile/problem/stand_ins.hpp>

#if WAVETILE_CUDA
#include <wavetile/sm90/source/staged_batches.hpp>
#endif

namespace wavetile::detail {

template <class Order, class A, class B, class... Es>
constexpr bool require_pointer_batches(const Tuple<Es...>* /*outputs*/) {
  constexpr bool suits = takes_two_levels<Order, A, B> && !is_gathered_view<A> &&
                         !(is_scattered_view<Es> || ...) && !(is_sums_view<Es> || ...);
  static_assert(suits,
                "wavetile: only gemm takes a pointer_batch, and not beside an operand source, "
                "gathered, scattered or sums");
  return suits;
}

// The `given` arguments are A, B, E and the Ds. The last ones are the same with stand-ins, and have
// passed their checks.
#if WAVETILE_CUDA

template <class Loop, class Action, int Count, class Given, class Op, class A, class B, class E,
          class... Ds>
Status follow_pointers(const Action& action, StandIns<Count> /*stand_ins*/, const Given& /*given*/,
                       ListOf<NamedView> views, const Op& op, const A& a, const B& b, const E& e,
                       const Ds&... ds) {
  using Staged = sm90::StagedBatches<3 + sizeof...(Ds)>;
  const auto act = [&](const auto& own, const Staged& staged) {
    const auto copy_of = [&](const auto& view) {
      return staged.put_into(view, rows_of(a), columns_of(b));
    };
    const auto problem =
        problem_for(AllTiles{}, copy_of(a), copy_of(b), copy_of(e), op, copy_of(ds)...);
    return go_on<Loop, orientation_of<A, B, E, Ds...>()>(own, problem, op);
  };
  Options options = action.options;
  const Staged measured(views, reads_of(op), nullptr);
  KernelInfo info;
  Status status = act(Describe{options, info}, measured);
  info.workspace_bytes += measured.bytes();
  if constexpr (!Action::touches_memory) {
    action.info = info;
  } else {
    WorkspaceLease lease(options.stream);
    if (status.ok()) status = lease.acquire(info.workspace_bytes, options.workspace);
    if (!status.ok()) return status;
    const Staged staged(views, reads_of(op), lease.pointer());
    options.workspace = {static_cast<char*>(lease.pointer()) + staged.bytes(),
                         info.workspace_bytes - staged.bytes()};
    status = staged.template copy<false>(options.stream);
    if (status.ok()) status = act(Launch{options}, staged);
    if (status.ok()) status = staged.template copy<true>(options.stream);
  }
  return status;
}

#else

template <class Loop, class Action, int Count, class Given, class Op, class... Plain>
Status follow_pointers(const Action& action, StandIns<Count> stand_ins, const Given& given,
                       ListOf<NamedView> views, const Op& op, const Plain&... /*plain*/) {
  bool may_be_unaligned = false;
  for (const NamedView& each : views)
    may_be_unaligned |= each.view.batch.pointers != nullptr && size_of(each.view.type) < 4;
  return in_turns(action, may_be_unaligned ? 2 : 1, [&](Index launch, Turn turn) {
    // The aligned one is the last, and so the one that `kernel_info` describes.
    stand_ins.are_unaligned = may_be_unaligned && launch == 0;
    return unpack(given, [&](const auto& a, const auto& b, const auto& e, const auto&... ds) {
      const auto problem =
          problem_for(PointedTiles<Count>{{}, stand_ins}, stand_ins.put_into(a),
                      stand_ins.put_into(b), stand_ins.put_into(e), op, stand_ins.put_into(ds)...);
      return go_on<Loop, orientation_of<Plain...>()>(action, problem, op, turn);
    });
  });
}

#endif

template <class Order, class Loop, class Action, class A, class B, class E, class Op, class... Ds>
Status with_pointer_batches(const Action& action, const A& a, const B& b, const E& e, const Op& op,
                            const Ds&... ds) {
  StandInsFor<A, B, E, Ds...> stand_ins;
  const auto go = [&]<class Left, class Right, class Es, class... Each>(
                      const Left& left, const Right& right, const Es& es, const Each&... each) {
    if constexpr (!require_operands<Axis::none, Left, Right>()) {
    } else if constexpr (!require_store<AllTiles, Left, Right, Es, Op, Each...>()) {
    } else if constexpr (require_pointer_batches<Order, Left, Right>(
                             static_cast<decltype(all_outputs(es))*>(nullptr))) {
      const ViewList views(left, right, es, each...);
      Status status =
          check_pointer_arrays(views.list(), action.touches_memory, action.options.stream);
      if (status.ok()) status = check_for(action, AllTiles{}, left, right, es, op, each...);
      if (!status.ok()) return status;
      return follow_pointers<Loop>(action, stand_ins, tuple_of(a, b, e, ds...), views.list(), op,
                                   left, right, es, each...);
    }
    return Status{};
  };
  return go(stand_ins.put_into(a), stand_ins.put_into(b), stand_ins.put_into(e),
            stand_ins.put_into(ds)...);
}

}  // namespace wavetile::detail
