// Compares E and amax with what they must hold.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <vector>
#include <wavetile/reference/scaling.hpp>
#include <wavetile/reference/verdict.hpp>

namespace wavetile::reference::detail {

struct Interval {
  double low;
  double high;
};

inline bool accepts_as(ElementType type, Estimate bound, double actual) {
  return wavetile::detail::visit_type(
      type, [&]<class T>(T) { return accepts(bound, nearest<T>(actual)); });
}

/// An output as it lies in memory.
struct StoredOutput {
  HostOperand matrix;
  /// Where each row of results is, or -1, if it is scattered.
  std::vector<Index> rows{};
  wavetile::detail::Name name = "E";

  [[nodiscard]] Index row_of(Index row) const {
    return rows.empty() ? row : rows[static_cast<std::size_t>(row)];
  }
};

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

  [[nodiscard]] Interval range() const {
    return is_nan_ ? Interval{NAN, NAN} : Interval{low_, high_};
  }

  [[nodiscard]] std::string text() const {
    return is_nan_ ? "NaN" : "from " + to_text(low_) + " to " + to_text(high_);
  }

 private:
  bool is_nan_ = false;
  double low_ = 0;
  double high_ = 0;
};

/// Checks E part by part. Every element must meet its own bound. Then the whole part is searched
/// for those that use most of it, and they must meet the close bound too.
class OutputCheck {
 public:
  OutputCheck(StoredOutput e, ElementType type, double scale, std::optional<float> amax = {})
      : e_(std::move(e)), type_(type), scale_(scale), amax_(amax) {}

  void check(const ExpectedPart& expected) {
    const Part& part = expected.part();
    const Index count = part.rows.length() * part.columns.length();
    const Index stretch = std::clamp<Index>(count / fewest_suspects, 1, longest_stretch);
    std::vector<Ranked> suspects(static_cast<std::size_t>(count / stretch + 1));
    Ranked largest;
    Index index = 0;
    for (Index row = part.rows.begin; row < part.rows.end; ++row) {
      for (Index column = part.columns.begin; column < part.columns.end; ++column, ++index) {
        const Place place{row, column, part.matrix};
        const Estimate result = expected(row, column);
        amax_bound_.include(result);
        if (std::isfinite(result.value)) largest.offer(place, std::fabs(result.value));
        if (!is_stored(place)) continue;
        const Estimate bound = as_stored(result, place);
        findings_.note(is_within(bound, place), [&] { return describe(place, bound); });
        if (!std::isfinite(bound.value)) continue;
        suspects[static_cast<std::size_t>(index / stretch)].offer(place, share_of(bound, place));
      }
    }
    for (const Ranked& suspect : suspects) {
      if (suspect.rank > expected.least_close_share()) check_closely(expected, suspect.place);
    }
    if (amax_ && largest.rank > 0) raise_amax_bound(expected, largest.place);
  }

  [[nodiscard]] Verdict verdict() const {
    if (!findings_.are_clean()) return findings_.verdict();
    if (!stray_.empty()) return {false, "the errors are more than rounding explains; " + stray_};
    if (amax_ && !amax_bound_.accepts(*amax_)) {
      return {false, "amax is " + to_text(*amax_) + ", but should be " + amax_bound_.text()};
    }
    return findings_.verdict();
  }

 private:
  // One suspect comes from each stretch of a part, so that no region can hide another.
  static constexpr Index fewest_suspects = 32;
  static constexpr Index longest_stretch = 4096;

  struct Place {
    Index row;
    Index column;
    Index matrix;
  };

  /// The place with the highest rank so far.
  struct Ranked {
    Place place{};
    double rank = 0;

    void offer(const Place& other, double its_rank) {
      if (its_rank > rank) *this = {other, its_rank};
    }
  };

  [[nodiscard]] double actual(const Place& at) const {
    return e_.matrix.values(e_.row_of(at.row), at.column, at.matrix);
  }

  [[nodiscard]] double block_scale(const Place& at) const {
    return e_.matrix.block_scale(e_.row_of(at.row), at.column, at.matrix);
  }

  /// Under a scale that is NaN, any element will do.
  [[nodiscard]] bool is_stored(const Place& at) const {
    return e_.row_of(at.row) >= 0 && !std::isnan(block_scale(at));
  }

  [[nodiscard]] Estimate as_stored(Estimate result, const Place& at) const {
    return scaled(scaled(result, scale_), 1 / block_scale(at));
  }

  [[nodiscard]] bool is_within(Estimate bound, const Place& place) const {
    return accepts_as(type_, bound, actual(place));
  }

  /// How much of the bound an element uses, beyond what the rounding to E's type accounts for.
  [[nodiscard]] double share_of(Estimate bound, const Place& place) const {
    const double nearest = wavetile::detail::visit_type(
        type_, [&]<class T>(T) { return static_cast<double>(detail::nearest<T>(bound.value)); });
    if (actual(place) == nearest) return 0;
    return std::fabs((actual(place) + nearest) / 2 - bound.value) / bound.error;
  }

  void check_closely(const ExpectedPart& expected, const Place& place) {
    if (!findings_.are_clean() || !stray_.empty()) return;
    const auto passes = [&](Estimate result) { return is_within(as_stored(result, place), place); };
    const Estimate result = expected.closely(place.row, place.column, passes);
    if (!passes(result)) stray_ = describe(place, as_stored(result, place));
  }

  void raise_amax_bound(const ExpectedPart& expected, const Place& place) {
    amax_bound_.include(expected.closely(place.row, place.column, [&](Estimate result) {
      return amax_ >= static_cast<float>(std::fabs(result.value) - result.error);
    }));
  }

  [[nodiscard]] std::string describe(const Place& at, Estimate bound) const {
    return mismatch(concat(e_.name, "(", at.row, ", ", at.column, ")"), e_.matrix.values.count(),
                    at.matrix, actual(at), bound);
  }

  StoredOutput e_;
  ElementType type_;
  double scale_;
  std::optional<float> amax_;
  AmaxBound amax_bound_;
  Findings findings_;
  std::string stray_;
};

}  // namespace wavetile::reference::detail
