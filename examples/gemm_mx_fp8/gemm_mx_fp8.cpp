// MXFP8 GEMM: quantises random data, then verifies and times several kernels, and names the best.
// A is row-major and B column-major, both e4m3 with one e8m0 scale for each 32 along K. C is
// row-major fp16.
//
// Usage: gemm_mx_fp8 [M N K StrideA StrideB StrideC]
// Without CMake: hipcc -std=c++20 -Iinclude examples/gemm_mx_fp8/gemm_mx_fp8.cpp
#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <exception>
#include <limits>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>
#include <wavetile/reference/verify.hpp>
#include <wavetile/wavetile.hpp>

namespace wt = wavetile;

namespace {

#ifdef WAVETILE_SIMULATOR
constexpr bool is_simulated = true;
#else
constexpr bool is_simulated = false;
#endif

struct Sizes {
  wt::Index m, n, k;
  wt::Index stride_a, stride_b, stride_c;
};

wt::Index parse_size(const char* name, const std::string& text) {
  int size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (error != std::errc{} || end != text.data() + text.size() || size < 1) {
    throw std::invalid_argument(name + (" is '" + text) +
                                "', but must be a whole number from 1 to 2147483647");
  }
  return size;
}

Sizes parse_sizes(int argc, char** argv) {
  if (argc == 1 && is_simulated) return {192, 256, 256, 256, 256, 256};
  if (argc == 1) return {3840, 4096, 4096, 4096, 4096, 4096};
  if (argc != 7) throw std::invalid_argument("usage: gemm_mx_fp8 [M N K StrideA StrideB StrideC]");
  const Sizes sizes{parse_size("M", argv[1]),       parse_size("N", argv[2]),
                    parse_size("K", argv[3]),       parse_size("StrideA", argv[4]),
                    parse_size("StrideB", argv[5]), parse_size("StrideC", argv[6])};
  if (sizes.stride_a < sizes.k) throw std::invalid_argument("StrideA must be at least K");
  if (sizes.stride_b < sizes.k) throw std::invalid_argument("StrideB must be at least K");
  if (sizes.stride_c < sizes.n) throw std::invalid_argument("StrideC must be at least N");
  return sizes;
}

void require(const wt::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

/// A, or the transpose of B.
struct MxRows {
  wt::Index rows, k, stride;
  wt::Index blocks = (k + 31) / 32;
  wt::DeviceBuffer<wt::e4m3> elements{static_cast<std::size_t>(rows * stride)};
  wt::DeviceBuffer<wt::e8m0> scales{static_cast<std::size_t>(rows * blocks)};

  auto view() {
    return wt::mx(wt::row_major(elements.data(), rows, k, stride),
                  wt::row_major(scales.data(), rows, blocks));
  }
};

/// Blocks differ in size, so that their scales do.
void fill(MxRows& matrix, unsigned seed) {
  std::mt19937 generator(seed);
  std::uniform_real_distribution<float> uniform(-1, 1);
  std::vector<float> values(matrix.rows * matrix.k);
  float size = 0;
  for (wt::Index i = 0; i < std::ssize(values); ++i) {
    if (i % matrix.k % 32 == 0) size = uniform(generator);
    values[i] = size * uniform(generator);
  }
  const wt::DeviceBuffer<float> source(values);
  require(wt::quantize(wt::row_major(source.data(), matrix.rows, matrix.k), matrix.view()));
  require(wt::synchronize());
}

/// Runs instances on one problem, and remembers the fastest.
template <class A, class B>
class Profiler {
 public:
  Profiler(const A& a, const B& b, const Sizes& sizes)
      : a_(a), b_(b), sizes_(sizes), c_(poison()), expected_(a, b, c_view()) {}

  /// `Instance` is a Policy, or a Math for the library's own choice.
  template <auto Instance>
  void run(const char* name) {
    c_ = poison();
    wt::DeviceBuffer<char> workspace(wt::workspace_size<Instance>(a_, b_, c_view()));
    const wt::Options options{.workspace = {workspace.data(), workspace.size()}};
    const auto call = [&] { require(wt::gemm<Instance>(a_, b_, c_view(), options)); };

    call();
    const wt::reference::Verdict verdict = expected_.check(c_view());
    if (!verdict.ok()) throw std::runtime_error(name + (": " + verdict.message()));
    if (is_simulated) {
      std::printf("Verified: %s\n", name);
      return;
    }
    const double ms = milliseconds_for(call);
    std::printf("Verified: %s, %s\n", rates(ms).c_str(), name);
    if (ms < best_ms_) best_name_ = name;
    best_ms_ = std::min(best_ms_, ms);
  }

  void name_best() const {
    if (is_simulated) {
      std::printf(
          "All instances match the fp64 reference. The simulator cannot tell which is fastest.\n");
    } else {
      std::printf("Best: %s, %s\n", rates(best_ms_).c_str(), best_name_);
    }
  }

 private:
  [[nodiscard]] wt::DeviceBuffer<wt::fp16> poison() const {
    return wt::DeviceBuffer(std::vector(sizes_.m * sizes_.stride_c, wt::fp16::from_bits(0x7e00)));
  }

  auto c_view() { return wt::row_major(c_.data(), sizes_.m, sizes_.n, sizes_.stride_c); }

  template <class Call>
  static double milliseconds_for(Call call) {
    constexpr int calls = 50;
    // The clocks have dropped while the host was checking.
    for (int i = 0; i < calls; ++i) call();
    require(wt::synchronize());
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) call();
    require(wt::synchronize());
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
               .count() /
           calls;
  }

  [[nodiscard]] std::string rates(double ms) const {
    const auto m = static_cast<double>(sizes_.m);
    const auto n = static_cast<double>(sizes_.n);
    const auto k = static_cast<double>(sizes_.k);
    const double bytes = (m + n) * (k + k / 32) + 2 * m * n;
    char text[96];
    std::snprintf(text, sizeof text, "%8.4f ms, %7.1f TFLOP/s, %7.1f GB/s", ms,
                  2e-9 * m * n * k / ms, 1e-6 * bytes / ms);
    return text;
  }

  A a_;
  B b_;
  Sizes sizes_;
  wt::DeviceBuffer<wt::fp16> c_;
  wt::reference::Expectation expected_;
  double best_ms_ = std::numeric_limits<double>::infinity();
  const char* best_name_ = "";
};

}  // namespace

int main(int argc, char** argv) try {
  const Sizes sizes = parse_sizes(argc, argv);
  std::printf("MXFP8 GEMM, %lld x %lld x %lld%s\n", static_cast<long long>(sizes.m),
              static_cast<long long>(sizes.n), static_cast<long long>(sizes.k),
              !is_simulated ? ""
              : argc == 1   ? ": a small default size, as this is the simulator"
                            : ", on the simulator");

  MxRows a{sizes.m, sizes.k, sizes.stride_a};
  MxRows b{sizes.n, sizes.k, sizes.stride_b};
  fill(a, 1);
  fill(b, 2);
  Profiler profiler(a.view(), wt::transposed(b.view()), sizes);
  // The depth of a tile is left to the target, which may multiply MXFP8 as it is, or as bf16.
  profiler.run<wt::Math::precise>("the library's choice");
  profiler.run<wt::Policy{.tile = {256, 128}}>("tile 256x128");
  profiler.run<wt::Policy{.tile = {128, 256}}>("tile 128x256");
  profiler.run<wt::Policy{.tile = {128, 128}, .warp_tile = {32, 32}}>(
      "tile 128x128, warp tile 32x32");
  profiler.run<wt::Policy{.tile = {64, 128}, .epilogue = wt::Epilogue::direct}>(
      "tile 64x128, direct epilogue");
  profiler.name_best();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
