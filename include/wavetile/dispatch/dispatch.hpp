// From a well-formed problem to a launch: picks the kernel, and checks that it can run.
#pragma once

#include <wavetile/core/status.hpp>
#include <wavetile/dispatch/check.hpp>
#include <wavetile/dispatch/choices.hpp>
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

template <class Choice, class Problem, class Op>
Status run(const Problem& problem, const Op& op, const Device& device, Stream stream) {
  const Resolution& resolution = resolution_on<Choice, Problem>(device.arch);
  if (resolution.broken != Rule::none) {
    return failure(StatusCode::unsupported_policy, name_of(device.arch), ": ",
                   message_of(resolution.broken));
  }
  const Policy& policy = resolution.policy;
  Status status = check_tiling(policy, problem.m, problem.n, problem.k, problem.is_transposed);
  if (!status.ok()) return status;

  return backend::launch<Choice>(problem, op, policy, device, stream);
}

/// A time in arbitrary units: rounds of tiles over the CUs, times the work in a tile.
inline double estimated_cost(const Shape& tile, Index m, Index n, Index k, const Device& device) {
  const Index tiles = ceil_div(m, tile.m) * ceil_div(n, tile.n);
  const auto rounds = static_cast<double>(ceil_div(tiles, device.compute_units));
  // Multiplying grows with the tile's area, and loading with its edge.
  const double work = tile.m * tile.n + 32.0 * (tile.m + tile.n);
  // An epilogue takes about as long as 128 of k. Ping-pong consumers hide theirs.
  const bool hides_epilogue = device.arch == Arch::sm90 && sm90::is_ping_pong(tile);
  return rounds * work * static_cast<double>(max<Index>(k, 128) + (hides_epilogue ? 0 : 128));
}

template <class Problem, class Op>
Status run_default(const Problem& problem, const Op& op, const Device& device, Stream stream) {
  using Large = Default<TileSize::large>;
  using Medium = Default<TileSize::medium>;
  using Small = Default<TileSize::small>;
  const auto cost_of = [&]<class Choice>(Choice) {
    const Shape& tile = resolution_on<Choice, Problem>(device.arch).policy.tile;
    return estimated_cost(tile, problem.m, problem.n, problem.k, device);
  };
  const double large = cost_of(Large{});
  const double medium = cost_of(Medium{});
  const double small = cost_of(Small{});
  if (large <= min(medium, small)) return run<Large>(problem, op, device, stream);
  if (medium <= small) return run<Medium>(problem, op, device, stream);
  return run<Small>(problem, op, device, stream);
}

/// Finds the calling thread's device, and refuses one that this binary has no code for.
inline Status find_device(Device& device) {
  if (Status status = runtime::current_device(device); !status.ok()) return status;
  if (may_target(device.arch)) return {};
  return failure(StatusCode::unsupported_device, "device: this binary has no code for ",
                 name_of(device.arch), "; add it to the build's GPU targets");
}

}  // namespace wavetile::detail
