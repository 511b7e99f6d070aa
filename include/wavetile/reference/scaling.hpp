// From the product to what E and amax must hold: the scales around the functor.
#pragma once

#include <cmath>
#include <vector>
#include <wavetile/reference/product.hpp>
#include <wavetile/reference/verdict.hpp>

namespace wavetile::reference::detail {

/// A D times its scale, which the kernel rounds to a float.
inline double scaled_d(const HostOperand& d, Index row, Index column, Index matrix) {
  return static_cast<float>(d.values(row, column, matrix) * d.factors(row, column, matrix));
}

/// Turns a part's `sums` into `finish(scaled sum, row, column)`, at the rows and columns of E.
template <class Finish>
void finish_part(HostMatrix<Estimate>& sums, const HostOperand& a, const HostOperand& b,
                 const Part& part, Finish finish) {
  for (Index row = part.rows.begin; row < part.rows.end; ++row) {
    for (Index column = part.columns.begin; column < part.columns.end; ++column) {
      Estimate& sum = sums(row - part.rows.begin, column - part.columns.begin);
      if (a.values.columns() > 0) {
        sum =
            scaled(scaled(sum, a.factors(row, 0, part.matrix)), b.factors(0, column, part.matrix));
      }
      sum = finish(sum, row, column);
    }
  }
}

/// The interval in which the largest magnitude among some results lies.
class AmaxBound {
 public:
  void include(Estimate result) {
    is_nan_ |= std::isnan(result.value);
    const double error = result.error < HUGE_VAL ? result.error : 0;
    low_ = std::fmax(low_, std::fabs(result.value) - error);
    high_ = std::fmax(high_, std::fabs(result.value) + error);
  }

  [[nodiscard]] bool accepts(float amax) const {
    if (is_nan_) return std::isnan(amax);
    return static_cast<float>(low_) <= amax && amax <= static_cast<float>(high_);
  }

  [[nodiscard]] std::string text() const {
    return is_nan_ ? "NaN" : "from " + to_text(low_) + " to " + to_text(high_);
  }

 private:
  bool is_nan_ = false;
  double low_ = 0;
  double high_ = 0;
};

/// Checks E, part by part, against results that its scale has yet to multiply.
class OutputCheck {
 public:
  OutputCheck(const HostMatrix<double>& e, ElementType type, double scale)
      : comparison_(e, type), scale_(scale) {}

  void check(const Part& part, const HostMatrix<Estimate>& results) {
    for (Index row = 0; row < results.rows(); ++row) {
      for (Index column = 0; column < results.columns(); ++column) {
        amax_.include(results(row, column));
        comparison_.check(part.rows.begin + row, part.columns.begin + column, part.matrix,
                          scaled(results(row, column), scale_));
      }
    }
  }

  /// On `amax` too, unless it is null.
  [[nodiscard]] Verdict verdict(const float* amax) const {
    Verdict verdict = comparison_.verdict();
    if (!verdict.ok() || amax == nullptr || amax_.accepts(*amax)) return verdict;
    return {false, "amax is " + to_text(*amax) + ", but should be " + amax_.text()};
  }

 private:
  Comparison comparison_;
  double scale_;
  AmaxBound amax_;
};

}  // namespace wavetile::reference::detail
