// The kernel that follows split-K and stream-K: it adds each tile's partial sums in the order of K,
// and runs the epilogue. Being a kernel of its own, it needs no counter, fence or wait.
#pragma once

#include <cstdint>
#include <wavetile/epilogue/store.hpp>
#include <wavetile/tile_order/launch_plan.hpp>

namespace wavetile::detail {

template <class Problem>
struct Reduction {
  static constexpr int length = PartialSums::run_length;
  struct alignas(16) Sums : Array<float, length> {};

  Problem problem;
  JobPlan plan;
  PartialSums partial_sums;
  int tile_m;
  int tile_n;
  /// The plan numbers the tiles of the transposed product.
  bool is_transposed;

  /// Finishes run `run` of shared tile `shared`.
  template <class Op>
  WAVETILE_DEVICE void finish(const Op& op, std::uint32_t shared, unsigned run) const {
    const TileIndex tile = plan.grid.tile(plan.whole_tiles() + shared);
    const unsigned offset = run * length;
    const Index row =
        Index{is_transposed ? tile.column : tile.row} * tile_m + offset / partial_sums.columns;
    const Index column =
        Index{is_transposed ? tile.row : tile.column} * tile_n + offset % partial_sums.columns;
    const Span slots = plan.split.slots_of(shared);
    runtime::wait_for_earlier_kernels();
    if (static_cast<int>(offset) >= partial_sums.slot_size() || row >= problem.m ||
        column >= problem.n) {
      return;
    }
    const RowFragment<length> fragment{
        tile.batch,     row,
        column,         static_cast<int>(min<Index>(problem.n - column, length)),
        {{0, 1, 2, 3}}, add_up(slots, offset)};
    if constexpr (Problem::stores) {
      ElementStore<Problem, Op>{problem, op}.write(fragment);
    } else {
      op.write(fragment);
    }
  }

 private:
  [[nodiscard]] WAVETILE_DEVICE Sums add_up(Span slots, unsigned offset) const {
    constexpr int in_flight = 16;
    const float* next = partial_sums.slot(static_cast<std::uint32_t>(slots.begin)) + offset;
    Sums sums{};
    WAVETILE_NO_UNROLL
    for (auto left = static_cast<int>(slots.length()); left > 0; left -= in_flight) {
      Array<Sums, in_flight> parts{};
      WAVETILE_UNROLL
      for (int part = 0; part < in_flight; ++part, next += partial_sums.slot_size()) {
        if (part < left) parts[part] = DeviceMemory::load<Sums>(next);
      }
      WAVETILE_UNROLL
      for (int i = 0; i < in_flight * length; ++i)
        sums[i % length] += parts[i / length][i % length];
    }
    return sums;
  }
};

inline constexpr int reducing_threads = 128;

// Without the second bound, ptxas would save registers by waiting for each load in turn.
// The functor is a parameter of its own, and the last: nvcc gives lambdas another size on the host.
template <class Problem, class Op>
__global__ __launch_bounds__(reducing_threads,
                             1) void reduce_kernel(const Reduction<Problem> reduction,
                                                   std::uint32_t first, const Op op) {
  runtime::let_next_kernel_start();
  reduction.finish(op, first + blockIdx.y, blockIdx.x * reducing_threads + threadIdx.x);
}

template <class Problem, class Op>
Status launch_reduction(const Problem& problem, const Op& op, const LaunchPlan& plan,
                        const PartialSums& partial_sums, Stream stream) {
  Shape tile = plan.team.covers(plan.policy.tile);
  if (plan.is_transposing) std::swap(tile.m, tile.n);
  const Reduction<Problem> reduction{problem, plan.tiling.plan, partial_sums,
                                     tile.m,  tile.n,           plan.is_transposing};
  const auto width = static_cast<unsigned>(
      ceil_div(partial_sums.slot_size(), PartialSums::run_length * reducing_threads));
  Status status;
  for (std::uint32_t first = 0; first < plan.split.tiles && status.ok(); first += max_grid_height) {
    const dim3 grid(width, min(plan.split.tiles - first, max_grid_height));
    status =
        runtime::status_of(runtime::launch_early(&reduce_kernel<Problem, Op>, grid,
                                                 reducing_threads, stream, reduction, first, op),
                           "gemm");
  }
  return status;
}

/// Does nothing unless the plan left partial sums.
template <class Problem, class Op, class... Rest>
Status add_partial_sums([[maybe_unused]] const Problem& problem, [[maybe_unused]] const Op& op,
                        [[maybe_unused]] const LaunchPlan& plan,
                        [[maybe_unused]] const Rest&... rest) {
  if constexpr (Problem::can_split) {
    if (plan.has_second_kernel()) return launch_reduction(problem, op, plan, rest...);
  }
  return {};
}

}  // namespace wavetile::detail
