// A or B as kernels see it. B is transposed, so both have "rows" along m or n, and depth along k.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/numeric/codes.hpp>
#include <wavetile/problem/scaled_views.hpp>
#include <wavetile/problem/scaling.hpp>
#include <wavetile/problem/views.hpp>
#include <wavetile/utility.hpp>

namespace wavetile::detail {

/// Which index is contiguous in memory.
enum class Major : std::uint8_t { k, mn };

constexpr bool can_multiply(ElementType a, ElementType b) {
  if (!is_quantized(a) && !is_quantized(b)) return a == b && (is_wide(a) || a == ElementType::fp64);
  return (is_quantized(a) || is_half(a)) && (is_quantized(b) || is_half(b));
}

struct OperandTraits {
  ElementType type = ElementType::fp16;
  Major major = Major::k;
  Scaling scaling = Scaling::none;
  bool is_gathered = false;  ///< From a source that gives each address.
  bool is_indexed = false;   ///< Its rows are named by an index.
  int branches = 1;          ///< Two if it is gated.
  bool is_prepacked = false;

  constexpr bool operator==(const OperandTraits&) const = default;
};

/// What the products are added up in.
constexpr ElementType sum_type(const OperandTraits& a, const OperandTraits& b) {
  const auto is_plain_int8 = [](const OperandTraits& operand) {
    return operand.type == ElementType::int8 && operand.scaling == Scaling::none;
  };
  if (is_plain_int8(a) && is_plain_int8(b)) return ElementType::int32;
  return a.type == ElementType::fp64 ? a.type : ElementType::fp32;
}

template <class T, Major M, Scaling S = Scaling::none>
struct Operand {
  using Source = Operand;
  using Element = T;
  static constexpr Major major = M;
  static constexpr Scaling scaling = S;
  static constexpr OperandTraits traits{element_type_of<T>, M, S};

  const T* data;
  Index ld;
  BlockScales scales{};
  Index batch_stride = 0;
  /// Not [[no_unique_address]]: nvcc would lay the struct out differently on the device.
  std::conditional_t<has_zeros(S), GroupZeros, NoScales> zeros{};

  /// Matrix `batch`, from `k` on, which starts a byte and a block of scales.
  [[nodiscard]] WAVETILE_HOST_DEVICE Operand from(Index batch, Index k) const {
    Operand part = *this;
    part.data = element_address(data, batch * batch_stride + (M == Major::k ? k : k * ld));
    if constexpr (S != Scaling::none) {
      part.scales.data = static_cast<const ScaleOf<S>*>(scales.data) + batch * scales.batch_stride +
                         k / scale_depth(S) * scales.k_stride;
    }
    if constexpr (has_zeros(S))
      part.zeros.first += batch * zeros.batch_stride + k / scale_depth(S) * zeros.k_stride;
    return part;
  }
};

/// The same for a source that gives each address.
template <class SourceType>
struct Gathered {
  using Source = SourceType;
  using Element = typename Source::Element;
  using Row = typename Source::Row;
  using Depth = typename Source::Depth;
  static constexpr Major major = Major::k;
  static constexpr Scaling scaling = Scaling::none;
  static constexpr OperandTraits traits{element_type_of<Element>, major, scaling, true};
  static constexpr int per_vector = vector_bytes / bytes_of<Element>;

  Source source;
  Index batch_stride;  ///< 1, or 0 if one matrix serves the whole batch.
  Index batch = 0;
  Index first_k = 0;

  [[nodiscard]] WAVETILE_HOST_DEVICE Gathered from(Index matrix, Index k) const {
    return {source, batch_stride, matrix * batch_stride, k};
  }

  [[nodiscard]] WAVETILE_DEVICE Row row(Index index) const { return source.row(index, batch); }
  [[nodiscard]] WAVETILE_DEVICE Depth depth(Index k) const { return source.depth(first_k + k); }
};

template <class Operand>
inline constexpr bool is_gathered = Operand::traits.is_gathered;

/// Whether a source's addresses are of LDS, and not of global memory.
template <class Source>
inline constexpr bool lies_in_lds = requires { Source::lies_in_lds; };

/// A single line may come with any leading dimension, which must not send it down a slow path.
template <class T, Layout L>
constexpr Index leading_dimension(const MatrixView<T, L>& view) {
  const bool is_row_major = L == Layout::row_major;
  const Index length = is_row_major ? view.columns : view.rows;
  return (is_row_major ? view.rows : view.columns) == 1 ? max(view.ld, length) : view.ld;
}

/// `grid` is rows by K.
template <class Grid>
constexpr BlockScales block_scales_of(const Grid& grid, bool spans_k) {
  const bool is_row_major = Grid::layout == Layout::row_major;
  return {grid.data, is_row_major ? grid.ld : 1,
          spans_k        ? 0
          : is_row_major ? 1
                         : grid.ld,
          stride_of(grid.batch)};
}

/// `Other` is the type that it is multiplied by.
template <ElementType Other, class T, Layout L, class Factors, class Blocks>
constexpr auto operand_of(const ScaledView<MatrixView<T, L>, Factors, Blocks>& rows_by_k) {
  constexpr Major major = L == Layout::row_major ? Major::k : Major::mn;
  constexpr Scaling scaling = beside(scaling_of_blocks<Blocks>(), element_type_of<T>, Other);
  const auto& values = rows_by_k.values;
  const void* const address = values.data;
  Operand<std::remove_const_t<T>, major, scaling> operand{
      static_cast<const T*>(address), leading_dimension(values), {}, stride_of(values.batch)};
  if constexpr (has_groups(scaling)) {
    constexpr bool spans_k = Blocks::size == whole_depth;
    operand.scales = block_scales_of(rows_by_k.blocks.view, spans_k);
    if constexpr (has_zeros(scaling))
      operand.zeros = {block_scales_of(rows_by_k.blocks.zeros, spans_k)};
  } else if constexpr (scaling != Scaling::none) {
    operand.scales = block_scales_of(rows_by_k.blocks.view, false);
  }
  return operand;
}

template <ElementType Other, class Source, class Factors>
constexpr Gathered<Source> operand_of(const ScaledView<SourceView<Source>, Factors>& rows_by_k) {
  return {rows_by_k.values.source, stride_of(rows_by_k.values.batch)};
}

}  // namespace wavetile::detail
