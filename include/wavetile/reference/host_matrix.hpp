// Matrices of doubles on the host, and their product.
#pragma once

#include <cmath>
#include <cstddef>
#include <vector>
#include <wavetile/core/any_view.hpp>
#include <wavetile/core/arch.hpp>
#include <wavetile/reference/estimate.hpp>

namespace wavetile::reference::detail {

using wavetile::detail::AnyView;
using wavetile::detail::Arch;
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
        matrix(row, column) =
            static_cast<float>(data[row * view.row_stride() + column * view.column_stride()]);
      }
    }
  });
  return matrix;
}

/// gfx90a's matrix unit reads subnormal fp16 and bf16 values as zero.
inline void flush_as_target_does(HostMatrix<double>& operand, ElementType type, Arch arch) {
  if (arch != Arch::gfx90a || type == ElementType::fp32) return;
  const double smallest_normal = type == ElementType::fp16 ? 0x1p-14 : 0x1p-126;
  for (double& value : operand) {
    if (std::fabs(value) < smallest_normal) value = 0;
  }
}

inline HostMatrix<Estimate> multiply(const HostMatrix<double>& a, const HostMatrix<double>& b) {
  const Index k = a.columns();
  const auto n = static_cast<std::size_t>(b.columns());
  HostMatrix<Estimate> product(a.rows(), b.columns());
  if (n == 0) return product;
  std::vector<double> sums;
  std::vector<double> magnitudes;
  for (Index row = 0; row < a.rows(); ++row) {
    sums.assign(n, 0);
    magnitudes.assign(n, 0);
    for (Index depth = 0; depth < k; ++depth) {
      const double factor = a(row, depth);
      const double* b_row = &b(depth, 0);
      for (std::size_t j = 0; j < n; ++j) {
        sums[j] += factor * b_row[j];
        magnitudes[j] += std::fabs(factor * b_row[j]);
      }
    }
    for (std::size_t j = 0; j < n; ++j) {
      product(row, static_cast<Index>(j)) = dot_product(sums[j], magnitudes[j], k);
    }
  }
  return product;
}

}  // namespace wavetile::reference::detail
