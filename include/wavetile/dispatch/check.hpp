// The refusals. Each message names the operand, the value and the rule.
#pragma once

#include <initializer_list>
#include <string>
#include <wavetile/core/any_view.hpp>
#include <wavetile/core/policy.hpp>
#include <wavetile/core/problem.hpp>
#include <wavetile/core/status.hpp>
#include <wavetile/dispatch/overlap.hpp>

namespace wavetile::detail {

inline std::string extents_of(const AnyView& view) {
  return concat(view.rows, " x ", view.columns);
}

inline Status check_extents(const std::string& name, const AnyView& view) {
  if (view.rows >= 0 && view.columns >= 0) return {};
  return failure(StatusCode::invalid_extent, name, ": extents ", extents_of(view),
                 " must not be negative");
}

inline Status check_memory(const std::string& name, const AnyView& view) {
  if (view.is_empty()) return {};
  if (view.data == nullptr) {
    return failure(StatusCode::invalid_pointer, name, ": the pointer is null, but the view has ",
                   extents_of(view), " elements");
  }
  if (!is_aligned(view.data, size_of(view.type))) {
    return failure(StatusCode::invalid_pointer, name, ": the pointer is not aligned to the ",
                   size_of(view.type), " bytes of ", name_of(view.type));
  }
  if (view.ld < view.line_length()) {
    return failure(StatusCode::invalid_leading_dimension, name, ": leading dimension ", view.ld,
                   " is less than its ", view.line_length(),
                   view.is_row_major() ? " columns" : " rows");
  }
  // Far beyond any memory, yet low enough that no byte offset can overflow.
  constexpr Index max_elements = Index{1} << 52;
  if (view.ld > max_elements / view.lines()) {
    return failure(StatusCode::too_large, name, ": ", extents_of(view), " with leading dimension ",
                   view.ld, " spans more than 2^52 elements");
  }
  return {};
}

inline Status check_shapes(const AnyView& a, const AnyView& b, const AnyView& e) {
  if (Status status = check_extents("A", a); !status.ok()) return status;
  if (Status status = check_extents("B", b); !status.ok()) return status;
  if (Status status = check_extents("E", e); !status.ok()) return status;
  if (b.rows != a.columns) {
    return failure(StatusCode::invalid_extent, "B: its ", b.rows, " rows must equal the ",
                   a.columns, " columns of A");
  }
  if (e.rows != a.rows || e.columns != b.columns) {
    return failure(StatusCode::invalid_extent, "E: extents ", extents_of(e),
                   " must equal those of A B, ", a.rows, " x ", b.columns);
  }
  return {};
}

inline Status check_factor(const std::string& name, const AnyView& factor, const AnyView& e) {
  if (Status status = check_memory(name, factor); !status.ok()) return status;
  if (!share_memory(factor, e)) return {};
  return failure(StatusCode::overlap, "E: shares elements with ", name,
                 ", which must stay unchanged while E is written");
}

inline Status check_d(const std::string& name, const AnyView& d, const AnyView& e, bool is_read,
                      bool may_be_absent) {
  if (!is_read && d.data == nullptr) return {};
  if (!d.is_broadcast && (d.rows != e.rows || d.columns != e.columns)) {
    return failure(StatusCode::invalid_extent, name, ": extents ", extents_of(d),
                   " must equal those of E, ", extents_of(e));
  }
  if (!is_read || e.is_empty()) return {};
  if (d.is_broadcast && d.data == nullptr) {
    if (may_be_absent) return {};
    return failure(StatusCode::invalid_pointer, name,
                   ": the pointer is null, which means absent only to the built-in functors");
  }
  if (Status status = check_memory(name, d); !status.ok()) return status;
  if (is_same_view(d, e) || !share_memory(d, e)) return {};
  return failure(StatusCode::overlap, "E: shares elements with ", name,
                 ", which is allowed only when both are the same view");
}

/// Whether the problem is well formed, whatever the policy and the device.
inline Status check_problem(const AnyView& a, const AnyView& b, const AnyView& e,
                            std::initializer_list<AnyView> ds, Reads reads, bool ds_may_be_absent) {
  if (Status status = check_shapes(a, b, e); !status.ok()) return status;
  if (Status status = check_memory("E", e); !status.ok()) return status;
  if (reads.product) {
    if (Status status = check_factor("A", a, e); !status.ok()) return status;
    if (Status status = check_factor("B", b, e); !status.ok()) return status;
  }
  int index = 0;
  for (const AnyView& d : ds) {
    Status status = check_d(concat("D", index++), d, e, reads.ds, ds_may_be_absent);
    if (!status.ok()) return status;
  }
  return {};
}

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
