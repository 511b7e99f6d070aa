// One FP8 layer, as inference runs it: Y = Relu(X W + bias), with FP8 in and out.
// X has a scale for each row and W one for each column. A first call finds the largest result,
// from which the second takes the scale that fits Y into e4m3.
//
// The types are OCP's. They give the same values on every target, gfx942 included.
#include <exception>
#include <iostream>
#include <random>
#include <stdexcept>
#include <vector>
#include <wavetile/reference/verify.hpp>
#include <wavetile/wavetile.hpp>

namespace wt = wavetile;

namespace {

wt::DeviceBuffer<float> normal_values(wt::Index count, unsigned seed) {
  std::mt19937 generator(seed);
  std::normal_distribution<float> distribution;
  std::vector<float> values(count);
  for (float& value : values) value = distribution(generator);
  return wt::DeviceBuffer(values);
}

void require(const wt::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

}  // namespace

int main() try {
  constexpr wt::Index m = 192;
  constexpr wt::Index n = 256;
  constexpr wt::Index k = 384;
  const auto activations = normal_values(m * k, 1);
  const auto weights = normal_values(k * n, 2);
  const auto bias = normal_values(n, 3);

  wt::DeviceBuffer<wt::e4m3> x(m * k);
  wt::DeviceBuffer<wt::e4m3> w(k * n);
  wt::DeviceBuffer<float> x_scales(m);
  wt::DeviceBuffer<float> w_scales(n);
  const auto a = wt::scaled(wt::row_major(x.data(), m, k), wt::per_row(x_scales.data()));
  const auto b = wt::scaled(wt::col_major(w.data(), k, n), wt::per_column(w_scales.data()));
  require(wt::quantize(wt::row_major(activations.data(), m, k), a));
  require(wt::quantize(wt::col_major(weights.data(), k, n), b));

  wt::DeviceBuffer<wt::e4m3> y(m * n);
  wt::DeviceBuffer<float> amax(1);
  const auto results = wt::row_major(y.data(), m, n);
  const auto epilogue = wt::fuse(wt::Relu{}, wt::per_column(bias.data()));
  require(wt::gemm(a, b, wt::output(results, {.amax = amax.data()}), epilogue));

  constexpr float largest_e4m3 = 448;
  const float largest_result = amax.to_host().front();
  const wt::DeviceBuffer<float> scale(std::vector{largest_e4m3 / largest_result});
  const auto e = wt::output(results, {.scale = scale.data(), .amax = amax.data()});
  require(wt::gemm(a, b, e, epilogue));

  const wt::reference::Verdict verdict = wt::reference::verify(a, b, e, epilogue);
  std::cout << "amax " << largest_result << ", output scale " << largest_e4m3 / largest_result
            << ": " << verdict.message() << '\n';
  return verdict.ok() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
