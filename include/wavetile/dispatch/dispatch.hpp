// From a well-formed problem to a launch: picks the kernel, and checks that it can run.
#pragma once

#include <wavetile/core/status.hpp>
#include <wavetile/dispatch/check_tiling.hpp>
#include <wavetile/dispatch/choices.hpp>
#include <wavetile/dispatch/workspace_lease.hpp>
#include <wavetile/runtime/api.hpp>

#if WAVETILE_CUDA
#include <wavetile/sm90/launch.hpp>
#else
#include <wavetile/gfx9/launch.hpp>
#endif

namespace wavetile::detail {

#if WAVETILE_CUDA
namespace backend = sm90;
#else
namespace backend = gfx9;
#endif

/// Kernels only ever raise amax.
inline Status clear_amax(float* amax, Stream stream) {
  if (amax == nullptr) return {};
  return runtime::status_of(runtime::clear(amax, sizeof *amax, stream), "amax");
}

template <class Choice, class Problem, class Op>
Status run(const Problem& problem, const Op& op, const Device& device, Stream stream,
           const Workspace& workspace) {
  const Resolution& resolution = resolution_on<Choice, Problem>(device.arch);
  if (resolution.broken != Rule::none) {
    return failure(StatusCode::unsupported_policy, name_of(device.arch), ": ",
                   message_of(resolution.broken));
  }
  const Policy& policy = resolution.policy;
  WorkspaceLease lease(stream);
  Status status = check_tiling(policy, problem.m, problem.n, problem.k, problem.is_transposed);
  if (status.ok()) status = lease.acquire(backend::workspace_bytes<Choice>(problem), workspace);
  if (status.ok()) status = clear_amax(problem.amax, stream);
  if (!status.ok()) return status;

  return backend::launch<Choice>(problem, op, policy, device, lease.pointer(), stream);
}

/// A time in arbitrary units: rounds of tiles over the CUs, times the work in a tile.
inline double estimated_cost(const Policy& policy, const ProblemTraits& traits, Index m, Index n,
                             Index k, const Device& device) {
  const Shape& tile = policy.tile;
  const Index tiles = ceil_div(m, tile.m) * ceil_div(n, tile.n);
  const auto rounds = static_cast<double>(ceil_div(tiles, device.compute_units));
  // Multiplying grows with the tile's area, and loading with its edge.
  const double work = tile.m * tile.n + 32.0 * (tile.m + tile.n);
  // An epilogue takes about as long as 128 of k. Ping-pong consumers hide theirs.
  const bool hides_epilogue =
      device.arch == Arch::sm90 &&
      sm90::is_ping_pong(policy, sm90::after_prepass(traits, route_of(traits, Arch::sm90)));
  return rounds * work * static_cast<double>(max<Index>(k, 128) + (hides_epilogue ? 0 : 128));
}

/// The library's own choice of kernel.
template <Math M>
struct PickDefault {
  /// Returns `use(Choice{})`.
  template <class Problem, class Use>
  static auto pick(const Problem& problem, const Device& device, Use use) {
#if WAVETILE_CUDA
    using sm90::Weights;
    if constexpr (sm90::can_widen_in_registers(Problem::traits, Weights::b)) {
      if (sm90::has_few_rows(problem.m, problem.n)) return use(sm90::FewRows<Weights::b>{});
    }
    if constexpr (sm90::can_widen_in_registers(Problem::traits, Weights::a)) {
      if (sm90::has_few_rows(problem.n, problem.m)) return use(sm90::FewRows<Weights::a>{});
    }
#endif
    using Large = Default<TileSize::large, M>;
    using Medium = Default<TileSize::medium, M>;
    using Small = Default<TileSize::small, M>;
    const auto cost_of = [&]<class Choice>(Choice) {
      return estimated_cost(resolution_on<Choice, Problem>(device.arch).policy, Problem::traits,
                            problem.m, problem.n, problem.k, device);
    };
    const double large = cost_of(Large{});
    const double medium = cost_of(Medium{});
    const double small = cost_of(Small{});
    if (large <= min(medium, small)) return use(Large{});
    return medium <= small ? use(Medium{}) : use(Small{});
  }
};

template <Policy P, Layout ELayout>
struct PickExplicit {
  template <class Problem, class Use>
  static auto pick(const Problem& /*problem*/, const Device& /*device*/, Use use) {
    return use(Explicit<P, ELayout>{});
  }
};

}  // namespace wavetile::detail
