// Times Wavetile on the GPU, beside cuBLASLt on NVIDIA. docs/performance.md describes the method.
#include <exception>
#include <iostream>

#include "cases.hpp"

int main(int argc, char** argv) try {
  namespace bench = wavetile::bench;
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  benchmark::AddCustomContext("gpu", bench::device_name());
  benchmark::AddCustomContext("copy_GB/s", std::to_string(bench::copy_bandwidth() * 1e-9));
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
  return bench::has_failed ? 1 : 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
