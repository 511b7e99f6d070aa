// Whether a GEMM is well formed, whatever the policy and the device.
#pragma once

#include <initializer_list>
#include <string>
#include <wavetile/problem/any_view.hpp>
#include <wavetile/problem/check_reach.hpp>
#include <wavetile/problem/check_view.hpp>
#include <wavetile/problem/problem.hpp>
#include <wavetile/problem/workspace.hpp>
#include <wavetile/runtime/status.hpp>

namespace wavetile::detail {

/// The arguments of a call, but for its Ds.
struct AnyCall {
  AnyScaled a{};
  AnyScaled b{};
  AnyView e{};
  OutputScaling scaling{};
  Workspace workspace{};
  Reads reads{};
  bool ds_may_be_absent = false;
  Axis group_axis = Axis::none;
  GroupSizes groups{};
};

template <class Order, class A, class B, class E, class Op>
WAVETILE_COMPACT AnyCall any_call(const Order& order, const A& a, const B& b, const E& e,
                                  const Op& op, const Workspace& workspace) {
  return {any_scaled(a, Depth::columns),
          any_scaled(b, Depth::rows),
          any_view(values_of(e)),
          scaling_of(e),
          workspace,
          reads_of(op),
          ds_may_be_absent<Op>,
          group_axis_of<Order>,
          sizes_of(order)};
}

inline AnyView any_view(const Workspace& workspace) {
  const auto bytes = static_cast<Index>(min<std::size_t>(workspace.bytes, std::size_t{1} << 52));
  return any_view(row_major<e8m0>(workspace.pointer, 1, bytes));
}

inline AnyView any_view(const GroupSizes& groups) {
  return any_view(row_major<e8m0>(groups.data, 1, groups.count * groups.bytes_each));
}

WAVETILE_COMPACT inline Status check_source(const char* name, const AnyView& view) {
  const int per_vector = vector_bytes / size_of(view.type);
  if (view.is_in_memory || view.line_length() % per_vector == 0) return {};
  return failure(StatusCode::invalid_extent, name, ": k = ", view.line_length(),
                 " must be a multiple of ", per_vector,
                 ", since a source gives 16 bytes at a time");
}

WAVETILE_COMPACT inline Status check_shapes(const AnyView& a, const AnyView& b, const AnyView& e) {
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
  if (Status status = check_source("A", a); !status.ok()) return status;
  return check_source("B", b);
}

WAVETILE_COMPACT inline Status check_group_count(Index count) {
  if (count >= 0 && count <= Index{1} << 30) return {};
  return failure(StatusCode::invalid_batch, "groups: count ", count, " must be from 0 to 2^30");
}

/// With a pointer that passes every check.
inline AnyView with_stand_in(AnyView view) {
  static constexpr double stand_in = 0;
  view.data = &stand_in;
  return view;
}

/// What a plan relies on, where the pointers may be null.
WAVETILE_COMPACT inline Status check_geometry(const AnyCall& call) {
  Status status = check_shapes(call.a.values, call.b.values, call.e);
  if (status.ok()) status = check_group_count(call.groups.count);
  if (status.ok()) status = check_memory("A", with_stand_in(call.a.values));
  if (status.ok()) status = check_memory("B", with_stand_in(call.b.values));
  return status.ok() ? check_output("E", with_stand_in(call.e)) : status;
}

WAVETILE_COMPACT inline Status check_workspace_pointer(const AnyView& workspace) {
  if (workspace.data != nullptr || workspace.is_empty()) return {};
  return failure(StatusCode::invalid_pointer, "workspace: the pointer is null, but its size is ",
                 workspace.columns, " bytes");
}

/// They are E, amax and the workspace.
WAVETILE_COMPACT inline Status check_outputs(const Array<Written, 3>& outputs) {
  const auto& [e, amax, workspace] = outputs.items;
  Status status = check_batched_output("E", e.view);
  if (status.ok() && amax.view.data != nullptr) status = check_input("amax", amax.view, {&e, 1});
  if (status.ok()) status = check_workspace_pointer(workspace.view);
  return status.ok() ? check_apart("the workspace", workspace.view, {&e, 2}) : status;
}

WAVETILE_COMPACT inline Status check_groups(const AnyCall& call, AllWritten written) {
  const auto& [sizes, count, bytes_each, are_offsets, is_padded, unit, are_settled] = call.groups;
  if (Status status = check_group_count(count); !status.ok()) return status;
  if (const Index wanted = matrices_of_e(call.group_axis, call.groups);
      call.e.batch.count != wanted) {
    return failure(StatusCode::invalid_batch, "E: batch count ", call.e.batch.count, " must be ",
                   wanted,
                   call.group_axis == Axis::k ? ", one for each of the depth_groups"
                   : is_padded                ? ", one for each of the padded_groups"
                                              : ", as the groups are parts of one matrix");
  }
  if (count > 0 && (sizes == nullptr || !is_aligned(sizes, bytes_each))) {
    return failure(StatusCode::invalid_pointer, "groups: the pointer to their ", count,
                   " sizes is null or not aligned");
  }
  return check_apart("the groups' sizes", any_view(call.groups), written);
}

WAVETILE_COMPACT inline Status check_batch_counts(const Name& name, const AnyScaled& input,
                                                  const AnyCall& call) {
  return call.group_axis == Axis::none
             ? check_batch_counts(
                   name, input, call.e.batch.count,
                   call.e.is_in_memory ? "as that of E is" : "as that of the other operand is")
             : check_batch_counts(name, input, call.groups.count, "the number of groups");
}

WAVETILE_COMPACT inline Status check_factor(const Name& name, const AnyScaled& factor,
                                            const AnyCall& call, AllWritten written) {
  if (!call.reads.product) return {};
  if (Status status = check_batch_counts(name, factor, call); !status.ok()) return status;
  return check_input(name, factor, written);
}

WAVETILE_COMPACT inline Status check_d(const Name& name, const AnyScaled& scaled,
                                       const AnyCall& call, AllWritten written) {
  const AnyView& d = scaled.values;
  const AnyView& e = call.e;
  if (!call.reads.ds && d.data == nullptr) return {};
  if (!d.is_broadcast && (d.rows != e.rows || d.columns != e.columns)) {
    return failure(StatusCode::invalid_extent, name, ": extents ", extents_of(d),
                   " must equal those of E, ", extents_of(e));
  }
  if (Status status = check_batch_counts(name, scaled, call); !status.ok()) return status;
  if (!call.reads.ds || e.is_empty()) return {};
  if (d.is_broadcast && d.data == nullptr) {
    if (call.ds_may_be_absent) return {};
    return failure(StatusCode::invalid_pointer, name,
                   ": the pointer is null, which means absent only to the built-in functors "
                   "that add or multiply their Ds");
  }
  if (Status status = check_memory(name, d); !status.ok()) return status;
  for (const Written& output : written) {
    if (!output.may_be_d) {
      if (Status status = check_apart(name, d, {&output, 1}); !status.ok()) return status;
    } else if (!is_same_view(d, output.view) && share_memory(d, output.view)) {
      return failure(StatusCode::overlap, output.name, ": shares elements with ", name,
                     ", which is allowed only when both are the same view");
    }
  }
  return check_scales(name, scaled, written);
}

WAVETILE_COMPACT inline Status check_problem(const AnyCall& call,
                                             std::initializer_list<AnyScaled> ds) {
  const Array<Written, 3> outputs{{{"E", call.e, true},
                                   {"amax", any_float(call.scaling.amax)},
                                   {"workspace", any_view(call.workspace)}}};
  const AllWritten written{outputs.items, 3};

  Status status = check_shapes(call.a.values, call.b.values, call.e);
  if (status.ok()) status = check_outputs(outputs);
  if (status.ok() && call.group_axis != Axis::none) status = check_groups(call, written);
  if (status.ok()) status = check_factor("A", call.a, call, written);
  if (status.ok()) status = check_factor("B", call.b, call, written);
  if (status.ok() && call.scaling.scale != nullptr) {
    status = check_input("E's scale", any_float(call.scaling.scale), written);
  }
  int index = 0;
  for (const AnyScaled& d : ds) {
    if (status.ok()) status = check_d({"D", index++}, d, call, written);
  }
  return status;
}

/// Whether the device can reach what a well-formed call reads and writes.
WAVETILE_COMPACT inline Status check_pointers(const AnyCall& call,
                                              std::initializer_list<AnyScaled> ds, Stream stream) {
  Status status = check_reach("amax", any_float(call.scaling.amax), stream);
  if (call.e.is_empty()) return status;
  const auto check = [&](const Name& name, const auto& view) {
    if (status.ok()) status = check_reach(name, view, stream);
  };
  if (call.reads.product && call.a.values.columns > 0) {
    check("A", call.a);
    check("B", call.b);
  }
  check("E", call.e);
  check("E's scale", any_float(call.scaling.scale));
  check("groups", any_view(call.groups));
  check("workspace", any_view(call.workspace));
  int index = 0;
  for (const AnyScaled& d : ds) {
    if (call.reads.ds && d.values.data != nullptr) check({"D", index}, d);
    ++index;
  }
  return status;
}

WAVETILE_COMPACT inline Status check_call(const AnyCall& call, std::initializer_list<AnyScaled> ds,
                                          Stream stream) {
  const Status status = check_problem(call, ds);
  return status.ok() ? check_pointers(call, ds, stream) : status;
}

}  // namespace wavetile::detail
