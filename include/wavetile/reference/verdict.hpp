#pragma once

#include <cstdio>
#include <string>
#include <utility>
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

}  // namespace detail
}  // namespace wavetile::reference
