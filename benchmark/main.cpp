// Times Wavetile on the GPU, beside the vendor's library. docs/performance.md describes the method.
#include <benchmark/benchmark.h>

#include <cmath>
#include <cstdio>
#include <exception>
#include <iostream>
#include <map>

#include "cases.hpp"
#include "ceilings.hpp"
#include "harness/check.hpp"
#include "harness/peer.hpp"
#include "kernels.hpp"

namespace wavetile::bench {
namespace {

constexpr int rounds = 15;

struct Summary {
  bool has_failed = false;
  /// For each group, the peer's time over ours in each of its cases.
  std::map<std::string, std::vector<double>> speedups;

  void print() const {
    for (const auto& [group, ratios] : speedups) {
      double logs = 0;
      for (const double ratio : ratios) logs += std::log(ratio);
      // Standard output may be JSON or CSV.
      std::fprintf(stderr, "%-12s %3zu cases: geometric mean %.3f, worst %.2f\n", group.c_str(),
                   ratios.size(), std::exp(logs / static_cast<double>(ratios.size())),
                   std::ranges::min(ratios));
    }
  }
};

Registry built_kernels() {
  Registry kernels;
  if constexpr (WAVETILE_BUILD_FP16 != 0) kernels.add(fp16_kernels());
  if constexpr (WAVETILE_BUILD_BF16 != 0) kernels.add(bf16_kernels());
  if constexpr (WAVETILE_BUILD_FP32 != 0) kernels.add(fp32_kernels());
  if constexpr (WAVETILE_BUILD_FP8 != 0) {
    kernels.add(fp8_kernels());
    kernels.add(mx_kernels());
  }
  return kernels;
}

void require_right(const std::string& who, const std::string& fault) {
  if (!fault.empty()) throw std::runtime_error(who + ": " + fault);
}

/// Verifies both sides, then times them in alternating rounds on the same data.
void measure(benchmark::State& state, const Row& row, const Instance& instance, Summary& summary) {
  const Operands operands(row.problem);
  const Reference reference(operands);
  const Runner runner(instance, operands, 0);
  state.SetLabel(text_of(runner.info()));
  require_right("Wavetile", reference.check(runner));
  const auto ours = operands.stopwatch(std::cref(runner));

  const Peer peer(operands);
  if (peer.exists()) require_right(vendor_name(), reference.check(peer, peer.product_rounding()));
  const auto theirs = peer.exists() ? operands.stopwatch(std::cref(peer)) : nullptr;

  std::vector<double> our_seconds;
  std::vector<double> their_seconds;
  for ([[maybe_unused]] auto round : state) {
    our_seconds.push_back(ours->seconds());
    state.SetIterationTime(our_seconds.back());
    their_seconds.push_back(theirs ? theirs->seconds() : 0);
  }
  require(ours->status());
  if (theirs) require(theirs->status());

  const double seconds = median(our_seconds);
  const auto call = [&](Stream stream) { return runner(operands.first(), stream); };
  state.counters["us"] = seconds * 1e6;
  state.counters["host_us"] = host_seconds(seconds < 5e-4 ? 101 : 9, call) * 1e6;
  state.counters["TFLOP/s"] = 1e-12 * row.problem.size.flops() / seconds;
  state.counters["GB/s"] = 1e-9 * operands.bytes() / seconds;
  // The CSV reporter needs the same counters in every case, so what is absent shows as 0.
  state.counters["peer_us"] = median(their_seconds) * 1e6;
  state.counters["speedup"] = median(their_seconds) / seconds;
  state.counters["helper/copy"] = 0;
  if (!peer.exists()) return;
  summary.speedups[row.group].push_back(median(their_seconds) / seconds);
  if (peer.helper_bytes() > 0) {
    const auto helpers = operands.stopwatch(
        [&](const Arguments& set, Stream stream) { return peer.run_helpers(set, stream); });
    state.counters["helper/copy"] =
        peer.helper_bytes() / helpers->median_seconds(3) / copy_bandwidth();
  }
}

void add_benchmark(const Row& row, const Instance& instance, Summary& summary) {
  const auto run = [row, &instance, &summary](benchmark::State& state) {
    try {
      measure(state, row, instance, summary);
    } catch (const std::runtime_error& error) {
      summary.has_failed = true;
      state.SkipWithError(error.what());
    }
  };
  benchmark::RegisterBenchmark((row.group + "/" + row.name).c_str(), run)
      ->UseManualTime()
      ->Iterations(rounds)
      ->Unit(benchmark::kMicrosecond);
}

int run() {
  benchmark::AddCustomContext("gpu", device_name());
  benchmark::AddCustomContext("copy_GB/s", std::to_string(copy_bandwidth() * 1e-9));
  benchmark::AddCustomContext("empty_launch_us", std::to_string(empty_launch_seconds() * 1e6));
  benchmark::AddCustomContext("peer", vendor_name() + " " + vendor_version());

  const Registry kernels = built_kernels();
  Summary summary;
  for (const Row& row : all_rows()) {
    const Selection selection = kernels.select({layout_of(row.problem), {}});
    // DTYPES may have left its kernel out.
    if (selection.status.code() == StatusCode::no_instance) continue;
    require(selection.status);
    add_benchmark(row, *selection.instance, summary);
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  summary.print();
  return summary.has_failed ? 1 : 0;
}

}  // namespace
}  // namespace wavetile::bench

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  return benchmark::ReportUnrecognizedArguments(argc, argv) ? 1 : wavetile::bench::run();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
