// Views with their types erased, so that checks and the reference are compiled once.
#pragma once

#include <cstdint>
#include <wavetile/numeric/element.hpp>
#include <wavetile/problem/scaled_views.hpp>
#include <wavetile/problem/views.hpp>
#include <wavetile/utility.hpp>

namespace wavetile::detail {

/// A broadcast view appears as the one row, one column or one element that is stored.
struct AnyView {
  const void* data = nullptr;
  ElementType type = ElementType::fp32;
  Layout layout = Layout::row_major;
  Index rows = 0;
  Index columns = 0;
  Index ld = 0;
  bool is_broadcast = false;
  Batch batch{};
  /// False for an operand source, and for the results that an epilogue of one's own takes.
  bool is_in_memory = true;

  [[nodiscard]] bool is_row_major() const { return layout == Layout::row_major; }
  [[nodiscard]] bool is_empty() const { return rows == 0 || columns == 0 || batch.count == 0; }

  /// A line is a run of contiguous elements: a row or a column, by the layout.
  [[nodiscard]] Index lines() const { return is_row_major() ? rows : columns; }
  [[nodiscard]] Index line_length() const { return is_row_major() ? columns : rows; }
  [[nodiscard]] Index line_bytes() const { return bytes_in(line_length(), type); }
  [[nodiscard]] Index pitch_bytes() const { return bytes_in(ld, type); }

  /// Zero unless there are several different matrices.
  [[nodiscard]] Index batch_stride() const { return stride_of(batch); }

  /// Where matrix `index` starts, unless it is a pointer batch's.
  [[nodiscard]] const void* start_of(Index index) const {
    return static_cast<const char*>(data) + bytes_in(offset_in(batch, index), type);
  }

  /// Zero along an extent of one, which makes a broadcast index like a full matrix.
  [[nodiscard]] Index row_stride() const { return rows == 1 ? 0 : is_row_major() ? ld : 1; }
  [[nodiscard]] Index column_stride() const { return columns == 1 ? 0 : is_row_major() ? 1 : ld; }
};

template <class T, Layout L>
AnyView any_view(const MatrixView<T, L>& view, Index /*m*/ = 0, Index /*n*/ = 0) {
  return {view.data, element_type_of<T>, L, view.rows, view.columns, view.ld, false, view.batch};
}

template <class T>
AnyView any_view(const DynamicView<T>& view, Index /*m*/ = 0, Index /*n*/ = 0) {
  AnyView any = any_view(view.template as<Layout::row_major>());
  any.layout = view.layout;
  return any;
}

/// One with extents, but no memory.
inline AnyView view_without_memory(ElementType type, Layout layout, Index rows, Index columns,
                                   Index batches) {
  const Index ld = layout == Layout::row_major ? columns : rows;
  return {nullptr, type, layout, rows, columns, ld, false, {batches, 1}, false};
}

template <class Source, Layout L>
AnyView any_view(const SourceView<Source, L>& view, Index /*m*/ = 0, Index /*n*/ = 0) {
  return view_without_memory(element_type_of<typename Source::Element>, L, view.rows, view.columns,
                             view.batch.count);
}

/// `m` and `n` are the extents over which the view repeats.
template <class T, Broadcast B>
AnyView any_view(const BroadcastView<T, B>& view, Index m, Index n) {
  if constexpr (B == Broadcast::per_row) {
    return {view.data, element_type_of<T>, Layout::col_major, m, 1, m, true, view.batch};
  }
  const Index columns = B == Broadcast::per_column ? n : 1;
  return {view.data, element_type_of<T>, Layout::row_major, 1, columns, columns, true, view.batch};
}

/// A ScaledView. Absent factors are null, and absent blocks have no rows.
struct AnyScaled {
  AnyView values{};
  AnyView factors{};
  AnyView blocks{};
  int block_rows = 0;
  int block_columns = 0;
  bool has_line_factors = false;  ///< One for each row or column, and not one for all.
  bool has_groups = false;
  bool has_zeros = false;
  AnyView zeros{};

  [[nodiscard]] bool has_blocks() const { return block_rows != 0; }
  [[nodiscard]] bool is_mx() const {
    return blocks.type == ElementType::e8m0 && max(block_rows, block_columns) == mx_block;
  }
};

/// Which extent of a matrix is K, along which MX blocks run.
enum class Depth : std::uint8_t { columns, rows };

/// `m` and `n` are the extents over which broadcasts repeat.
template <class View>
AnyScaled any_scaled(const View& view, Index m, Index n,
                     [[maybe_unused]] Depth depth = Depth::columns) {
  const auto parts = as_scaled(view);
  AnyScaled any{.values = any_view(parts.values, m, n)};
  if constexpr (decltype(parts)::has_factors) {
    any.factors = any_view(parts.factors, m, n);
    any.has_line_factors = decltype(parts.factors)::broadcast != Broadcast::scalar;
  }
  if constexpr (decltype(parts)::has_blocks) {
    using Grid = decltype(parts.blocks);
    any.blocks = any_view(parts.blocks.view);
    int size = mx_block;  // NOLINT(misc-const-correctness): a group has its own
    if constexpr (Grid::has_groups) size = Grid::size;
    any.block_rows = Grid::rows > 0 ? Grid::rows : depth == Depth::rows ? size : 1;
    any.block_columns = Grid::rows > 0 ? Grid::columns : depth == Depth::rows ? 1 : size;
    any.has_groups = Grid::has_groups;
    any.has_zeros = Grid::has_zeros;
    if constexpr (Grid::has_zeros) any.zeros = any_view(parts.blocks.zeros);
  }
  return any;
}

/// A matrix, with or without scales.
template <class View>
AnyScaled any_scaled(const View& view, Depth depth) {
  return any_scaled(view, values_of(view).rows, values_of(view).columns, depth);
}

/// One float in device memory.
inline AnyView any_float(const float* pointer) { return any_view(scalar(pointer), 1, 1); }

}  // namespace wavetile::detail
