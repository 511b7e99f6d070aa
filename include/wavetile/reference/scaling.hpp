// From the product to what E must hold: the scales around the functor.
#pragma once

#include <cmath>
#include <functional>
#include <utility>
#include <vector>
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
  /// The scaled product, and for a gated B that of up.
  using Sums = wavetile::detail::Array<Estimate, 2>;
  /// The functor's result, given those, the row and the column.
  using Finish = std::function<Estimate(Sums, Index, Index)>;

  /// What `multiply` gave for a B, which like A must outlive the part.
  struct Branch {
    HostMatrix<Estimate> sums;
    const HostOperand* b;
  };

  ExpectedPart(const std::vector<Branch>& branches, const HostOperand& a, const Part& part,
               const Arithmetic& arithmetic, Finish finish)
      : results_(part.rows.length(), part.columns.length()),
        a_(&a),
        part_(part),
        arithmetic_(arithmetic),
        finish_(std::move(finish)) {
    for (const Branch& branch : branches) b_.push_back(branch.b);
    for (Index row = 0; row < results_.rows(); ++row) {
      for (Index column = 0; column < results_.columns(); ++column) {
        results_(row, column) =
            finished(part.rows.begin + row, part.columns.begin + column,
                     [&](std::size_t branch) { return branches[branch].sums(row, column); });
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
    std::vector<CloseBound> bounds;
    bounds.reserve(b_.size());
    for (const HostOperand* b : b_) bounds.emplace_back(*a_, *b, part_, row, column, arithmetic_);
    const auto for_orders = [&](Orders orders) {
      return finished(row, column,
                      [&](std::size_t branch) { return bounds[branch].estimate(orders); });
    };
    const Estimate usual = for_orders(Orders::usual);
    return enough(usual) ? usual : for_orders(Orders::all);
  }

  /// The close bound is at least this share of the other, whatever the data.
  [[nodiscard]] double least_close_share() const {
    if (arithmetic_.unit != CuttingUnit::none || arithmetic_.cuts_floats()) return 0;
    return 1 / std::sqrt(static_cast<double>(part_.depth.length() + 2));
  }

 private:
  template <class SumOf>
  [[nodiscard]] Estimate finished(Index row, Index column, SumOf sum_of) const {
    Sums sums{};
    for (std::size_t branch = 0; branch < b_.size(); ++branch) {
      Estimate& sum = sums.items[branch] = sum_of(branch);
      if (a_->values.columns() == 0) continue;
      sum = scaled(sum, a_->factors(row, 0, part_.matrix),
                   b_[branch]->factors(0, column, part_.matrix));
    }
    return finish_(sums, row, column);
  }

  HostMatrix<Estimate> results_;
  const HostOperand* a_;
  std::vector<const HostOperand*> b_;
  Part part_;
  Arithmetic arithmetic_;
  Finish finish_;
};

}  // namespace wavetile::reference::detail
