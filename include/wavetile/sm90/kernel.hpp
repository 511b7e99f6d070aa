// The Hopper kernel. A block is three warpgroups:
//   warp 0 loads A, warp 1 loads B, warps 2 and 3 load the D tensors of one consumer each, or
//   help with A and B;
//   the other two warpgroups are the consumers, which multiply and run the epilogue.
// A kernel with an operand source has a fourth, which gathers from it.
#pragma once

#include <wavetile/epilogue/poison.hpp>
#include <wavetile/sm90/epilogue/d_subtiles.hpp>
#include <wavetile/sm90/epilogue/epilogue.hpp>
#include <wavetile/sm90/epilogue/partial_sums.hpp>
#include <wavetile/sm90/epilogue/recompute.hpp>
#include <wavetile/sm90/pipeline/main_loop.hpp>
#include <wavetile/sm90/pipeline/parameters.hpp>

namespace wavetile::detail::sm90 {

template <class C>
struct SharedMemory {
  Stages<C> stages;
  typename Stores<C>::Buffers e_buffers;
  DSubtiles<C> d_subtiles;
  typename WarpTile<C>::Memory tile_memory;
  StageScales<C> scales;
  StageBarriers<C> stage_barriers;
  Ring<C::d_slots> d_rings[consumer_count];
  ClusterBarriers<C> cluster_barriers;
  ScheduleMemory<C> schedule;
};

template <class C, class Op>
WAVETILE_DEVICE void run_producer(SharedMemory<C>& shared, const ParametersOf<C>& parameters,
                                  const Schedule<C>& schedule, int warp) {
  [[maybe_unused]] auto& ring = shared.stage_barriers.ring;
  if (C::has_d_subtiles && warp >= 2) {
    if constexpr (C::has_d_subtiles) {
      const int consumer = warp - 2;
      feed<Op>(shared.d_subtiles, shared.d_rings[consumer], parameters.ds, schedule, consumer);
    }
  } else if (warp % 2 == 0) {
    if constexpr (!is_gathered<typename C::A>) {
      Producer<false, C>(shared.stages.template of<false>(schedule.width()), shared.scales, ring,
                         parameters.a, schedule)
          .run(warp / 2);
    }
  } else if constexpr (!is_gathered<typename C::B>) {
    Producer<true, C>(shared.stages.template of<true>(schedule.width()), shared.scales, ring,
                      parameters.b, schedule)
        .run(warp / 2);
  }
  // Even with no work: the next kernel waits for this one alone, and through it for the others.
  runtime::wait_for_earlier_kernels();
}

template <class C>
WAVETILE_DEVICE void run_gatherer(SharedMemory<C>& shared, const ParametersOf<C>& parameters,
                                  const Schedule<C>& schedule, int warp) {
  auto& ring = shared.stage_barriers.ring;
  const Tiling& tiling = parameters.grid.tiling;
  if constexpr (is_gathered<typename C::A>) {
    if (warp < C::gathering_warps)
      gather<false>(shared.stages.a, ring, parameters.given.a, tiling.m, schedule, warp);
  }
  if constexpr (is_gathered<typename C::B>) {
    warp -= warps_per_group - C::gathering_warps;
    if (warp >= 0)
      gather<true>(shared.stages.b, ring, parameters.given.b, tiling.n, schedule, warp);
  }
}

template <class C, class Op>
WAVETILE_DEVICE void run_consumer(SharedMemory<C>& shared, const ParametersOf<C>& parameters,
                                  const Op& op, const Schedule<C>& schedule, int consumer,
                                  int warp) {
  MainLoop<C> main_loop(shared.stages, shared.scales, shared.stage_barriers, shared.tile_memory,
                        parameters, schedule, consumer, warp);
  EpilogueOf<C, Op> epilogue(parameters, op, shared.d_subtiles, shared.d_rings[consumer],
                             shared.e_buffers, consumer, warp);
  const auto compute = [&](const Work& work, Origin part) {
    typename C::Accumulators sums{};
    main_loop.multiply(sums, work, [&] { epilogue.flush(); });
    if constexpr (C::may_pair_neighbours) {
      if (parameters.b.branching.pairs_neighbours) part_neighbours<C>(sums);
    }
    if constexpr (C::may_recompute) {
      correct_sums<C>(sums, parameters.given, work, {part.row + warp * rows_per_warp, part.column});
    }
    if (schedule.adds_in_cluster() && work.is_partial()) {
      if constexpr (C::can_add_in_cluster) {
        const ClusterAdder<C> adder(&shared.stages, shared.cluster_barriers,
                                    parameters.grid.sharers_of_k, schedule.width(),
                                    consumer * warps_per_group + warp);
        if (!adder.add(sums, part.row + warp * rows_per_warp < work.rows.end)) {
          epilogue.discard_ds();
          return;
        }
      }
    } else if (C::can_split && work.is_partial()) {
      store_partial_sums<C>(sums, parameters.partial_sums, work, schedule, consumer, warp);
      return;
    }
    epilogue.write(sums, work, part);
  };
  schedule.for_each_part(consumer, compute, [&](const Work& work) { main_loop.skip(work); });
  epilogue.drain();
}

template <class C>
WAVETILE_DEVICE void poison_outputs([[maybe_unused]] const ParametersOf<C>& parameters) {
  if constexpr (C::Problem::group_axis != Axis::none) {
    const Tiling& tiling = parameters.grid.tiling;
    const OutputExtents extents{C::transposes_e ? tiling.n : tiling.m,
                                C::transposes_e ? tiling.m : tiling.n,
                                parameters.grid.order.sizes.count};
    fill_with_nan(parameters.outputs, extents, {blockIdx.x, gridDim.x, threadIdx.x, C::threads});
  }
}

/// Consumers do this, as they have nothing else to do until the first step has come.
template <class C>
WAVETILE_DEVICE void set_up(SharedMemory<C>& shared, const ParametersOf<C>& parameters,
                            const Schedule<C>& schedule, int consumer_warp) {
  if (consumer_warp == 0 && elect_one()) {
    shared.stage_barriers.init(parameters, schedule.team_size());
    fence_barrier_init();
  } else if (consumer_warp == 1 && elect_one()) {
    if constexpr (C::has_d_subtiles) {
      for (auto& ring : shared.d_rings)
        ring.init((C::has_full_d ? 2 : 1) * warp_size, warps_per_group * warp_size);
    }
    if constexpr (C::widens_experts)
      shared.schedule.queue.init(consumer_count * (warps_per_group + int{C::has_d_subtiles}));
    if (schedule.adds_in_cluster()) shared.cluster_barriers.init(parameters.grid.sharers_of_k);
    fence_barrier_init();
  } else if (consumer_warp == 2 && elect_one()) {
    prefetch_maps(parameters.a.matrices);
    prefetch_maps(parameters.b.matrices);
    prefetch_maps(parameters.e);
  }
  if constexpr (C::looks_up_pairs) shared.tile_memory.fill(C::threads);
}

template <class C, class Op>
WAVETILE_DEVICE void run_block(const ParametersOf<C>& parameters, const Op& op) {
  extern __shared__ __align__(1024) unsigned char wavetile_shared_memory[];
  auto& shared = *reinterpret_cast<SharedMemory<C>*>(wavetile_shared_memory);
  Schedule<C> schedule(parameters.grid, shared.schedule);
  const bool has_cluster = schedule.team_size() > 1 || schedule.adds_in_cluster();
  const int warp = warp_id();
  const bool is_producer = warp < warps_per_group;

  // The small blocks that add up partial sums would all crowd onto the first few SMs to finish.
  const bool lets_next_start = parameters.partial_sums.data == nullptr;
  constexpr Axis group_axis = C::Problem::group_axis;
  if (group_axis == Axis::none && lets_next_start) runtime::let_next_kernel_start();
  set_up(shared, parameters, schedule, warp - warps_per_group);
  if (has_cluster) arrive_in_cluster();
  if (is_producer) schedule.find_first_work();
  __syncthreads();

  if (warp == 2) Prefetcher<false, C>::start(parameters.a, schedule);
  if (warp == 3) Prefetcher<true, C>::start(parameters.b, schedule);
  if (has_cluster) wait_for_cluster();
  const bool has_wrong_groups = schedule.has_wrong_groups();
  if constexpr (group_axis != Axis::none) {
    // Only now, which is what settles the groups for the next kernel.
    if (lets_next_start) runtime::let_next_kernel_start();
    const bool loads_weights = warp == (group_axis == Axis::m ? 1 : 0) && !has_wrong_groups;
    if (schedule.has_settled_groups() && !loads_weights) runtime::wait_for_earlier_kernels();
  }
  if (has_wrong_groups) {
    poison_outputs<C>(parameters);
    return;
  }

  if (is_producer) {
    shrink_registers_to<C::producer_registers>();
    run_producer<C, Op>(shared, parameters, schedule, warp);
  } else if (!C::gathers || warp < (1 + consumer_count) * warps_per_group) {
    grow_registers_to<C::consumer_registers>();
    run_consumer(shared, parameters, op, schedule, warp / warps_per_group - 1,
                 warp % warps_per_group);
  } else if constexpr (C::gathers) {
    shrink_registers_to<56>();
    run_gatherer(shared, parameters, schedule, warp % warps_per_group);
  }
}

// The functor is a parameter of its own, and the last: nvcc gives lambdas another size on the host.
#if !defined(__CUDA_ARCH__) || defined(__CUDA_ARCH_FEAT_SM90_ALL)
template <class C, class Op>
__global__ __launch_bounds__(C::threads,
                             1) void gemm_kernel(const __grid_constant__ ParametersOf<C> parameters,
                                                 const __grid_constant__ Op op) {
  run_block<C>(parameters, op);
}
#else
// Programs may be built for other GPUs too. The bound makes a launch of this stand-in fail.
template <class C, class Op>
__global__ __launch_bounds__(1, 1) void gemm_kernel(const __grid_constant__ ParametersOf<C>,
                                                    const __grid_constant__ Op) {}
#endif

}  // namespace wavetile::detail::sm90
