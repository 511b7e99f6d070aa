// The gfx9 kernel: for each tile of this workgroup, the main loop and then the epilogue.
#pragma once

#include <cstdint>
#include <wavetile/gfx9/epilogue/epilogue.hpp>
#include <wavetile/gfx9/pipeline/main_loop.hpp>
#include <wavetile/gfx9/warp/config.hpp>
#include <wavetile/runtime/memory.hpp>
#include <wavetile/tile_order/wrong_groups.hpp>

namespace wavetile::detail::gfx9 {

template <class C, class Op>
WAVETILE_DEVICE void compute_tile(const Parameters<typename C::Problem>& parameters, const Op& op,
                                  const Work& work, unsigned char* lds) {
  const auto& problem = parameters.problem;
  const int rows = existing<C::tile.m, C::policy.pad.m>(work.rows.end, work.row);
  const int columns = existing<C::tile.n, C::policy.pad.n>(work.columns.end, work.column);

  const KeptThreadId thread;
  typename C::Accumulators sums{};
  C::hold(sums);
  if (work.depth.length() > 0) {
    TileProduct<C>::add_to(
        sums, lds, panel_of<C>(problem.a, problem.m, problem.k, work.row, rows, work),
        panel_of<C>(problem.b, problem.n, problem.k, work.column, columns, work));
  }
  Output<C, Op> output(parameters, op, work, rows, columns);
  EpilogueOf<C>::write(sums, output, lds, thread);
  output.finish();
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
  unsigned char* lds = lds_allocate<max(TileProduct<C>::lds_bytes, EpilogueOf<C>::lds_bytes)>();
  using Order = typename C::Problem::Order;
  const Tiling& tiling = parameters.tiling;
  const std::uint32_t index = parameters.first_worker + blockIdx.x;
  if constexpr (C::Problem::group_axis != Axis::none) {
    if (!are_valid<CheckingWave>(parameters.problem.order)) {
      whole_output(parameters.problem)
          .template fill_with_nan<DeviceMemory>(index, tiling.plan.workers, thread_id(),
                                                C::threads);
      return;
    }
  }
  if constexpr (C::policy.persistent.value) {
    walk<C::tile.m, C::tile.n>(parameters.problem.order, tiling, index,
                               [&](const Work& work) WAVETILE_INLINE_LAMBDA {
                                 compute_tile<C>(parameters, op, work, lds);
                                 // The next tile's first writes must wait for this one's last
                                 // reads.
                                 lds_barrier();
                               });
  } else {
    const Work work =
        Order(parameters.problem.order).work(with_tile<C::tile.m, C::tile.n>(tiling), index);
    if (work.exists()) compute_tile<C>(parameters, op, work, lds);
  }
}

/// Whether this compiler pass builds the kernel. One for a generic target, whose code a supported
/// device may load, does not. The stand-in has a bound of one thread, by which the host knows it.
template <class Choice, class Problem>
inline constexpr bool is_built =
    this_arch != Arch::sm90 && !Choice::resolve(this_arch, Problem::traits).broken;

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
