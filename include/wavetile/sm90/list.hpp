// The Hopper kernel, for a list of problems.
#pragma once

#include <vector>
#include <wavetile/sm90/launch.hpp>
#include <wavetile/tile_order/listed_tiles.hpp>

namespace wavetile::detail::sm90 {

/// TMA may use a map in global memory only after this.
WAVETILE_DEVICE void acquire_map(const TensorMap& map) {
  asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(&map) : "memory");
}

template <class Matrix, int Count>
WAVETILE_DEVICE void acquire_maps(const Array<Matrix, Count>& matrices) {
  for (const Matrix& matrix : matrices.items) {
    acquire_map(matrix.map);
    if constexpr (std::is_same_v<Matrix, EdgedMatrix>) acquire_map(matrix.edge_map);
  }
}

#if !defined(__CUDA_ARCH__) || defined(__CUDA_ARCH_FEAT_SM90_ALL)
template <class C, class Op>
__global__ __launch_bounds__(C::threads, 1) void list_kernel(const ListTable table) {
  runtime::wait_for_earlier_kernels();
  const auto& [first_worker, parameters, op] =
      table.entry_of<ListEntry<ParametersOf<C>, Op>>(blockIdx.x);
  if (threadIdx.x == 0) {
    acquire_maps(parameters.a.matrices);
    acquire_maps(parameters.b.matrices);
    acquire_maps(parameters.e);
    if constexpr (C::d_count > 0) acquire_maps(parameters.ds);
  }
  __syncthreads();
  run_block<C>(parameters, op);
}
#else
// A stand-in, as for gemm_kernel.
template <class C, class Op>
__global__ __launch_bounds__(1, 1) void list_kernel(const ListTable) {}
#endif

template <class Choice, class Problem, class Op>
class ListKernel {
  using C = ConfigOf<Choice, Problem>;

 public:
  using Entry = ListEntry<ParametersOf<C>, Op>;

  ListKernel(const std::vector<Problem>& /*problems*/, const Device& /*device*/) {}

  static const KernelFacts& facts() { return facts_on<Choice, Problem>(Arch::sm90); }

  /// Returns `use(parameters)`.
  template <class Use>
  static Status prepare(const Problem& problem, const HopperPlan& plan, void* workspace,
                        Stream stream, Use use) {
    return with_parameters<Choice>(problem, plan, workspace, stream, use);
  }

  static Status launch(ListTable table, const Device& device, Stream stream) {
    thread_local Array<Launcher, max_devices> launchers{};
    void* arguments[] = {&table};
    const runtime::EarlyLaunch how(table.workers, C::threads, stream, sizeof(SharedMemory<C>));
    return launchers[device.ordinal % max_devices].launch(
        reinterpret_cast<const void*>(&list_kernel<C, Op>), arguments, how);
  }
};

}  // namespace wavetile::detail::sm90
