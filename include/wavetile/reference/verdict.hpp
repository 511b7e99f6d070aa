#pragma once

#include <cstdio>
#include <string>
#include <utility>
#include <wavetile/reference/estimate.hpp>
#include <wavetile/runtime/status.hpp>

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

/// Of an element of one of `count` matrices.
inline std::string mismatch(const std::string& place, Index count, Index matrix, double actual,
                            Estimate bound) {
  return concat(place, count == 1 ? "" : concat(" of matrix ", matrix), " is ", to_text(actual),
                ", but should be ", to_text(bound.value), " +- ", to_text(bound.error),
                " before rounding");
}

/// Counts the wrong elements, and describes the first.
class Findings {
 public:
  template <class Describe>
  void note(bool is_right, Describe describe) {
    ++count_;
    if (!is_right && wrong_++ == 0) first_wrong_ = describe();
  }

  [[nodiscard]] bool are_clean() const { return wrong_ == 0; }

  [[nodiscard]] Verdict verdict() const {
    if (are_clean()) return {true, concat("all ", count_, " elements match the fp64 reference")};
    return {false, concat(wrong_, " of ", count_, " elements are wrong; ", first_wrong_)};
  }

 private:
  Index count_ = 0;
  Index wrong_ = 0;
  std::string first_wrong_;
};

}  // namespace detail
}  // namespace wavetile::reference
