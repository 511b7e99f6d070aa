// The kernels that a vendor's GEMM needs around it. To be fair to it, they must run near copy
// bandwidth. E is column-major here.
#pragma once

#include <wavetile/numeric/packed.hpp>

#include "operands.hpp"

namespace wavetile::bench {

inline constexpr int helper_threads = 256;

template <class T, int N>
struct alignas(sizeof(T) * N) Run {
  T items[N];
};

struct Elementwise {
  void* e;
  Index rows;
  Index columns;
  Index runs;
  detail::Functor functor;
  Linear linear;
  detail::DKinds ds;
  detail::Array<const void*, detail::max_ds> d_data;

  /// Of the element of a D that meets element `index` of E.
  [[nodiscard]] WAVETILE_DEVICE Index index_in(detail::DKind kind, Index index) const {
    switch (kind) {
      case detail::DKind::col_major: return index;
      case detail::DKind::per_row: return index % rows;
      case detail::DKind::per_column: return index / rows % columns;
      case detail::DKind::scalar: return 0;
      default:
        return (index / rows / columns * rows + index % rows) * columns + index / rows % columns;
    }
  }
};

/// In place, with Wavetile's own functors, which are faster than the runtime's erff and tanhf.
template <class T, int Width, class Activation>
__global__ __launch_bounds__(helper_threads) void elementwise(const Elementwise pass) {
  const Index run = Index{blockIdx.x} * helper_threads + threadIdx.x;
  if (run >= pass.runs) return;
  using Values = Run<T, Width>;
  // As whole words, since taking them apart would wait for each load in turn.
  using Raw = std::conditional_t<sizeof(Values) == 16, Run<std::uint32_t, 4>, Values>;
  const Raw product = static_cast<const Raw*>(pass.e)[run];
  Raw ds[detail::max_ds]{};
  WAVETILE_UNROLL
  for (int d = 0; d < detail::max_ds; ++d) {
    if (d >= pass.ds.count) break;
    ds[d] = static_cast<const Raw*>(
        pass.d_data[d])[pass.index_in(pass.ds.kinds[d], run * Width) / Width];
  }
  auto values = detail::bit_cast<Values>(product);
  const Linear weights = pass.functor == detail::Functor::linear ? pass.linear : Linear{1, 1};
  const auto alpha = static_cast<float>(weights.alpha);
  const auto beta = static_cast<float>(weights.beta);
  float sums[Width];
  WAVETILE_UNROLL
  for (int i = 0; i < Width; ++i) sums[i] = alpha * values.items[i];
  WAVETILE_UNROLL
  for (int d = 0; d < detail::max_ds; ++d) {
    if (d >= pass.ds.count) break;
    const auto own = detail::bit_cast<Values>(ds[d]);
    WAVETILE_UNROLL
    for (int i = 0; i < Width; ++i) {
      const float value = own.items[i];
      if constexpr (std::is_same_v<Activation, GeluGradient>) {
        sums[i] = GeluGradient{}(sums[i], value);
      } else {
        sums[i] =
            std::is_same_v<Activation, MultiDMultiply> ? sums[i] * value : sums[i] + beta * value;
      }
    }
  }
  using Last = std::conditional_t<std::is_same_v<Activation, GeluGradient>, Add, Activation>;
  WAVETILE_UNROLL
  for (int i = 0; i < Width; ++i) values.items[i] = T(Last{}(sums[i]));
  static_cast<Values*>(pass.e)[run] = values;
}

/// A dense MX matrix that is contiguous along K, and its bf16 copy, as runs of 8 elements.
struct FlatMx {
  static constexpr unsigned runs_per_thread = 4;
  static constexpr unsigned runs_per_block = helper_threads * runs_per_thread;

  const void* codes;
  const e8m0* scales;
  Run<std::uint32_t, 4>* wide;
  unsigned runs;

  [[nodiscard]] WAVETILE_HOST_DEVICE unsigned blocks() const {
    return detail::ceil_div(runs, runs_per_block);
  }
};

/// Both operands in one launch, which overlaps its neighbours' as Wavetile's own pre-pass does.
template <class T>
__global__ __launch_bounds__(helper_threads) void dequantize_both(FlatMx a, FlatMx b) {
  constexpr int bits = detail::bits_of<T>;
  using Codes = Run<std::uint32_t, bits / 4>;
  const bool is_a = blockIdx.x < a.blocks();
  const FlatMx matrix = is_a ? a : b;
  const unsigned first =
      (blockIdx.x - (is_a ? 0 : a.blocks())) * FlatMx::runs_per_block + threadIdx.x;
  Codes codes[FlatMx::runs_per_thread];
  float scales[FlatMx::runs_per_thread];
  detail::runtime::let_next_kernel_start();
  detail::runtime::wait_for_earlier_kernels();
  WAVETILE_UNROLL
  for (unsigned i = 0; i < FlatMx::runs_per_thread; ++i) {
    const unsigned run = detail::min(first + i * helper_threads, matrix.runs - 1);
    codes[i] = static_cast<const Codes*>(matrix.codes)[run];
    scales[i] = matrix.scales[run / 4];
  }
  WAVETILE_UNROLL
  for (unsigned i = 0; i < FlatMx::runs_per_thread; ++i) {
    const auto pair = [&](int index) {
      return detail::widen_pair<T, bf16>(
          detail::bits_at(codes[i].items, 2 * bits * index, 2 * bits), scales[i]);
    };
    const unsigned run = first + i * helper_threads;
    if (run < matrix.runs) {
      detail::PlainMemory::store(matrix.wide + run,
                                 Run<std::uint32_t, 4>{{pair(0), pair(1), pair(2), pair(3)}});
    }
  }
}

}  // namespace wavetile::bench
