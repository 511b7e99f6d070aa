// A case's random operands, and the check of each element of its result in fp64, both on the
// device.
#pragma once

#include <cstdint>
#include <wavetile/reference/estimate.hpp>

#include "gpu.hpp"

namespace wavetile::bench {

/// A, E and the Ds are row-major.
struct Case {
  Index m;
  Index n;
  Index k;
  Layout b_layout;
  /// E = Gelu(A B + D0 + D1) with two full Ds, or else E = A B.
  bool is_fused;
};

template <class T>
__global__ void fill_with_normal_values(T* data, Index count, std::uint64_t seed, float deviation) {
  const Index i = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= count) return;
  // SplitMix64's finaliser, then the Box-Muller transform.
  std::uint64_t bits = (i + (seed << 40)) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  const float radius = sqrtf(-2 * logf(static_cast<float>((bits >> 40) + 1) * 0x1p-24F));
  data[i] = T(deviation * radius * cospif(static_cast<float>(bits >> 8 & 0xffffff) * 0x1p-23F));
}

template <class T>
DeviceBuffer<T> normal_values(Index count, std::uint64_t seed, float deviation = 1) {
  DeviceBuffer<T> buffer(count);
  if (count == 0) return buffer;
  fill_with_normal_values<<<detail::ceil_div(count, 256), 256, 0, stream()>>>(buffer.data(), count,
                                                                              seed, deviation);
  require(GPU(GetLastError)());
  return buffer;
}

template <class T>
struct Operands {
  DeviceBuffer<T> a, b, d0, d1, e;

  /// B is scaled so that the product's elements are near 1, where Gelu bends.
  Operands(const Case& shape, std::uint64_t seed)
      : a(normal_values<T>(shape.m * shape.k, 4 * seed)),
        b(normal_values<T>(shape.k * shape.n, 4 * seed + 1,
                           1 / sqrtf(static_cast<float>(shape.k)))),
        d0(normal_values<T>(shape.is_fused ? shape.m * shape.n : 0, 4 * seed + 2)),
        d1(normal_values<T>(shape.is_fused ? shape.m * shape.n : 0, 4 * seed + 3)),
        e(shape.m * shape.n) {}

  [[nodiscard]] std::size_t bytes() const {
    return (a.size() + b.size() + d0.size() + d1.size() + e.size()) * sizeof(T);
  }

  void poison_result() {
    require(GPU(MemsetAsync)(e.data(), 0xff, e.size() * sizeof(T), stream()));
  }
};

inline constexpr int check_tile = 16;

/// `product_rounding` is the relative error of a product that was stored before the epilogue.
template <class T>
__global__ void count_wrong_elements(Case shape, const T* a, const T* b, const T* d0, const T* d1,
                                     const T* e, double product_rounding,
                                     unsigned long long* wrong) {
  __shared__ double tile_a[check_tile][check_tile];
  __shared__ double tile_b[check_tile][check_tile];
  const Index row = Index{blockIdx.y} * check_tile + threadIdx.y;
  const Index column = Index{blockIdx.x} * check_tile + threadIdx.x;
  double sum = 0;
  double magnitude = 0;
  for (Index first = 0; first < shape.k; first += check_tile) {
    const Index a_k = first + threadIdx.x;
    const Index b_k = first + threadIdx.y;
    const Index b_index =
        shape.b_layout == Layout::row_major ? b_k * shape.n + column : column * shape.k + b_k;
    tile_a[threadIdx.y][threadIdx.x] =
        row < shape.m && a_k < shape.k ? static_cast<float>(a[row * shape.k + a_k]) : 0;
    tile_b[threadIdx.y][threadIdx.x] =
        column < shape.n && b_k < shape.k ? static_cast<float>(b[b_index]) : 0;
    __syncthreads();
    for (int i = 0; i < check_tile; ++i) {
      const double product = tile_a[threadIdx.y][i] * tile_b[i][threadIdx.x];
      sum += product;
      magnitude += fabs(product);
    }
    __syncthreads();
  }
  if (row >= shape.m || column >= shape.n) return;

  const Index index = row * shape.n + column;
  reference::Estimate expected = reference::dot_product(sum, magnitude, shape.k);
  if (shape.is_fused) {
    expected.error += product_rounding * (fabs(sum) + expected.error);
    expected = reference::estimate(Gelu{}, expected, static_cast<float>(d0[index]),
                                   static_cast<float>(d1[index]));
  }
  if (!reference::accepts(expected, e[index])) atomicAdd(wrong, 1ULL);
}

template <class T>
void require_right_result(const std::string& who, const Case& shape, const Operands<T>& operands,
                          double product_rounding = 0) {
  DeviceBuffer<unsigned long long> wrong(std::vector<unsigned long long>{0});
  const dim3 grid(detail::ceil_div(shape.n, check_tile), detail::ceil_div(shape.m, check_tile));
  count_wrong_elements<<<grid, dim3(check_tile, check_tile), 0, stream()>>>(
      shape, operands.a.data(), operands.b.data(), operands.d0.data(), operands.d1.data(),
      operands.e.data(), product_rounding, wrong.data());
  require(GPU(GetLastError)());
  require(synchronize(stream()));
  if (const auto count = wrong.to_host().front(); count != 0) {
    throw std::runtime_error(detail::concat(who, " got ", count, " elements wrong"));
  }
}

}  // namespace wavetile::bench
