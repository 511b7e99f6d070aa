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
inline constexpr bool has_elements = requires { ElementTraits<typename View::Element>::type; };

template <class View>
inline constexpr bool is_matrix_input =
    is_matrix_view<ValuesOf<View>> && has_elements<View> && !is_output_view<View>;

template <class View>
inline constexpr bool is_factor = is_matrix_input<View> || is_source_view<ValuesOf<View>>;

template <class View>
constexpr bool is_result() {
  if constexpr (is_scattered_view<View>) {
    using Matrix = decltype(View::matrix);
    return !is_scattered_view<Matrix> && !is_sums_view<Matrix> && is_result<Matrix>();
  }
  return is_sums_view<View> || (!is_wrapped_input<View> && is_matrix_input<Unwrapped<View>>);
}

template <class View>
inline constexpr bool is_writable = !std::is_const_v<PointeeOf<decltype(View::data)>>;

/// Of an output that is unwrapped, and its scales.
template <class View>
constexpr bool can_be_written() {
  if constexpr (PartsOf<View>::has_blocks) {
    if (!is_writable<decltype(View::blocks.view)>) return false;
  }
  return is_writable<ValuesOf<View>>;
}

template <class View>
constexpr bool is_d() {
  if constexpr (is_gated_view<View>) {
    return !is_wrapped_input<Unwrapped<View>> && is_d<Unwrapped<View>>();
  } else if constexpr (is_matrix_input<View> ||
                       (is_broadcast_view<ValuesOf<View>> && has_elements<View>)) {
    return !PartsOf<View>::has_blocks;
  }
  return false;
}

constexpr bool is_plain_float(ElementType type) { return is_wide(type) || is_fp8(type); }

/// As E or a D. Doubles have their own check.
constexpr bool suits_epilogue(ElementType type) {
  return is_plain_float(type) || type == ElementType::int8 || type == ElementType::int32 ||
         type == ElementType::fp64;
}

template <class View>
inline constexpr Scaling scaling_in = scaling_of_blocks<decltype(PartsOf<View>::blocks)>();

/// Whether the scales of an operand, seen as rows by K, change along K only in whole blocks.
template <class Parts>
constexpr bool has_scales_along_rows() {
  if constexpr (Parts::has_factors) {
    if (decltype(Parts::factors)::broadcast == Broadcast::per_column) return false;
  }
  if constexpr (Parts::has_blocks) return decltype(Parts::blocks)::columns != 1;
  return true;
}

/// The host cannot know where a group begins along K. With block scales, it is on a whole block.
template <class View, class Other>
inline constexpr bool suits_depth_groups =
    !is_source_view<ValuesOf<View>> && !has_groups(scaling_in<View>) &&
    (!is_packed(type_in<View>) || PartsOf<View>::has_blocks || PartsOf<Other>::has_blocks);

/// Whether an operand source runs along K, where its layout must be `L`.
template <class View, Layout L>
inline constexpr bool runs_along_k = !is_source_view<ValuesOf<View>> || ValuesOf<View>::layout == L;

template <Axis GroupAxis, class A, class B>
constexpr bool require_plain_operands() {
  constexpr bool has_given_error = std::is_same_v<A, Mistaken> || std::is_same_v<B, Mistaken>;
  constexpr bool are_views = is_factor<A> && is_factor<B>;
  static_assert(are_views || has_given_error,
                "wavetile: A and B must be views, made by row_major, col_major, matrix or source, "
                "and may be scaled, block_scaled, group_scaled or mx");
  if constexpr (are_views) {
    constexpr bool types_match = can_multiply(type_in<A>, type_in<B>);
    constexpr bool a_scales_fit = has_scales_along_rows<PartsOf<A>>();
    constexpr bool b_scales_fit =
        has_scales_along_rows<decltype(wavetile::transposed(std::declval<PartsOf<B>>()))>();
    constexpr bool suits_groups =
        GroupAxis != Axis::k || (suits_depth_groups<A, B> && suits_depth_groups<B, A>);
    constexpr bool sources_fit =
        runs_along_k<A, Layout::row_major> && runs_along_k<B, Layout::col_major>;
    static_assert(suits_groups,
                  "wavetile: depth_groups take no operand source or group_scaled, and packed "
                  "elements only with block scales");
    static_assert(types_match,
                  "wavetile: A and B must have the same element type, unless one has 8 bits or "
                  "fewer and the other does too, or is fp16 or bf16");
    // What lies past the end of K would not be zero in either.
    constexpr bool has_few_zeros = !has_zeros(scaling_in<A>) || !has_zeros(scaling_in<B>);
    static_assert(has_few_zeros, "wavetile: only one of A and B can have zeros");
    static_assert(
        a_scales_fit,
        "wavetile: A's scales must be one, per_row, or in blocks of 1 x 128 or 128 x 128");
    static_assert(
        b_scales_fit,
        "wavetile: B's scales must be one, per_column, or in blocks of 128 x 1 or 128 x 128");
    static_assert(sources_fit,
                  "wavetile: an operand source runs along K, so pass it as A, or transposed as B");
    return types_match && a_scales_fit && b_scales_fit && suits_groups && sources_fit &&
           has_few_zeros;
  }
  return false;
}

template <Axis GroupAxis, class A, class B>
constexpr bool require_operands() {
  constexpr bool have_places = !is_gated_view<A> && !is_gathered_view<B>;
  static_assert(have_places, "wavetile: only A can be gathered, and only B or a D gated");
  using Left = std::conditional_t<is_gathered_view<A>, Unwrapped<A>, A>;
  using Right = std::conditional_t<is_gated_view<B>, Unwrapped<B>, B>;
  constexpr bool wrap_matrices = (!is_gathered_view<A> || !is_source_view<ValuesOf<Left>>) &&
                                 (!is_gated_view<B> || !is_source_view<ValuesOf<Right>>);
  constexpr bool suit_groups =
      !(is_gathered_view<A> && GroupAxis == Axis::k) && !(is_gated_view<B> && GroupAxis == Axis::n);
  static_assert(wrap_matrices, "wavetile: an operand source cannot be gathered or gated");
  static_assert(suit_groups,
                "wavetile: depth_groups take no gathered A, and column_groups no gated B");
  if constexpr (have_places && wrap_matrices && suit_groups) {
    return require_plain_operands<GroupAxis, Left, Right>();
  }
  return false;
}

/// Whether the kernel can choose the scales of an output that has any.
template <class View>
constexpr bool can_quantize() {
  using Parts = PartsOf<View>;
  if constexpr (Parts::has_blocks) {
    constexpr Scaling scaling = scaling_in<View>;
    const bool is_chosen = scaling == Scaling::mx || scaling == Scaling::row_blocks ||
                           scaling == with_scale_type(Scaling::row_blocks, ElementType::e8m0) ||
                           (scaling == Scaling::groups && type_in<View> == ElementType::int8);
    if (!is_chosen || decltype(Parts::blocks)::rows > 1) return false;
    if constexpr (has_groups(scaling)) {
      if (decltype(Parts::blocks)::size != float_block) return false;
    }
    if (is_packed(type_in<View>) && ValuesOf<View>::layout == Layout::col_major) return false;
  }
  return !Parts::has_factors;
}

template <class Order, class... Es>
constexpr bool require_outputs(const Tuple<Es...>* /*outputs*/) {
  constexpr bool are_few = sizeof...(Es) >= 1 && sizeof...(Es) <= most_outputs;
  constexpr bool are_views = (is_result<Es>() && ...);
  static_assert(are_few, "wavetile: outputs takes one, two or three results");
  static_assert(are_views,
                "wavetile: E must be a view, made by row_major, col_major or matrix, and may be an "
                "output, scattered, sums or several outputs");
  if constexpr (are_few && are_views) {
    constexpr Axis axis = group_axis_of<Order>;
    constexpr bool has_sums = (is_sums_view<Es> || ...);
    constexpr bool has_blocks = (PartsOf<Unwrapped<Es>>::has_blocks || ...);
    constexpr bool types_suit =
        ((PartsOf<Unwrapped<Es>>::has_blocks || suits_epilogue(type_in<Unwrapped<Es>>)) && ...);
    constexpr bool can_write = (can_be_written<Unwrapped<Es>>() && ...);
    constexpr bool scales_suit = (can_quantize<Unwrapped<Es>>() && ...);
    constexpr bool order_suits = (axis != Axis::n || (!has_sums && !has_blocks)) &&
                                 (!has_sums || follows_plan<Order> || axis != Axis::none);
    static_assert(types_suit,
                  "wavetile: E and the Ds must be float, fp16, bf16, FP8, int8, int32 or double");
    static_assert(can_write, "wavetile: E must not view const memory");
    static_assert(
        scales_suit,
        "wavetile: an E with scales must be mx, block_scaled<1, 128> with float or e8m0, or "
        "group_scaled<128> int8 with float, and row-major if it is FP6 or FP4. For one scale, use "
        "output");
    static_assert(order_suits,
                  "wavetile: column_groups give neither sums nor a quantised E, and a tile order "
                  "of your own gives no sums");
    return types_suit && can_write && scales_suit && order_suits;
  }
  return false;
}

/// Sums that are no floats reach only a single E of their own type whole.
template <class A, class B, class... Ds, class... Es>
constexpr bool require_sums(const Tuple<Es...>* /*outputs*/) {
  constexpr ElementType sums = sum_type({.type = type_in<A>, .scaling = scaling_in<A>},
                                        {.type = type_in<B>, .scaling = scaling_in<B>});
  constexpr bool integers_suit = ((type_in<Unwrapped<Es>> != ElementType::int32) && ...) ||
                                 (sums == ElementType::int32 && sizeof...(Es) == 1);
  constexpr auto doubles = (int{type_in<Unwrapped<Es>> == ElementType::fp64} + ... + 0) +
                           (int{type_in<Unwrapped<Ds>> == ElementType::fp64} + ... + 0);
  constexpr bool are_plain = !(is_scaled_view<A> || is_scaled_view<B> || (has_scaling<Es> || ...) ||
                               (is_scaled_view<Ds> || ...));
  constexpr bool doubles_suit =
      sums == ElementType::fp64 ? sizeof...(Es) == 1 && doubles == 1 + sizeof...(Ds) && are_plain
                                : doubles == 0;
  static_assert(integers_suit, "wavetile: an int32 E must be the only output of int8 by int8");
  static_assert(
      doubles_suit,
      "wavetile: if any is double, then A, B, the Ds and a single E all must be, with no scales");
  return integers_suit && doubles_suit;
}

template <class Order, class A, class B, class E, class Op, class... Ds>
constexpr bool require_store() {
  using Es = decltype(all_outputs(std::declval<E>()));
  constexpr bool ds_are_views = (is_d<Ds>() && ...);
  static_assert(ds_are_views,
                "wavetile: each D must be a view, made by row_major, col_major, per_row, "
                "per_column or scalar, and may be scaled or gated");
  if constexpr (require_outputs<Order>(static_cast<Es*>(nullptr)) && ds_are_views) {
    constexpr bool is_gated = is_gated_view<B>;
    constexpr bool types_suit = (suits_epilogue(type_in<Unwrapped<Ds>>) && ...);
    constexpr bool has_gate = is_gated || !(is_gated_view<Ds> || ...);
    constexpr bool gates = !is_gated || joins_branches<Op>;
    constexpr bool is_callable =
        takes_floats<Op>(Indices<(int{is_gated} + ... + int{!is_gated_view<Ds>})>{});
    static_assert(types_suit,
                  "wavetile: E and the Ds must be float, fp16, bf16, FP8, int8, int32 or double");
    static_assert(has_gate, "wavetile: a gated D needs a gated B");
    static_assert(gates, "wavetile: a gated B needs a functor of gate and up, such as SwiGlu");
    static_assert(is_callable || !has_gate,
                  "wavetile: the functor must be callable, as const, with one float for each "
                  "product and one for each D that is not gated");
    constexpr bool gates_floats = !is_gated || operand_type<B> != ElementType::fp64;
    static_assert(gates_floats, "wavetile: a B of doubles cannot be gated");
    return types_suit && has_gate && gates && is_callable && gates_floats &&
           require_sums<Unwrapped<A>, Unwrapped<B>, Ds...>(static_cast<Es*>(nullptr));
  }
  return false;
}

}  // namespace wavetile::detail
