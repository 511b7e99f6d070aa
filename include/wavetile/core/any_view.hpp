// A view with its types erased, so that checks and the reference are compiled once.
#pragma once

#include <wavetile/core/utility.hpp>
#include <wavetile/core/views.hpp>
#include <wavetile/numeric/element.hpp>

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

  [[nodiscard]] bool is_row_major() const { return layout == Layout::row_major; }
  [[nodiscard]] bool is_empty() const { return rows == 0 || columns == 0; }

  /// A line is a run of contiguous elements: a row or a column, by the layout.
  [[nodiscard]] Index lines() const { return is_row_major() ? rows : columns; }
  [[nodiscard]] Index line_length() const { return is_row_major() ? columns : rows; }

  /// Zero along an extent of one, which makes a broadcast index like a full matrix.
  [[nodiscard]] Index row_stride() const { return rows == 1 ? 0 : is_row_major() ? ld : 1; }
  [[nodiscard]] Index column_stride() const { return columns == 1 ? 0 : is_row_major() ? 1 : ld; }
};

template <class T, Layout L>
AnyView any_view(const MatrixView<T, L>& view, Index /*m*/ = 0, Index /*n*/ = 0) {
  return {view.data, element_type_of<std::remove_const_t<T>>, L, view.rows, view.columns, view.ld};
}

/// `m` and `n` are the extents of E.
template <class T, Broadcast B>
AnyView any_view(const BroadcastView<T, B>& view, Index m, Index n) {
  if constexpr (B == Broadcast::per_row) {
    return {view.data, element_type_of<T>, Layout::col_major, m, 1, m, true};
  }
  const Index columns = B == Broadcast::per_column ? n : 1;
  return {view.data, element_type_of<T>, Layout::row_major, 1, columns, columns, true};
}

}  // namespace wavetile::detail
