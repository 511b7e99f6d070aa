// Times the convolution of examples/own_source against the plain GEMM on its im2col matrix, whose
// making is not counted.
#include <cstdio>
#include <exception>
#include <random>
#include <stdexcept>
#include <vector>
#include <wavetile/reference/verify.hpp>
#include <wavetile/runtime/stopwatch.hpp>

#include "../examples/own_source/neighbourhoods.hpp"

namespace wavetile::bench {
namespace {

struct Layer {
  int images;
  int side;
  int channels;
  int filters;
};

void require(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

/// Multiples of 1/16 up to 1, whose sums are exact in any order.
std::vector<fp16> random_values(Index count, unsigned seed) {
  std::minstd_rand random(seed);
  std::vector<fp16> values(count);
  for (fp16& value : values) value = fp16(static_cast<float>(random() % 33) / 16 - 1);
  return values;
}

std::vector<fp16> im2col(const std::vector<fp16>& pixels, const Layer& layer) {
  const auto [images, side, channels, filters] = layer;
  std::vector<fp16> matrix(9 * pixels.size(), fp16(0.0F));
  for (Index i = 0; i < Index{9} * images * side * side; ++i) {
    const Index pixel = i / 9;
    const Index dy = i % 9 / 3 - 1;
    const Index dx = i % 3 - 1;
    const Index y = pixel / side % side + dy;
    const Index x = pixel % side + dx;
    if (y < 0 || y >= side || x < 0 || x >= side) continue;
    std::copy_n(&pixels[(pixel + dy * side + dx) * channels], channels, &matrix[i * channels]);
  }
  return matrix;
}

void time_layer(const Layer& layer, bool has_bias) {
  const Index m = Index{layer.images} * layer.side * layer.side;
  const Index n = layer.filters;
  const Index k = 9 * layer.channels;
  const std::vector<fp16> pixels = random_values(m * layer.channels, 1);
  const DeviceBuffer images(pixels);
  const DeviceBuffer matrix(im2col(pixels, layer));
  const DeviceBuffer filters(random_values(n * k, 2));
  const DeviceBuffer bias(random_values(n, 3));
  DeviceBuffer<char> room(std::size_t{64} << 20);
  DeviceBuffer ours(std::vector(m * n, fp16(NAN)));
  DeviceBuffer plain(std::vector(m * n, fp16(NAN)));

  const auto b = col_major(filters.data(), k, n);
  const auto fusion = fuse(Relu{}, per_column(bias.data()));
  const auto calls = [&](const auto& a, fp16* e) {
    return [=, &room](int /*call*/, Stream stream) {
      const Options options{.stream = stream, .workspace = {room.data(), room.size()}};
      return has_bias ? gemm(a, b, row_major(e, m, n), fusion, options)
                      : gemm(a, b, row_major(e, m, n), options);
    };
  };
  const Neighbourhoods neighbourhoods{images.data(), layer.side, layer.side, layer.channels};
  detail::Stopwatch convolution(8, calls(source(neighbourhoods, m, k), ours.data()));
  detail::Stopwatch product(8, calls(row_major(matrix.data(), m, k), plain.data()));
  require(convolution.status());
  require(product.status());

  // The two must be equal, and the last rows must be right.
  constexpr Index rows = 64;
  const auto a = row_major(matrix.data() + (m - rows) * k, rows, k);
  const auto e = row_major(ours.data() + (m - rows) * n, rows, n);
  const reference::Verdict verdict =
      has_bias ? reference::verify(a, b, e, fusion) : reference::verify(a, b, e);
  if (!verdict.ok()) throw std::runtime_error(verdict.message());
  if (ours.to_host() != plain.to_host()) throw std::runtime_error("the results differ");

  std::vector<double> ratios(15);
  for (double settling = 0; settling < 0.01;) settling += convolution.seconds() + product.seconds();
  for (double& ratio : ratios) ratio = product.seconds() / convolution.seconds();
  std::ranges::sort(ratios);
  std::printf("%3d x %3d x %3d x %4d -> %4d %-14s %7.1f us  %.2f\n", layer.images, layer.side,
              layer.side, layer.channels, layer.filters, has_bias ? "bias and ReLU" : "",
              1e6 * convolution.median_seconds(5), ratios[ratios.size() / 2]);
}

}  // namespace
}  // namespace wavetile::bench

int main() try {
  std::puts("The convolution's time, and the plain GEMM's over that");
  // The 3 x 3 layers of ResNet-50, and two of a diffusion model.
  for (const wavetile::bench::Layer layer : {wavetile::bench::Layer{64, 56, 64, 64},
                                             {64, 28, 128, 128},
                                             {64, 14, 256, 256},
                                             {64, 7, 512, 512},
                                             {8, 64, 320, 320},
                                             {8, 32, 1280, 1280}}) {
    for (const bool has_bias : {false, true}) wavetile::bench::time_layer(layer, has_bias);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
