// Whether a GEMM with wrapped arguments is well formed.
#pragma once

#include <initializer_list>
#include <wavetile/problem/any_argument.hpp>
#include <wavetile/problem/check.hpp>

namespace wavetile::detail {

/// Its AnyCall has the extents that A, B and E have in the product.
struct WrappedCall {
  AnyCall nominal;
  AnyArgument a;
  AnyArgument b;
  AnyOutputs outputs;
};

template <class Order, class A, class B, class E, class Op>
WrappedCall wrapped_call(const Order& order, const A& a, const B& b, const E& e, const Op& op,
                         const Workspace& workspace) {
  const Index m = rows_of(a);
  const Index n = columns_of(b);
  const AnyArgument any_a = any_argument(a, m, n, Depth::columns);
  const AnyArgument any_b = any_argument(b, m, n, Depth::rows);
  const GroupSizes groups = sizes_of(order);
  const Index matrices = group_axis_of<Order> == Axis::none
                             ? batch_count_of(e)
                             : matrices_of_e(group_axis_of<Order>, groups);
  const AnyView results{.rows = m, .columns = n, .batch = {matrices}};
  return {{{any_a.nominal()},
           {any_b.nominal()},
           results,
           {},
           workspace,
           reads_of(op),
           ds_may_be_absent<Op>,
           group_axis_of<Order>,
           groups},
          any_a,
          any_b,
          any_outputs(e, m, n)};
}

inline Name name_of_output(const WrappedCall& call, int index) {
  return {"E", call.outputs.count > 1 ? index : -1};
}

WAVETILE_COMPACT inline Status check_index_extents(const Name& name, const AnyArgument& view) {
  const RowIndex& index = view.index;
  if (Status status = check_extents(name, view.matrix.values); !status.ok()) return status;
  if (view.wrapper != Wrapper::indexed) return {};
  if (index.count < 0 || index.divisor < 1) {
    return failure(StatusCode::invalid_extent, name, ": its count of ", index.count,
                   " indices must not be negative, nor their divisor ", index.divisor,
                   " less than 1");
  }
  constexpr Index limit = (Index{1} << 31) - 1;
  if (max<Index>(index.rows, 1) <= limit / index.divisor) return {};
  return failure(StatusCode::too_large, name, ": its ", index.rows, " rows times the divisor ",
                 index.divisor, " must be fewer than 2^31");
}

WAVETILE_COMPACT inline Status check_branches(const Name& name, const AnyArgument& view) {
  const AnyView& values = view.matrix.values;
  if (view.wrapper == Wrapper::apart) {
    if (values.rows == view.up.values.rows && values.columns == view.up.values.columns) return {};
    return failure(StatusCode::invalid_extent, name, ": the gate's extents ", extents_of(values),
                   " must equal those of up, ", extents_of(view.up.values));
  }
  if (!view.holds_both_branches() || values.is_broadcast) return {};
  if (values.columns % 2 != 0) {
    return failure(StatusCode::invalid_extent, name, ": its ", values.columns,
                   " columns must be even, as they hold both gate and up");
  }
  const Index n = values.columns / 2;
  const bool splits_byte = values.is_row_major() && n * bit_width(values.type) % 8 != 0;
  const bool splits_block = view.matrix.block_columns > 1 && n % (float_block / 2) != 0;
  if (view.wrapper != Wrapper::halves || (!splits_byte && !splits_block)) return {};
  return failure(StatusCode::unsupported_problem, name, ": its second half starts at column ", n,
                 splits_byte ? ", which is inside a byte"
                             : ", which must be a multiple of 64 for blocks of 128 x 128",
                 "; pass gated(gate, up)");
}

WAVETILE_COMPACT inline Status check_output_extents(const Name& name, const AnyArgument& output,
                                                    const AnyCall& call) {
  if (Status status = check_index_extents(name, output); !status.ok()) return status;
  const AnyView given = output.nominal();
  const bool is_sums = output.wrapper == Wrapper::sums;
  if (!is_sums && (given.rows != call.e.rows || given.columns != call.e.columns)) {
    return failure(StatusCode::invalid_extent, name, ": extents ", extents_of(given),
                   " must equal those of the results, ", extents_of(call.e));
  }
  // The rows of groups lie in one matrix, but each group has columns of its own to add up.
  const bool is_of_each_group = is_sums && given.is_row_major() && call.group_axis != Axis::none;
  const Index wanted = is_of_each_group ? call.groups.count : call.e.batch.count;
  if (given.batch.count != wanted) {
    return failure(StatusCode::invalid_batch, name, ": batch count ", given.batch.count,
                   " must be ", wanted,
                   is_of_each_group ? ", one for each group" : ", that of the results");
  }
  if (!output.matrix.has_blocks() || output.scaling.rule != ScaleRule::given) return {};
  return failure(StatusCode::invalid_option, name,
                 ": the rule must not be given, since the kernel chooses the scales");
}

/// What a plan relies on, where the pointers may be null.
WAVETILE_COMPACT inline Status check_geometry(const WrappedCall& call) {
  const AnyCall& nominal = call.nominal;
  Status status = check_index_extents("A", call.a);
  if (status.ok()) status = check_branches("B", call.b);
  if (status.ok()) status = check_index_extents("B", call.b);
  if (status.ok()) status = check_shapes(nominal.a.values, nominal.b.values, nominal.e);
  if (status.ok()) status = check_group_count(nominal.groups.count);
  for (int i = 0; i < call.outputs.count && status.ok(); ++i)
    status = check_output_extents(name_of_output(call, i), call.outputs.all[i], nominal);
  if (status.ok()) status = check_memory("A", with_stand_in(call.a.matrix.values));
  if (status.ok()) status = check_memory("B", with_stand_in(call.b.matrix.values));
  for (int i = 0; i < call.outputs.count && status.ok(); ++i) {
    status =
        check_output(name_of_output(call, i), with_stand_in(call.outputs.all[i].matrix.values));
  }
  return status;
}

/// Collects all that a call writes, and refuses what overlaps.
class WrittenList {
 public:
  explicit WrittenList(Stream stream) : stream_(stream) {}

  Status add(const Written& next) {
    Status status = check_batched_output(next.name, next.view);
    if (status.ok()) status = check_apart(next.name, next.view, all());
    if (status.ok()) status = check_reach(next.name, next.view, stream_);
    all_[count_++] = next;
    return status;
  }

  /// With its scales and amax.
  Status add(const Name& name, const AnyArgument& output) {
    const AnyScaled& matrix = output.matrix;
    Status status = add({name, matrix.values, output.wrapper == Wrapper::none});
    if (status.ok()) status = check_block_extents(name, matrix);
    if (status.ok() && matrix.has_blocks() &&
        matrix.blocks.batch.count != matrix.values.batch.count) {
      return failure(StatusCode::invalid_batch, name.scales(), ": batch count ",
                     matrix.blocks.batch.count, " must be ", matrix.values.batch.count);
    }
    if (status.ok() && matrix.has_blocks()) status = add({name.scales(), matrix.blocks});
    if (status.ok() && output.scaling.amax != nullptr)
      status = add({name.with("'s amax"), any_float(output.scaling.amax)});
    return status;
  }

  Status add(const Workspace& workspace) {
    const Written written{"workspace", any_view(workspace)};
    const Status status = check_workspace_pointer(written.view);
    return status.ok() ? add(written) : status;
  }

  [[nodiscard]] AllWritten all() const { return {all_.items, count_}; }

  /// Of an input that is read.
  [[nodiscard]] Status check(const Name& name, const AnyView& view) const {
    const Status status = check_input(name, view, all());
    return status.ok() ? check_reach(name, view, stream_) : status;
  }

  [[nodiscard]] Status check(const Name& name, const RowIndex& index) const {
    if (!is_aligned(index.data, index.bytes_each)) {
      return failure(StatusCode::invalid_pointer, name, ": the pointer is not aligned to its ",
                     index.bytes_each, " bytes");
    }
    return check(name,
                 any_view(row_major<float>(index.data, 1, index.count * index.bytes_each / 4)));
  }

 private:
  Array<Written, 3 * most_outputs + 1> all_{};
  int count_ = 0;
  Stream stream_;
};

/// Calls `check(name, matrix)` for each matrix of an input, until one fails.
template <class Check>
Status check_matrices(const Name& name, const AnyArgument& input, Check check) {
  if (input.wrapper != Wrapper::apart) return check(name, input.matrix);
  const Status status = check(name.with("'s gate"), input.matrix);
  return status.ok() ? check(name.with("'s up"), input.up) : status;
}

WAVETILE_COMPACT inline Status check_factor(const Name& name, const AnyArgument& factor,
                                            const AnyCall& call, const WrittenList& written,
                                            Stream stream) {
  const Status status =
      check_matrices(name, factor, [&](const Name& each, const AnyScaled& matrix) {
        const Status own = check_factor(each, matrix, call, written.all());
        return own.ok() && call.reads.product ? check_reach(each, matrix, stream) : own;
      });
  return status.ok() ? written.check(name.with("'s index"), factor.index) : status;
}

WAVETILE_COMPACT inline Status check_d(const Name& name, const AnyArgument& d, AnyCall call,
                                       const WrittenList& written, Stream stream) {
  if (Status status = check_branches(name, d); !status.ok()) return status;
  call.ds_may_be_absent |= d.is_gated();
  if (d.holds_both_branches()) call.e.columns *= 2;
  return check_matrices(name, d, [&](const Name& each, const AnyScaled& matrix) {
    const Status own = check_d(each, matrix, call, written.all());
    const bool is_read = call.reads.ds && matrix.values.data != nullptr && !call.e.is_empty();
    return own.ok() && is_read ? check_reach(each, matrix, stream) : own;
  });
}

WAVETILE_COMPACT inline Status check_call(const WrappedCall& call,
                                          std::initializer_list<AnyArgument> ds, Stream stream) {
  const AnyCall& nominal = call.nominal;
  WrittenList written(stream);
  Status status = check_geometry(call);
  for (int i = 0; i < call.outputs.count && status.ok(); ++i)
    status = written.add(name_of_output(call, i), call.outputs.all[i]);
  if (status.ok()) status = written.add(nominal.workspace);
  if (status.ok() && nominal.group_axis != Axis::none) {
    status = check_groups(nominal, written.all());
    if (status.ok()) status = check_reach("groups", any_view(nominal.groups), stream);
  }
  if (status.ok()) status = check_factor("A", call.a, nominal, written, stream);
  if (status.ok()) status = check_factor("B", call.b, nominal, written, stream);
  for (int i = 0; i < call.outputs.count && status.ok(); ++i) {
    const AnyArgument& output = call.outputs.all[i];
    const Name name = name_of_output(call, i);
    status = written.check(name.with("'s index"), output.index);
    if (status.ok() && output.scaling.scale != nullptr)
      status = written.check(name.with("'s scale"), any_float(output.scaling.scale));
  }
  int index = 0;
  for (const AnyArgument& d : ds) {
    if (status.ok()) status = check_d({"D", index++}, d, nominal, written, stream);
  }
  return status;
}

}  // namespace wavetile::detail
