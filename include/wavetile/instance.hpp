// `instance<"name">()` compiles the kernel that the name spells out.
#pragma once

#include <wavetile/gemm.hpp>
#include <wavetile/registry/instance.hpp>

namespace wavetile {
namespace detail {

template <int Size>
struct Literal {
  char letters[Size]{};

  constexpr Literal(const char (&text)[Size]) {
    for (int i = 0; i < Size; ++i) letters[i] = text[i];
  }
};

template <class T, Layout L>
MatrixView<T, L> typed_matrix(const AnyView& view) {
  return {static_cast<PointerTo<T>>(const_cast<void*>(view.data)), view.rows, view.columns, view.ld,
          view.batch};
}

template <class T, Broadcast B>
BroadcastView<const T, B> typed_broadcast(const AnyView& view) {
  return {static_cast<const T*>(view.data), view.batch};
}

/// Both layouts of scales share one kernel.
template <ElementType Type>
auto typed_grid(const AnyView& grid) {
  auto view =
      matrix<const ElementOf<Type>>(grid.data, grid.rows, grid.columns, grid.ld, grid.layout);
  view.batch = grid.batch;
  return view;
}

/// A, or with `IsB` B.
template <class Spec, bool IsB>
auto typed_input(const AnyScaled& input) {
  constexpr Signature signature = Spec::value.signature;
  constexpr InputType type = IsB ? signature.types.b : signature.types.a;
  using Factor = ElementOf<type.scale>;
  const auto values =
      typed_matrix<const ElementOf<type.element>, IsB ? signature.layouts.b : signature.layouts.a>(
          input.values);
  if constexpr (type.scaling() != Scaling::none) {
    const auto scales = typed_grid<scale_type(type.scaling())>(input.blocks);
    constexpr int across = type.scales == Scales::square_blocks ? float_block : 1;
    if constexpr (type.scales == Scales::mx) {
      return mx(values, scales);
    } else if constexpr (type.scales == Scales::nv) {
      return scaled(group_scaled<16>(values, scales),
                    typed_broadcast<float, Broadcast::scalar>(input.factors));
    } else if constexpr (type.zeros != Zeros::none) {
      return group_scaled<type.group>(values, scales, typed_grid<type.zero_type()>(input.zeros));
    } else if constexpr (type.scales == Scales::groups) {
      return group_scaled<type.group>(values, scales);
    } else {
      return block_scaled<(IsB ? float_block : across), (IsB ? across : float_block)>(values,
                                                                                      scales);
    }
  } else if constexpr (type.scales == Scales::lines) {
    constexpr Broadcast lines = IsB ? Broadcast::per_column : Broadcast::per_row;
    return scaled(values, typed_broadcast<Factor, lines>(input.factors));
  } else if constexpr (type.has_scalar()) {
    return scaled(values, typed_broadcast<Factor, Broadcast::scalar>(input.factors));
  } else {
    return values;
  }
}

template <class T, DKind Kind>
auto typed_d(const AnyView& d) {
  if constexpr (is_full(Kind)) {
    return typed_matrix<const T, Kind == DKind::row_major ? Layout::row_major : Layout::col_major>(
        d);
  } else {
    return typed_broadcast<T, Kind == DKind::per_row      ? Broadcast::per_row
                              : Kind == DKind::per_column ? Broadcast::per_column
                                                          : Broadcast::scalar>(d);
  }
}

/// What an Instance does with a problem.
template <class Spec>
struct Serving {
  static constexpr bool splits_policies = true;

  const Options& options;
  bool touches_memory;
  Answer* answer;

  template <class Picker, class Problem, class Op>
  [[nodiscard]] Status go(const Problem& problem, const Op& op, Turn turn) const {
    static_assert(Problem::traits == traits_of(Spec::value.signature));
    if (answer == nullptr) return Launch{options}.go<Picker>(problem, op, turn);
    return Describe{options, answer->info, &answer->time}.go<Picker>(problem, op, turn);
  }
};

/// `typed(view)`, or with `IsGated` both branches as that.
template <bool IsGated, class View, class Typed>
auto maybe_gated(const View& view, [[maybe_unused]] const Gating<View>& gating, Typed typed) {
  if constexpr (IsGated) {
    return GatedView<decltype(typed(view))>{typed(view), typed(gating.up), gating.arrangement,
                                            gating.are_apart};
  } else {
    return typed(view);
  }
}

template <class Spec, int... Is>
Status serve_with_ds(const Arguments& arguments, const Serving<Spec>& serving,
                     std::integer_sequence<int, Is...> /*ds*/) {
  constexpr Signature signature = Spec::value.signature;
  constexpr Types types = signature.types;
  constexpr bool is_gated = signature.is_gated();
  using E = ElementOf<types.e>;
  const auto a = typed_input<Spec, false>(arguments.a);
  const auto stored =
      maybe_gated<is_gated>(arguments.b, arguments.b_gating, &typed_input<Spec, true>);
  using Stored = std::remove_const_t<decltype(stored)>;
  const std::conditional_t<signature.layouts.is_b_prepacked, InBands<Stored>, Stored> b{stored};
  const auto e = typed_matrix<E, signature.layouts.e>(arguments.e);
  FunctorOf<signature.functor> op{};  // NOLINT(misc-const-correctness): some are set below
  if constexpr (signature.functor == Functor::linear) op = arguments.linear;
  if constexpr (signature.functor == Functor::swiglu) op = arguments.swiglu;
  const auto fusion = fuse(op, maybe_gated<is_gated>(arguments.ds[Is], arguments.d_gating,
                                                     &typed_d<E, signature.ds.kinds[Is]>)...);
  constexpr bool is_grouped = signature.group_axis != Axis::none;
  using Order = std::conditional_t<is_grouped, Groups<signature.group_axis>, AllTiles>;
  Order order{};  // NOLINT(misc-const-correctness): likewise
  if constexpr (is_grouped) order.sizes = arguments.groups;
  if constexpr (Spec::value.is_default) {
    return dispatch(serving, built_in<signature.math>(order, e, fusion), a, b);
  } else {
    return dispatch(serving, built_in<Spec::policy>(order, e, fusion), a, b);
  }
}

template <class Spec>
Status serve(const Arguments& arguments, const Options& options, Purpose purpose, Answer* answer) {
  return serve_with_ds(arguments, Serving<Spec>{options, purpose != Purpose::describe, answer},
                       Indices<Spec::value.signature.ds.count>{});
}

template <Literal Name>
struct Spelled {
  static constexpr ReadName name = read_name(Name.letters);
  static constexpr InstanceSpec value = name.spec;
  static constexpr Policy policy = value.policy;
};

}  // namespace detail

template <detail::Literal Name>
Instance instance() {
  using Spec = detail::Spelled<Name>;
  constexpr bool is_name = Spec::name.fault == nullptr;
  static_assert(is_name,
                "wavetile: this is no instance's name, such as gemm_fp16_rcr_default or those that "
                "'wavetile-explorer list' prints");
  detail::Serve serve = nullptr;
  if constexpr (is_name) serve = &detail::serve<Spec>;
  return detail::InstanceAccess::make(Spec::value, serve);
}

}  // namespace wavetile
