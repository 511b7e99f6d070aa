// How a call reaches CPU tensors. The simulator faults outside its own allocations, so it gets
// copies.
#pragma once

#include <dlpack/dlpack.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>
#include <wavetile/runtime/api.hpp>

namespace wavetile_torch {

class DeviceAccess {
 public:
  DeviceAccess() = default;
  DeviceAccess(const DeviceAccess&) = delete;
  DeviceAccess& operator=(const DeviceAccess&) = delete;

  ~DeviceAccess() {
    for (void* allocation : allocations_) static_cast<void>(hipFree(allocation));
  }

  [[nodiscard]] wavetile::Status begin(std::span<const DLTensor* const> tensors) {
    std::vector<Region> all;
    for (const DLTensor* tensor : tensors) all.push_back(region_of(*tensor));
    std::ranges::sort(all, {}, &Region::start);
    // Tensors that share memory must also share their copy.
    for (const Region& region : all) {
      if (!regions_.empty() && region.start < regions_.back().end) {
        regions_.back().end = std::max(regions_.back().end, region.end);
      } else if (region.start != region.end) {
        regions_.push_back(region);
      }
    }
    for (Region& region : regions_) {
      // With the same alignment, the library picks the kernel that it would on a GPU. Only a tensor
      // that is mapped from a file can lack even that of its elements.
      const auto place = reinterpret_cast<std::uintptr_t>(region.start);
      const std::size_t shift = place % region.element_bytes == 0 ? place % alignment : 0;
      char* const memory = allocate(shift + region.bytes());
      if (memory == nullptr) return {wavetile::StatusCode::runtime_error, "out of memory"};
      region.copy = memory + shift;
      std::memcpy(region.copy, region.start, region.bytes());
    }
    return {};
  }

  void* scratch(const DLTensor& tensor) { return allocate(region_of(tensor).bytes()); }

  void* address(const DLTensor& tensor, bool is_written) {
    const char* const start = region_of(tensor).start;
    for (Region& region : regions_) {
      if (start < region.start || start >= region.end) continue;
      region.is_written |= is_written;
      return region.copy + (start - region.start);
    }
    return nullptr;
  }

  void end() const {
    for (const Region& region : regions_) {
      if (region.is_written) std::memcpy(region.start, region.copy, region.bytes());
    }
  }

 private:
  static constexpr std::size_t alignment = 256;

  struct Region {
    char* start;
    char* end;
    int element_bytes = 1;
    char* copy = nullptr;
    bool is_written = false;

    [[nodiscard]] std::size_t bytes() const { return end - start; }
  };

  static Region region_of(const DLTensor& tensor) {
    char* const start = static_cast<char*>(tensor.data) + tensor.byte_offset;
    std::int64_t elements = 1;
    for (int axis = 0; axis < tensor.ndim; ++axis) {
      if (tensor.shape[axis] == 0) return {start, start};
      elements += (tensor.shape[axis] - 1) * tensor.strides[axis];
    }
    const int element_bytes = tensor.dtype.bits * tensor.dtype.lanes / 8;
    return {start, start + elements * element_bytes, element_bytes};
  }

  char* allocate(std::size_t bytes) {
    char* memory = nullptr;
    if (hipMalloc(&memory, bytes) == hipSuccess) allocations_.push_back(memory);
    return memory;
  }

  std::vector<Region> regions_;
  std::vector<void*> allocations_;
};

}  // namespace wavetile_torch
