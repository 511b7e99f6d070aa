// Plans a problem for the Hopper kernel, and launches it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <wavetile/core/status.hpp>
#include <wavetile/runtime/api.hpp>
#include <wavetile/sm90/few_rows.hpp>
#include <wavetile/sm90/kernel.hpp>
#include <wavetile/sm90/prepass.hpp>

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

template <class Operand>
ScaleMatrix scale_matrix(const Operand& operand, Index rows, Index k) {
  return {operand.scales, rows - 1, ceil_div(k, scale_depth(Operand::scaling)) - 1};
}

template <class C>
Status plan(ParametersOf<C>& parameters, const typename C::Problem& problem, bool is_persistent,
            const Device& device) {
  using Problem = typename C::Problem;
  auto& [a, b, e, ds, a_scales, b_scales, amax, order, cluster_size, k_steps] = parameters;
  a = global_matrix(problem.a, problem.m, problem.k);
  b = global_matrix(problem.b, problem.n, problem.k);
  e = global_matrix(problem.e, problem.m, problem.n, problem.lde, !C::turns_e);
  a_scales = scale_matrix(problem.a, problem.m, problem.k);
  b_scales = scale_matrix(problem.b, problem.n, problem.k);
  amax = problem.amax;

  const Index tile_rows = ceil_div(problem.m, C::tile_m);
  const Index tile_columns = ceil_div(problem.n, C::tile_n);
  cluster_size = choose_cluster_size(tile_rows, tile_rows * tile_columns,
                                     tma_can_address(b, bytes_of<typename C::B::Element>), device);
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

/// Runs the pre-passes that a choice needs, and returns the problem that is left for its kernel.
template <class Choice, class Problem, class Executor>
auto prepare(Choice /*choice*/, const Problem& problem, Carver& workspace, Executor& executor) {
  constexpr Route route = route_of(Problem::traits, Arch::sm90);
  const auto a = prepass<route.a.multiplied>(problem.a, problem.m, problem.k, workspace, executor);
  const auto b = prepass<route.b.multiplied>(problem.b, problem.n, problem.k, workspace, executor);
  return with_inputs(problem, a, b, problem.ds);
}

template <Weights W, class Problem, class Executor>
auto prepare(FewRows<W> /*choice*/, const Problem& problem, Carver& workspace, Executor& executor) {
  if constexpr (W == Weights::b) {
    return prepare(FewRows<Weights::a>{}, turned(problem), workspace, executor);
  } else {
    constexpr Route route = widened_route(Problem::traits, Arch::sm90);
    const auto b =
        prepass<route.b.multiplied>(problem.b, problem.n, problem.k, workspace, executor);
    return with_inputs(problem, problem.a, b, problem.ds);
  }
}

template <class Choice, class Problem>
std::size_t workspace_bytes(const Problem& problem) {
  Carver counter(nullptr);
  DryRun dry_run;
  prepare(Choice{}, problem, counter, dry_run);
  return counter.bytes();
}

template <class Choice, class Problem, class Op>
Status launch(const Problem& problem, const Op& op, const Policy& policy, const Device& device,
              void* workspace, Stream stream) {
  Carver carver(workspace);
  convert::OnDevice prepasses(stream, "gemm");
  const auto prepared = prepare(Choice{}, problem, carver, prepasses);
  if (!prepasses.status().ok()) return prepasses.status();

  using C = Config<Choice, std::remove_const_t<decltype(prepared)>,
                   std::is_same_v<Choice, FewRows<Weights::b>>>;
  static_assert(sizeof(SharedMemory<C>) <= shared_capacity, "shared_budget left too little room");
  ParametersOf<C> parameters{};
  if (Status status = plan<C>(parameters, prepared, policy.persistent.value, device);
      !status.ok()) {
    return status;
  }
  void* arguments[] = {&parameters, const_cast<Op*>(&op)};
  return launch_kernel(reinterpret_cast<const void*>(&gemm_kernel<C, Op>), arguments,
                       parameters.order.workers, parameters.cluster_size, sizeof(SharedMemory<C>),
                       stream);
}

}  // namespace wavetile::detail::sm90
