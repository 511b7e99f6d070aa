// The kernels that cuBLASLt needs around it. Each must run near copy bandwidth, to be fair to it.
#pragma once

#include "gpu.hpp"

namespace wavetile::bench {

template <class T>
using Chunk = detail::sm90::Packed<T, 16 / sizeof(T)>;

/// In place, with 16-byte accesses and Wavetile's own Gelu, which is faster than CUDA's erff.
template <class T>
__global__ void add_add_gelu(Chunk<T>* e, const Chunk<T>* __restrict__ d0,
                             const Chunk<T>* __restrict__ d1, Index chunks) {
  const Index index = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (index >= chunks) return;
  Chunk<T> values = e[index];
  const Chunk<T> first = d0[index];
  const Chunk<T> second = d1[index];
  WAVETILE_UNROLL
  for (int i = 0; i < 16 / detail::bytes_of<T>; ++i) {
    values[i] = T(Gelu{}(values[i], static_cast<float>(first[i]), static_cast<float>(second[i])));
  }
  e[index] = values;
}

/// A dense MX matrix and its bf16 copy, as runs of 8 elements. Its size is whole blocks of threads.
struct FlatMx {
  static constexpr unsigned threads = 256;
  static constexpr unsigned runs_per_thread = 4;
  static constexpr unsigned runs_per_block = threads * runs_per_thread;

  const unsigned char* codes;
  const e8m0* scales;
  uint4* wide;
  unsigned runs;
};

/// Both operands in one launch.
template <class T>
__global__ void dequantize_both(FlatMx a, FlatMx b) {
  constexpr int bits = detail::bits_of<T>;
  using Codes = detail::sm90::Packed<std::uint32_t, bits / 4>;
  const unsigned start = blockIdx.x * FlatMx::runs_per_block;
  const FlatMx matrix = start < a.runs ? a : b;
  const unsigned first = (start < a.runs ? start : start - a.runs) + threadIdx.x;
  Codes codes[FlatMx::runs_per_thread];
  float scales[FlatMx::runs_per_thread];
  WAVETILE_UNROLL
  for (unsigned i = 0; i < FlatMx::runs_per_thread; ++i) {
    codes[i] = reinterpret_cast<const Codes*>(matrix.codes)[first + i * FlatMx::threads];
    scales[i] = matrix.scales[(first + i * FlatMx::threads) / 4];
  }
  WAVETILE_UNROLL
  for (unsigned i = 0; i < FlatMx::runs_per_thread; ++i) {
    const auto pair = [&](int index) {
      return detail::widen_pair<T, bf16>(detail::bits_at(codes[i], 2 * bits * index, 2 * bits),
                                         scales[i]);
    };
    matrix.wide[first + i * FlatMx::threads] = {pair(0), pair(1), pair(2), pair(3)};
  }
}

}  // namespace wavetile::bench
