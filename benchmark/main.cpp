// Times Wavetile on the GPU, beside the vendor's library. docs/performance.md describes the method.
#include <benchmark/benchmark.h>

#include <chrono>
#include <exception>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string_view>

#include "cases.hpp"
#include "ceilings.hpp"
#include "harness/check.hpp"
#include "harness/peer.hpp"
#include "kernels.hpp"
#include "summary.hpp"

namespace wavetile::bench {
namespace {

constexpr int rounds = 15;
/// A GPU's clock takes some 50 ms to settle under a new load, and a median across that is luck.
constexpr std::chrono::milliseconds warm_up{80};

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

  const auto start = std::chrono::steady_clock::now();
  while (std::chrono::steady_clock::now() - start < warm_up) {
    ours->seconds();
    if (theirs) theirs->seconds();
  }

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
  summary.add({row, operands.bytes(), seconds, median(their_seconds)});
  if (peer.exists() && peer.helper_bytes() > 0) {
    const auto helpers = operands.stopwatch(
        [&](const Arguments& set, Stream stream) { return peer.run_helpers(set, stream); });
    state.counters["helper/copy"] =
        peer.helper_bytes() / helpers->median_seconds(3) / copy_bandwidth();
  }
}

void add_benchmark(const Row& row, const Instance& instance, Summary& summary, bool& has_failed) {
  const auto run = [row, &instance, &summary, &has_failed](benchmark::State& state) {
    try {
      measure(state, row, instance, summary);
    } catch (const std::runtime_error& error) {
      has_failed = true;
      state.SkipWithError(error.what());
    }
  };
  benchmark::RegisterBenchmark((row.group + "/" + row.name).c_str(), run)
      ->UseManualTime()
      ->Iterations(rounds)
      ->Unit(benchmark::kMicrosecond);
}

void require_room_for_chart(const std::string& path) {
  std::string line;
  if (std::filesystem::is_regular_file(path) && std::getline(std::ifstream(path), line) &&
      !line.starts_with(chart_start)) {
    throw std::runtime_error(path + ": it holds no earlier chart, so name another file");
  }
}

int run(const std::string& chart_path) {
  require_room_for_chart(chart_path);
  benchmark::AddCustomContext("gpu", device_name());
  benchmark::AddCustomContext("copy_GB/s", std::to_string(copy_bandwidth() * 1e-9));
  benchmark::AddCustomContext("empty_launch_us", std::to_string(empty_launch_seconds() * 1e6));
  benchmark::AddCustomContext("peer", vendor_name() + " " + vendor_version());

  const Registry kernels = built_kernels();
  Summary summary(copy_bandwidth());
  bool has_failed = false;
  for (const Row& row : all_rows()) {
    const Selection selection = kernels.select({layout_of(row.problem), {}});
    // DTYPES may have left its kernel out.
    if (selection.status.code() == StatusCode::no_instance) continue;
    require(selection.status);
    add_benchmark(row, *selection.instance, summary, has_failed);
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  // Standard output may be JSON or CSV.
  std::cerr << '\n' << summary.table();
  if (!chart_path.empty()) {
    detail::write_atomically(chart_path, summary.chart(vendor_name(), device_name()));
  }
  return has_failed ? 1 : 0;
}

void print_help() {
  benchmark::PrintDefaultHelp();
  std::cout << "          [--chart=<SVG file>]\n";
}

}  // namespace
}  // namespace wavetile::bench

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv, wavetile::bench::print_help);
  // Google Benchmark has taken its own flags out.
  constexpr std::string_view flag = "--chart=";
  const bool has_chart = argc > 1 && std::string_view(argv[argc - 1]).starts_with(flag);
  const std::string chart_path = has_chart ? argv[--argc] + flag.size() : "";
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  return wavetile::bench::run(chart_path);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
