// A case, and its random operands on the device.
#pragma once

#include <cstdint>
#include <string>

#include "gpu.hpp"

namespace wavetile::bench {

using detail::Scaling;

/// A batch of dense problems, whose E and Ds are row-major.
struct Case {
  Index m;
  Index n;
  Index k;
  Index batch = 1;

  [[nodiscard]] Index results() const { return batch * m * n; }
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

/// `rows` x `k` normal random values: A, or the transpose of B. Narrow types are quantised, with
/// one scale for all if they have none for blocks, and come in no batch.
template <class T, Scaling S = Scaling::none, Layout L = Layout::row_major>
class Factor {
 public:
  using Element = T;
  static constexpr Scaling scaling = S;
  static constexpr Layout layout = L;
  static constexpr bool is_narrow = detail::bits_of<T> <= 8;

  Factor(Index rows, Index k, Index batch, std::uint64_t seed, float deviation)
      : rows_(rows), k_(k), batch_{batch, rows * k} {
    if constexpr (is_narrow) {
      values_ = DeviceBuffer<T>(rows * k);
      scales_ = Scales(S == Scaling::none ? 1 : scale_rows() * blocks());
      const auto source = normal_values<float>(rows * k, seed, deviation);
      require(quantize(row_major(source.data(), rows, k), view(), {.stream = stream()}));
      require(synchronize(stream()));
    } else {
      values_ = normal_values<T>(batch * rows * k, seed, deviation);
    }
  }

  /// Float scales lie as cuBLASLt demands.
  auto view() {
    const MatrixView<T, L> values{values_.data(), rows_, k_, L == Layout::row_major ? k_ : rows_,
                                  batch_};
    if constexpr (S == Scaling::mx) {
      return mx(values, row_major(scales_.data(), rows_, blocks()));
    } else if constexpr (S == Scaling::row_blocks) {
      return block_scaled<1, 128>(values, col_major(scales_.data(), rows_, blocks()));
    } else if constexpr (S == Scaling::square_blocks) {
      return block_scaled<128, 128>(values, row_major(scales_.data(), scale_rows(), blocks()));
    } else if constexpr (is_narrow) {
      return scaled(values, scales_.data());
    } else {
      return values;
    }
  }

  [[nodiscard]] const void* values() const { return values_.data(); }
  [[nodiscard]] const void* scales() const { return scales_.data(); }

  [[nodiscard]] std::size_t bytes() const {
    return values_.size() * detail::bits_of<T> / 8 + scales_.size() * sizeof(detail::ScaleOf<S>);
  }

  static std::string name() {
    return detail::concat(S == Scaling::mx ? "mx_" : "", name_of(detail::element_type_of<T>));
  }

 private:
  using Scales = DeviceBuffer<detail::ScaleOf<S>>;

  [[nodiscard]] Index scale_rows() const { return detail::ceil_div(rows_, detail::scale_rows(S)); }
  [[nodiscard]] Index blocks() const { return detail::ceil_div(k_, scale_depth(S)); }

  Index rows_;
  Index k_;
  Batch batch_;
  DeviceBuffer<T> values_;
  Scales scales_;
};

/// E = Gelu(A B + D0 + D1) with two full Ds if it `IsFused`, or else E = A B.
template <class FactorA, class FactorB, class Result, bool IsFused = false, Math M = Math::precise>
struct Operands {
  using A = FactorA;
  using B = FactorB;
  using E = Result;
  static constexpr bool is_fused = IsFused;
  static constexpr Math math = M;
  /// Both are FP8 that Hopper multiplies as it is.
  static constexpr bool is_fp8 = A::is_narrow && A::scaling != Scaling::mx;

  Case shape;
  A a;
  B b;
  DeviceBuffer<E> d0, d1, e;

  /// B is scaled so that the product's elements are near 1, where Gelu bends.
  Operands(const Case& size, std::uint64_t seed)
      : shape(size),
        a(size.m, size.k, size.batch, 4 * seed, 1),
        b(size.n, size.k, size.batch, 4 * seed + 1, 1 / sqrtf(static_cast<float>(size.k))),
        d0(normal_values<E>(IsFused ? size.results() : 0, 4 * seed + 2)),
        d1(normal_values<E>(IsFused ? size.results() : 0, 4 * seed + 3)),
        e(size.results()) {}

  /// Calls `use` with the arguments of `gemm`.
  template <class Use>
  auto with_arguments(Use use) {
    const auto full = [&](DeviceBuffer<E>& buffer) {
      return batched(row_major(buffer.data(), shape.m, shape.n), shape.batch, shape.m * shape.n);
    };
    if constexpr (IsFused) {
      return use(a.view(), transposed(b.view()), full(e), fuse(Gelu{}, full(d0), full(d1)));
    } else {
      return use(a.view(), transposed(b.view()), full(e), fuse(Add{}));
    }
  }

  [[nodiscard]] std::size_t bytes() const {
    return a.bytes() + b.bytes() + (d0.size() + d1.size() + e.size()) * sizeof(E);
  }

  void poison_result() {
    require(GPU(MemsetAsync)(e.data(), 0xff, e.size() * sizeof(E), stream()));
  }
};

}  // namespace wavetile::bench
