// The last kernel of a layer of experts: it weights the rows of each token's slots, and adds them
// up in the order of its choices.
#pragma once

#include <cstdint>
#include <wavetile/convert/executors.hpp>
#include <wavetile/convert/runs.hpp>

namespace wavetile::detail::experts {

/// Each index makes one run of a row of y. `Row` is the type of the slots' rows.
template <class Row, class Y, class Addend>
struct Combining {
  static constexpr int in_flight = 8;

  /// In the sorted order, and padded to whole runs.
  convert::Strided<const Row> rows;
  const std::int32_t* places;
  /// Its first entry is negative if any id was wrong.
  const std::int32_t* sizes;
  convert::Strided<const float> weights;
  /// It may be null.
  convert::Strided<const Addend> addend;
  convert::Strided<Y> y;
  bool has_whole_runs = y.has_whole_runs() && (addend.data == nullptr || addend.has_whole_runs());

  [[nodiscard]] WAVETILE_HOST_DEVICE Index runs_per_row() const {
    return ceil_div(y.columns, convert::run_length);
  }

  WAVETILE_DEVICE void operator()(Index index) const {
    const Index token = index / runs_per_row();
    const Index column = (index - token * runs_per_row()) * convert::run_length;
    runtime::wait_for_earlier_kernels();
    if (token >= y.rows) return;
    const float start =
        DeviceMemory::load<std::int32_t>(sizes) < 0 ? bit_cast<float>(float_nan_bits) : 0;
    convert::FloatVector sums;
    WAVETILE_UNROLL
    for (float& sum : sums.items) sum = start;
    WAVETILE_NO_UNROLL
    for (Index first = 0; first < weights.columns; first += in_flight)
      add_choices(sums, token, first, column);
    if (has_whole_runs) {
      finish<true>(sums, token, column);
    } else {
      finish<false>(sums, token, column);
    }
  }

 private:
  WAVETILE_DEVICE void add_choices(convert::FloatVector& sums, Index token, Index first,
                                   Index column) const {
    Array<std::int32_t, in_flight> own;
    Array<float, in_flight> factors;
    WAVETILE_UNROLL
    for (int i = 0; i < in_flight; ++i) {
      const Index choice = min(first + i, weights.columns - 1);
      own[i] = DeviceMemory::load<std::int32_t>(places + token * weights.columns + choice);
      factors[i] = DeviceMemory::load<float>(weights.data + weights.index_of(token, choice));
      if (choice != first + i) own[i] = -1;
    }
    Array<typename convert::Strided<const Row>::Words, in_flight> runs{};
    WAVETILE_UNROLL
    for (int i = 0; i < in_flight; ++i) {
      if (own[i] >= 0) runs[i] = rows.template load_codes<DeviceMemory, true>(own[i], column);
    }
    WAVETILE_UNROLL
    for (int i = 0; i < in_flight; ++i) {
      if (own[i] < 0) continue;
      WAVETILE_UNROLL
      for (int j = 0; j < convert::run_length; ++j)
        sums[j] = __builtin_fmaf(factors[i], element_of<Row>(runs[i], j), sums[j]);
    }
  }

  template <bool Whole>
  WAVETILE_DEVICE void finish(convert::FloatVector& sums, Index token, Index column) const {
    if (addend.data != nullptr) {
      const auto run = addend.template load_codes<DeviceMemory, Whole>(token, column);
      WAVETILE_UNROLL
      for (int j = 0; j < convert::run_length; ++j) sums[j] += element_of<Addend>(run, j);
    }
    y.template store_codes<DeviceMemory, Whole>(token, column, pack<Y>(sums));
  }
};

template <class Combining>
__global__ __launch_bounds__(convert::threads_per_workgroup) void combine_kernel(
    const Combining combining, Index first) {
  runtime::let_next_kernel_start();
  combining(first + Index{blockIdx.x} * convert::threads_per_workgroup + threadIdx.x);
}

template <class Combining>
Status launch_combine(const Combining& combining, Stream stream) {
  constexpr Index per_launch = Index{1} << 31;
  const Index count = combining.y.rows * combining.runs_per_row();
  Status status;
  for (Index first = 0; first < count && status.ok(); first += per_launch) {
    const auto workgroups = static_cast<unsigned>(
        ceil_div(min(count - first, per_launch), convert::threads_per_workgroup));
    status = runtime::status_of(
        runtime::launch_early(&combine_kernel<Combining>, workgroups,
                              convert::threads_per_workgroup, stream, combining, first),
        "moe");
  }
  return status;
}

}  // namespace wavetile::detail::experts
