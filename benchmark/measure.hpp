// One case: verify both sides, then time them in alternating rounds on the same data.
#pragma once

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "check.hpp"
#include "operands.hpp"

#if WAVETILE_CUDA
#include "cublaslt.hpp"
#endif

namespace wavetile::bench {

inline constexpr int rounds = 15;
/// Set by a case that fails, so that the program's exit status can tell.
inline bool has_failed = false;

/// For each group, the peer's time over ours in each of its cases.
inline std::map<std::string, std::vector<double>> speedups;

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

inline double median_seconds(const Graph& graph) {
  std::vector<double> seconds(3);
  for (double& value : seconds) value = graph.seconds_per_call();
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
    const Graph graph(4, [&](int) {
      copy<<<chunks / 256, 256, 0, stream()>>>(to.data(),
                                               reinterpret_cast<const float4*>(from.data()));
    });
    return 2.0 * chunks * sizeof(float4) / median_seconds(graph);
  }();
  return bandwidth;
}

/// Sets of operands that together overflow the cache, so that no call finds its inputs there.
template <class Set>
class Rotation {
 public:
  explicit Rotation(const Case& shape) {
    constexpr std::size_t past_the_cache = std::size_t{200} << 20;
    do {
      sets_.emplace_back(shape, sets_.size());
    } while (sets_.size() * sets_.front().bytes() < past_the_cache);
  }

  Set& front() { return sets_.front(); }

  template <class Enqueue>
  Graph graph(Enqueue enqueue) {
    const auto count = static_cast<int>(sets_.size());
    // Long calls need no company to hide the launch of the graph.
    const Case& shape = front().shape;
    const int least = shape.results() * shape.k > Index{1} << 38 ? 1 : 8;
    return Graph(detail::round_up(least, count), [&](int call) { enqueue(sets_[call % count]); });
  }

 private:
  std::vector<Set> sets_;
};

/// What a call costs the calling thread, while the stream's queue has room.
template <class Call>
double host_seconds(int calls, Call call) {
  std::vector<double> seconds(calls);
  for (double& value : seconds) {
    const auto start = std::chrono::steady_clock::now();
    call();
    value = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  require(synchronize(stream()));
  return median(seconds);
}

template <class Unused>
__global__ void do_nothing() {}

/// The part of that which is the runtime's own.
inline double empty_launch_seconds() {
  return host_seconds(101, [] { do_nothing<void><<<1, 1, 0, stream()>>>(); });
}

inline std::string text_of(const KernelInfo& kernel) {
  const Shape& tile = kernel.policy.tile;
  return detail::concat(tile.m, "x", tile.n, "x", tile.k,
                        kernel.split_k == 1          ? ""
                        : kernel.split_k == stream_k ? " stream-K"
                                                     : detail::concat(" split ", kernel.split_k),
                        kernel.workspace_bytes > 0 ? " workspace" : "");
}

template <class Set>
void measure(benchmark::State& state, [[maybe_unused]] const std::string& group,
             const Case& shape) {
  Rotation<Set> rotation(shape);
  Set& first = rotation.front();
  const KernelInfo kernel = first.with_arguments(
      [](const auto&... arguments) { return kernel_info<Set::math>(arguments...); });
  state.SetLabel(text_of(kernel));
  DeviceBuffer<char> workspace(kernel.workspace_bytes);
  const Options options{.stream = stream(), .workspace = {workspace.data(), workspace.size()}};
  const auto run_wavetile = [&](Set& operands) {
    require(operands.with_arguments(
        [&](const auto&... arguments) { return gemm<Set::math>(arguments..., options); }));
  };
  first.poison_result();
  run_wavetile(first);
  require_right_result("Wavetile", first);
  const Graph ours = rotation.graph(run_wavetile);

#if WAVETILE_CUDA
  Peer<Set> peer(first, [&](auto enqueue) { return median_seconds(rotation.graph(enqueue)); });
  first.poison_result();
  peer.run(first);
  require_right_result(Peer<Set>::name, first, Peer<Set>::product_rounding);
  const Graph theirs = rotation.graph([&](Set& operands) { peer.run(operands); });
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
  state.counters["host_us"] =
      host_seconds(seconds < 5e-4 ? 101 : 9, [&] { run_wavetile(first); }) * 1e6;
  state.counters["TFLOP/s"] = 2e-12 * static_cast<double>(shape.results() * shape.k) / seconds;
  state.counters["GB/s"] = 1e-9 * static_cast<double>(first.bytes()) / seconds;
#if WAVETILE_CUDA
  state.counters["peer_us"] = median(their_seconds) * 1e6;
  state.counters["speedup"] = median(their_seconds) / seconds;
  speedups[group].push_back(median(their_seconds) / seconds);
  state.counters["helper/copy"] = 0;  // The CSV reporter needs the same counters in every case.
  if (const double bytes = Peer<Set>::helper_bytes(first); bytes > 0) {
    const double helpers = median_seconds(rotation.graph([&](Set& operands) {
      peer.dequantize_inputs(operands);
      peer.run_elementwise(operands);
    }));
    state.counters["helper/copy"] = bytes / helpers / copy_bandwidth();
  }
#endif
}

template <class Set>
void add_case(const std::string& group, const Case& shape, std::string name = "") {
  const std::string a = Set::A::name();
  const std::string b = Set::B::name();
  if (name.empty())
    name = detail::concat(a, a == b ? "" : "_by_" + b, "/", shape.m, "x", shape.n, "x", shape.k);
  const auto run = [group, shape](benchmark::State& state) {
    try {
      measure<Set>(state, group, shape);
    } catch (const std::runtime_error& error) {
      has_failed = true;
      state.SkipWithError(error.what());
    }
  };
  benchmark::RegisterBenchmark((group + "/" + name).c_str(), run)
      ->UseManualTime()
      ->Iterations(rounds)
      ->Unit(benchmark::kMicrosecond);
}

}  // namespace wavetile::bench
