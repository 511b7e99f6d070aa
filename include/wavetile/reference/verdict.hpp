#pragma once

#include <cstdio>
#include <string>
#include <utility>
#include <wavetile/core/status.hpp>
#include <wavetile/reference/estimate.hpp>
#include <wavetile/reference/host_matrix.hpp>

namespace wavetile::reference {

/// What a comparison with the reference found.
class Verdict {
 public:
  Verdict(bool is_right, std::string message) : is_right_(is_right), message_(std::move(message)) {}

  [[nodiscard]] bool ok() const noexcept { return is_right_; }

  /// How many elements were checked, or how many are wrong and the first of them.
  [[nodiscard]] const std::string& message() const noexcept { return message_; }

 private:
  bool is_right_;
  std::string message_;
};

namespace detail {

using wavetile::detail::concat;

inline std::string to_text(double value) {
  char text[32];
  std::snprintf(text, sizeof text, "%.9g", value);
  return text;
}

/// Counts the wrong elements of an E of `type`, and remembers the first.
class Comparison {
 public:
  Comparison(const HostMatrix<double>& actual, ElementType type) : actual_(actual), type_(type) {}

  void check(Index row, Index column, Index matrix, Estimate bound) {
    ++count_;
    const double value = actual_(row, column, matrix);
    const bool is_right = wavetile::detail::visit_type(type_, [&]<class T>(T) {
      return accepts(bound, static_cast<T>(static_cast<float>(value)));
    });
    if (is_right || wrong_++ > 0) return;
    first_ = concat("E(", row, ", ", column, ")",
                    actual_.count() == 1 ? "" : concat(" of matrix ", matrix), " is ",
                    to_text(value), ", but should be ", to_text(bound.value), " +- ",
                    to_text(bound.error), " before rounding");
  }

  [[nodiscard]] Verdict verdict() const {
    if (wrong_ == 0) return {true, concat("all ", count_, " elements match the fp64 reference")};
    return {false, concat(wrong_, " of ", count_, " elements are wrong; ", first_)};
  }

 private:
  const HostMatrix<double>& actual_;
  ElementType type_;
  Index count_ = 0;
  Index wrong_ = 0;
  std::string first_;
};

}  // namespace detail
}  // namespace wavetile::reference
