// The gfx9 kernel: for each tile of this workgroup, the pipeline and then the epilogue.
#pragma once

#include <cstdint>
#include <wavetile/tile_order/wrong_groups.hpp>
#include <wavetile/gfx9/warp/config.hpp>
#include <wavetile/gfx9/epilogue/epilogue.hpp>
#include <wavetile/gfx9/global_memory.hpp>
#include <wavetile/gfx9/pipeline/main_loop.hpp>

namespace wavetile::detail::gfx9 {

/// How much of a tile that starts at `first` exists. Without padding, the compiler knows.
template <int TileExtent, bool IsPadded>
WAVETILE_DEVICE int existing(Index extent, Index first) {
  return IsPadded ? static_cast<int>(min<Index>(extent - first, TileExtent)) : TileExtent;
}

/// The whole operand is `all_rows` x `all_k`.
template <class C, class Operand>
WAVETILE_DEVICE Panel<Operand> panel_of(const Operand& operand, Index all_rows, Index all_k,
                                        Index first_row, int rows, const Work& work) {
  const Index k = work.depth.length();
  const auto steps = static_cast<int>(ceil_div<std::uint64_t>(k, C::tile.k));
  const int last_depth = existing<C::tile.k, C::policy.pad.k>(k, Index{steps - 1} * C::tile.k);
  Panel<Operand> panel{
      operand.from(work.batch, work.depth.begin), first_row, rows, steps, last_depth, 0};
  panel.room = panel.span(all_rows - first_row, all_k - work.depth.begin);
  return panel;
}

template <class C, class Op>
WAVETILE_DEVICE void compute_tile(const Parameters<typename C::Problem>& parameters, const Op& op,
                                  const Work& work, unsigned char* lds) {
  const auto& problem = parameters.problem;
  const int rows = existing<C::tile.m, C::policy.pad.m>(work.rows.end, work.row);
  const int columns = existing<C::tile.n, C::policy.pad.n>(work.columns.end, work.column);

  typename C::Accumulators sums{};
  C::hold(sums);
  if (work.depth.length() > 0) {
    MainLoop<C>(lds, panel_of<C>(problem.a, problem.m, problem.k, work.row, rows, work),
                panel_of<C>(problem.b, problem.n, problem.k, work.column, columns, work))
        .multiply(sums);
  }
  Output<C, Op> output(parameters, op, work, rows, columns);
  EpilogueOf<C>::write(sums, output, lds);
  output.report_amax();
}

/// What `are_valid` needs of a wave.
struct CheckingWave {
  static constexpr unsigned size = wave_size;

  WAVETILE_DEVICE static unsigned lane() { return lane_id(); }
  WAVETILE_DEVICE static Index sum(Index value) { return UniformMemory::uniform(wave_sum(value)); }

  template <class Integer>
  WAVETILE_DEVICE static Integer load(const Integer* address) {
    return global_load<Integer>(address);
  }
};

template <class Problem>
WAVETILE_DEVICE WholeOutput<typename Problem::Output> whole_output(const Problem& problem) {
  const auto& [data, ld, batch_stride, amax] = problem.e;
  const Index matrices = Problem::group_axis == Axis::k ? problem.batches : 1;
  return {data, matrices, batch_stride, problem.m, ld, problem.n, amax};
}

template <class C, class Op>
WAVETILE_DEVICE void run_workgroup(const Parameters<typename C::Problem>& parameters,
                                   const Op& op) {
  unsigned char* lds = lds_allocate<max(MainLoop<C>::lds_bytes, EpilogueOf<C>::lds_bytes)>();
  constexpr Axis group_axis = C::Problem::group_axis;
  const std::uint32_t index = parameters.first_worker + blockIdx.x;
  if constexpr (group_axis != Axis::none) {
    if (!are_valid<CheckingWave>(parameters.groups)) {
      whole_output(parameters.problem)
          .template fill_with_nan<GlobalMemory>(index, parameters.order.workers, thread_id(),
                                                C::threads);
      return;
    }
  }
  Work work{};
  if constexpr (C::policy.persistent.value) {
    auto walk = walk_of<C::tile.m, C::tile.n, group_axis, UniformMemory>(
        parameters.order, parameters.groups, parameters.problem, index);
    WAVETILE_NO_UNROLL
    while (walk.next(work)) {
      compute_tile<C>(parameters, op, work, lds);
      // The next tile's first writes must wait for this one's last reads.
      lds_barrier();
    }
  } else {
    // A share of stream-K may reach into a second tile, which is another workgroup's then.
    const bool is_second = index >= parameters.order.workers;
    auto walk = walk_of<C::tile.m, C::tile.n, group_axis, UniformMemory>(
        parameters.order, parameters.groups, parameters.problem,
        is_second ? index - parameters.order.split.shares() : index);
    if (group_axis == Axis::none && is_second) walk.next(work);
    if (walk.next(work)) compute_tile<C>(parameters, op, work, lds);
  }
}

/// Whether this compiler pass builds the kernel. One for a generic target, whose code a supported
/// device may load, does not. The stand-in has a bound of one thread, by which the host knows it.
template <class Choice, class Problem>
inline constexpr bool is_built =
    this_arch != Arch::sm90 && Choice::resolve(this_arch, Problem::traits).broken == Rule::none;

template <class Choice, class Problem>
inline constexpr int thread_count =
    is_built<Choice, Problem>
        ? wave_count(Choice::resolve(this_arch, Problem::traits).policy) * wave_size
        : 1;

template <class Choice, Access LoadAccess, class Problem, class Op>
__global__ __launch_bounds__((thread_count<Choice, Problem>)) void gemm_kernel(
    [[maybe_unused]] const Parameters<Problem> parameters, [[maybe_unused]] const Op op) {
  if constexpr (is_built<Choice, Problem>) {
    run_workgroup<Config<Choice, Problem, LoadAccess, this_arch>>(parameters, op);
  } else {
    __builtin_trap();
  }
}

}  // namespace wavetile::detail::gfx9
