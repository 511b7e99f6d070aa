// Plans a problem for the Hopper kernel, and launches it.
#pragma once

#include <cstdint>
#include <wavetile/core/status.hpp>
#include <wavetile/runtime/api.hpp>
#include <wavetile/sm90/kernel.hpp>

namespace wavetile::detail::sm90 {

/// Pairs of blocks share their loads of B, where there is enough work to keep all pairs busy.
inline int choose_cluster_size(Index tile_rows, Index tiles, bool b_has_map, const Device& device) {
  const bool wastes_little = tile_rows % 2 == 0 || tile_rows > 32;
  return b_has_map && wastes_little && tiles > device.compute_units && device.compute_units > 1 ? 2
                                                                                                : 1;
}

template <class C, int... Is>
Status describe_ds([[maybe_unused]] ParametersOf<C>& parameters,
                   [[maybe_unused]] const typename C::Problem& problem,
                   std::integer_sequence<int, Is...> /*indices*/) {
  Status status;
  [[maybe_unused]] const auto describe = [&]<class D>(GlobalMatrix& matrix, const D& d) {
    if (status.ok()) status = DSlab<D, C::slab_columns>::describe(matrix, d, problem.m, problem.n);
  };
  (describe(parameters.ds[Is], get<Is>(problem.ds)), ...);
  return status;
}

template <class C>
Status plan(ParametersOf<C>& parameters, const typename C::Problem& problem, bool is_persistent,
            const Device& device) {
  using Problem = typename C::Problem;
  auto& [a, b, e, ds, order, cluster_size, k_steps] = parameters;
  a = global_matrix(problem.a.data, problem.m, problem.k, problem.a.ld, C::A::major == Major::k);
  b = global_matrix(problem.b.data, problem.n, problem.k, problem.b.ld, C::B::major == Major::k);
  e = global_matrix(problem.e, problem.m, problem.n, problem.lde, true);

  const Index tile_rows = ceil_div(problem.m, C::tile_m);
  const Index tile_columns = ceil_div(problem.n, C::tile_n);
  cluster_size = choose_cluster_size(tile_rows, tile_rows * tile_columns,
                                     tma_can_address(b, bytes_of<typename Problem::Input>), device);
  order = {.tile_rows = static_cast<std::uint32_t>(ceil_div(tile_rows, cluster_size)),
           .tile_columns = static_cast<std::uint32_t>(tile_columns),
           .workers = static_cast<std::uint32_t>(device.compute_units / cluster_size),
           .band_rows = static_cast<std::uint32_t>(16 / cluster_size)};
  order.workers = is_persistent ? min(order.workers, order.tiles()) : order.tiles();
  k_steps = static_cast<std::uint32_t>(ceil_div(problem.k, C::tile_k));

  if (Status status = encode_map<typename C::TileA>(a); !status.ok()) return status;
  if (Status status = encode_map<typename C::TileB>(b, cluster_size); !status.ok()) return status;
  // TMA clips stores in units of 16 bytes, and would overwrite the padding after other rows.
  if (!C::is_direct && problem.n * bytes_of<typename Problem::Output> % chunk_bytes == 0) {
    if (Status status = encode_map<typename C::SlabE>(e); !status.ok()) return status;
  }
  return describe_ds<C>(parameters, problem, Indices<Problem::d_count>{});
}

inline Status launch_kernel(const void* kernel, void** arguments, unsigned clusters,
                            int cluster_size, int shared_bytes, Stream stream) {
  cudaLaunchAttribute cluster{};
  cluster.id = cudaLaunchAttributeClusterDimension;
  cluster.val.clusterDim = {static_cast<unsigned>(cluster_size), 1, 1};
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(clusters * cluster_size);
  config.blockDim = dim3(threads_per_block);
  config.dynamicSmemBytes = shared_bytes;
  config.stream = stream;
  config.attrs = &cluster;
  config.numAttrs = 1;

  cudaError_t error =
      cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
  if (error == cudaSuccess) error = cudaLaunchKernelExC(&config, kernel, arguments);
  if (error == cudaSuccess) return {};

  cudaFuncAttributes attributes{};
  const bool is_stand_in = cudaFuncGetAttributes(&attributes, kernel) == cudaSuccess &&
                           attributes.maxThreadsPerBlock == 1;
  return runtime::status_of(is_stand_in ? cudaErrorNoKernelImageForDevice : error, "gemm");
}

template <class Choice, class Problem, class Op>
Status launch(const Problem& problem, const Op& op, const Policy& policy, const Device& device,
              Stream stream) {
  using C = Config<Choice, Problem>;
  static_assert(sizeof(SharedMemory<C>) <= shared_capacity, "shared_budget left too little room");

  ParametersOf<C> parameters{};
  if (Status status = plan<C>(parameters, problem, policy.persistent.value, device); !status.ok()) {
    return status;
  }
  void* arguments[] = {&parameters, const_cast<Op*>(&op)};
  return launch_kernel(reinterpret_cast<const void*>(&gemm_kernel<C, Op>), arguments,
                       parameters.order.workers, parameters.cluster_size, sizeof(SharedMemory<C>),
                       stream);
}

}  // namespace wavetile::detail::sm90
