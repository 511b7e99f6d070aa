// Whether one kernel can run a well-formed problem.
#pragma once

#include <wavetile/core/policy.hpp>
#include <wavetile/core/status.hpp>
#include <wavetile/utility.hpp>

namespace wavetile::detail {

inline Status check_padding(const char* operand, const char* axis, Index extent, int tile,
                            bool is_padded) {
  if (is_padded || extent % tile == 0) return {};
  return failure(StatusCode::unsupported_problem, operand, ": ", axis, " = ", extent,
                 " is not a multiple of policy.tile.", axis, " = ", tile, ", and policy.pad.", axis,
                 " is false");
}

/// Whether a resolved policy can run a problem. Both are turned as the kernel sees them.
inline Status check_tiling(const Policy& policy, Index m, Index n, Index k, bool is_transposed) {
  const Shape& tile = policy.tile;
  const char* m_name = is_transposed ? "n" : "m";
  const char* n_name = is_transposed ? "m" : "n";
  if (Status s = check_padding("E", m_name, m, tile.m, policy.pad.m); !s.ok()) return s;
  if (Status s = check_padding("E", n_name, n, tile.n, policy.pad.n); !s.ok()) return s;
  if (Status s = check_padding("A", "k", k, tile.k, policy.pad.k); !s.ok()) return s;

  // Kernels count tiles and K steps in 32 bits.
  constexpr Index max_count = (Index{1} << 31) - 1;
  const Index tiles = ceil_div(m, tile.m) * ceil_div(n, tile.n);
  if (tiles > max_count) {
    return failure(StatusCode::too_large, "E: its ", tiles, " tiles exceed the limit of 2^31 - 1");
  }
  if (ceil_div(k, tile.k) > max_count) {
    return failure(StatusCode::too_large, "A: k = ", k, " takes more than 2^31 - 1 steps");
  }
  return {};
}

}  // namespace wavetile::detail
