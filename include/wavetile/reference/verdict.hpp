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

inline std::string to_text(double value) {
  char text[32];
  std::snprintf(text, sizeof text, "%.9g", value);
  return text;
}

/// Checks each element of `actual`, whose type was `type`, against `expected(row, column)`.
template <class Expected>
Verdict compare(const HostMatrix<double>& actual, ElementType type, Expected expected) {
  using wavetile::detail::concat;
  Index wrong = 0;
  std::string first;
  for (Index row = 0; row < actual.rows(); ++row) {
    for (Index column = 0; column < actual.columns(); ++column) {
      const Estimate bound = expected(row, column);
      const double value = actual(row, column);
      const bool is_right = wavetile::detail::visit_type(type, [&]<class T>(T) {
        return accepts(bound, static_cast<T>(static_cast<float>(value)));
      });
      if (is_right || wrong++ > 0) continue;
      first = concat("E(", row, ", ", column, ") is ", to_text(value), ", but should be ",
                     to_text(bound.value), " +- ", to_text(bound.error), " before rounding");
    }
  }
  const Index count = actual.rows() * actual.columns();
  if (wrong == 0) return {true, concat("all ", count, " elements match the fp64 reference")};
  return {false, concat(wrong, " of ", count, " elements are wrong; ", first)};
}

}  // namespace detail
}  // namespace wavetile::reference
