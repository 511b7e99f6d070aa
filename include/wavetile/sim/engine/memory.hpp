// The simulated device's global memory, and its lanes' stacks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace wavetile::sim::detail {

/// Room for the stacks of a workgroup's lanes. It is kept for later launches, since touching fresh
/// pages would take longer than a small kernel.
class Stacks {
 public:
  /// Not a power of two, so that their tops do not all compete for one set of the cache.
  static constexpr std::size_t bytes_each = (std::size_t{256} << 10) + 1088;

  explicit Stacks(std::size_t count);
  Stacks(const Stacks&) = delete;
  Stacks& operator=(const Stacks&) = delete;
  ~Stacks();

  /// Null if there was no room.
  [[nodiscard]] std::byte* data() const { return start_; }

 private:
  std::size_t count_;
  std::byte* start_ = nullptr;
};

struct Allocation {
  std::uintptr_t start = 0;
  std::size_t bytes = 0;

  [[nodiscard]] bool holds(const void* address, std::size_t count) const {
    const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(address) - start;
    return offset <= bytes && count <= bytes - offset;
  }
};

/// The allocations that exist when a launch begins, which lanes can search without a lock.
class AllocationMap {
 public:
  AllocationMap();

  /// The last one that starts at or before `address`, or an empty one.
  [[nodiscard]] Allocation nearest(const void* address) const;

 private:
  std::vector<Allocation> sorted_;
};

}  // namespace wavetile::sim::detail
