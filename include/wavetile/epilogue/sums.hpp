// The kernel that follows a GEMM with `column_sums` or `row_sums`. It adds up the bands of each
// sum, always in the same order.
#pragma once

#include <cstdint>
#include <wavetile/problem/workspace.hpp>
#include <wavetile/runtime/wave.hpp>
#include <wavetile/tile_order/group_order.hpp>

namespace wavetile::detail {

/// The sums that one lane takes. The rows of a table are padded to whole lines of the cache.
inline constexpr int summed_run = 4;

template <class Order, class E>
struct BandSums {
  static constexpr int threads = 128;
  struct alignas(16) Run : Array<float, summed_run> {};

  Order order;
  E e;
  Index m;
  Index n;
  int band;
  /// Where a group's bands begin: at the multiple of this before its first row.
  int alignment;
  /// For the sums of rows, where the groups cut one matrix.
  bool takes_all_groups;
  /// A wave takes so many neighbouring runs, and its lanes share out their bands. Few sums need
  /// more waves, and many need whole lines of the cache.
  unsigned width = e.band_stride >= 8192 ? 8 : e.band_stride >= 4096 ? 4 : 2;

  [[nodiscard]] Index workgroups() const {
    return ceil_div(E::sums_columns ? n : m, Index{threads} / Wave::size * width * summed_run);
  }

  WAVETILE_DEVICE void add_up(std::uint32_t batch) const {
    const Index wave = (Index{blockIdx.x} * threads + threadIdx.x) / Wave::size;
    const Index line = (wave * width + threadIdx.x % width) * summed_run;
    runtime::wait_for_earlier_kernels();
    // The GEMM has then made them NaN.
    if (has_wrong_groups(order)) return;
    Span rows{0, m};  // NOLINT(misc-const-correctness): a group has its own
    if constexpr (group_axis_of<Order> == Axis::m) {
      rows = takes_all_groups ? Span{0, order.span_of(order.sizes.count - 1).end}
                              : order.span_of(batch);
    }
    const Index end = E::sums_columns ? n : rows.end;
    const bool has_terms = line < end && rows.length() > 0;
    const Span summed = E::sums_columns ? Span{rows.begin & -alignment, rows.end} : Span{0, n};
    const Run own = own_share(batch, line, has_terms ? summed : Span{0, 0});
    WAVETILE_UNROLL
    for (int i = 0; i < summed_run; ++i) {
      const float sum = Wave::sum(own[i], Wave::size, width);
      if (line + i < end && Wave::lane() < width)
        DeviceMemory::store(e.data + batch * e.batch_stride + line + i, sum);
    }
  }

 private:
  [[nodiscard]] WAVETILE_DEVICE Run own_share(std::uint32_t batch, Index line, Span summed) const {
    constexpr int in_flight = 16;
    const Index step = Wave::size / width;
    const Index begin = summed.begin / summed_band;
    const Index end = begin + ceil_div(summed.length(), band);
    Run sums{};
    WAVETILE_NO_UNROLL
    for (Index first = begin + Wave::lane() / width; first < end; first += in_flight * step) {
      Array<Run, in_flight> bands{};
      WAVETILE_UNROLL
      for (int i = 0; i < in_flight; ++i) {
        if (first + i * step < end)
          bands[i] = DeviceMemory::load<Run>(e.sums_of_band(batch, first + i * step) + line);
      }
      WAVETILE_UNROLL
      for (int i = 0; i < in_flight * summed_run; ++i)
        sums[i % summed_run] += bands[i / summed_run][i % summed_run];
    }
    return sums;
  }
};

template <class Sums>
__global__ __launch_bounds__(Sums::threads, 1) void sum_bands_kernel(const Sums sums,
                                                                     std::uint32_t first_batch) {
  runtime::let_next_kernel_start();
  sums.add_up(first_batch + blockIdx.y);
}

template <class Problem>
bool shares_rows(const Problem& problem) {
  return Problem::group_axis == Axis::m && !problem.is_padded;
}

/// The GEMM kernel then writes the output itself.
template <class E, class Problem>
bool has_one_band(const Problem& problem, int band) {
  return Problem::group_axis == Axis::none &&
         ceil_div(E::sums_columns ? problem.m : problem.n, band) == 1;
}

/// Gives each output of sums its table of bands.
template <class Problem>
void take_tables(Problem& problem, int band, Carver& workspace) {
  // Groups that cut the rows of one matrix share a table. Each may begin inside a band.
  const bool is_shared = shares_rows(problem);
  const auto take = [&]<class E>(const E& given) {
    E e = given;
    if constexpr (!E::is_matrix) {
      if (has_one_band<E>(problem, band))
        return E{e.data, e.batch_stride, e.data, 0, e.batch_stride};
      e.band_stride = round_up(E::sums_columns ? problem.n : problem.m, 32);
      const Index size = ceil_div(E::sums_columns ? problem.m : problem.n, band) * e.band_stride;
      e.table_stride = !is_shared ? size : E::sums_columns ? e.band_stride : 0;
      const Index floats = problem.batches * e.table_stride + (is_shared ? size : 0);
      e.table = static_cast<float*>(workspace.take(floats * bytes_of<float>));
    }
    return e;
  };
  problem.outputs = unpack(
      problem.outputs, [&]<class... Es>(const Es&... es) { return Tuple<Es...>{{{take(es)}...}}; });
}

/// `alignment` is that of the groups' tiles.
template <class Problem>
Status sum_bands(const Problem& problem, int band, int alignment, Stream stream) {
  Status status;
  const auto launch = [&]<class E>([[maybe_unused]] const E& e) {
    if constexpr (!E::is_matrix) {
      if (has_one_band<E>(problem, band)) return;
      using Sums = BandSums<typename Problem::Order, E>;
      Sums sums{problem.order,
                e,
                problem.m,
                problem.n,
                band,
                min(alignment, summed_band),
                !E::sums_columns && shares_rows(problem)};
      // The order in which a row is added up follows from the width.
      if (problem.is_batch_invariant && !E::sums_columns) sums.width = 2;
      const Index batches =
          sums.takes_all_groups ? min<Index>(problem.batches, 1) : problem.batches;
      for (Index first = 0; first < batches && sums.workgroups() > 0 && status.ok();
           first += max_grid_height) {
        const dim3 grid(static_cast<unsigned>(sums.workgroups()),
                        static_cast<unsigned>(min<Index>(batches - first, max_grid_height)));
        status = runtime::status_of(
            runtime::launch_early(&sum_bands_kernel<Sums>, grid, Sums::threads, stream, sums,
                                  static_cast<std::uint32_t>(first)),
            "gemm");
      }
    }
  };
  unpack(problem.outputs, [&](const auto&... es) { (launch(es), ...); });
  return status;
}

}  // namespace wavetile::detail
