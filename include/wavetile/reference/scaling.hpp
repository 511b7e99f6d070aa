// From the product to what E and amax must hold: the scales around the functor.
#pragma once

#include <cmath>
#include <vector>
#include <wavetile/reference/product.hpp>
#include <wavetile/reference/verdict.hpp>

namespace wavetile::reference::detail {

/// A D times its scale, which the kernel rounds to a float.
inline double scaled_d(const HostOperand& d, Index row, Index column) {
  return static_cast<float>(d.values(row, column) * d.factors(row, column));
}

inline Estimate scaled_product(Estimate sum, const HostOperand& a, const HostOperand& b, Index row,
                               Index column) {
  if (a.values.columns() == 0) return sum;
  return scaled(scaled(sum, a.factors(row, 0)), b.factors(0, column));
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

/// Checks E against `result(row, column)` times `scale`, and `amax` too unless it is null.
template <class Result>
Verdict compare_output(const HostMatrix<double>& e, ElementType type, double scale,
                       const float* amax, const Result& result) {
  AmaxBound bound;
  Verdict verdict = compare(e, type, [&](Index row, Index column) {
    const Estimate unscaled = result(row, column);
    bound.include(unscaled);
    return scaled(unscaled, scale);
  });
  if (!verdict.ok() || amax == nullptr || bound.accepts(*amax)) return verdict;
  return {false, "amax is " + to_text(*amax) + ", but should be " + bound.text()};
}

}  // namespace wavetile::reference::detail
