// One sum, term by term. The bound of `dot_product` takes every partial sum to be as large as all
// magnitudes together. This one looks at how large they get, and at what the data lose.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>
#include <wavetile/reference/product.hpp>

namespace wavetile::reference::detail {

/// The orders of summation that a bound allows for. Trying all takes a hundred times as long.
enum class Orders : std::uint8_t { usual, all };

class CloseBound {
 public:
  /// Of the element at `row` and `column` of E.
  CloseBound(const HostOperand& a, const HostOperand& b, const Part& part, Index row, Index column,
             const Arithmetic& arithmetic)
      : arithmetic_(arithmetic) {
    terms_.reserve(static_cast<std::size_t>(part.depth.length()));
    for (Index k = part.depth.begin; k < part.depth.end; ++k) {
      const double x = a.values(row, k, part.matrix);
      const double y = b.values(k, column, part.matrix);
      const Term term{arithmetic.a.value_of(x), arithmetic.b.value_of(y),
                      a.block_scale(row, k, part.matrix) * b.block_scale(k, column, part.matrix)};
      terms_.push_back(term);
      sum_ += term.value();
      magnitude_ += std::fabs(term.value());
      squares_ += term.value() * term.value();
      factors_ += std::fabs(x) + std::fabs(y);
      doubt_ += std::fabs(term.scale) *
                (arithmetic.a.doubt_of(x) * std::fabs(y) + std::fabs(x) * arithmetic.b.doubt_of(y));
      doubt_ += arithmetic.a.slack_of(x * a.block_scale(row, k, part.matrix)) *
                    std::fabs(y * b.block_scale(k, column, part.matrix)) +
                arithmetic.b.slack_of(y * b.block_scale(k, column, part.matrix)) *
                    std::fabs(x * a.block_scale(row, k, part.matrix));
    }
  }

  [[nodiscard]] Estimate estimate(Orders orders) const {
    if (arithmetic_.sums != ElementType::fp32)
      return arithmetic_.dot_product(sum_, magnitude_, depth());
    const double loss = doubt_ + loss_of_mode() + loss_of_unit(orders);
    double drift = drift_of_lanes(1, 1, loss);
    if (orders == Orders::all) {
      for (const std::size_t lanes : {2, 3, 4, 8, 16, 32, 64}) {
        for (const std::size_t run : {1, 2, 4, 8, 16, 24, 32, 48, 64, 96, 128, 256})
          drift = std::fmax(drift, drift_of_lanes(lanes, run, loss));
      }
    }
    // Six small products stand for each term, of which a matrix unit adds at least eight at once.
    if (arithmetic_.math == Math::split_bf16) drift *= 2;
    return {sum_, close_dot_product(sum_, magnitude_, depth(), drift).error + loss};
  }

 private:
  static constexpr std::size_t group = Fp8UnitLoss::group;

  struct Term {
    double a;
    double b;
    double scale;

    [[nodiscard]] double value() const { return a * b * scale; }
  };

  [[nodiscard]] Index depth() const { return static_cast<Index>(terms_.size()); }

  /// K is dealt to `lanes` sums in turn, `run` terms at a time. Signs that alternate at that rate
  /// let each lane grow, though the total does not.
  [[nodiscard]] double drift_of_lanes(std::size_t lanes, std::size_t run, double loss) const {
    double drift = 0;
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      RunningSum sum;
      Index count = 0;
      for (std::size_t first = lane * run; first < terms_.size(); first += lanes * run) {
        for (std::size_t k = first; k < std::min(first + run, terms_.size()); ++k, ++count)
          sum.add(terms_[k].value());
      }
      drift += rounding_drift(sum.range() + loss, count);
    }
    return drift;
  }

  [[nodiscard]] double loss_of_mode() const {
    if (arithmetic_.math != Math::tf32) return mode_loss(arithmetic_.math, magnitude_, factors_);
    return loss_of_tf32(&Term::a, &Term::b) + loss_of_tf32(&Term::b, &Term::a) +
           0x1p-20 * magnitude_ + mode_loss(Math::tf32, 0, factors_);
  }

  /// What one operand loses by being cut off, or rounded with ties going either way.
  [[nodiscard]] double loss_of_tf32(double Term::* cut, double Term::* other) const {
    constexpr int dropped = 52 - 10;
    constexpr std::uint64_t half = std::uint64_t{1} << (dropped - 1);
    RunningSum toward_zero;
    RunningSum ties_away;
    RunningSum ties_to_even;
    for (const Term& term : terms_) {
      const auto bits = std::bit_cast<std::uint64_t>(term.*cut);
      const auto loss = [&](std::uint64_t carry) {
        const auto kept = std::bit_cast<double>((bits + carry) >> dropped << dropped);
        return (term.*cut - kept) * term.*other;
      };
      toward_zero.add(loss(0));
      ties_away.add(loss(half));
      ties_to_even.add(loss(half - 1 + (bits >> dropped & 1)));
    }
    return std::max({toward_zero.range(), ties_away.range(), ties_to_even.range()});
  }

  [[nodiscard]] double loss_of_unit(Orders orders) const {
    if (arithmetic_.unit == CuttingUnit::none) return 0;
    if (arithmetic_.unit == CuttingUnit::gfx950) {
      // rocRoller allows 32.5 sqrt(k) ulp of the result, which its own tests have passed by 19%.
      const double typical = std::fmax(std::fabs(sum_), std::sqrt(squares_));
      return loss_of_runs(1, 0) + 40 * std::sqrt(static_cast<double>(depth())) * ulp * typical;
    }
    constexpr std::size_t promoted = 4;
    const bool is_fast = arithmetic_.math == Math::fast_accumulate;
    const std::size_t whole = terms_.size() / group + 1;
    double loss = loss_of_runs(is_fast ? whole : promoted, 0);
    if (orders == Orders::usual) return loss;
    for (std::size_t groups = 1; groups <= promoted; ++groups) {
      for (std::size_t start = 0; start < groups; ++start)
        loss = std::fmax(loss, loss_of_runs(groups, start));
    }
    if (!is_fast) return loss;
    // A split starts a run anywhere. That from the lowest or the highest partial sum grows most.
    for (std::size_t groups = 2 * promoted; groups < whole; groups *= 2)
      loss = std::fmax(loss, loss_of_runs(groups, 0));
    return std::max({loss, loss_of_runs(whole, peak(1)), loss_of_runs(whole, peak(-1))});
  }

  /// The number of groups after which the partial sum, times `sign`, is largest.
  [[nodiscard]] std::size_t peak(double sign) const {
    std::size_t groups = 0;
    double sum = 0;
    double highest = 0;
    for (std::size_t k = 1; k <= terms_.size(); ++k) {
      sum += sign * terms_[k - 1].value();
      if (k % group != 0 || sum <= highest) continue;
      highest = sum;
      groups = k / group;
    }
    return groups;
  }

  /// Does what `Fp8UnitLoss` only bounds, with a sum that starts afresh at group `start` and every
  /// `groups` from there. A kernel's groups may be shifted against these, so this allows twice the
  /// loss that added up, four deviations of that which cancelled, and one group's worth.
  [[nodiscard]] double loss_of_runs(std::size_t groups, std::size_t start) const {
    RunningSum losses;
    double squares = 0;
    double coarsest = 0;
    double running = 0;
    for (std::size_t first = 0; first < terms_.size(); first += group) {
      const double scale = terms_[first].scale;
      if (first / group % groups == start || (first > 0 && scale != terms_[first - 1].scale))
        running = 0;
      const auto [next, loss, step] = add_group(running, first);
      running = next;
      losses.add(loss * scale);
      squares += (loss * loss + step * step) * scale * scale;
      coarsest = std::fmax(coarsest, std::fabs(step * scale));
    }
    return 2 * losses.range() + 4 * std::sqrt(squares) + 16 * coarsest;
  }

  struct CutSum {
    double value;
    double loss;
    double step;  ///< The last bit that was kept.
  };

  [[nodiscard]] CutSum add_group(double running, std::size_t first) const {
    const std::size_t end = std::min(first + group, terms_.size());
    double top = leading_bit_of(running);
    for (std::size_t k = first; k < end; ++k) {
      top = std::max(top, leading_bit_of(arithmetic_.a.nominal_of(terms_[k].a)) *
                              leading_bit_of(arithmetic_.b.nominal_of(terms_[k].b)));
    }
    if (top == 0) return {0, 0, 0};
    const auto cut = [](double value, double step) { return std::trunc(value / step) * step; };
    double exact = running;
    double sum = cut(running, 0x1p-13 * top);
    for (std::size_t k = first; k < end; ++k) {
      exact += terms_[k].a * terms_[k].b;
      sum += cut(terms_[k].a * terms_[k].b, 0x1p-13 * top);
    }
    const double step = 0x1p-13 * std::max(top, leading_bit_of(sum));
    return {cut(sum, step), exact - cut(sum, step), step};
  }

  Arithmetic arithmetic_;
  std::vector<Term> terms_;
  double sum_ = 0;
  double magnitude_ = 0;
  double squares_ = 0;
  double factors_ = 0;
  double doubt_ = 0;
};

}  // namespace wavetile::reference::detail
