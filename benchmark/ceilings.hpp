// What the machine allows at best: the memory's bandwidth, and the cost of a launch.
#pragma once

#include <chrono>

#include "harness/operands.hpp"

namespace wavetile::bench {

template <class Chunk>
__global__ void copy(Chunk* to, const Chunk* from) {
  const std::size_t index = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  to[index] = from[index];
}

/// Bytes read and written in a second by a large copy. A kernel beats the runtime's own memcpy.
inline double copy_bandwidth() {
  static const double bandwidth = [] {
    constexpr unsigned chunks = 1U << 25;
    // Its A and its E hold that many 16-byte chunks.
    const Operands operands({{}, {Index{chunks} / 8, 64, 64}});
    const auto watch = operands.stopwatch([](const Arguments& set, Stream stream) {
      return detail::runtime::status_of(
          detail::runtime::launch(&copy<float4>, chunks / 256, 256, stream,
                                  static_cast<float4*>(const_cast<void*>(set.e.data)),
                                  static_cast<const float4*>(set.a.values.data)),
          "copy");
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
