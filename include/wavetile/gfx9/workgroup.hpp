// What a workgroup of the gfx9 kernel does: for each of its tiles, the main loop and then the
// epilogue.
#pragma once

#include <cstdint>
#include <wavetile/epilogue/poison.hpp>
#include <wavetile/gfx9/epilogue/epilogue.hpp>
#include <wavetile/gfx9/pipeline/main_loop.hpp>
#include <wavetile/gfx9/warp/config.hpp>
#include <wavetile/tile_order/group_order.hpp>
#include <wavetile/tile_order/pointed_tiles.hpp>

namespace wavetile::detail::gfx9 {

template <class C, Access LoadAccess, class Op>
WAVETILE_DEVICE void compute_tile(const Parameters<typename C::Problem>& parameters, const Op& op,
                                  const Work& work, unsigned char* lds) {
  const auto& problem = problem_of(parameters.problem, work);
  const int rows = existing<C::tile.m, C::policy.pad.m>(work.rows.end, work.row);
  const int columns = existing<C::columns, C::policy.pad.n>(work.columns.end, work.column);

  const KeptThreadId thread;
  typename C::Accumulators sums{};
  C::hold(sums);
  if (work.depth.length() > 0) {
    TileProduct<C, LoadAccess>::add_to(
        sums, lds, panel_of<C>(problem.a, problem.m, problem.k, work.row, rows, work),
        panel_of<C>(problem.b, problem.n, problem.k, work.column, columns, work),
        problem.is_batch_invariant);
  }
  // An epilogue that may go back to A and B needs more scalars than the main loop leaves room for.
  constexpr bool reloads = Output<C, Op>::may_recompute;
  const auto& for_output = reloads ? reloaded(parameters) : parameters;
  const auto& output_problem = reloads ? problem_of(for_output.problem, work) : problem;
  Output<C, Op> output(output_problem, for_output, op, work, rows, columns);
  EpilogueOf<C>::write(sums, output, lds, thread);
  output.finish();
}

template <class C, Access LoadAccess, class Op>
WAVETILE_DEVICE void run_workgroup(const Parameters<typename C::Problem>& parameters,
                                   const Op& op) {
  unsigned char* lds =
      lds_allocate<max(TileProduct<C, LoadAccess>::lds_bytes, EpilogueOf<C>::lds_bytes)>();
  using Order = typename C::Problem::Order;
  const Tiling& tiling = parameters.tiling;
  const std::uint32_t index = parameters.first_worker + blockIdx.x;
  if constexpr (C::Problem::group_axis != Axis::none) {
    if (const auto& problem = parameters.problem; has_wrong_groups(problem.order)) {
      fill_with_nan(problem.outputs, {problem.m, problem.n, problem.batches},
                    {index, tiling.plan.workers, thread_id(), C::threads});
      return;
    }
  }
  if constexpr (C::policy.persistent.value) {
    walk<C::tile.m, C::columns>(parameters.problem.order, tiling, index,
                                [&](const Work& work) WAVETILE_INLINE_LAMBDA {
                                  compute_tile<C, LoadAccess>(parameters, op, work, lds);
                                  // The next tile's first writes must wait for this one's last
                                  // reads.
                                  lds_barrier();
                                });
  } else {
    const Work work =
        Order(parameters.problem.order).work(with_tile<C::tile.m, C::columns>(tiling), index);
    if (work.exists()) compute_tile<C, LoadAccess>(parameters, op, work, lds);
  }
}

}  // namespace wavetile::detail::gfx9
