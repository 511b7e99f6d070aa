// One case: verify both sides, then time them in alternating rounds on the same data.
#pragma once

#include <benchmark/benchmark.h>

#include <algorithm>
#include <string>
#include <vector>

#include "operands.hpp"

#if WAVETILE_CUDA
#include "cublaslt.hpp"
#endif

namespace wavetile::bench {

inline constexpr int rounds = 15;
/// Set by a case that fails, so that the program's exit status can tell.
inline bool has_failed = false;

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

inline double median_seconds(const Batch& batch) {
  std::vector<double> seconds(5);
  for (double& value : seconds) value = batch.seconds_per_call();
  return median(seconds);
}

template <class Chunk>
__global__ void copy(Chunk* to, const Chunk* from) {
  const std::size_t index = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  to[index] = from[index];
}

/// Bytes read and written in a second by a large copy. A kernel beats the runtime's own memcpy.
inline double copy_bandwidth() {
  static const double bandwidth = [] {
    constexpr unsigned chunks = 1U << 25;
    const auto from = normal_values<float>(Index{4} * chunks, 0);
    DeviceBuffer<float4> to(chunks);
    const Batch batch(4, [&](int) {
      copy<<<chunks / 256, 256, 0, stream()>>>(to.data(),
                                               reinterpret_cast<const float4*>(from.data()));
    });
    return 2.0 * chunks * sizeof(float4) / median_seconds(batch);
  }();
  return bandwidth;
}

template <class T>
void run_wavetile(const Case& shape, Operands<T>& operands) {
  const auto [m, n, k, b_layout, is_fused] = shape;
  const auto a = row_major(operands.a.data(), m, k);
  const auto e = row_major(operands.e.data(), m, n);
  const Options options{.stream = stream()};
  if (is_fused) {
    const auto epilogue =
        fuse(Gelu{}, row_major(operands.d0.data(), m, n), row_major(operands.d1.data(), m, n));
    require(gemm(a, row_major(operands.b.data(), k, n), e, epilogue, options));
  } else {
    require(gemm(a, col_major(operands.b.data(), k, n), e, options));
  }
}

/// Sets of operands that together overflow the cache, so that no call finds its inputs there.
template <class T>
class Rotation {
 public:
  explicit Rotation(const Case& shape) {
    constexpr std::size_t past_the_cache = std::size_t{300} << 20;
    do {
      sets_.emplace_back(shape, sets_.size());
    } while (sets_.size() * sets_.front().bytes() < past_the_cache);
  }

  Operands<T>& front() { return sets_.front(); }

  template <class Enqueue>
  Batch batch(Enqueue enqueue) {
    const auto count = static_cast<int>(sets_.size());
    return Batch(detail::round_up(8, count), [&](int call) { enqueue(sets_[call % count]); });
  }

 private:
  std::vector<Operands<T>> sets_;
};

template <class T>
void measure(benchmark::State& state, const Case& shape) {
  Rotation<T> rotation(shape);
  Operands<T>& first = rotation.front();
  first.poison_result();
  run_wavetile(shape, first);
  require_right_result("Wavetile", shape, first);
  const Batch ours = rotation.batch([&](Operands<T>& operands) { run_wavetile(shape, operands); });

#if WAVETILE_CUDA
  Peer<T> peer(shape, [&](auto enqueue) { return median_seconds(rotation.batch(enqueue)); });
  first.poison_result();
  peer.run(first);
  require_right_result(Peer<T>::name, shape, first, Peer<T>::product_rounding);
  const Batch theirs = rotation.batch([&](Operands<T>& operands) { peer.run(operands); });
  std::vector<double> their_seconds;
#endif

  std::vector<double> our_seconds;
  for ([[maybe_unused]] auto round : state) {
    our_seconds.push_back(ours.seconds_per_call());
    state.SetIterationTime(our_seconds.back());
#if WAVETILE_CUDA
    their_seconds.push_back(theirs.seconds_per_call());
#endif
  }

  const double seconds = median(our_seconds);
  state.counters["us"] = seconds * 1e6;
  state.counters["TFLOP/s"] = 2e-12 * static_cast<double>(shape.m * shape.n * shape.k) / seconds;
#if WAVETILE_CUDA
  state.counters["peer_us"] = median(their_seconds) * 1e6;
  state.counters["speedup"] = median(their_seconds) / seconds;
  if (shape.is_fused) {
    const double pass = median_seconds(
        rotation.batch([&](Operands<T>& operands) { peer.run_elementwise(operands); }));
    state.counters["helper/copy"] =
        4.0 * static_cast<double>(first.e.size() * sizeof(T)) / pass / copy_bandwidth();
  }
#endif
}

template <class T>
void add_case(const std::string& group, const Case& shape) {
  const std::string name = detail::concat(group, "/", name_of(detail::element_type_of<T>), "/",
                                          shape.m, "x", shape.n, "x", shape.k);
  const auto run = [shape](benchmark::State& state) {
    try {
      measure<T>(state, shape);
    } catch (const std::runtime_error& error) {
      has_failed = true;
      state.SkipWithError(error.what());
    }
  };
  benchmark::RegisterBenchmark(name.c_str(), run)
      ->UseManualTime()
      ->Iterations(rounds)
      ->Unit(benchmark::kMicrosecond);
}

}  // namespace wavetile::bench
