// Views with scales. An element stands for its value times every scale that covers it.
#pragma once

#include <cstddef>
#include <type_traits>
#include <wavetile/numeric/element.hpp>
#include <wavetile/numeric/scale_rule.hpp>
#include <wavetile/problem/pointer_batch.hpp>
#include <wavetile/problem/source.hpp>
#include <wavetile/problem/views.hpp>

namespace wavetile {
namespace detail {

inline constexpr int mx_block = 32;
inline constexpr int float_block = 128;

struct NoScales {};

/// One scale for each block of `Rows` x `Columns`. Both are 0 for MX, whose blocks run along K.
template <class View, int Rows, int Columns>
struct BlockGrid {
  static constexpr int rows = Rows;
  static constexpr int columns = Columns;
  static constexpr bool is_mx = Rows == 0;
  static constexpr bool has_groups = false;
  static constexpr bool has_zeros = false;

  View view;
};

/// What stands for a group of all of K.
inline constexpr int whole_depth = 1 << 30;

/// One scale, and perhaps one zero, for each `Size` elements along K.
template <class View, int Size, class Zeros = NoScales>
struct GroupGrid {
  static constexpr int rows = 0;
  static constexpr int columns = 0;
  static constexpr int size = Size;
  static constexpr bool is_mx = false;
  static constexpr bool has_groups = true;
  static constexpr bool has_zeros = !std::is_same_v<Zeros, NoScales>;

  View view;
  Zeros zeros;
};

template <int Size, class View, class Zeros>
constexpr GroupGrid<View, Size, Zeros> group_grid(const View& scales, const Zeros& zeros) {
  return {scales, zeros};
}

constexpr NoScales transposed(NoScales none) { return none; }

template <class View, int Rows, int Columns>
constexpr auto transposed(const BlockGrid<View, Rows, Columns>& grid) {
  const auto view = wavetile::transposed(grid.view);
  return BlockGrid<std::remove_const_t<decltype(view)>, Columns, Rows>{view};
}

template <class View, int Size, class Zeros>
constexpr auto transposed(const GroupGrid<View, Size, Zeros>& grid) {
  using detail::transposed;
  using wavetile::transposed;
  return group_grid<Size>(transposed(grid.view), transposed(grid.zeros));
}

}  // namespace detail

/// What `scaled`, `block_scaled`, `group_scaled` and `mx` return.
template <class Values, class Factors = detail::NoScales, class Blocks = detail::NoScales>
struct ScaledView {
  using Element = typename Values::Element;
  static constexpr bool has_factors = !std::is_same_v<Factors, detail::NoScales>;
  static constexpr bool has_blocks = !std::is_same_v<Blocks, detail::NoScales>;

  Values values;
  Factors factors{};  ///< One for all, or for each row or column.
  Blocks blocks{};
};

/// The pointers are to device memory, and either may be null.
struct OutputScaling {
  const float* scale = nullptr;  ///< Multiplies each result before it is rounded.
  float* amax = nullptr;         ///< Receives the largest magnitude among the unscaled results.
  ScaleRule rule = ScaleRule::automatic;  ///< For an E with block or MX scales.
};

/// What `output` returns.
template <class Values>
struct OutputView {
  Values values;
  OutputScaling scaling;
};

namespace detail {

template <class View>
inline constexpr bool is_scaled_view = false;
template <class... Parts>
inline constexpr bool is_scaled_view<ScaledView<Parts...>> = true;

template <class View>
inline constexpr bool is_output_view = false;
template <class Values>
inline constexpr bool is_output_view<OutputView<Values>> = true;

template <class View>
inline constexpr bool is_block_grid = false;
template <class View, int Rows, int Columns>
inline constexpr bool is_block_grid<BlockGrid<View, Rows, Columns>> = true;

template <class View>
inline constexpr bool is_group_grid = false;
template <class View, int Size, class Zeros>
inline constexpr bool is_group_grid<GroupGrid<View, Size, Zeros>> = true;

template <class View>
inline constexpr bool has_float_elements = is_wide(element_type_of<typename View::Element>);

/// Lets code treat a plain view as one whose scales are all absent.
template <class View>
constexpr auto as_scaled(const View& view) {
  if constexpr (is_scaled_view<View>) {
    return view;
  } else {
    return ScaledView<View>{view};
  }
}

/// A view without its scales.
template <class View>
constexpr const auto& values_of(const View& view) {
  if constexpr (is_scaled_view<View> || is_output_view<View>) {
    return view.values;
  } else {
    return view;
  }
}

template <class View>
using ValuesOf = std::remove_cvref_t<decltype(values_of(std::declval<View>()))>;

template <class Values, class Factors, class Blocks>
constexpr ScaledView<Values, Factors, Blocks> scaled_view(const Values& values,
                                                          const Factors& factors,
                                                          const Blocks& blocks) {
  return {values, factors, blocks};
}

}  // namespace detail

/// A, B or a D, times scales of float, fp16 or bf16 in device memory. Null scales are 1.
template <class View, class Scales>
  requires detail::is_broadcast_view<detail::PlainView<Scales>>
constexpr auto scaled(const View& view, const Scales& scales) {
  const auto parts = detail::as_scaled(view);
  static_assert(detail::has_float_elements<Scales>,
                "wavetile: scaled takes scales of float, fp16 or bf16");
  static_assert(!decltype(parts)::has_factors, "wavetile: a view can be scaled only once");
  return detail::scaled_view(parts.values, scales, parts.blocks);
}

/// The same with one scale for the whole view.
template <class View, class Pointer>
  requires std::is_pointer_v<Pointer> || std::is_null_pointer_v<Pointer>
auto scaled(const View& view, Pointer scale) {
  return scaled(view, scalar(scale));
}

/// An FP8 matrix with one scale for each block of `Rows` x `Columns`, partial ones included.
template <int Rows, int Columns, detail::Matrices Values, detail::Matrices Scales>
constexpr auto block_scaled(const Values& view, const Scales& scales) {
  using T = typename Values::Element;
  using Scale = typename Scales::Element;
  constexpr int block = detail::float_block;
  static_assert(detail::is_fp8(detail::element_type_of<T>),
                "wavetile: block_scaled takes an FP8 matrix");
  static_assert(detail::has_float_elements<Scales> || std::is_same_v<Scale, e8m0>,
                "wavetile: block_scaled takes scales of float, fp16, bf16 or e8m0");
  static_assert(
      (Rows == block && (Columns == 1 || Columns == block)) || (Rows == 1 && Columns == block),
      "wavetile: blocks must be 1 x 128, 128 x 1 or 128 x 128");
  using Grid = detail::BlockGrid<Scales, Rows, Columns>;
  return detail::scaled_view(view, detail::NoScales{}, Grid{scales});
}

/// An MX matrix: one `e8m0` for each 32 elements along K, and for a last partial block. `scales` is
/// m x ceil(k / 32) for A, and ceil(k / 32) x n for B, in either layout.
template <detail::Matrices Values, detail::Matrices Scales>
constexpr auto mx(const Values& view, const Scales& scales) {
  using T = typename Values::Element;
  using Scale = typename Scales::Element;
  static_assert(detail::is_narrow(detail::element_type_of<T>),
                "wavetile: mx takes an FP8, FP6 or FP4 matrix");
  static_assert(std::is_same_v<const Scale, const e8m0>, "wavetile: mx takes e8m0 scales");
  using Grid = detail::BlockGrid<Scales, 0, 0>;
  return detail::scaled_view(view, detail::NoScales{}, Grid{scales});
}

/// Weights that stand for (element - zero) * scale, with one scale and one zero for each `G` along
/// K and for a last partial group, or with 0 for all of K. `scales` and `zeros` have the extents
/// that they would for `mx`, and either layout. Without zeros, those are 0.
template <int G, detail::Matrices Values, detail::Matrices Scales, class Zeros = detail::NoScales>
constexpr auto group_scaled(const Values& view, const Scales& scales, const Zeros& zeros = {}) {
  using T = typename Values::Element;
  using Scale = typename Scales::Element;
  constexpr detail::ElementType type = detail::element_type_of<T>;
  static_assert(G == 0 || (G >= 16 && (G & (G - 1)) == 0),
                "wavetile: a group is a power of two from 16, or 0 for all of K");
  static_assert(std::is_same_v<T, e2m1> || (is_integer(type) && is_quantized(type)),
                "wavetile: group_scaled takes a matrix of int4, uint4, int8, uint8 or e2m1");
  static_assert(detail::has_float_elements<Scales> || std::is_same_v<Scale, e4m3>,
                "wavetile: group_scaled takes scales of fp16, bf16, float or e4m3");
  if constexpr (!std::is_same_v<Zeros, detail::NoScales>) {
    static_assert(detail::Matrices<Zeros> && (std::is_same_v<typename Zeros::Element, T> ||
                                              std::is_same_v<typename Zeros::Element, Scale>),
                  "wavetile: zeros must be a matrix of the elements' type, or of the scales'");
  }
  constexpr int size = G == 0 ? detail::whole_depth : G;
  return detail::scaled_view(view, detail::NoScales{}, detail::group_grid<size>(scales, zeros));
}

/// E, with a scale for its results and a place for their largest magnitude.
template <class Values>
  requires detail::Matrices<Values> || detail::is_scaled_view<Values>
constexpr OutputView<Values> output(const Values& view, const OutputScaling& scaling = {}) {
  return {view, scaling};
}

/// Batches the elements. Their scales must be batched too, unless there is one for all.
template <class View>
  requires detail::is_scaled_view<View> || detail::is_output_view<View>
constexpr View batched(View view, Index count, Index stride) {
  if constexpr (detail::is_source_view<decltype(view.values)>) {
    view.values.batch = {count, stride};
  } else {
    view.values = batched(view.values, count, stride);
  }
  return view;
}

/// Likewise.
template <class... Parts, class Pointee>
auto pointer_batch(const ScaledView<Parts...>& view, Pointee* const* pointers, Index count) {
  return detail::scaled_view(pointer_batch(view.values, pointers, count), view.factors,
                             view.blocks);
}

template <class... Parts>
constexpr auto transposed(const ScaledView<Parts...>& view) {
  using detail::transposed;
  return detail::scaled_view(wavetile::transposed(view.values), transposed(view.factors),
                             transposed(view.blocks));
}

template <class Values>
constexpr auto transposed(const OutputView<Values>& view) {
  return output(transposed(view.values), view.scaling);
}

}  // namespace wavetile
