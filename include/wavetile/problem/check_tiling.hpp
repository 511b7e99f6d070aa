// Whether one kernel can run a well-formed problem.
#pragma once

#include <wavetile/problem/policy.hpp>
#include <wavetile/problem/problem.hpp>
#include <wavetile/runtime/status.hpp>
#include <wavetile/utility.hpp>

namespace wavetile::detail {

WAVETILE_COMPACT inline Status check_padding(const char* operand, const char* axis, Index extent,
                                             int tile, bool is_padded) {
  if (is_padded || extent % tile == 0) return {};
  return failure(StatusCode::unsupported_problem, operand, ": ", axis, " = ", extent,
                 " is not a multiple of policy.tile.", axis, " = ", tile, ", and policy.pad.", axis,
                 " is false");
}

/// Whether a resolved policy can run a problem. Both are as the kernel sees them, and the tile
/// counts results.
WAVETILE_COMPACT inline Status check_tiling(const Policy& policy, const ProblemShape& problem,
                                            Axis group_axis) {
  const auto [m, n, k] = static_cast<const Extents&>(problem);
  const Shape& tile = policy.tile;
  const char* m_name = problem.is_transposed ? "n" : "m";
  const char* n_name = problem.is_transposed ? "m" : "n";
  if (Status s = check_padding("E", m_name, m, tile.m, policy.pad.m); !s.ok()) return s;
  if (Status s = check_padding("E", n_name, n, tile.n, policy.pad.n); !s.ok()) return s;
  if (Status s = check_padding("A", "k", k, tile.k, policy.pad.k); !s.ok()) return s;
  const Padding& pad = policy.pad;
  if ((group_axis == Axis::m && !pad.m) || (group_axis == Axis::n && !pad.n) ||
      (group_axis == Axis::k && !pad.k)) {
    const char* name = group_axis == Axis::k ? "k" : group_axis == Axis::m ? m_name : n_name;
    return failure(StatusCode::unsupported_problem, "groups: policy.pad.", name,
                   " must be true, since their sizes are not known to the host");
  }

  // Kernels count tiles and K steps in 32 bits.
  constexpr Index max_count = (Index{1} << 31) - 1;
  const Index tiles = most_tiles(problem, group_axis, tile);
  if (tiles > max_count) {
    return failure(StatusCode::too_large, "E: its ", tiles, " tiles exceed the limit of 2^31 - 1");
  }
  if (ceil_div(k, tile.k) > max_count) {
    return failure(StatusCode::too_large, "A: k = ", k, " takes more than 2^31 - 1 steps");
  }
  return {};
}

}  // namespace wavetile::detail
