// Times Wavetile on the GPU, beside the vendor's library. docs/performance.md describes the method.
#include <benchmark/benchmark.h>

#include <charconv>
#include <chrono>
#include <exception>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <optional>
#include <string_view>

#include "cases.hpp"
#include "ceilings.hpp"
#include "drawn_cases.hpp"
#include "harness/check.hpp"
#include "harness/peer.hpp"
#include "kernels.hpp"
#include "summary.hpp"
#include "timing.hpp"

namespace wavetile::bench {
namespace {

constexpr int rounds = 15;

Registry built_kernels() {
  Registry kernels;
  if constexpr (WAVETILE_BUILD_FP16 != 0) kernels.add(fp16_kernels());
  if constexpr (WAVETILE_BUILD_BF16 != 0) {
    kernels.add(bf16_kernels());
    kernels.add(bf16_backward_kernels());
  }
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

Times against_vendor(benchmark::State& state, const Operands& operands, const Reference& reference,
                     const Runner& runner) {
  const Peer peer(operands);
  if (peer.exists()) require_right(vendor_name(), reference.check(peer, peer.product_rounding()));
  const auto theirs = peer.exists() ? operands.stopwatch(std::cref(peer)) : nullptr;
  const Times times = alternate(state, *operands.stopwatch(std::cref(runner)), theirs.get());
  if (peer.exists() && peer.helper_bytes() > 0) {
    const auto helpers = operands.stopwatch(
        [&](const Arguments& set, Stream stream) { return peer.run_helpers(set, stream); });
    state.counters["helper/copy"] =
        peer.helper_bytes() / helpers->median_seconds(3) / copy_bandwidth();
  }
  return times;
}

Times against_best_instance(benchmark::State& state, const Operands& operands,
                            const Reference& reference, const Runner& runner) {
  Registry tiles;
  if constexpr (WAVETILE_BUILD_BF16 != 0) tiles = bf16_tiles();
  std::unique_ptr<Runner> best;
  double least = HUGE_VAL;
  for (const Instance& instance : tiles.instances()) {
    for (const int split_k : {1, 2, 3, 4, 6, 8, 16, stream_k}) {
      // Parts beyond a few waves gain nothing, and their sums could fill the memory.
      const KernelInfo info = instance.kernel_info({operands.first(), {.split_k = split_k}});
      if (split_k * info.split_tiles > 4 * current_device().compute_units) continue;
      auto rival = std::make_unique<Runner>(instance, operands, split_k);
      const double seconds = operands.stopwatch(std::cref(*rival))->median_seconds(3);
      if (seconds < least) best = std::move(rival);
      least = std::min(least, seconds);
    }
  }
  require_right("The best instance", reference.check(*best));
  state.SetLabel(text_of(runner.info()) + " against " + text_of(best->info()));
  return alternate(state, *operands.stopwatch(std::cref(runner)),
                   operands.stopwatch(std::cref(*best)).get());
}

/// By the host's clock, with a wait after each call.
Times against_own_workspace(benchmark::State& state, const Operands& operands,
                            const Reference& reference, const Instance& instance) {
  // More parts than a cluster adds up make any call need one.
  const int split_k = Runner(instance, operands, 0).info().workspace_bytes > 0 ? 0 : 9;
  const Runner with_workspace(instance, operands, split_k);
  const auto without = [&](const Arguments& set, Stream stream) {
    return instance.run({set, {.stream = stream, .split_k = split_k}});
  };
  require_right("Wavetile", reference.check(without));
  state.SetLabel(text_of(with_workspace.info()));
  const auto round_of = [&](const auto& enqueue) {
    return host_seconds(9, [&](Stream stream) {
      require(enqueue(operands.first(), stream));
      return synchronize(stream);
    });
  };
  return alternate(
      state, [&] { return round_of(without); }, [&] { return round_of(with_workspace); });
}

/// Verifies both sides, then times them in alternating rounds on the same data.
Result measure_gemm(benchmark::State& state, const Row& row, const Instance& instance) {
  const Operands operands(row.problem);
  const Reference reference(operands);
  const Runner runner(instance, operands, 0);
  state.SetLabel(text_of(runner.info()));
  require_right("Wavetile", reference.check(runner));
  const Times times = row.rival == Rival::vendor
                          ? against_vendor(state, operands, reference, runner)
                      : row.rival == Rival::best_instance
                          ? against_best_instance(state, operands, reference, runner)
                          : against_own_workspace(state, operands, reference, instance);
  const auto call = [&](Stream stream) { return runner(operands.first(), stream); };
  state.counters["host_us"] = host_seconds(times.ours < 5e-4 ? 101 : 9, call) * 1e6;
  state.counters["TFLOP/s"] = 1e-12 * row.problem.size.flops() / times.ours;
  state.counters["GB/s"] = 1e-9 * operands.bytes() / times.ours;
  return {row, operands.bytes(), times.ours, times.theirs};
}

/// A row that is no GEMM has no instance.
Result measure(benchmark::State& state, const Row& row, const Instance* instance) {
  // The CSV reporter needs the same counters in every case, so what is absent shows as 0.
  for (const char* name : {"host_us", "TFLOP/s", "GB/s", "helper/copy"}) state.counters[name] = 0;
  Result result{row};
  if (instance != nullptr) {
    result = measure_gemm(state, row, *instance);
  } else if constexpr (WAVETILE_BUILD_FP8 != 0) {
    const Times times = time_quantize(state, row.problem);
    result = {row, 0, times.ours, times.theirs};
  }
  state.counters["us"] = result.seconds * 1e6;
  state.counters["peer_us"] = result.peer_seconds * 1e6;
  state.counters["speedup"] = result.peer_seconds / result.seconds;
  return result;
}

void add_benchmark(const Row& row, const Instance* instance, Summary& summary, bool& has_failed) {
  const auto run = [row, instance, &summary, &has_failed](benchmark::State& state) {
    try {
      summary.add(measure(state, row, instance));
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

int run(const std::string& chart_path, std::optional<std::uint64_t> seed) {
  require_room_for_chart(chart_path);
  benchmark::AddCustomContext("gpu", device_name());
  benchmark::AddCustomContext("arch", name_of(current_device().arch));
  benchmark::AddCustomContext("compute_units", std::to_string(current_device().compute_units));
  benchmark::AddCustomContext("wavetile", std::to_string(WAVETILE_VERSION));
  benchmark::AddCustomContext("compiler", __VERSION__);
  benchmark::AddCustomContext("seed", seed ? std::to_string(*seed) : "none");
  benchmark::AddCustomContext("copy_GB/s", std::to_string(copy_bandwidth() * 1e-9));
  benchmark::AddCustomContext("empty_launch_us", std::to_string(empty_launch_seconds() * 1e6));
  benchmark::AddCustomContext("peer", vendor_name() + " " + vendor_version());

  const Registry kernels = built_kernels();
  Summary summary(copy_bandwidth(), seed ? drawn_lines() : all_lines());
  bool has_failed = false;
  for (const Row& row : seed ? drawn_rows(*seed) : all_rows()) {
    if (row.rival == Rival::copy) {
      if (WAVETILE_BUILD_FP8 != 0) add_benchmark(row, nullptr, summary, has_failed);
      continue;
    }
    const Selection selection = kernels.select({layout_of(row.problem), {}});
    // DTYPES may have left its kernel out.
    if (selection.status.code() == StatusCode::no_instance) continue;
    require(selection.status);
    add_benchmark(row, selection.instance, summary, has_failed);
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  // Standard output may be JSON or CSV.
  std::cerr << '\n' << summary.table();
  if (!chart_path.empty()) {
    detail::write_atomically(chart_path, seed ? summary.token_chart(vendor_name(), device_name())
                                              : summary.chart(vendor_name(), device_name()));
  }
  return has_failed ? 1 : 0;
}

void print_help() {
  benchmark::PrintDefaultHelp();
  std::cout << "          [--seed=<number>] [--chart=<SVG file>]\n";
}

/// Takes `--name=value` or `--name value` out of the arguments.
std::optional<std::string> take_flag(std::vector<char*>& arguments, const std::string& name) {
  for (auto at = arguments.begin(); at != arguments.end(); ++at) {
    const std::string_view word = *at;
    const bool is_apart = word == name && at + 1 != arguments.end();
    if (!is_apart && !word.starts_with(name + "=")) continue;
    std::string value(is_apart ? at[1] : word.substr(name.size() + 1));
    arguments.erase(at, at + (is_apart ? 2 : 1));
    return value;
  }
  return {};
}

std::optional<std::uint64_t> seed_in(const std::optional<std::string>& text) {
  if (!text) return {};
  std::uint64_t seed = 0;
  const char* const end = text->data() + text->size();
  if (const auto read = std::from_chars(text->data(), end, seed);
      read.ec != std::errc{} || read.ptr != end) {
    throw std::runtime_error("--seed: '" + *text + "' is not a whole number from 0 up");
  }
  return seed;
}

}  // namespace
}  // namespace wavetile::bench

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv, wavetile::bench::print_help);
  // Google Benchmark has taken its own flags out.
  namespace bench = wavetile::bench;
  std::vector<char*> rest(argv, argv + argc);
  const std::string chart_path = bench::take_flag(rest, "--chart").value_or("");
  const auto seed = bench::seed_in(bench::take_flag(rest, "--seed"));
  if (benchmark::ReportUnrecognizedArguments(static_cast<int>(rest.size()), rest.data())) return 1;
  return bench::run(chart_path, seed);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
