#pragma once

#include <cstddef>
#include <cstdint>
#include <wavetile/utility.hpp>

namespace wavetile {

/// Device memory that a call may overwrite, at any alignment. `workspace_size` says how much.
struct Workspace {
  void* pointer = nullptr;
  std::size_t bytes = 0;
};

namespace detail {

/// Hands out parts of a workspace. Given none, it only counts.
class Carver {
 public:
  explicit Carver(void* workspace) : start_(reinterpret_cast<std::uintptr_t>(workspace)) {}

  void* take(Index bytes) {
    // While counting, parts still need an address that is not null.
    const std::uintptr_t part = round_up(max<std::uintptr_t>(start_, 1), alignment) + used_;
    used_ += round_up(static_cast<std::size_t>(bytes), alignment);
    return reinterpret_cast<void*>(part);  // NOLINT(performance-no-int-to-ptr)
  }

  /// With room to align the start.
  [[nodiscard]] std::size_t bytes() const { return used_ == 0 ? 0 : used_ + alignment; }

 private:
  static constexpr std::size_t alignment = 256;
  std::uintptr_t start_;
  std::size_t used_ = 0;
};

}  // namespace detail
}  // namespace wavetile
