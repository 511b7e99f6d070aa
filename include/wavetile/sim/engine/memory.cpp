#include "memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <new>
#include <thread>
#include <wavetile/sim/engine.hpp>

namespace wavetile::sim::detail {
namespace {

/// Larger allocations are sparse and start as zeros. Smaller ones start as NaNs.
constexpr std::size_t largest_dense_bytes = std::size_t{256} << 20;
constexpr std::align_val_t alignment{256};

struct Heap {
  std::mutex mutex;
  std::map<std::uintptr_t, std::size_t> sizes;
  /// By their number of lanes.
  std::multimap<std::size_t, std::byte*> spare_stacks;
};

// Never destroyed, so that users' static buffers can be freed at exit.
Heap& heap() {
  static Heap& instance = *new Heap;
  return instance;
}

/// Address space whose pages come into being when touched. Null if there is no room.
std::byte* map_sparse(std::size_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return nullptr;
#ifdef MADV_NOHUGEPAGE
  madvise(start, bytes, MADV_NOHUGEPAGE);
#endif
  return static_cast<std::byte*>(start);
}

}  // namespace

Stacks::Stacks(std::size_t count) : count_(count) {
  const std::scoped_lock lock(heap().mutex);
  const auto spare = heap().spare_stacks.extract(count);
  start_ = spare.empty() ? map_sparse(count * bytes_each) : spare.mapped();
}

Stacks::~Stacks() {
  static const unsigned cores = std::thread::hardware_concurrency();
  if (start_ == nullptr) return;
  const std::scoped_lock lock(heap().mutex);
  if (heap().spare_stacks.count(count_) < cores) {
    heap().spare_stacks.emplace(count_, start_);
  } else {
    munmap(start_, count_ * bytes_each);
  }
}

void* allocate(std::size_t bytes) {
  const bool is_dense = bytes <= largest_dense_bytes;
  void* start = is_dense ? operator new(bytes, alignment, std::nothrow) : map_sparse(bytes);
  if (start == nullptr) return nullptr;
  if (is_dense) std::memset(start, 0xff, bytes);
  const std::scoped_lock lock(heap().mutex);
  heap().sizes.emplace(reinterpret_cast<std::uintptr_t>(start), bytes);
  return start;
}

bool release(void* pointer) {
  const std::scoped_lock lock(heap().mutex);
  const auto entry = heap().sizes.extract(reinterpret_cast<std::uintptr_t>(pointer));
  if (entry.empty()) return false;
  if (entry.mapped() <= largest_dense_bytes) {
    operator delete(pointer, alignment);
  } else {
    munmap(pointer, entry.mapped());
  }
  return true;
}

bool is_allocated(const void* pointer, std::size_t bytes) {
  return AllocationMap().nearest(pointer).holds(pointer, bytes);
}

AllocationMap::AllocationMap() {
  const std::scoped_lock lock(heap().mutex);
  for (const auto& [start, bytes] : heap().sizes) sorted_.push_back({start, bytes});
}

Allocation AllocationMap::nearest(const void* address) const {
  const auto after = std::ranges::upper_bound(sorted_, reinterpret_cast<std::uintptr_t>(address),
                                              {}, &Allocation::start);
  return after == sorted_.begin() ? Allocation{} : *(after - 1);
}

}  // namespace wavetile::sim::detail
