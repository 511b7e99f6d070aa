// The mistakes in a call that the compiler can see. Each gives one error, and callers go on only
// if there is none, so that no others follow.
#pragma once

#include <type_traits>
#include <wavetile/problem/fusion.hpp>
#include <wavetile/problem/problem.hpp>
#include <wavetile/problem/scaled_views.hpp>

namespace wavetile::detail {

template <class View>
using PartsOf = decltype(as_scaled(std::declval<View>()));

template <class View>
inline constexpr ElementType type_in = element_type_of<typename ValuesOf<View>::Element>;

template <class View>
inline constexpr bool is_matrix_input = is_matrix_view<ValuesOf<View>> && !is_output_view<View>;

template <class View>
inline constexpr bool is_factor = is_matrix_input<View> || is_source_view<ValuesOf<View>>;

template <class View>
inline constexpr bool is_result = is_matrix_view<ValuesOf<View>> && !is_scaled_view<View>;

template <class View>
inline constexpr bool is_writable = !std::is_const_v<std::remove_pointer_t<decltype(View::data)>>;

template <class View>
constexpr bool is_d() {
  if constexpr (is_matrix_input<View> || is_broadcast_view<ValuesOf<View>>) {
    return !PartsOf<View>::has_blocks;
  }
  return false;
}

constexpr bool suits_epilogue(ElementType type) { return is_wide(type) || is_fp8(type); }

/// Whether the scales of an operand, seen as rows by K, change along K only in whole blocks.
template <class Parts>
constexpr bool has_scales_along_rows() {
  if constexpr (Parts::has_factors) {
    if (decltype(Parts::factors)::broadcast == Broadcast::per_column) return false;
  }
  if constexpr (Parts::has_blocks) return decltype(Parts::blocks)::columns != 1;
  return true;
}

/// The host cannot know where a group begins along K, so that must not matter.
template <class View>
inline constexpr bool starts_at_any_k =
    !PartsOf<View>::has_blocks && !is_packed(type_in<View>) && !is_source_view<ValuesOf<View>>;

/// Whether an operand source runs along K, where its layout must be `L`.
template <class View, Layout L>
inline constexpr bool runs_along_k = !is_source_view<ValuesOf<View>> || ValuesOf<View>::layout == L;

template <Axis GroupAxis, class A, class B>
constexpr bool require_operands() {
  constexpr bool has_given_error = std::is_same_v<A, Mistaken> || std::is_same_v<B, Mistaken>;
  constexpr bool are_views = is_factor<A> && is_factor<B>;
  static_assert(are_views || has_given_error,
                "wavetile: A and B must be views, made by row_major, col_major, matrix or source, "
                "and may be scaled, block_scaled or mx");
  if constexpr (are_views) {
    constexpr bool types_match = can_multiply(type_in<A>, type_in<B>);
    constexpr bool a_scales_fit = has_scales_along_rows<PartsOf<A>>();
    constexpr bool b_scales_fit =
        has_scales_along_rows<decltype(wavetile::transposed(std::declval<PartsOf<B>>()))>();
    constexpr bool suits_groups =
        GroupAxis != Axis::k || (starts_at_any_k<A> && starts_at_any_k<B>);
    constexpr bool sources_fit =
        runs_along_k<A, Layout::row_major> && runs_along_k<B, Layout::col_major>;
    static_assert(suits_groups,
                  "wavetile: depth_groups take no block scales, MX, FP6, FP4 or operand source");
    static_assert(types_match,
                  "wavetile: A and B must have the same element type, unless one is FP8, FP6 or "
                  "FP4 and the other is too, or is fp16 or bf16");
    static_assert(
        a_scales_fit,
        "wavetile: A's scales must be one, per_row, or in blocks of 1 x 128 or 128 x 128");
    static_assert(
        b_scales_fit,
        "wavetile: B's scales must be one, per_column, or in blocks of 128 x 1 or 128 x 128");
    static_assert(sources_fit,
                  "wavetile: an operand source runs along K, so pass it as A, or transposed as B");
    return types_match && a_scales_fit && b_scales_fit && suits_groups && sources_fit;
  }
  return false;
}

template <class E, class Op, class... Ds>
constexpr bool require_store() {
  constexpr bool is_view = is_result<E>;
  constexpr bool ds_are_views = (is_d<Ds>() && ...);
  static_assert(is_view,
                "wavetile: E must be a view, made by row_major, col_major or matrix, and may be an "
                "output");
  static_assert(ds_are_views,
                "wavetile: each D must be a view, made by row_major, col_major, per_row, "
                "per_column or scalar, and may be scaled");
  if constexpr (is_view && ds_are_views) {
    constexpr bool types_suit = (suits_epilogue(type_in<E>) && ... && suits_epilogue(type_in<Ds>));
    constexpr bool can_write = is_writable<ValuesOf<E>>;
    constexpr bool is_callable = takes_floats<Op>(Indices<sizeof...(Ds)>{});
    static_assert(types_suit, "wavetile: E and the Ds must be float, fp16, bf16 or FP8");
    static_assert(can_write, "wavetile: E must not view const memory");
    static_assert(is_callable,
                  "wavetile: the functor must be callable, as const, with one float for the "
                  "product and one for each D");
    return types_suit && can_write && is_callable;
  }
  return false;
}

}  // namespace wavetile::detail
