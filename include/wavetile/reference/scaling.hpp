// From the product to what E must hold: the scales around the functor.
#pragma once

#include <cmath>
#include <functional>
#include <utility>
#include <wavetile/reference/close_bound.hpp>
#include <wavetile/reference/product.hpp>

namespace wavetile::reference::detail {

/// A D times its scale, which the kernel rounds to a float.
inline double scaled_d(const HostOperand& d, Index row, Index column, Index matrix) {
  return static_cast<float>(d.values(row, column, matrix) * d.factors(row, column, matrix));
}

/// The functor's results for one part, before E's scale. Rows and columns are those of E.
class ExpectedPart {
 public:
  /// The functor's result, given the scaled sum, the row and the column.
  using Finish = std::function<Estimate(Estimate, Index, Index)>;

  /// `sums` are what `multiply` gave for the other arguments. `a` and `b` must outlive this.
  ExpectedPart(HostMatrix<Estimate> sums, const HostOperand& a, const HostOperand& b,
               const Part& part, const Arithmetic& arithmetic, Finish finish)
      : results_(std::move(sums)),
        a_(&a),
        b_(&b),
        part_(part),
        arithmetic_(arithmetic),
        finish_(std::move(finish)) {
    for (Index row = part.rows.begin; row < part.rows.end; ++row) {
      for (Index column = part.columns.begin; column < part.columns.end; ++column) {
        Estimate& sum = results_(row - part.rows.begin, column - part.columns.begin);
        sum = finished(sum, row, column);
      }
    }
  }

  [[nodiscard]] const Part& part() const { return part_; }

  /// With the bound that holds for any order of summation.
  [[nodiscard]] Estimate operator()(Index row, Index column) const {
    return results_(row - part_.rows.begin, column - part_.columns.begin);
  }

  /// With the close bound: for the usual order if that is `enough(result)`, and else for all.
  template <class Enough>
  [[nodiscard]] Estimate closely(Index row, Index column, Enough enough) const {
    const CloseBound bound(*a_, *b_, part_, row, column, arithmetic_);
    const Estimate usual = finished(bound.estimate(Orders::usual), row, column);
    return enough(usual) ? usual : finished(bound.estimate(Orders::all), row, column);
  }

  /// The close bound is at least this share of the other, whatever the data.
  [[nodiscard]] double least_close_share() const {
    if (arithmetic_.unit != CuttingUnit::none || arithmetic_.cuts_floats()) return 0;
    return 1 / std::sqrt(static_cast<double>(part_.depth.length() + 2));
  }

 private:
  [[nodiscard]] Estimate finished(Estimate sum, Index row, Index column) const {
    if (a_->values.columns() > 0)
      sum = scaled(sum, a_->factors(row, 0, part_.matrix), b_->factors(0, column, part_.matrix));
    return finish_(sum, row, column);
  }

  HostMatrix<Estimate> results_;
  const HostOperand* a_;
  const HostOperand* b_;
  Part part_;
  Arithmetic arithmetic_;
  Finish finish_;
};

}  // namespace wavetile::reference::detail
