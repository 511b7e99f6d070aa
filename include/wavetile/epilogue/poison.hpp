// The host cannot see the sizes of groups, nor an index. If one is wrong, the device fills all
// outputs with NaN in place of plausible numbers.
#pragma once

#include <cstdint>
#include <wavetile/problem/problem.hpp>
#include <wavetile/runtime/wave.hpp>

namespace wavetile::detail {

/// One of the threads that share out the filling.
struct Filler {
  unsigned worker;
  unsigned workers;
  unsigned thread;
  unsigned threads;

  /// `address(line, i)` is that of each element.
  template <class Address>
  WAVETILE_DEVICE void fill(Index lines, Index length, const Address& address) const {
    using T = std::remove_pointer_t<decltype(address(0, 0))>;
    // Integers have no NaN, and get their least value.
    constexpr std::uint32_t bits =
        std::is_integral_v<T> ? 1U << 31 | float_infinity_bits : float_nan_bits;
    WAVETILE_NO_UNROLL
    for (Index line = worker; line < lines; line += workers) {
      WAVETILE_NO_UNROLL
      for (Index i = thread; i < length; i += threads) {
        store_element<DeviceMemory>(address(line, i), 0, narrowed<T>(bit_cast<float>(bits)));
      }
    }
  }
};

/// The extents of a call's outputs.
struct OutputExtents {
  Index m;
  Index n;
  Index batches;  ///< Or groups.

  /// Those of groups that cut one matrix are all the same, with a stride of 0.
  template <class E>
  [[nodiscard]] WAVETILE_DEVICE Index matrices_of(const E& e) const {
    return e.batch_stride == 0 ? min<Index>(batches, 1) : batches;
  }
};

template <class E>
WAVETILE_DEVICE void fill_with_nan(const E& e, const OutputExtents& extents, const Filler& filler) {
  const Index matrices = extents.matrices_of(e);
  if constexpr (E::is_matrix) {
    Index rows = extents.m;  // NOLINT(misc-const-correctness): a scattered one has its own
    if constexpr (E::scatters) rows = e.index.rows;
    // FP6 and FP4 have no NaN, but their scales do.
    if constexpr (bits_of<typename E::Element> >= 8) {
      filler.fill(matrices * rows, extents.n, [&](Index line, Index i) {
        return e.data + e.offset(line / rows, line % rows, i);
      });
    }
    if constexpr (E::block > 0) {
      filler.fill(matrices * rows, ceil_div(extents.n, E::block), [&](Index line, Index i) {
        return e.scale_at(line / rows, line % rows, i * E::block);
      });
    }
    if (e.amax != nullptr && filler.worker == 0 && filler.thread == 0)
      DeviceMemory::store(e.amax, bit_cast<float>(float_nan_bits));
  } else {
    filler.fill(matrices, E::sums_columns ? extents.n : extents.m,
                [&](Index line, Index i) { return e.data + line * e.batch_stride + i; });
  }
}

template <class... Es>
WAVETILE_DEVICE void fill_with_nan(const Tuple<Es...>& outputs, const OutputExtents& extents,
                                   const Filler& filler) {
  static_for<sizeof...(Es)>(
      [&](auto i) { fill_with_nan(get<decltype(i)::value>(outputs), extents, filler); });
}

inline constexpr int checking_threads = 256;
inline constexpr int checked_by_thread = 8;

/// Follows the GEMM, in which a wrong index reached no memory. Each wave checks a part of the
/// index, and one that finds a fault does all of the filling, which then need not be fast.
template <class Es>
__global__ __launch_bounds__(checking_threads) void check_index_kernel(
    const RowIndex index, const Es outputs, const OutputExtents extents) {
  runtime::let_next_kernel_start();
  runtime::wait_for_earlier_kernels();
  bool is_wrong = false;
  WAVETILE_UNROLL
  for (int i = 0; i < checked_by_thread; ++i) {
    const Index place =
        (Index{blockIdx.x} * checked_by_thread + i) * checking_threads + threadIdx.x;
    const Index entry =
        integer_at<DeviceMemory>(index.data, index.bytes_each, min(place, index.count - 1));
    is_wrong |= entry != RowIndex::none && !index.names_row(entry);
  }
  if (Wave::ballot(is_wrong) != 0)
    fill_with_nan(outputs, extents, {0, 1, Wave::lane(), Wave::size});
}

/// Launches that for each index of the problem.
template <class Problem>
Status check_indices(const Problem& problem, Stream stream) {
  Status status;
  const auto check = [&](const auto& view) {
    if constexpr (requires { view.index; }) {
      if (!status.ok() || view.index.count == 0) return;
      const Index workgroups = ceil_div(view.index.count, checking_threads * checked_by_thread);
      status = runtime::status_of(
          runtime::launch_early(&check_index_kernel<decltype(problem.outputs)>,
                                static_cast<unsigned>(workgroups), checking_threads, stream,
                                view.index, problem.outputs,
                                OutputExtents{problem.m, problem.n, problem.batches}),
          "gemm");
    }
  };
  check(problem.a);
  unpack(problem.outputs, [&](const auto&... es) { (check(es), ...); });
  return status;
}

}  // namespace wavetile::detail
