// The Hopper kernel. A block is three warpgroups:
//   warp 0 loads A, warp 1 loads B, warps 2 and 3 load the D tensors of one consumer each;
//   the other two warpgroups are the consumers, which multiply and run the epilogue.
#pragma once

#include <wavetile/sm90/config.hpp>
#include <wavetile/sm90/d_slabs.hpp>
#include <wavetile/sm90/epilogue.hpp>
#include <wavetile/sm90/main_loop.hpp>

namespace wavetile::detail::sm90 {

template <class C>
struct SharedMemory {
  Stages<C> stages;
  typename Store<C>::Buffers e_buffers[consumer_count][warps_per_group];
  DSlabs<C> d_slabs;
  StageBarriers<C> stage_barriers;
  Ring<C::d_slots> d_rings[consumer_count];
};

template <class C, class Op>
WAVETILE_DEVICE void run_producer(SharedMemory<C>& shared, const ParametersOf<C>& parameters,
                                  const Schedule<C>& schedule, int warp) {
  auto& ring = shared.stage_barriers.ring;
  if (warp == 0) {
    produce<C::A::major>(shared.stages.a, ring, parameters.a, &Origin::row, schedule,
                         parameters.k_steps, Cluster{1, 0});
  } else if (warp == 1) {
    produce<C::B::major>(shared.stages.b, ring, parameters.b, &Origin::column, schedule,
                         parameters.k_steps, schedule.cluster());
  } else if constexpr (C::has_d_slabs) {
    const int consumer = warp - 2;
    feed<Op>(shared.d_slabs, shared.d_rings[consumer], parameters.ds, schedule, consumer);
  }
}

template <class C, class Op>
WAVETILE_DEVICE void run_consumer(SharedMemory<C>& shared, const ParametersOf<C>& parameters,
                                  const Op& op, const Schedule<C>& schedule, int consumer,
                                  int warp) {
  MainLoop<C> main_loop(shared.stages, shared.stage_barriers, parameters, schedule.cluster(),
                        consumer, warp);
  WarpEpilogue<C, Op> epilogue(parameters, op, shared.d_slabs, shared.d_rings[consumer],
                               {shared.e_buffers[consumer][warp], parameters.e}, consumer, warp);
  schedule.for_each_part(consumer, [&](Origin part) {
    typename C::Accumulators sums{};
    main_loop.multiply(sums, part);
    epilogue.write(sums, part);
  });
  epilogue.drain();
}

template <class C, class Op>
WAVETILE_DEVICE void run_block(const ParametersOf<C>& parameters, const Op& op) {
  extern __shared__ __align__(1024) unsigned char wavetile_shared_memory[];
  auto& shared = *reinterpret_cast<SharedMemory<C>*>(wavetile_shared_memory);
  const Schedule<C> schedule(parameters.order, parameters.cluster_size);
  const int warp = warp_id();

  if (threadIdx.x == 0) {
    prefetch_map(parameters.a);
    prefetch_map(parameters.b);
    shared.stage_barriers.init(parameters.a, parameters.b, schedule.cluster());
    for (auto& ring : shared.d_rings) ring.init(warp_size, warps_per_group * warp_size);
    fence_barrier_init();
  }
  schedule.cluster().synchronize();

  if (warp < warps_per_group) {
    shrink_registers_to<40>();
    run_producer<C, Op>(shared, parameters, schedule, warp);
  } else {
    grow_registers_to<232>();
    run_consumer(shared, parameters, op, schedule, warp / warps_per_group - 1,
                 warp % warps_per_group);
  }

  // A block must not leave while its partner may still arrive on its barriers.
  if (schedule.cluster().size > 1) schedule.cluster().synchronize();
}

// The functor is a parameter of its own, and the last: nvcc gives lambdas another size on the host.
#if !defined(__CUDA_ARCH__) || defined(__CUDA_ARCH_FEAT_SM90_ALL)
template <class C, class Op>
__global__ __launch_bounds__(threads_per_block,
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
