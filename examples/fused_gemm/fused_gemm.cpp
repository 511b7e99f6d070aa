// E = Gelu(A B + D0 + D1) in one kernel, checked against an fp64 reference.
// Usage: fused_gemm [M N K]. The default is a BERT-base projection of 384 tokens.
#include <charconv>
#include <exception>
#include <iostream>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>
#include <wavetile/reference/verify.hpp>
#include <wavetile/wavetile.hpp>

namespace wt = wavetile;

namespace {

wt::DeviceBuffer<wt::fp16> random_values(wt::Index count, float spread, unsigned seed) {
  std::mt19937 generator(seed);
  std::uniform_real_distribution<float> distribution(-spread, spread);
  std::vector<wt::fp16> values(count);
  for (wt::fp16& value : values) value = wt::fp16(distribution(generator));
  return wt::DeviceBuffer<wt::fp16>(values);
}

wt::Index parse_extent(const std::string& text) {
  int extent = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), extent);
  if (error != std::errc{} || end != text.data() + text.size() || extent < 0) {
    throw std::invalid_argument("'" + text + "' is not a whole number from 0 to 2147483647");
  }
  return extent;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 1 && argc != 4) throw std::invalid_argument("usage: fused_gemm [M N K]");
  const wt::Index m = argc == 4 ? parse_extent(argv[1]) : 384;
  const wt::Index n = argc == 4 ? parse_extent(argv[2]) : 768;
  const wt::Index k = argc == 4 ? parse_extent(argv[3]) : 768;

  const auto tokens = random_values(m * k, 1, 1);
  const auto weights = random_values(k * n, 0.1F, 2);
  const auto bias = random_values(n, 1, 3);
  const auto residual = random_values(m * n, 1, 4);
  wt::DeviceBuffer<wt::fp16> result(m * n);

  const auto a = wt::row_major(tokens.data(), m, k);
  const auto b = wt::row_major(weights.data(), k, n);
  const auto e = wt::row_major(result.data(), m, n);
  const auto epilogue =
      wt::fuse(wt::Gelu{}, wt::per_column(bias.data()), wt::row_major(residual.data(), m, n));

  const wt::Status status = wt::gemm(a, b, e, epilogue);
  if (!status.ok()) throw std::runtime_error(status.message());

  const wt::reference::Verdict verdict = wt::reference::verify(a, b, e, epilogue);
  std::cout << "E = Gelu(A B + bias + residual), fp16, " << m << " x " << n << " x " << k << ": "
            << verdict.message() << '\n';
  return verdict.ok() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
