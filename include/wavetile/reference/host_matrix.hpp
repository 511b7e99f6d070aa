// Matrices of doubles on the host.
#pragma once

#include <cstddef>
#include <vector>
#include <wavetile/core/any_view.hpp>
#include <wavetile/numeric/codes.hpp>

namespace wavetile::reference::detail {

using wavetile::detail::AnyView;
using wavetile::detail::ElementType;

/// Row-major. An extent of one repeats, as a broadcast D does.
template <class T>
class HostMatrix {
 public:
  HostMatrix(Index rows, Index columns, T fill = {})
      : rows_(rows), columns_(columns), values_(static_cast<std::size_t>(rows * columns), fill) {}

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index columns() const { return columns_; }

  T& operator()(Index row, Index column) { return values_[index_of(row, column)]; }
  const T& operator()(Index row, Index column) const { return values_[index_of(row, column)]; }

  auto begin() { return values_.begin(); }
  auto end() { return values_.end(); }

 private:
  [[nodiscard]] std::size_t index_of(Index row, Index column) const {
    return static_cast<std::size_t>((rows_ == 1 ? 0 : row * columns_) +
                                    (columns_ == 1 ? 0 : column));
  }

  Index rows_;
  Index columns_;
  std::vector<T> values_;
};

/// The values of a view of host memory.
inline HostMatrix<double> widen(const AnyView& view) {
  HostMatrix<double> matrix(view.rows, view.columns);
  wavetile::detail::visit_type(view.type, [&]<class T>(T) {
    const auto* data = static_cast<const T*>(view.data);
    for (Index row = 0; row < view.rows; ++row) {
      for (Index column = 0; column < view.columns; ++column) {
        const Index index = row * view.row_stride() + column * view.column_stride();
        matrix(row, column) = static_cast<float>(wavetile::detail::load_element(data, index));
      }
    }
  });
  return matrix;
}

}  // namespace wavetile::reference::detail
