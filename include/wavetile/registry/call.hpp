// The arguments of `gemm` with their types erased, for kernels that are picked at run time.
#pragma once

#include <type_traits>
#include <wavetile/dispatch/options.hpp>
#include <wavetile/problem/any_view.hpp>
#include <wavetile/problem/fusion.hpp>
#include <wavetile/problem/gated.hpp>
#include <wavetile/registry/signature.hpp>

namespace wavetile {
namespace detail {

/// In the order of `Functor`.
using Functors = Tuple<MultiDAdd, MultiDMultiply, Relu, Gelu, FastGelu, Linear, Silu, GeluGradient,
                       SwiGlu, GeGlu>;

template <Functor F>
using FunctorOf = std::remove_cvref_t<decltype(get<static_cast<int>(F)>(Functors{}))>;

template <class Op, int I>
constexpr Functor functor_of(const TupleItem<I, Op>& /*functors*/) {
  return static_cast<Functor>(I);
}

/// What a GatedView has beside its gate.
template <class View>
struct Gating {
  View up{};
  Gate arrangement = Gate::halves;
  bool are_apart = false;
};

struct Arguments {
  Signature signature{};
  AnyScaled a{};
  AnyScaled b{};
  AnyView e{};
  Array<AnyView, max_ds> ds{};
  Linear linear{};
  SwiGlu swiglu{};
  GroupSizes groups{};
  Gating<AnyScaled> b_gating{};
  Gating<AnyView> d_gating{};
};

inline AnyView transposed(AnyView view) {
  std::swap(view.rows, view.columns);
  view.layout = transposed(view.layout);
  return view;
}

inline AnyScaled transposed(AnyScaled view) {
  for (AnyView* part : {&view.values, &view.factors, &view.blocks, &view.zeros})
    *part = transposed(*part);
  std::swap(view.block_rows, view.block_columns);
  return view;
}

/// Of a call that has neither a gate nor groups.
inline Arguments transposed(const Arguments& given) {
  Arguments other{transposed(given.signature),
                  transposed(given.b),
                  transposed(given.a),
                  transposed(given.e),
                  {},
                  given.linear};
  for (int i = 0; i < given.signature.ds.count; ++i) other.ds[i] = transposed(given.ds[i]);
  return other;
}

template <class Parts>
constexpr InputType blocked_type_of() {
  using Grid = decltype(Parts::blocks);
  constexpr ElementType element = element_type_of<typename Parts::Element>;
  constexpr Scaling scaling = scaling_of_blocks<Grid>();
  if constexpr (Parts::has_factors) {
    constexpr InputType nv{ElementType::e2m1, Scales::nv};
    static_assert(element == nv.element && scaling == nv.scaling() &&
                      std::is_convertible_v<decltype(Parts::factors),
                                            BroadcastView<const float, Broadcast::scalar>>,
                  "wavetile: an instance takes block scales or `scaled`, but not both unless they "
                  "are NVFP4's");
    return nv;
  } else if constexpr (Grid::has_groups) {
    const Zeros zeros =
        scale_type(zeros_of(scaling)) == element ? Zeros::like_elements : Zeros::like_scales;
    return {element, Scales::groups, scale_type(scaling),
            Grid::size == whole_depth ? 0 : Grid::size, Grid::has_zeros ? zeros : Zeros::none};
  } else {
    if (Grid::is_mx) return {element, Scales::mx};
    return {element, has_squares(scaling) ? Scales::square_blocks : Scales::row_blocks,
            scale_type(scaling)};
  }
}

/// `Lines` is the broadcast that has a scale for each of this operand's rows or columns of E.
template <Broadcast Lines, class View>
constexpr InputType input_type_of() {
  using Parts = decltype(as_scaled(View{}));
  [[maybe_unused]] constexpr ElementType element = element_type_of<typename Parts::Element>;
  if constexpr (Parts::has_blocks) {
    using Grid = decltype(Parts::blocks);
    static_assert((Lines == Broadcast::per_row ? Grid::columns : Grid::rows) != 1,
                  "wavetile: blocks must be 1 x 128 for A and 128 x 1 for B, or 128 x 128");
    return blocked_type_of<Parts>();
  } else if constexpr (Parts::has_factors) {
    using Factors = decltype(Parts::factors);
    static_assert(Factors::broadcast == Lines ||
                      (Factors::broadcast == Broadcast::scalar && is_quantized(element)),
                  "wavetile: an instance takes scales per_row for A or per_column for B, or one "
                  "scale for a narrow type");
    const Scales single = is_narrow(element) ? Scales::plain : Scales::one;
    return {element, Factors::broadcast == Lines ? Scales::lines : single,
            element_type_of<typename Factors::Element>};
  } else {
    return {element, Scales::plain};
  }
}

template <class View>
constexpr DKind kind_of([[maybe_unused]] const View& d) {
  if constexpr (is_broadcast_view<View>) {
    if (View::broadcast == Broadcast::scalar) return DKind::scalar;
    return View::broadcast == Broadcast::per_row ? DKind::per_row : DKind::per_column;
  } else {
    return full_kind(d.layout);
  }
}

template <class D, class E>
constexpr bool is_plain_d() {
  if constexpr (AnyMatrix<D> || is_broadcast_view<D>) {
    return std::is_same_v<typename D::Element, typename E::Element>;
  }
  return false;
}

template <class View>
constexpr const auto& ungated(const View& view) {
  if constexpr (is_gated_view<View>) {
    return view.gate;
  } else {
    return view;
  }
}

template <class View>
using Ungated = std::remove_cvref_t<decltype(ungated(std::declval<View>()))>;

template <class B, class Op, class... Ds>
constexpr bool require_gates() {
  constexpr bool gates = std::is_same_v<Op, SwiGlu> || std::is_same_v<Op, GeGlu>;
  constexpr bool agree = is_gated_view<B> == gates && (true && ... && (is_gated_view<Ds> == gates));
  static_assert(
      agree,
      "wavetile: an instance's B and D are gated if its functor is SwiGlu or GeGlu, and only then");
  return agree;
}

template <class Order, class A, class GivenB, class E, class Op, class... Ds>
Arguments erase(const Order& order, const A& a, const GivenB& given_b, const E& e, const Op& op,
                const Ds&... ds) {
  using B = AsStored<GivenB>;
  [[maybe_unused]] const B& b = as_stored(given_b);
  constexpr bool are_views = AnyMatrix<ValuesOf<A>> && AnyMatrix<ValuesOf<Ungated<B>>> &&
                             AnyMatrix<E> && !is_output_view<A> && !is_output_view<B>;
  static_assert(are_views,
                "wavetile: A, B and E must be views, and an instance's E takes no `output` scale");
  static_assert(is_built_in<Op>, "wavetile: instances have only the built-in functors");
  Arguments erased;
  if constexpr (are_views && is_built_in<Op> && require_gates<B, Op, Ds...>()) {
    constexpr bool ds_suit = sizeof...(Ds) <= max_ds && (is_plain_d<Ungated<Ds>, E>() && ...);
    static_assert(ds_suit, "wavetile: an instance has at most 4 Ds, unscaled and of E's type");
    static_assert(!std::is_const_v<std::remove_pointer_t<decltype(E::data)>>,
                  "wavetile: E must not view const memory");
    erased.a = any_scaled(a, Depth::columns);
    erased.b = any_scaled(ungated(b), Depth::rows);
    if constexpr (is_gated_view<B>)
      erased.b_gating = {any_scaled(b.up, Depth::rows), b.arrangement, b.are_apart};
    erased.e = any_view(e);
    erased.groups = sizes_of(order);
    erased.signature =
        Signature{.types = {input_type_of<Broadcast::per_row, A>(),
                            input_type_of<Broadcast::per_column, Ungated<B>>(), erased.e.type},
                  .layouts = {erased.a.values.layout, erased.b.values.layout, erased.e.layout,
                              is_prepacked_view<GivenB>},
                  .functor = functor_of<Op>(Functors{}),
                  .group_axis = group_axis_of<Order>};
    if constexpr (ds_suit) {
      [[maybe_unused]] const auto add = [&]<class D>(const D& d) {
        erased.ds[erased.signature.ds.count] = any_view(ungated(d), e.rows, e.columns);
        erased.signature.ds.add(kind_of(ungated(d)));
        if constexpr (is_gated_view<D>)
          erased.d_gating = {any_view(d.up, e.rows, e.columns), d.arrangement, d.are_apart};
      };
      (add(ds), ...);
    }
    if constexpr (std::is_same_v<Op, Linear>) erased.linear = op;
    if constexpr (std::is_same_v<Op, SwiGlu>) erased.swiglu = op;
  }
  return erased;
}

}  // namespace detail

/// The arguments of `gemm` or `grouped_gemm`, held for an Instance or a Registry. Making one
/// compiles no kernel.
class GemmCall {
 public:
  template <detail::Axis Axis, class A, class B, class E, class Op, class... Ds>
  GemmCall(const Groups<Axis>& groups, const A& a, const B& b, const E& e,
           const Fusion<Op, Ds...>& fusion, const Options& given = {})
      : GemmCall(detail::unpack(fusion.ds,
                                [&](const Ds&... ds) {
                                  return detail::erase(groups, a, b, e, fusion.op, ds...);
                                }),
                 given) {}

  template <detail::Axis Axis, class A, class B, class E>
  GemmCall(const Groups<Axis>& groups, const A& a, const B& b, const E& e,
           const Options& given = {})
      : GemmCall(groups, a, b, e, fuse(MultiDAdd{}), given) {}

  template <class A, class B, class E, class Op, class... Ds>
  GemmCall(const A& a, const B& b, const E& e, const Fusion<Op, Ds...>& fusion,
           const Options& given = {})
      : GemmCall(Groups<detail::Axis::none>{}, a, b, e, fusion, given) {}

  template <class A, class B, class E>
  GemmCall(const A& a, const B& b, const E& e, const Options& given = {})
      : GemmCall(a, b, e, fuse(MultiDAdd{}), given) {}

  GemmCall(const detail::Arguments& erased, const Options& given)
      : options(given), math(erased.signature.math), arguments_(erased) {}

  Options options;
  /// Only instances with this mode serve the call.
  Math math;

 private:
  friend class Instance;
  friend class Registry;

  [[nodiscard]] detail::Signature signature() const {
    detail::Signature signature = arguments_.signature;
    signature.math = math;
    return signature;
  }

  detail::Arguments arguments_;
};

}  // namespace wavetile
