// Fuses an epilogue of one's own: a gated SiLU with a scale for each row.
#include <cmath>
#include <exception>
#include <iostream>
#include <stdexcept>
#include <vector>
#include <wavetile/reference/verify.hpp>
#include <wavetile/wavetile.hpp>

namespace wt = wavetile;

// A functor gets the product and one value of each D, all as floats. It may carry state.
struct GatedSilu {
  float limit;

  __host__ __device__ float operator()(float product, float row_scale, float gate) const {
    const float x = fminf(product * row_scale, limit);
    return gate * x / (1 + expf(-x));
  }
};

namespace {

template <class T>
wt::DeviceBuffer<T> wave(wt::Index count, float frequency) {
  std::vector<T> values(count);
  for (int i = 0; i < count; ++i) values[i] = T(std::sin(frequency * static_cast<float>(i)));
  return wt::DeviceBuffer<T>(values);
}

}  // namespace

int main() try {
  constexpr wt::Index m = 100;
  constexpr wt::Index n = 200;
  constexpr wt::Index k = 64;
  const auto tokens = wave<wt::bf16>(m * k, 0.7F);
  const auto weights = wave<wt::bf16>(k * n, 0.8F);
  const auto scales = wave<float>(m, 0.3F);
  const auto gate = wave<wt::bf16>(m * n, 1.1F);
  wt::DeviceBuffer<wt::bf16> result(m * n);

  const auto a = wt::row_major(tokens.data(), m, k);
  const auto b = wt::col_major(weights.data(), k, n);
  const auto e = wt::row_major(result.data(), m, n);
  const auto epilogue =
      wt::fuse(GatedSilu{.limit = 7}, wt::per_row(scales.data()), wt::row_major(gate.data(), m, n));

  const wt::Status status = wt::gemm(a, b, e, epilogue);
  if (!status.ok()) throw std::runtime_error(status.message());

  const wt::reference::Verdict verdict = wt::reference::verify(a, b, e, epilogue);
  std::cout << verdict.message() << '\n';
  return verdict.ok() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
