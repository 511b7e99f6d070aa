#pragma once

#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>
#include <wavetile/config.hpp>

namespace wavetile {

/// New codes are only ever added at the end.
enum class StatusCode : std::uint8_t {
  ok,
  invalid_extent,             ///< Extents are negative or disagree.
  invalid_pointer,            ///< Null for a non-empty view, or not aligned to its element.
  invalid_leading_dimension,  ///< Shorter than a row (row-major) or a column (column-major).
  overlap,                    ///< E shares memory with an input.
  too_large,                  ///< A view or the grid of tiles cannot be addressed.
  unsupported_policy,         ///< The policy breaks a rule of this device.
  unsupported_problem,        ///< The policy is valid, but cannot run this problem.
  no_device,
  unsupported_device,   ///< Wavetile, or this binary, has no code for the device.
  runtime_error,        ///< HIP, CUDA or the simulator reported an error.
  workspace_too_small,  ///< The caller's workspace is smaller than `workspace_size` says.
  invalid_batch,   ///< Counts of a batch or of groups are negative or disagree, or a stride is.
  invalid_option,  ///< A field of `Options` has no meaning for this call.
  no_instance,     ///< A registry has no instance with the call's types, layouts and fusion.
  file_error,      ///< A file cannot be read or written.
  invalid_file,    ///< What a file holds is wrong.
};

/// The outcome of a call. A refused call has launched nothing.
class WAVETILE_NODISCARD_TYPE Status {
 public:
  Status() = default;
  Status(StatusCode code, std::string message) : code_(code), message_(std::move(message)) {}

  [[nodiscard]] bool ok() const noexcept { return code_ == StatusCode::ok; }
  [[nodiscard]] StatusCode code() const noexcept { return code_; }

  /// Names the operand, the value and the rule. Empty when `ok()`.
  [[nodiscard]] const std::string& message() const noexcept { return message_; }

 private:
  StatusCode code_ = StatusCode::ok;
  std::string message_;
};

namespace detail {

template <class Part>
void append(std::string& text, const Part& part) {
  if constexpr (std::is_integral_v<Part>) {
    text += std::to_string(part);
  } else {
    text += part;
  }
}

/// Joins strings and integers.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  (append(text, parts), ...);
  return text;
}

template <class... Parts>
Status failure(StatusCode code, const Parts&... parts) {
  return {code, concat(parts...)};
}

}  // namespace detail
}  // namespace wavetile
