// Matrices of doubles on the host.
#pragma once

#include <cstddef>
#include <vector>
#include <wavetile/numeric/codes.hpp>
#include <wavetile/problem/any_view.hpp>

namespace wavetile::reference::detail {

using wavetile::detail::AnyView;
using wavetile::detail::ElementType;

/// A batch of `count` row-major matrices. An extent or a count of one repeats, as a broadcast D
/// does.
template <class T>
class HostMatrix {
 public:
  HostMatrix(Index rows, Index columns, T fill = {}, Index count = 1)
      : rows_(rows),
        columns_(columns),
        count_(count),
        values_(static_cast<std::size_t>(rows * columns * count), fill) {}

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index columns() const { return columns_; }
  [[nodiscard]] Index count() const { return count_; }

  T& operator()(Index row, Index column, Index matrix = 0) {
    return values_[index_of(row, column, matrix)];
  }

  const T& operator()(Index row, Index column, Index matrix = 0) const {
    return values_[index_of(row, column, matrix)];
  }

  auto begin() { return values_.begin(); }
  auto end() { return values_.end(); }

 private:
  [[nodiscard]] std::size_t index_of(Index row, Index column, Index matrix) const {
    const Index line = (count_ == 1 ? 0 : matrix * rows_) + (rows_ == 1 ? 0 : row);
    return static_cast<std::size_t>(line * columns_ + (columns_ == 1 ? 0 : column));
  }

  Index rows_;
  Index columns_;
  Index count_;
  std::vector<T> values_;
};

/// The values of a view of host memory.
inline HostMatrix<double> widen(const AnyView& view) {
  HostMatrix<double> values(view.rows, view.columns, 0, view.batch.count);
  wavetile::detail::visit_type(view.type, [&]<class T>(T) {
    for (Index matrix = 0; matrix < values.count(); ++matrix) {
      const auto* data = static_cast<const T*>(view.start_of(matrix));
      for (Index row = 0; row < view.rows; ++row) {
        for (Index column = 0; column < view.columns; ++column) {
          const Index index = row * view.row_stride() + column * view.column_stride();
          values(row, column, matrix) =
              static_cast<double>(wavetile::detail::load_element(data, index));
        }
      }
    }
  });
  return values;
}

}  // namespace wavetile::reference::detail
