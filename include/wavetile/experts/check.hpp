// Whether the arguments of `route` and `moe` are well formed.
#pragma once

#include <cstdint>
#include <wavetile/experts/hidden.hpp>
#include <wavetile/problem/check_wrapped.hpp>

namespace wavetile::detail::experts {

/// A row-major view of integers.
struct AnyIds {
  const void* data;
  Index tokens;
  Index top_k;
  Index ld;
  int bytes_each;
  Index batches;

  [[nodiscard]] Index slots() const { return tokens * top_k; }

  /// The same memory, as a type that the checks of views know.
  [[nodiscard]] AnyView as_floats() const {
    return any_view(row_major<float>(data, tokens, top_k * bytes_each / 4, ld * bytes_each / 4));
  }
};

template <class Ids>
inline constexpr bool is_ids_view = false;
template <class Integer>
inline constexpr bool is_ids_view<MatrixView<Integer, Layout::row_major>> = is_index_type<Integer>;

template <class Ids>
constexpr bool require_ids() {
  static_assert(is_ids_view<Ids>,
                "wavetile: ids must be a row_major view of std::int32_t or std::int64_t");
  return is_ids_view<Ids>;
}

template <class Integer>
AnyIds any_ids(const MatrixView<Integer, Layout::row_major>& ids) {
  return {ids.data,          ids.rows,       ids.columns, leading_dimension(ids),
          bytes_of<Integer>, ids.batch.count};
}

inline Status check_counts(const AnyIds& ids, Index experts) {
  constexpr Index most_slots = (Index{1} << 31) - 1;
  constexpr Index most_experts = 1 << 20;
  if (ids.tokens < 0 || ids.top_k < 0 || ids.batches != 1) {
    return failure(StatusCode::invalid_extent, "ids: extents ", ids.tokens, " x ", ids.top_k,
                   " must not be negative, nor batched");
  }
  if (max<Index>(ids.tokens, 1) > most_slots / max<Index>(ids.top_k, 1) || ids.ld > max_elements) {
    return failure(StatusCode::too_large, "ids: ", ids.tokens, " x ", ids.top_k,
                   " must be fewer than 2^31 slots");
  }
  if (experts >= 1 && experts <= most_experts) return {};
  return failure(StatusCode::invalid_batch, "experts: their count ", experts,
                 " must be from 1 to 2^20");
}

inline Status check_ids(const AnyIds& ids, const WrittenList& written) {
  if (is_aligned(ids.data, ids.bytes_each)) return written.check("ids", ids.as_floats());
  return failure(StatusCode::invalid_pointer, "ids: the pointer is not aligned to its ",
                 ids.bytes_each, " bytes");
}

inline Status check_route(const AnyIds& ids, Index experts, std::int32_t* sizes,
                          std::int32_t* order, Stream stream) {
  WrittenList written(stream);
  Status status = check_counts(ids, experts);
  if (status.ok()) status = written.add({"sizes", any_view(row_major<float>(sizes, 1, experts))});
  if (status.ok())
    status = written.add({"order", any_view(row_major<float>(order, 1, ids.slots()))});
  return status.ok() ? check_ids(ids, written) : status;
}

struct AnyLayer {
  AnyScaled x;
  AnyIds ids;
  AnyView weights;
  AnyArgument up;
  AnyScaled down;
  AnyView y;
  /// Without `plus`, it is y with no memory.
  AnyView addend;

  [[nodiscard]] Index experts() const { return up.matrix.values.batch.count; }
};

/// What the sizes of the workspace rely on.
inline Status check_geometry(const AnyLayer& layer) {
  const AnyView& x = layer.x.values;
  const AnyView up = layer.up.nominal();
  const AnyView& down = layer.down.values;
  Status status = check_counts(layer.ids, layer.experts());
  if (status.ok()) status = check_branches("up", layer.up);
  const auto expect = [&](const char* name, const AnyView& view, Index rows, Index columns,
                          Index count, const char* reason) {
    if (status.ok()) status = check_extents(name, view);
    if (status.ok() && (view.rows != rows || view.columns != columns)) {
      status = failure(StatusCode::invalid_extent, name, ": extents ", extents_of(view),
                       " must be ", rows, " x ", columns, ", ", reason);
    }
    if (status.ok() && view.batch.count != count) {
      status = failure(StatusCode::invalid_batch, name, ": batch count ", view.batch.count,
                       " must be ", count, count == 1 ? "" : ", the experts of up");
    }
    if (status.ok()) status = check_memory(name, with_stand_in(view));
  };
  const Index tokens = layer.ids.tokens;
  expect("x", x, tokens, x.columns, 1, "with a row for each row of ids");
  expect("weights", layer.weights, tokens, layer.ids.top_k, 1, "as those of ids are");
  expect("up", up, x.columns, up.columns, layer.experts(), "with a row for each column of x");
  expect("down", down, up.columns, down.columns, layer.experts(),
         "with a row for each column that up gives");
  expect("y", layer.y, tokens, down.columns, 1, "the tokens by the columns of down");
  expect("plus", layer.addend, tokens, down.columns, 1, "as those of y are");
  if (!status.ok() ||
      max(up.columns, down.columns) <= max_elements / max<Index>(layer.ids.slots(), 1))
    return status;
  return failure(StatusCode::too_large, "moe: its ", layer.ids.slots(),
                 " slots have more than 2^52 results");
}

/// y is written last, and so may be x. Nothing may lie in the workspace.
inline Status check_matrices(const AnyLayer& layer, const Workspace& workspace,
                             const WrittenList& scratch, Stream stream) {
  WrittenList written(stream);
  Status status = written.add({"y", layer.y});
  if (status.ok()) status = written.add(workspace);
  if (status.ok()) status = check_ids(layer.ids, scratch);
  if (status.ok()) status = written.check("weights", layer.weights);
  if (status.ok() && layer.addend.is_in_memory)
    status = (is_same_view(layer.addend, layer.y) ? scratch : written).check("plus", layer.addend);
  const auto check = [&](const Name& name, const AnyScaled& matrix, Index count) {
    Status own = check_batch_counts(name, matrix, count,
                                    count == 1 ? "as x is one matrix" : "the number of experts");
    if (own.ok()) own = check_input(name, matrix, scratch.all());
    return own.ok() ? check_reach(name, matrix, stream) : own;
  };
  const auto check_weights = [&](const Name& name, const AnyScaled& matrix) {
    return check(name, matrix, layer.experts());
  };
  if (status.ok()) status = check("x", layer.x, 1);
  if (status.ok()) status = detail::check_matrices("up", layer.up, check_weights);
  return status.ok() ? check_weights("down", layer.down) : status;
}

/// All but its geometry, before anything is launched. `hidden` is the last argument of `moe`.
template <class First, class Second, class Scales>
Status check_layer(const AnyLayer& layer, const First& first, const Second& second,
                   const Scales& hidden, const Workspace& workspace, Stream stream) {
  WrittenList scratch(stream);
  Status status = scratch.add(workspace);
  if (status.ok()) status = check_matrices(layer, workspace, scratch, stream);
  const auto check = [&](const Name& name, const auto& d, Index n, bool may_be_absent) {
    const AnyCall call{.e = view_without_memory(ElementType::fp32, Layout::row_major, 1, n, 1),
                       .ds_may_be_absent = may_be_absent,
                       .group_axis = Axis::m,
                       .groups = {.count = layer.experts()}};
    if (status.ok()) status = check_d(name, any_argument(d, 1, n), call, scratch, stream);
  };
  const auto check_all = [&]<class Op, class... Ds>(const char* name,
                                                    const Fusion<Op, Ds...>& fusion, Index n) {
    [[maybe_unused]] int index = 0;
    unpack(fusion.ds,
           [&](const Ds&... ds) { (check({name, index++}, ds, n, ds_may_be_absent<Op>), ...); });
  };
  check_all("up's D", first, layer.down.values.rows);
  check_all("down's D", second, layer.y.columns);
  if constexpr (is_calibrated<Scales>) {
    if (status.ok() && hidden.data == nullptr)
      return failure(StatusCode::invalid_pointer, "hidden: the pointer to its scales is null");
    check("hidden", hidden, 1, false);
  }
  return status;
}

}  // namespace wavetile::detail::experts
