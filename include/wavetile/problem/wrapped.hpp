// An argument is *wrapped* if it is gated, gathered or scattered, or is an E that is anything more
// than one matrix. A call with none compiles nothing for them.
#pragma once

#include <type_traits>
#include <wavetile/problem/gated.hpp>
#include <wavetile/problem/indexed_views.hpp>
#include <wavetile/problem/outputs.hpp>
#include <wavetile/problem/scaled_views.hpp>

namespace wavetile::detail {

/// The view that lies in memory, with its scales. Of a gated one, that is the gate's.
template <class View>
constexpr const auto& unwrapped(const View& view) {
  if constexpr (is_gated_view<View>) {
    return view.gate;
  } else if constexpr (is_gathered_view<View>) {
    return view.matrix;
  } else if constexpr (is_scattered_view<View>) {
    return unwrapped(view.matrix);
  } else if constexpr (is_output_view<View>) {
    return view.values;
  } else if constexpr (is_sums_view<View>) {
    return view.sums;
  } else {
    return view;
  }
}

template <class View>
using Unwrapped = std::remove_cvref_t<decltype(unwrapped(std::declval<View>()))>;

template <class View>
inline constexpr bool is_wrapped_input = is_gated_view<View> || is_gathered_view<View>;

template <class E>
inline constexpr bool is_wrapped_output =
    is_outputs<E> || is_sums_view<E> || is_scattered_view<E> || is_scaled_view<Unwrapped<E>>;

template <class A, class B, class E, class... Ds>
inline constexpr bool has_wrapped =
    (is_wrapped_input<A> || is_wrapped_input<B> || is_wrapped_output<E>) ||
    (is_wrapped_input<Ds> || ...);

template <class E>
inline constexpr bool has_scaling = is_output_view<E>;
template <class E>
inline constexpr bool has_scaling<ScatteredView<E>> = is_output_view<E>;

template <class E>
constexpr OutputScaling scaling_of([[maybe_unused]] const E& e) {
  if constexpr (is_scattered_view<E>) return scaling_of(e.matrix);
  if constexpr (is_output_view<E>) return e.scaling;
  return {};
}

/// That of a gathered or scattered view, which now knows the rows of its matrix.
template <class View>
constexpr RowIndex index_of(const View& view) {
  RowIndex index = view.index;
  index.rows = values_of(unwrapped(view)).rows;
  return index;
}

/// The columns of the result, for a B.
template <class View>
constexpr Index columns_of(const View& b) {
  const Index columns = values_of(unwrapped(b)).columns;
  if constexpr (is_gated_view<View>) return b.are_apart ? columns : columns / 2;
  return columns;
}

/// Its rows, for an A.
template <class View>
constexpr Index rows_of(const View& a) {
  if constexpr (is_gathered_view<View>) return a.index.count;
  return values_of(unwrapped(a)).rows;
}

}  // namespace wavetile::detail
