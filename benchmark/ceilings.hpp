// What the machine allows at best: the memory's bandwidth, and the cost of a launch.
#pragma once

#include <chrono>

#include "harness/operands.hpp"

namespace wavetile::bench {

template <class Chunk>
__global__ void copy(Chunk* to, const Chunk* from) {
  const std::size_t index = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  detail::runtime::let_next_kernel_start();
  detail::runtime::wait_for_earlier_kernels();
  to[index] = from[index];
}

/// In whole workgroups, which leaves out less than 4 KiB.
inline Status copy_bytes(void* to, const void* from, Index bytes, Stream stream) {
  constexpr int threads = 256;
  const auto workgroups = static_cast<unsigned>(bytes / (threads * sizeof(float4)));
  return detail::runtime::status_of(
      detail::runtime::launch_early(&copy<float4>, workgroups, threads, stream,
                                    static_cast<float4*>(to), static_cast<const float4*>(from)),
      "copy");
}

/// Bytes read and written in a second by a large copy. A kernel beats the runtime's own memcpy.
inline double copy_bandwidth() {
  static const double bandwidth = [] {
    constexpr unsigned chunks = 1U << 25;
    // Its A and its E hold that many 16-byte chunks.
    const Operands operands({{}, {Index{chunks} / 8, 64, 64}});
    const auto watch = operands.stopwatch([](const Arguments& set, Stream stream) {
      return copy_bytes(const_cast<void*>(set.e.data), set.a.values.data, chunks * sizeof(float4),
                        stream);
    });
    return 2.0 * chunks * sizeof(float4) / watch->median_seconds(3);
  }();
  return bandwidth;
}

/// What `enqueue(stream)` costs the calling thread, while the stream's queue has room.
template <class Enqueue>
double host_seconds(int calls, Enqueue enqueue) {
  std::vector<double> seconds(calls);
  for (double& value : seconds) {
    const auto start = std::chrono::steady_clock::now();
    require(enqueue(Stream{}));
    value = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  require(synchronize());
  return median(seconds);
}

template <class Unused>
__global__ void do_nothing(int /*unused*/) {}

/// The part of that which is the runtime's own.
inline double empty_launch_seconds() {
  return host_seconds(101, [](Stream stream) {
    return detail::runtime::launch(&do_nothing<void>, 1, 1, stream, 0);
  });
}

}  // namespace wavetile::bench
