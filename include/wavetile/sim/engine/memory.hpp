// The simulated device's global memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace wavetile::sim::detail {

/// Address space whose pages come into being when touched. Null if there is no room.
std::byte* map_sparse(std::size_t bytes);
void unmap(std::byte* start, std::size_t bytes);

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
