// An operand source of one's own: a 3 x 3 convolution with bias and ReLU, and no im2col buffer.
#include <cmath>
#include <exception>
#include <iostream>
#include <stdexcept>
#include <vector>
#include <wavetile/reference/verify.hpp>

#include "neighbourhoods.hpp"

namespace wt = wavetile;

namespace {

constexpr int height = 13;
constexpr int width = 11;
constexpr int channels = 24;
constexpr wt::Index m = 2 * height * width;
constexpr wt::Index n = 40;
constexpr wt::Index k = 9 * channels;

template <class T>
std::vector<T> wave(wt::Index count, float frequency) {
  std::vector<T> values(count);
  for (int i = 0; i < count; ++i) values[i] = T(std::sin(frequency * static_cast<float>(i)));
  return values;
}

// Only the check needs this.
std::vector<wt::fp16> im2col(const std::vector<wt::fp16>& images) {
  std::vector<wt::fp16> matrix(m * k, wt::fp16(0.0F));
  for (int i = 0; i < m * k; ++i) {
    const int pixel = i / k;
    const int dy = i % k / channels / 3 - 1;
    const int dx = i % k / channels % 3 - 1;
    const int y = pixel / width % height + dy;
    const int x = pixel % width + dx;
    if (y < 0 || y >= height || x < 0 || x >= width) continue;
    matrix[i] = images[(pixel + dy * width + dx) * channels + i % channels];
  }
  return matrix;
}

}  // namespace

int main() try {
  const auto pixels = wave<wt::fp16>(m * channels, 0.7F);
  const wt::DeviceBuffer images(pixels);
  const wt::DeviceBuffer filters(wave<wt::fp16>(n * k, 0.8F));
  const wt::DeviceBuffer bias(wave<float>(n, 0.3F));
  wt::DeviceBuffer<wt::fp16> result(m * n);

  const auto a = wt::source(Neighbourhoods{images.data(), height, width, channels}, m, k);
  const auto b = wt::col_major(filters.data(), k, n);
  const auto e = wt::row_major(result.data(), m, n);
  const auto fusion = wt::fuse(wt::Relu{}, wt::per_column(bias.data()));
  const wt::Status status = wt::gemm(a, b, e, fusion);
  if (!status.ok()) throw std::runtime_error(status.message());

  const wt::DeviceBuffer matrix(im2col(pixels));
  const auto verdict = wt::reference::verify(wt::row_major(matrix.data(), m, k), b, e, fusion);
  std::cout << verdict.message() << '\n';
  return verdict.ok() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
