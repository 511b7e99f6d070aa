// Times Wavetile on the GPU, beside cuBLASLt on NVIDIA. docs/performance.md describes the method.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <exception>
#include <iostream>

#include "cases.hpp"

namespace {

void print_summary() {
  for (const auto& [group, ratios] : wavetile::bench::speedups) {
    double logs = 0;
    for (const double ratio : ratios) logs += std::log(ratio);
    // Standard output may be JSON or CSV.
    std::fprintf(stderr, "%-12s %3zu cases: geometric mean %.3f, worst %.2f\n", group.c_str(),
                 ratios.size(), std::exp(logs / static_cast<double>(ratios.size())),
                 std::ranges::min(ratios));
  }
}

}  // namespace

int main(int argc, char** argv) try {
  namespace bench = wavetile::bench;
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  benchmark::AddCustomContext("gpu", bench::device_name());
  benchmark::AddCustomContext("copy_GB/s", std::to_string(bench::copy_bandwidth() * 1e-9));
  benchmark::AddCustomContext("empty_launch_us",
                              std::to_string(bench::empty_launch_seconds() * 1e6));
#if WAVETILE_CUDA
  benchmark::AddCustomContext("cublaslt", std::to_string(cublasLtGetVersion()));
#endif

  if constexpr (WAVETILE_BUILD_FP16 != 0) bench::add_fp16_cases();
  if constexpr (WAVETILE_BUILD_BF16 != 0) bench::add_bf16_cases();
  if constexpr (WAVETILE_BUILD_FP32 != 0) bench::add_fp32_cases();
  if constexpr (WAVETILE_BUILD_FP8 != 0) {
    bench::add_fp8_cases();
    bench::add_mx_cases();
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  print_summary();
  return bench::has_failed ? 1 : 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
