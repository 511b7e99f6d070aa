#pragma once

#include <atomic>
#include <utility>

namespace wavetile::detail {

/// Keeps a value alive until its last copy goes. <memory> would slow down every source file.
template <class T>
class Shared {
 public:
  Shared() = default;
  explicit Shared(T value) : counted_(new Counted{std::move(value)}) {}

  Shared(const Shared& other) noexcept : counted_(other.counted_) {
    if (counted_ != nullptr) ++counted_->owners;
  }
  Shared(Shared&& other) noexcept : counted_(std::exchange(other.counted_, nullptr)) {}

  Shared& operator=(Shared other) noexcept {
    std::swap(counted_, other.counted_);
    return *this;
  }

  ~Shared() {
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDelete): it cannot follow the count
    if (counted_ != nullptr && --counted_->owners == 0) delete counted_;
  }

 private:
  struct Counted {
    T value;
    std::atomic<int> owners = 1;
  };

  Counted* counted_ = nullptr;
};

}  // namespace wavetile::detail
