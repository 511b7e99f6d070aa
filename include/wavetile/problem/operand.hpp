// A or B as kernels see it. B is transposed, so both have "rows" along m or n, and depth along k.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/numeric/codes.hpp>
#include <wavetile/problem/scaled_views.hpp>
#include <wavetile/problem/views.hpp>
#include <wavetile/utility.hpp>

namespace wavetile::detail {

/// Which index is contiguous in memory.
enum class Major : std::uint8_t { k, mn };

/// The scales that change along K, and so cannot wait for the epilogue.
enum class Scaling : std::uint8_t {
  none,
  mx,             ///< An e8m0 for each 1 x 32.
  row_blocks,     ///< A float for each 1 x 128.
  square_blocks,  ///< A float for each 128 x 128.
};

WAVETILE_HOST_DEVICE constexpr int scale_rows(Scaling scaling) {
  return scaling == Scaling::square_blocks ? float_block : 1;
}

WAVETILE_HOST_DEVICE constexpr int scale_depth(Scaling scaling) {
  return scaling == Scaling::mx ? mx_block : float_block;
}

template <Scaling S>
using ScaleOf = std::conditional_t<S == Scaling::mx, e8m0, float>;

/// The scale of row r and depth k is `data[r / scale_rows * row_stride + k / scale_depth *
/// k_stride]`.
struct BlockScales {
  const void* data = nullptr;
  Index row_stride = 0;
  Index k_stride = 0;
  Index batch_stride = 0;
};

constexpr bool can_multiply(ElementType a, ElementType b) {
  const auto holds_narrow = [](ElementType type) {
    return is_narrow(type) || type == ElementType::fp16 || type == ElementType::bf16;
  };
  return (a == b && is_wide(a)) || (is_narrow(a) && holds_narrow(b)) ||
         (is_narrow(b) && holds_narrow(a));
}

struct OperandTraits {
  ElementType type = ElementType::fp16;
  Major major = Major::k;
  Scaling scaling = Scaling::none;
  bool is_gathered = false;  ///< From a source that gives each address.
  bool is_indexed = false;   ///< Its rows are named by an index.
  int branches = 1;          ///< Two if it is gated.

  constexpr bool operator==(const OperandTraits&) const = default;
};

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

  /// Matrix `batch`, from `k` on, which starts a byte and a block of scales.
  [[nodiscard]] WAVETILE_HOST_DEVICE Operand from(Index batch, Index k) const {
    Operand part = *this;
    part.data = element_address(data, batch * batch_stride + (M == Major::k ? k : k * ld));
    if constexpr (S != Scaling::none) {
      part.scales.data = static_cast<const ScaleOf<S>*>(scales.data) + batch * scales.batch_stride +
                         k / scale_depth(S) * scales.k_stride;
    }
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

template <class Blocks>
constexpr Scaling scaling_of_blocks() {
  if constexpr (std::is_same_v<Blocks, NoScales>) {
    return Scaling::none;
  } else {
    if (Blocks::is_mx) return Scaling::mx;
    return Blocks::rows == 1 ? Scaling::row_blocks : Scaling::square_blocks;
  }
}

template <class T, Layout L, class Factors, class Blocks>
constexpr auto operand_of(const ScaledView<MatrixView<T, L>, Factors, Blocks>& rows_by_k) {
  constexpr Major major = L == Layout::row_major ? Major::k : Major::mn;
  constexpr Scaling scaling = scaling_of_blocks<Blocks>();
  const auto& values = rows_by_k.values;
  const void* const address = values.data;
  Operand<std::remove_const_t<T>, major, scaling> operand{
      static_cast<const T*>(address), leading_dimension(values), {}, stride_of(values.batch)};
  if constexpr (scaling != Scaling::none) {
    const auto& scales = rows_by_k.blocks.view;
    const bool is_row_major = decltype(rows_by_k.blocks.view)::layout == Layout::row_major;
    operand.scales = {scales.data, is_row_major ? scales.ld : 1, is_row_major ? 1 : scales.ld,
                      stride_of(scales.batch)};
  }
  return operand;
}

template <class Source, class Factors>
constexpr Gathered<Source> operand_of(const ScaledView<SourceView<Source>, Factors>& rows_by_k) {
  return {rows_by_k.values.source, stride_of(rows_by_k.values.batch)};
}

}  // namespace wavetile::detail
