// The values between a layer's two products. They have x's type, and scales of x's kind.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/problem/arguments.hpp>
#include <wavetile/problem/workspace.hpp>

namespace wavetile::detail::experts {

/// Without the last argument of `moe`, that is a ScaleRule.
template <class Scales>
inline constexpr bool is_calibrated = !std::is_same_v<Scales, ScaleRule>;

/// Those that the first product chooses. A scale for a whole row would be known only after it, so
/// FP8 or int8 with any scales gets one for each block of 128.
template <class X, class Scales>
constexpr Scaling hidden_scaling() {
  constexpr Scaling own = scaling_of_blocks<decltype(PartsOf<X>::blocks)>();
  if (is_calibrated<Scales>) return Scaling::none;
  if (own == Scaling::mx) return own;
  if (type_in<X> == ElementType::int8 && is_scaled_view<X>) return Scaling::exact_groups;
  return is_fp8(type_in<X>) && is_scaled_view<X> ? Scaling::row_blocks : Scaling::none;
}

/// The functor of the first product, and a calibrated scale as its first D.
template <class Op, int Branches>
struct Calibrated {
  Op op;

  template <class... Ds>
    requires(Branches == 1)
  WAVETILE_DEVICE float operator()(float acc, float scale, Ds... ds) const {
    return op(acc, ds...) / scale;
  }

  template <class... Ds>
    requires(Branches == 2)
  WAVETILE_DEVICE float operator()(float gate, float up, float scale, Ds... ds) const {
    return op(gate, up, ds...) / scale;
  }
};

/// A row-major matrix in the workspace, whose rows start on lines of the cache.
template <class T>
MatrixView<T, Layout::row_major> take_matrix(Carver& workspace, Index rows, Index columns) {
  const Index ld = round_up(columns, bits_of<T> < 8 ? 256 : 128 / bytes_of<T>);
  return row_major<T>(workspace.take(bytes_in(rows * ld, element_type_of<T>)), rows, columns, ld);
}

/// With the scales that the first product chooses.
template <class X, class Scales>
auto take_hidden(Carver& workspace, Index rows, Index n) {
  constexpr Scaling scaling = hidden_scaling<X, Scales>();
  const auto values = take_matrix<typename X::Element>(workspace, rows, n);
  const Index blocks = ceil_div(n, scale_depth(scaling));
  if constexpr (scaling == Scaling::mx) {
    const Index ld = round_up(blocks, 8);
    return mx(values, row_major<e8m0>(workspace.take(rows * ld), rows, blocks, ld));
  } else if constexpr (scaling != Scaling::none) {
    const auto scales =
        col_major<float>(workspace.take(rows * blocks * bytes_of<float>), rows, blocks);
    if constexpr (has_groups(scaling)) {
      return group_scaled<float_block>(values, scales);
    } else {
      return block_scaled<1, float_block>(values, scales);
    }
  } else {
    return values;
  }
}

}  // namespace wavetile::detail::experts

namespace wavetile::detail {

// In these it is as its functor.
template <class Op, int Branches>
inline constexpr bool ds_may_be_absent<experts::Calibrated<Op, Branches>> = ds_may_be_absent<Op>;
template <class Op, int Branches>
inline constexpr float absent_value<experts::Calibrated<Op, Branches>> = absent_value<Op>;
template <class Op, int Branches>
inline constexpr bool joins_branches<experts::Calibrated<Op, Branches>> = joins_branches<Op>;

}  // namespace wavetile::detail
