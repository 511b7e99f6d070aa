// Plans a problem for the gfx9 kernel, and launches it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <wavetile/core/resolve.hpp>
#include <wavetile/core/status.hpp>
#include <wavetile/gfx9/kernel.hpp>
#include <wavetile/runtime/api.hpp>

namespace wavetile::detail::gfx9 {

/// `resident` is the number of workgroups that one CU holds.
inline TileOrder plan_order(const Policy& policy, Index m, Index n, const Device& device,
                            int resident) {
  TileOrder order{
      .tile_rows = static_cast<std::uint32_t>(ceil_div(m, policy.tile.m)),
      .tile_columns = static_cast<std::uint32_t>(ceil_div(n, policy.tile.n)),
      .workers = static_cast<std::uint32_t>(max(resident, 1) * device.compute_units),
      .chiplets = static_cast<std::uint32_t>(chiplet_count(device.arch, device.compute_units)),
  };
  order.workers = policy.persistent ? min(order.workers, order.tiles()) : order.tiles();
  return order;
}

template <class Choice, Access LoadAccess, class Problem, class Op>
Status launch_kernel(const Problem& problem, const Op& op, const Device& device, Stream stream) {
  const Policy& policy = resolution_on<Choice, Problem>(device.arch).policy;
  auto* const kernel = &gemm_kernel<Choice, LoadAccess, Problem, Op>;
  const int threads = wave_count(policy) * wave_size;

  int resident = 0;
  runtime::Error error =
      policy.persistent ? runtime::resident_workgroups(kernel, threads, resident) : hipSuccess;
  const TileOrder order = plan_order(policy, problem.m, problem.n, device, resident);

  // A grid holds fewer than 2^32 threads. This many workgroups also divide among 6 or 8 chiplets.
  constexpr std::uint32_t max_workgroups = 3U << 20;
  for (std::uint32_t first = 0; first < order.workers && error == hipSuccess;
       first += max_workgroups) {
    error = runtime::launch(kernel, min(order.workers - first, max_workgroups), threads, stream,
                            Parameters<Problem>{problem, order, first, allows_wide_output(problem)},
                            op);
  }
  return runtime::status_of(error, "gemm");
}

/// Every conversion happens inside the kernel.
template <class Choice, class Problem>
std::size_t workspace_bytes(const Problem& /*problem*/) {
  return 0;
}

template <class Choice, class Problem, class Op>
Status launch(const Problem& problem, const Op& op, [[maybe_unused]] const Policy& policy,
              const Device& device, void* /*workspace*/, Stream stream) {
  if constexpr (may_load_wide<typename Problem::A> && may_load_wide<typename Problem::B>) {
    const Shape& tile = policy.tile;
    if (allows_wide_loads(problem.a, problem.m, problem.k, tile.m, tile.k) &&
        allows_wide_loads(problem.b, problem.n, problem.k, tile.n, tile.k)) {
      return launch_kernel<Choice, Access::wide>(problem, op, device, stream);
    }
  }
  return launch_kernel<typename Choice::Unaligned, Access::element>(problem, op, device, stream);
}

}  // namespace wavetile::detail::gfx9
