// Runs `body(memory, index)` for a range of indices, on the host or in a kernel.
#pragma once

#include <cstdint>
#include <wavetile/numeric/codes.hpp>
#include <wavetile/runtime/api.hpp>
#include <wavetile/runtime/memory.hpp>
#include <wavetile/runtime/status.hpp>

namespace wavetile::detail::convert {

struct HostMemory : PlainMemory {
  WAVETILE_HOST_DEVICE static void raise(void* address, std::uint32_t value) {
    store(address, max(load<std::uint32_t>(address), value));
  }
};

class OnHost {
 public:
  template <class Body>
  void for_each(Index count, const Body& body) const {
    for (Index index = 0; index < count; ++index) body(HostMemory{}, index);
  }

  [[nodiscard]] static Status status() { return {}; }
};

/// Runs a body's `count` indices for each matrix of a batch.
template <class Body>
struct OverBatch {
  Body body;
  Index count;

  template <class Memory>
  WAVETILE_HOST_DEVICE void operator()(Memory memory, Index index) const {
    const Index batch = index < count ? 0 : index / count;
    body.of_batch(batch)(memory, index - batch * count);
  }
};

template <class Executor>
struct BatchExecutor {
  Executor& executor;
  Index batches;

  template <class Body>
  void for_each(Index count, const Body& body) const {
    executor.for_each(batches * count, OverBatch<Body>{body, count});
  }
};

inline constexpr int threads_per_workgroup = 256;

template <class Body>
__global__ __launch_bounds__(threads_per_workgroup) void for_each_kernel(const Body body,
                                                                         Index first, Index count) {
  const Index index = first + Index{blockIdx.x} * threads_per_workgroup + threadIdx.x;
  if (index < count) body(DeviceMemory{}, index);
}

/// Launches nothing more after an error.
class OnDevice {
 public:
  OnDevice(Stream stream, const char* action) : stream_(stream), action_(action) {}

  template <class Body>
  void for_each(Index count, const Body& body) {
    constexpr Index per_launch = Index{1} << 31;
    for (Index first = 0; first < count && status_.ok(); first += per_launch) {
      const Index workgroups = ceil_div(min(count - first, per_launch), threads_per_workgroup);
      note(runtime::launch(&for_each_kernel<Body>, static_cast<unsigned>(workgroups),
                           threads_per_workgroup, stream_, body, first, count));
    }
  }

  void note(runtime::Error error) { status_ = runtime::status_of(error, action_); }

  [[nodiscard]] Stream stream() const { return stream_; }
  [[nodiscard]] const Status& status() const { return status_; }

 private:
  Stream stream_;
  const char* action_;
  Status status_;
};

}  // namespace wavetile::detail::convert
