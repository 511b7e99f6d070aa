// Two GEMMs in one kernel of one's own: y = relu(x W1) W2. Each workgroup takes 64 rows, whose
// hidden values stay in LDS and never reach global memory.
#include <algorithm>
#include <cmath>
#include <exception>
#include <iostream>
#include <random>
#include <stdexcept>
#include <vector>
#include <wavetile/block_gemm.hpp>
#include <wavetile/wavetile.hpp>

namespace wt = wavetile;

namespace {

constexpr wt::Policy policy{.tile = {64, 128, 32}};

using Input = wt::MatrixView<const wt::fp16, wt::Layout::row_major>;
using Weights = wt::MatrixView<const wt::fp16, wt::Layout::col_major>;
using Hidden = wt::SharedMatrix<wt::fp16, 64, 128>;
using First = wt::BlockGemm<policy, Input, Weights>;
using Second = wt::BlockGemm<policy, Hidden, Weights>;

struct Memory {
  Hidden hidden;
  union {
    First::Stages first;
    Second::Stages second;
  };
};

// W1 has at most 128 columns.
__global__ __launch_bounds__(wt::workgroup_threads) void two_layers(Input x, Weights w1, Weights w2,
                                                                    float* y) {
  auto& memory = wt::workgroup_memory<Memory>();
  const wt::Index first_row = wt::Index{blockIdx.x} * First::tile_m;

  First::Sums hidden(first_row, 0);
  First::multiply(memory.first, x, w1, hidden);
  hidden.for_each(
      [](wt::Index /*row*/, wt::Index /*column*/, float& sum) { sum = wt::Relu{}(sum); });
  hidden.store(memory.hidden);

  for (wt::Index first_column = 0; first_column < w2.columns; first_column += Second::tile_n) {
    Second::Sums sums(0, first_column);
    Second::multiply(memory.second, memory.hidden, w2, sums);
    sums.for_each([&](wt::Index row, wt::Index column, float sum) {
      y[(first_row + row) * w2.columns + column] = sum;
    });
  }
}

// Small integers, whose sums are exact.
std::vector<wt::fp16> integers(wt::Index count, unsigned seed) {
  std::minstd_rand random(seed);
  std::vector<wt::fp16> values(count);
  for (auto& value : values) value = wt::fp16(static_cast<float>(random() % 5) - 2);
  return values;
}

}  // namespace

int main() try {
  constexpr wt::Index m = 150;
  constexpr wt::Index k = 200;
  constexpr wt::Index inner = 100;
  constexpr wt::Index n = 170;
  const auto x = integers(m * k, 1);
  const auto w1 = integers(k * inner, 2);
  const auto w2 = integers(inner * n, 3);
  const wt::DeviceBuffer input(x);
  const wt::DeviceBuffer first(w1);
  const wt::DeviceBuffer second(w2);
  wt::DeviceBuffer output(std::vector(m * n, NAN));

  const wt::Status status = wt::launch_workgroups<Memory>(
      two_layers, (m + First::tile_m - 1) / First::tile_m, nullptr,
      wt::row_major(input.data(), m, k), wt::col_major(first.data(), k, inner),
      wt::col_major(second.data(), inner, n), output.data());
  if (!status.ok()) throw std::runtime_error(status.message());

  std::vector<double> expected(m * n);
  for (wt::Index i = 0; i < m; ++i) {
    for (wt::Index h = 0; h < inner; ++h) {
      double hidden = 0;
      for (wt::Index l = 0; l < k; ++l) hidden += x[i * k + l] * w1[h * k + l];
      for (wt::Index j = 0; j < n; ++j)
        expected[i * n + j] += std::max(hidden, 0.0) * w2[j * inner + h];
    }
  }
  if (!std::ranges::equal(output.to_host(), expected)) throw std::runtime_error("y is wrong");
  std::cout << "All " << m * n << " results are exact.\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
