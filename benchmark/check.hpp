// Checks a result in fp64, on the device: each element, or for the largest a sample of the tiles.
#pragma once

#include <algorithm>
#include <wavetile/reference/estimate.hpp>

#include "operands.hpp"

namespace wavetile::bench {

/// How far a correct result may stray, beyond fp32 arithmetic.
struct Allowance {
  bool uses_fp8_unit = false;
  Math math = Math::precise;
  /// The relative error of a product that was stored before the epilogue.
  double product_rounding = 0;
};

/// One element of an operand, times its scales.
struct Term {
  double value = 0;
  double nominal = 0;  ///< The magnitude that Hopper's FP8 unit takes it to have.
};

template <class Operand>
struct Reader {
  Operand operand;
  const float* factor;
  Index rows;

  __device__ Term at(Index batch, Index row, Index k) const {
    constexpr Scaling scaling = Operand::scaling;
    const Index index =
        batch * operand.batch_stride +
        (Operand::major == detail::Major::k ? row * operand.ld + k : k * operand.ld + row);
    const double value = static_cast<float>(detail::load_element(operand.data, index));
    double scale = 1;
    if constexpr (scaling == Scaling::none) {
      if (factor != nullptr) scale = *factor;
    } else {
      const auto& [data, row_stride, k_stride, batch_stride] = operand.scales;
      scale = static_cast<float>(static_cast<const detail::ScaleOf<scaling>*>(
          data)[batch * batch_stride + row / scale_rows(scaling) * row_stride +
                k / scale_depth(scaling) * k_stride]);
    }
    constexpr double least = detail::power_of_two(
        1 - format_of(detail::element_type_of<typename Operand::Element>).bias);
    return {value * scale, value == 0 ? 0 : fmax(fabs(value), least) * scale};
  }
};

template <class Factor>
auto reader_of(Factor& factor, Index rows) {
  const auto operand = detail::operand_of(detail::as_scaled(factor.view()));
  const void* scale = Factor::scaling == Scaling::none ? factor.scales() : nullptr;
  return Reader<std::remove_const_t<decltype(operand)>>{operand, static_cast<const float*>(scale),
                                                        rows};
}

inline constexpr Index most_checked_products = Index{1} << 36;
inline constexpr int check_tile = reference::Fp8UnitLoss::group;

template <class A, class B, class E>
__global__ __launch_bounds__(check_tile* check_tile) void count_wrong_elements(
    Case shape, A a, B b, const E* d0, const E* d1, const E* e, Allowance allowance, int sampling,
    unsigned long long* wrong) {
  // Diagonals reach every row and every column of tiles.
  if ((blockIdx.x + blockIdx.y + blockIdx.z) % sampling != 0) return;
  // [value or nominal][k][row]
  __shared__ double tile_a[2][check_tile][check_tile + 1];
  __shared__ double tile_b[2][check_tile][check_tile + 1];
  const auto stage = [&](auto& tile, const auto& reader, Index first_row, Index first_k) {
    const Index row = first_row + threadIdx.y;
    const Index k = first_k + threadIdx.x;
    const Term term = row < reader.rows && k < shape.k ? reader.at(blockIdx.z, row, k) : Term{};
    tile[0][threadIdx.x][threadIdx.y] = term.value;
    tile[1][threadIdx.x][threadIdx.y] = term.nominal;
  };
  const Index first_row = Index{blockIdx.y} * check_tile;
  const Index first_column = Index{blockIdx.x} * check_tile;
  double sum = 0;
  double magnitude = 0;
  reference::Fp8UnitLoss loss(allowance.math);
  for (Index first = 0; first < shape.k; first += check_tile) {
    stage(tile_a, a, first_row, first);
    stage(tile_b, b, first_column, first);
    __syncthreads();
    double group = 0;
    double largest = 0;
    for (int i = 0; i < check_tile; ++i) {
      const double product = tile_a[0][i][threadIdx.y] * tile_b[0][i][threadIdx.x];
      group += product;
      magnitude += fabs(product);
      if (allowance.uses_fp8_unit)
        largest = fmax(largest, tile_a[1][i][threadIdx.y] * tile_b[1][i][threadIdx.x]);
    }
    sum += group;
    if (allowance.uses_fp8_unit) loss.add_group(group, largest);
    __syncthreads();
  }
  const Index row = first_row + threadIdx.y;
  const Index column = first_column + threadIdx.x;
  if (row >= shape.m || column >= shape.n) return;

  const Index index = (blockIdx.z * shape.m + row) * shape.n + column;
  reference::Estimate expected = reference::dot_product(sum, magnitude, shape.k);
  expected.error += loss.error() + reference::mode_loss(allowance.math, magnitude, 0);
  if (d0 != nullptr) {
    expected.error += allowance.product_rounding * (fabs(sum) + expected.error);
    expected = reference::estimate(Gelu{}, expected, static_cast<float>(d0[index]),
                                   static_cast<float>(d1[index]));
  }
  if (!reference::accepts(expected, e[index])) atomicAdd(wrong, 1ULL);
}

template <class Set>
void require_right_result(const std::string& who, Set& operands, double product_rounding = 0) {
  const Case& shape = operands.shape;
  const Allowance allowance{WAVETILE_CUDA != 0 && Set::is_fp8, Set::math, product_rounding};
  DeviceBuffer<unsigned long long> wrong(std::vector<unsigned long long>{0});
  const dim3 grid(detail::ceil_div(shape.n, check_tile), detail::ceil_div(shape.m, check_tile),
                  shape.batch);
  // An odd step falls on every part of a kernel's tiles.
  const Index wanted = shape.results() * shape.k / most_checked_products;
  const auto sampling = static_cast<int>(std::min<Index>(wanted, std::min(grid.x, grid.y) - 1) | 1);
  count_wrong_elements<<<grid, dim3(check_tile, check_tile), 0, stream()>>>(
      shape, reader_of(operands.a, shape.m), reader_of(operands.b, shape.n), operands.d0.data(),
      operands.d1.data(), operands.e.data(), allowance, sampling, wrong.data());
  require(GPU(GetLastError)());
  require(synchronize(stream()));
  if (const auto count = wrong.to_host().front(); count != 0) {
    throw std::runtime_error(detail::concat(who, " got ", count, " elements wrong"));
  }
}

}  // namespace wavetile::bench
