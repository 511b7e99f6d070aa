// The outputs as kernels see them.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/problem/groups.hpp>
#include <wavetile/problem/operand.hpp>
#include <wavetile/problem/wrapped.hpp>

namespace wavetile::detail {

template <class T, Layout L = Layout::row_major>
struct Results {
  using Element = T;
  static constexpr Layout layout = L;
  /// The columns that share a scale which the kernel chooses, or 0.
  static constexpr int block = 0;
  static constexpr bool scatters = false;
  static constexpr bool is_matrix = true;

  T* data;
  Index ld;
  Index batch_stride;
  float* amax;

  /// In elements, from `data`.
  [[nodiscard]] WAVETILE_DEVICE Index offset(Index batch, Index row, Index column) const {
    return batch * batch_stride + (L == Layout::row_major ? row * ld + column : column * ld + row);
  }
};

template <class Matrix, Scaling S>
struct QuantizedResults : Matrix {
  using Scale = ScaleOf<S>;
  static constexpr int block = scale_depth(S);

  BlockScales scales;
  ScaleRule rule;

  [[nodiscard]] WAVETILE_DEVICE Scale* scale_at(Index batch, Index row, Index column) const {
    return static_cast<Scale*>(const_cast<void*>(scales.data)) + batch * scales.batch_stride +
           row * scales.row_stride + column / block * scales.k_stride;
  }
};

template <class Matrix>
struct ScatteredResults : Matrix {
  static constexpr bool scatters = true;

  RowIndex index;
};

/// Where a row of results is stored, which is negative if nowhere.
template <class Memory, class E>
WAVETILE_DEVICE Index stored_row([[maybe_unused]] const E& e, Index row) {
  if constexpr (E::scatters) return e.index.template at<Memory>(row);
  return row;
}

/// The GEMM kernel adds up each band of so many rows, or columns, and a second kernel the bands.
/// In a kernel that narrows its tile, the band is the tile.
inline constexpr int summed_band = 16;

template <Broadcast B>
struct SummedResults {
  using Element = float;
  static constexpr int block = 0;
  static constexpr bool scatters = false;
  static constexpr bool is_matrix = false;
  static constexpr bool sums_columns = B == Broadcast::per_column;
  static constexpr float* amax = nullptr;

  float* data;
  Index batch_stride;
  /// In the workspace: `band_stride` for each band, from `table_stride` times the batch on.
  float* table = nullptr;
  Index band_stride = 0;
  Index table_stride = 0;

  [[nodiscard]] WAVETILE_DEVICE float* sums_of_band(Index batch, Index band) const {
    return table + batch * table_stride + band * band_stride;
  }

  /// Of the band of the usual size that starts at that row, or column.
  [[nodiscard]] WAVETILE_DEVICE float* partial_sum(Index batch, Index row, Index column) const {
    const auto band = static_cast<std::uint64_t>(sums_columns ? row : column) / summed_band;
    return sums_of_band(batch, static_cast<Index>(band)) + (sums_columns ? column : row);
  }
};

template <class E>
constexpr auto results_of(const E& e) {
  if constexpr (is_sums_view<E>) {
    return SummedResults<decltype(e.sums)::broadcast>{e.sums.data, stride_of(e.sums.batch)};
  } else if constexpr (is_scattered_view<E>) {
    return ScatteredResults<decltype(results_of(e.matrix))>{results_of(e.matrix), index_of(e)};
  } else {
    using Values = ValuesOf<Unwrapped<E>>;
    using T = typename Values::Element;
    const Values& values = values_of(unwrapped(e));
    void* const address = values.data;
    const Results<T, Values::layout> matrix{static_cast<T*>(address), leading_dimension(values),
                                            stride_of(values.batch), scaling_of(e).amax};
    if constexpr (is_scaled_view<Unwrapped<E>>) {
      const auto as_read = operand_of<ElementType::fp32>(unwrapped(e));
      return QuantizedResults<Results<T, Values::layout>, decltype(as_read)::scaling>{
          matrix, as_read.scales, scaling_of(e).rule};
    } else {
      return matrix;
    }
  }
}

/// What the policy rules need to know of the outputs, beside the widest one's type.
struct OutputTraits {
  bool is_plain = true;    ///< One row-major matrix, of one product.
  bool are_halves = true;  ///< Each matrix is row-major, of 16 bits, and not scattered.
  int matrices = 1;
  int block = 0;  ///< The widest that is quantised.
  bool has_packed = false;
  bool sums_rows = false;
  bool sums_columns = false;

  [[nodiscard]] constexpr bool has_sums() const { return sums_rows || sums_columns; }
  /// Whether neighbouring results meet, so that one wave must hold them.
  [[nodiscard]] constexpr bool reduces() const { return block > 0 || has_sums(); }
  constexpr bool operator==(const OutputTraits&) const = default;
};

template <class Outputs>
struct OutputList;

template <class... Es>
struct OutputList<Tuple<Es...>> {
  static constexpr int count = sizeof...(Es);
  template <template <class> class Of>
  using Each = Tuple<Of<Es>...>;
  static constexpr bool scatters = (Es::scatters || ...);

  static constexpr ElementType widest_type() {
    // NOLINTNEXTLINE(misc-const-correctness): each output may widen it
    ElementType widest = count == 0 ? ElementType::fp32 : ElementType::e2m1;
    ((widest = Es::is_matrix && bits_of<typename Es::Element> >= bit_width(widest)
                   ? element_type_of<typename Es::Element>
                   : widest),
     ...);
    return (Es::is_matrix || ...) ? widest : ElementType::fp32;
  }

  static constexpr OutputTraits traits([[maybe_unused]] int branches) {
    OutputTraits all{.matrices = count == 0 ? 1 : (0 + ... + int{Es::is_matrix})};
    all.is_plain =
        branches == 1 && count <= 1 && (std::is_same_v<Es, Results<typename Es::Element>> && ...);
    all.are_halves = ((!Es::is_matrix || std::is_same_v<Es, Results<fp16>> ||
                       std::is_same_v<Es, Results<bf16>>) &&
                      ...);
    ((all.block = max(all.block, Es::block)), ...);
    all.has_packed = ((bits_of<typename Es::Element> < 8) || ...);
    all.sums_rows = (std::is_same_v<Es, SummedResults<Broadcast::per_row>> || ...);
    all.sums_columns = (std::is_same_v<Es, SummedResults<Broadcast::per_column>> || ...);
    return all;
  }
};

}  // namespace wavetile::detail
