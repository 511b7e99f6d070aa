// The gfx9 kernel: for each tile of this workgroup, the pipeline and then the epilogue.
#pragma once

#include <cstdint>
#include <wavetile/gfx9/config.hpp>
#include <wavetile/gfx9/epilogue.hpp>
#include <wavetile/gfx9/pipeline.hpp>

namespace wavetile::detail::gfx9 {

/// How much of a tile that starts at `first` exists. Without padding, the compiler knows.
template <int TileExtent, bool IsPadded>
WAVETILE_DEVICE int existing(Index extent, Index first) {
  return IsPadded ? static_cast<int>(min<Index>(extent - first, TileExtent)) : TileExtent;
}

template <class C, class Operand>
WAVETILE_DEVICE Panel<Operand> panel_of(const Operand& operand, Index first_row, int rows,
                                        Index k) {
  const auto steps = static_cast<int>(ceil_div<std::uint64_t>(k, C::tile.k));
  const int last_depth = existing<C::tile.k, C::policy.pad.k>(k, Index{steps - 1} * C::tile.k);
  return {operand, first_row, rows, steps, last_depth};
}

template <class C, class Op>
WAVETILE_DEVICE void compute_tile(const Parameters<typename C::Problem>& parameters, const Op& op,
                                  TileIndex tile, unsigned char* lds) {
  const auto& problem = parameters.problem;
  const Index row = Index{tile.row} * C::tile.m;
  const Index column = Index{tile.column} * C::tile.n;
  const int rows = existing<C::tile.m, C::policy.pad.m>(problem.m, row);
  const int columns = existing<C::tile.n, C::policy.pad.n>(problem.n, column);

  typename C::Accumulators sums{};
  if (problem.k > 0) {
    MainLoop<C>(lds, panel_of<C>(problem.a, row, rows, problem.k),
                panel_of<C>(problem.b, column, columns, problem.k))
        .multiply(sums);
  }
  Output<C, Op> output(parameters, op, row, column, rows, columns);
  EpilogueOf<C>::write(sums, output, lds);
  output.report_amax();
}

template <class C, class Op>
WAVETILE_DEVICE void run_workgroup(const Parameters<typename C::Problem>& parameters,
                                   const Op& op) {
  unsigned char* lds = lds_allocate<max(MainLoop<C>::lds_bytes, EpilogueOf<C>::lds_bytes)>();
  const TileOrder& order = parameters.order;
  const std::uint32_t worker = parameters.first_worker + blockIdx.x;
  if constexpr (C::policy.persistent.value) {
    const std::uint32_t rounds = order.rounds_of(worker);
    WAVETILE_NO_UNROLL
    for (std::uint32_t round = 0; round < rounds; ++round) {
      compute_tile<C>(parameters, op, order.tile(worker, round), lds);
      // The next tile's first writes must wait for this one's last reads.
      lds_barrier();
    }
  } else {
    compute_tile<C>(parameters, op, order.tile(worker, 0), lds);
  }
}

/// Whether this compiler pass builds the kernel. The host never launches one that it does not.
template <class Choice, class Problem>
inline constexpr bool is_built =
    this_arch != Arch::sm90 && Choice::resolve(this_arch, Problem::traits).broken == Rule::none;

template <class Choice, class Problem>
inline constexpr int thread_count =
    is_built<Choice, Problem>
        ? wave_count(Choice::resolve(this_arch, Problem::traits).policy) * wave_size
        : wave_size;

template <class Choice, Access LoadAccess, class Problem, class Op>
__global__ __launch_bounds__((thread_count<Choice, Problem>)) void gemm_kernel(
    [[maybe_unused]] const Parameters<Problem> parameters, [[maybe_unused]] const Op op) {
  if constexpr (is_built<Choice, Problem>) {
    run_workgroup<Config<Choice, Problem, LoadAccess, this_arch>>(parameters, op);
  }
}

}  // namespace wavetile::detail::gfx9
