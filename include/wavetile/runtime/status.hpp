#pragma once

#include <cstdint>
#include <cstdio>
#include <initializer_list>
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
  WAVETILE_COLD Status(StatusCode code, std::string message)
      : failure_(new Failure{code, std::move(message)}) {}

  Status(const Status& other)
      : failure_(other.failure_ == nullptr ? nullptr : copy(*other.failure_)) {}
  Status(Status&& other) noexcept : failure_(std::exchange(other.failure_, nullptr)) {}

  Status& operator=(Status other) noexcept {
    std::swap(failure_, other.failure_);
    return *this;
  }

  ~Status() {
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDelete): it misreads results of lambdas
    if (failure_ != nullptr) destroy(failure_);
  }

  [[nodiscard]] bool ok() const noexcept { return code() == StatusCode::ok; }
  [[nodiscard]] StatusCode code() const noexcept {
    return failure_ == nullptr ? StatusCode::ok : failure_->code;
  }

  /// Names the operand, the value and the rule. Empty when `ok()`.
  [[nodiscard]] const std::string& message() const noexcept {
    static const std::string none;
    return failure_ == nullptr ? none : failure_->message;
  }

 private:
  // A call passes through dozens of these. With a string in each, they would be most of the host
  // code that every source file compiles. <memory> would cost as much.
  struct Failure {
    StatusCode code;
    std::string message;
  };

  WAVETILE_COLD static Failure* copy(const Failure& failure) { return new Failure(failure); }
  WAVETILE_COLD static void destroy(Failure* failure) noexcept { delete failure; }

  Failure* failure_ = nullptr;
};

namespace detail {

/// An operand's name in a message, such as "D1's scales". It becomes text only on failure.
struct Name {
  const char* text;
  int index = -1;
  const char* part = "";

  constexpr Name(const char* operand, int number = -1) : text(operand), index(number) {}

  [[nodiscard]] constexpr Name with(const char* its_part) const {
    Name name = *this;
    name.part = its_part;
    return name;
  }

  [[nodiscard]] constexpr Name scales() const { return with("'s scales"); }
  [[nodiscard]] constexpr Name zeros() const { return with("'s zeros"); }
};

/// A string, an integer or a name. All messages are then made by one function.
class MessagePart {
 public:
  MessagePart(const char* text) : name_(text) {}
  MessagePart(const Name& name) : name_(name) {}

  template <class Text>
    requires requires(const Text& text) { text.size(); }
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): its size is kept too
  MessagePart(const Text& text) : name_(text.data()), kind_(Kind::counted), number_(text.size()) {}

  template <class Integer>
    requires std::is_integral_v<Integer>
  MessagePart(Integer number)
      : kind_(std::is_signed_v<Integer> ? Kind::signed_number : Kind::number),
        number_(static_cast<unsigned long long>(number)) {}

  // std::to_string would take longer to compile than any check.
  WAVETILE_COLD void append_to(std::string& text) const {
    char digits[24] = "";
    if (kind_ == Kind::number) {
      std::snprintf(digits, sizeof digits, "%llu", number_);
    } else if (kind_ == Kind::signed_number || name_.index >= 0) {
      std::snprintf(digits, sizeof digits, "%lld",
                    kind_ == Kind::name ? name_.index : static_cast<long long>(number_));
    }
    if (kind_ == Kind::counted) {
      text.append(name_.text, number_);
    } else {
      text.append(name_.text).append(digits).append(name_.part);
    }
  }

 private:
  enum class Kind : std::uint8_t { name, counted, number, signed_number };

  Name name_ = "";
  Kind kind_ = Kind::name;
  unsigned long long number_ = 0;
};

WAVETILE_COLD inline std::string joined(std::initializer_list<MessagePart> parts) {
  std::string text;
  for (const MessagePart& part : parts) part.append_to(text);
  return text;
}

/// It cannot throw, which spares each check its code for unwinding.
WAVETILE_COLD inline Status failure_of(StatusCode code,
                                       std::initializer_list<MessagePart> parts) noexcept {
  return {code, joined(parts)};
}

/// Joins strings and integers.
template <class... Parts>
std::string concat(const Parts&... parts) {
  return joined({parts...});
}

template <class... Parts>
// NOLINTNEXTLINE(performance-unnecessary-value-param): texts of all lengths then share an instance
WAVETILE_COLD Status failure(StatusCode code, Parts... parts) noexcept {
  return failure_of(code, {parts...});
}

}  // namespace detail
}  // namespace wavetile
