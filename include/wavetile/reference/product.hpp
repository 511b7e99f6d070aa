// A B in fp64, and how far a target's multiplier may stray from it.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <thread>
#include <vector>
#include <wavetile/reference/arithmetic.hpp>
#include <wavetile/reference/estimate.hpp>
#include <wavetile/reference/host_matrix.hpp>
#include <wavetile/reference/parts.hpp>

namespace wavetile::reference::detail {

using wavetile::detail::Depth;

/// A or B. Scales that it lacks are a single 1.
struct HostOperand {
  HostMatrix<double> values;
  HostMatrix<double> factors{1, 1, 1};
  HostMatrix<double> blocks{1, 1, 1};
  int block_rows = 1;
  int block_columns = 1;

  [[nodiscard]] double block_scale(Index row, Index column, Index matrix) const {
    return blocks(row / block_rows, column / block_columns, matrix);
  }

  /// Takes from each value the zero of its block.
  void subtract(const HostMatrix<double>& zeros) {
    HostMatrix<double> differences(values.rows(), values.columns(), 0,
                                   std::max(values.count(), zeros.count()));
    for (Index matrix = 0; matrix < differences.count(); ++matrix) {
      for (Index row = 0; row < values.rows(); ++row) {
        for (Index column = 0; column < values.columns(); ++column) {
          differences(row, column, matrix) =
              values(row, column, matrix) - zeros(row / block_rows, column / block_columns, matrix);
        }
      }
    }
    values = std::move(differences);
  }
};

/// The elements that a part multiplies, each times its block's scale, after `change(element)`.
template <class Change>
HostMatrix<double> dequantized(const HostOperand& operand, const Part& part, Depth depth,
                               Change change) {
  const Span rows = depth == Depth::rows ? part.depth : part.rows;
  const Span columns = depth == Depth::rows ? part.columns : part.depth;
  HostMatrix<double> result(rows.length(), columns.length());
  for (Index row = rows.begin; row < rows.end; ++row) {
    for (Index column = columns.begin; column < columns.end; ++column) {
      result(row - rows.begin, column - columns.begin) =
          change(operand.values(row, column, part.matrix)) *
          operand.block_scale(row, column, part.matrix);
    }
  }
  return result;
}

/// The same for all of the first matrix.
template <class Change>
HostMatrix<double> dequantized(const HostOperand& operand, Change change) {
  const Part whole{0, {0, operand.values.rows()}, {}, {0, operand.values.columns()}};
  return dequantized(operand, whole, Depth::columns, change);
}

inline HostMatrix<double> magnitudes_along(Depth depth, const HostMatrix<double>& values) {
  HostMatrix<double> sums(depth == Depth::rows ? 1 : values.rows(),
                          depth == Depth::rows ? values.columns() : 1);
  for (Index row = 0; row < values.rows(); ++row) {
    for (Index column = 0; column < values.columns(); ++column) {
      sums(row, column) += std::fabs(values(row, column));
    }
  }
  return sums;
}

/// An operand as the multiplier sees it.
struct Multiplicand {
  HostMatrix<double> values;
  /// For a cutting unit: the magnitudes that it takes the exponents to stand for.
  HostMatrix<double> nominal{0, 0};
  /// The sums along K of the magnitudes, and of those that may or may not be flushed.
  HostMatrix<double> sizes;
  HostMatrix<double> doubts{1, 1};
  /// For weights that may be rounded: how far that moves each.
  HostMatrix<double> slack{0, 0};

  Multiplicand(const HostOperand& operand, const Part& part, Depth depth, const Reading& reading,
               CuttingUnit unit)
      : values(dequantized(operand, part, depth, [&](double x) { return reading.value_of(x); })),
        sizes(magnitudes_along(depth, values)) {
    if (unit != CuttingUnit::none)
      nominal = dequantized(operand, part, depth, [&](double x) { return reading.nominal_of(x); });
    if (reading.may_round()) {
      slack = values;
      for (double& weight : slack) weight = reading.slack_of(weight);
    }
    if (reading.has_doubts()) {
      doubts = magnitudes_along(
          depth, dequantized(operand, part, depth, [&](double x) { return reading.doubt_of(x); }));
    }
  }
};

/// The sums of a few rows and columns, which share their reads of B while those are in the cache.
class ProductBlock {
 public:
  static constexpr Index height = 16;
  static constexpr Index width = 256;

  ProductBlock(const Multiplicand& a, const Multiplicand& b, const Arithmetic& arithmetic,
               Index first_row, Index first_column)
      : a_(a),
        b_(b),
        arithmetic_(arithmetic),
        first_row_(first_row),
        first_column_(first_column),
        rows_(std::min(height, a.values.rows() - first_row)),
        columns_(std::min(width, b.values.columns() - first_column)),
        losses_(a.nominal.rows() == 0 ? 0 : rows_, columns_, Fp8UnitLoss(arithmetic.math)) {
    for (Index first = 0; first < a.values.columns(); first += Fp8UnitLoss::group) {
      for (Index row = 0; row < rows_; ++row) add_group(row, first);
    }
  }

  /// Block scales add two roundings to each term.
  void store(HostMatrix<Estimate>& product) const {
    const Index roundings = a_.values.columns() + (arithmetic_.has_block_scales ? 2 : 0);
    for (Index row = 0; row < rows_; ++row) {
      for (Index column = 0; column < columns_; ++column) {
        Estimate& result = product(first_row_ + row, first_column_ + column);
        result = arithmetic_.dot_product(sums_(row, column), magnitudes_(row, column), roundings);
        result.error += slack_(row, column);
        const double a_size = a_.sizes(first_row_ + row, 0);
        const double b_size = b_.sizes(0, first_column_ + column);
        result.error += mode_loss(arithmetic_.math, magnitudes_(row, column), a_size + b_size);
        if (a_.doubts(first_row_ + row, 0) > 0) result.error += underflow * b_size;
        if (b_.doubts(0, first_column_ + column) > 0) result.error += underflow * a_size;
        if (losses_.rows() > 0) result.error += losses_(row, column).error();
      }
    }
  }

 private:
  void add_group(Index row, Index first) {
    const Index end = std::min(first + Fp8UnitLoss::group, a_.values.columns());
    double sums[width] = {};
    double magnitudes[width] = {};
    for (Index k = first; k < end; ++k) {
      const double factor = a_.values(first_row_ + row, k);
      const double* b_row = &b_.values(k, first_column_);
      for (Index j = 0; j < columns_; ++j) {
        sums[j] += factor * b_row[j];
        magnitudes[j] += std::fabs(factor * b_row[j]);
      }
    }
    for (Index j = 0; j < columns_; ++j) {
      sums_(row, j) += sums[j];
      magnitudes_(row, j) += magnitudes[j];
    }
    if (a_.slack.rows() > 0) add_slack(a_.slack, b_.values, row, first, end);
    if (b_.slack.rows() > 0) add_slack(a_.values, b_.slack, row, first, end);
    if (losses_.rows() == 0) return;

    double largest[width] = {};
    for (Index k = first; k < end; ++k) {
      const double factor = a_.nominal(first_row_ + row, k);
      const double* b_row = &b_.nominal(k, first_column_);
      for (Index j = 0; j < columns_; ++j)
        largest[j] = std::max(largest[j], std::fabs(factor * b_row[j]));
    }
    for (Index j = 0; j < columns_; ++j) losses_(row, j).add_group(sums[j], largest[j]);
  }

  void add_slack(const HostMatrix<double>& a, const HostMatrix<double>& b, Index row, Index first,
                 Index end) {
    double* const slack = &slack_(row, 0);
    for (Index k = first; k < end; ++k) {
      const double factor = a(first_row_ + row, k);
      const double* b_row = &b(k, first_column_);
      for (Index j = 0; j < columns_; ++j) slack[j] += std::fabs(factor * b_row[j]);
    }
  }

  const Multiplicand& a_;
  const Multiplicand& b_;
  const Arithmetic& arithmetic_;
  Index first_row_;
  Index first_column_;
  Index rows_;
  Index columns_;
  HostMatrix<double> sums_{rows_, columns_};
  HostMatrix<double> magnitudes_{rows_, columns_};
  HostMatrix<double> slack_{rows_, columns_};
  HostMatrix<Fp8UnitLoss> losses_;
};

/// One part, before the scales of whole rows and columns. A large one takes all of the host's
/// cores.
inline HostMatrix<Estimate> multiply(const HostOperand& left, const HostOperand& right,
                                     const Part& part, const Arithmetic& arithmetic) {
  const Multiplicand a(left, part, Depth::columns, arithmetic.a, arithmetic.unit);
  const Multiplicand b(right, part, Depth::rows, arithmetic.b, arithmetic.unit);
  HostMatrix<Estimate> product(a.values.rows(), b.values.columns());

  const Index work = product.rows() * product.columns() * a.values.columns();
  const Index shares = work < 1 << 28 ? 1 : std::max(std::thread::hardware_concurrency(), 1U);
  const auto compute = [&](Index share) {
    for (Index column = 0; column < product.columns(); column += ProductBlock::width) {
      for (Index row = share * ProductBlock::height; row < product.rows();
           row += shares * ProductBlock::height) {
        ProductBlock(a, b, arithmetic, row, column).store(product);
      }
    }
  };
  std::vector<std::thread> helpers;
  for (Index share = 1; share < shares; ++share) helpers.emplace_back(compute, share);
  compute(0);
  for (std::thread& helper : helpers) helper.join();
  return product;
}

}  // namespace wavetile::reference::detail
