// Whether a GEMM is well formed, whatever the policy and the device.
#pragma once

#include <initializer_list>
#include <string>
#include <wavetile/core/any_view.hpp>
#include <wavetile/core/problem.hpp>
#include <wavetile/core/status.hpp>
#include <wavetile/core/workspace.hpp>
#include <wavetile/dispatch/check_view.hpp>

namespace wavetile::detail {

/// The arguments of a call, but for its Ds.
struct AnyCall {
  AnyScaled a;
  AnyScaled b;
  AnyView e;
  OutputScaling scaling;
  Workspace workspace;
  Reads reads;
  bool ds_may_be_absent;
};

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

inline Status check_outputs(const Written& e, const Written& amax, const Written& workspace) {
  if (Status status = check_memory("E", e.view); !status.ok()) return status;
  if (amax.view.data != nullptr) {
    if (Status status = check_input("amax", amax.view, {e}); !status.ok()) return status;
  }
  if (workspace.view.data == nullptr && !workspace.view.is_empty()) {
    return failure(StatusCode::invalid_pointer, "workspace: the pointer is null, but its size is ",
                   workspace.view.columns, " bytes");
  }
  return check_apart("the workspace", workspace.view, {e, amax});
}

inline Status check_d(const std::string& name, const AnyScaled& scaled, const AnyCall& call,
                      const Written& amax, const Written& workspace) {
  const AnyView& d = scaled.values;
  const AnyView& e = call.e;
  if (!call.reads.ds && d.data == nullptr) return {};
  if (!d.is_broadcast && (d.rows != e.rows || d.columns != e.columns)) {
    return failure(StatusCode::invalid_extent, name, ": extents ", extents_of(d),
                   " must equal those of E, ", extents_of(e));
  }
  if (!call.reads.ds || e.is_empty()) return {};
  if (d.is_broadcast && d.data == nullptr) {
    if (call.ds_may_be_absent) return {};
    return failure(StatusCode::invalid_pointer, name,
                   ": the pointer is null, which means absent only to the built-in functors");
  }
  if (Status status = check_input(name, d, {amax, workspace}); !status.ok()) return status;
  if (!is_same_view(d, e) && share_memory(d, e)) {
    return failure(StatusCode::overlap, "E: shares elements with ", name,
                   ", which is allowed only when both are the same view");
  }
  return check_scales(name, scaled, {{"E", e}, amax, workspace});
}

inline Status check_problem(const AnyCall& call, std::initializer_list<AnyScaled> ds) {
  const auto bytes =
      static_cast<Index>(min<std::size_t>(call.workspace.bytes, std::size_t{1} << 52));
  const Written e{"E", call.e};
  const Written amax{"amax", any_float(call.scaling.amax)};
  const Written workspace{"workspace", any_view(row_major<e8m0>(call.workspace.pointer, 1, bytes))};
  const AllWritten written{e, amax, workspace};

  Status status = check_shapes(call.a.values, call.b.values, call.e);
  if (status.ok()) status = check_outputs(e, amax, workspace);
  if (status.ok() && call.reads.product) status = check_input("A", call.a, written);
  if (status.ok() && call.reads.product) status = check_input("B", call.b, written);
  if (status.ok() && call.scaling.scale != nullptr) {
    status = check_input("E's scale", any_float(call.scaling.scale), written);
  }
  int index = 0;
  for (const AnyScaled& d : ds) {
    if (status.ok()) status = check_d(concat("D", index++), d, call, amax, workspace);
  }
  return status;
}

template <class A, class B, class E, class Op, class... Ds>
Status check_call(const A& a, const B& b, const E& e, const Workspace& workspace, const Op& op,
                  const Ds&... ds) {
  const AnyView results = any_view(values_of(e));
  return check_problem({any_scaled(a, Depth::columns), any_scaled(b, Depth::rows), results,
                        scaling_of(e), workspace, reads_of(op), is_built_in<Op>},
                       {any_scaled(ds, results.rows, results.columns)...});
}

}  // namespace wavetile::detail
