// The kernel that follows split-K and stream-K: it adds each tile's partial sums in the order of K,
// and runs the epilogue. Being a kernel of its own, it needs no counter, fence or wait.
#pragma once

#include <cstdint>
#include <wavetile/epilogue/epilogue.hpp>
#include <wavetile/epilogue/store.hpp>
#include <wavetile/tile_order/group_order.hpp>
#include <wavetile/tile_order/launch_plan.hpp>
#include <wavetile/tile_order/pointed_tiles.hpp>

namespace wavetile::detail {

template <class Problem>
struct Reduction {
  static constexpr int length = PartialSums::run_length;
  using Sum = typename Problem::Sum;
  struct alignas(16) Sums : Array<Sum, length> {};

  Problem problem;
  Tiling tiling;
  PartialSums partial_sums;
  /// The tiling is that of the transposed product.
  bool is_transposed;

  /// Finishes run `number` of shared tile `shared`. Called by whole waves.
  template <class Op>
  WAVETILE_DEVICE void finish(const Op& op, std::uint32_t shared, unsigned number) const {
    const Work work = work_of(shared);
    const auto left = [](Index count, int most) {
      return static_cast<int>(min<Index>(count, most));
    };
    const RaggedEdges edges{work, left(work.rows.end - work.row, partial_sums.rows),
                            left(work.columns.end - work.column, partial_sums.columns)};
    const unsigned offset = number * length;
    const Span slots = tiling.plan.split.slots_of(shared);
    Array<SumVector<length, Problem::branches, Sum>, 1> runs{
        {{offset / partial_sums.columns, offset % partial_sums.columns, {}}}};
    // A group of columns may begin inside a run.
    const bool exists = edges.has_row(runs[0]) && static_cast<int>(runs[0].column) < edges.columns;
    runtime::wait_for_earlier_kernels();
    if (!work.exists() || Wave::ballot(exists) == 0) return;
    WAVETILE_UNROLL
    for (int branch = 0; branch < Problem::branches; ++branch) {
      const Sums sums =
          add_up(exists ? slots : Span{0, 0}, branch * partial_sums.branch_size() + offset);
      WAVETILE_UNROLL
      for (int i = 0; i < length; ++i) runs[0].sums[branch * length + i] = sums[i];
    }
    if constexpr (Problem::stores) {
      const auto& own = problem_of(problem, work);
      VectorStore<Problem, Op> store(own, op);
      store.template write<Wave::size>(runs, edges);
      store.finish();
    } else if (exists) {
      RowFragment<length> fragment{work.batch,
                                   work.row + runs[0].row,
                                   work.column + runs[0].column,
                                   edges.columns - static_cast<int>(runs[0].column),
                                   {{0, 1, 2, 3}},
                                   {}};
      WAVETILE_UNROLL
      for (int i = 0; i < length; ++i) fragment.sums[i] = static_cast<float>(runs[0].sums[i]);
      op.write(fragment);
    }
  }

 private:
  [[nodiscard]] WAVETILE_DEVICE Work work_of(std::uint32_t shared) const {
    const JobPlan& plan = tiling.plan;
    Work work{};
    if constexpr (Problem::follows_plan) {
      work = tiling.at(plan.grid.tile(plan.whole_tiles() + shared));
      if constexpr (has_stand_ins<typename Problem::Order>) work = problem.order.if_own(work);
    } else {
      runtime::wait_for_earlier_kernels();
      if (has_wrong_groups(problem.order)) return {};
      const std::uint32_t job = shared * plan.split.run_shares;
      work = WAVETILE_CUDA != 0 && is_transposed
                 ? problem.order.transposed().work(tiling, job)
                 : typename Problem::Order(problem.order).work(tiling, job);
    }
    return is_transposed ? transposed(work) : work;
  }

  [[nodiscard]] WAVETILE_DEVICE Sums add_up(Span slots, unsigned offset) const {
    constexpr int in_flight = 16;
    const Sum* next = partial_sums.slot<Sum>(static_cast<std::uint32_t>(slots.begin)) + offset;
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
WAVETILE_COMPACT Status launch_reduction(const Problem& problem, const Op& op,
                                         const LaunchPlan& plan, const PartialSums& partial_sums,
                                         Stream stream) {
  const Reduction<Problem> reduction{problem, plan.tiling, partial_sums, plan.is_transposing};
  const auto width = static_cast<unsigned>(
      ceil_div(partial_sums.branch_size(), PartialSums::run_length * reducing_threads));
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
