// A kernel as its three parts, and the one error for each that breaks its contract.
#pragma once

#include <wavetile/dispatch/pick.hpp>
#include <wavetile/epilogue/epilogue.hpp>
#include <wavetile/problem/main_loop.hpp>
#include <wavetile/runtime/wave.hpp>
#include <wavetile/tile_order/all_tiles.hpp>
#include <wavetile/tile_order/group_order.hpp>

namespace wavetile {

/// Which tiles are computed, how they are multiplied, and what becomes of their sums.
template <class TileOrder, class MainLoop, class Results>
struct Kernel {
  TileOrder order;     ///< `AllTiles`, `row_groups` and its kin, or a concepts::TileOrder.
  MainLoop main_loop;  ///< `Pipelined`, or a concepts::MainLoop.
  Results epilogue;    ///< `store`, or a concepts::Epilogue.
};

template <class TileOrder, class MainLoop, class Results>
Kernel(TileOrder, MainLoop, Results) -> Kernel<TileOrder, MainLoop, Results>;

namespace detail {

template <class T>
inline constexpr bool is_kernel = false;
template <class... Parts>
inline constexpr bool is_kernel<Kernel<Parts...>> = true;

/// The model that an argument names. Only groups need to be told more.
template <class Order>
constexpr Order order_of(const Order& order, const Extents& /*extents*/) {
  return order;
}

template <Axis A>
constexpr GroupOrder<A, Wave> order_of(const Groups<A>& groups, const Extents& extents) {
  return {groups.sizes, A == Axis::m ? extents.m : A == Axis::n ? extents.n : extents.k};
}

constexpr GroupOrder<Axis::m, Wave, true> order_of(const SettledGroups& groups,
                                                   const Extents& extents) {
  return {groups.sizes, extents.m};
}

template <Layout ELayout, class Order>
constexpr auto oriented_order(const Order& order) {
  if constexpr (ELayout == Layout::col_major) {
    return transposed_order(order);
  } else {
    return order;
  }
}

/// Which kernel runs a main loop. One of the caller's own has no pipeline for its policy to name.
template <class Loop>
struct Picking {
  static constexpr bool is_built_in = false;
  static constexpr bool has_policy = true;
  static constexpr Policy policy = [] {
    Policy own = Loop::policy;
    own.pipeline = Loop::stages == 1 ? Pipeline::compv3 : Pipeline::compv4;
    return own;
  }();
  template <Layout ELayout, bool MaySplit>
  using Picker = PickOne<Explicit<policy, ELayout, Loop>, MaySplit>;
};

template <Policy P>
struct Picking<Pipelined<P>> {
  static constexpr bool is_built_in = true;
  static constexpr bool has_policy = true;
  static constexpr Policy policy = P;
  template <Layout ELayout, bool MaySplit>
  using Picker = PickOne<Explicit<P, ELayout>, MaySplit>;
};

template <Math M>
struct Picking<Pipelined<M>> {
  static constexpr bool is_built_in = true;
  static constexpr bool has_policy = false;
  template <Layout ELayout, bool MaySplit>
  using Picker = PickDefault<M>;
};

template <class Order, class Loop>
constexpr bool require_parts() {
  using Model = std::remove_cvref_t<decltype(order_of(std::declval<Order>(), Extents{}))>;
  constexpr bool is_order = concepts::TileOrder<Model>;
  constexpr bool is_loop = concepts::MainLoop<Loop>;
  static_assert(is_order,
                "wavetile: a tile order is plain data with Index jobs(const Tiling&) const, and "
                "the device function Work work(const Tiling&, std::uint32_t job)");
  static_assert(is_loop,
                "wavetile: a main loop needs the constants Policy policy and int stages, and the "
                "static device function template multiply(tile, sums)");
  if constexpr (is_loop) {
    if constexpr (!Picking<Loop>::is_built_in) {
      constexpr bool has_back_end = WAVETILE_CUDA == 0 || sizeof(Loop) == 0;
      constexpr bool leaves_pipeline = Loop::policy.pipeline == Pipeline::automatic;
      static_assert(has_back_end, "wavetile: on Hopper the main loop must be Pipelined");
      static_assert(
          leaves_pipeline,
          "wavetile: a main loop of your own is the pipeline, so its policy must name none");
      return is_order && has_back_end && leaves_pipeline;
    }
  }
  return is_order && is_loop;
}

template <class Order, class Own, class A, class B>
constexpr bool require_epilogue() {
  constexpr bool is_epilogue = concepts::Epilogue<Own>;
  constexpr bool suits_order = group_axis_of<Order> == Axis::none;
  static_assert(is_epilogue,
                "wavetile: an epilogue is store(e), or has the device function template "
                "void write(const Fragment&) const");
  static_assert(suits_order || !is_epilogue,
                "wavetile: groups need store as their epilogue, whose E shows wrong sizes as NaN");
  constexpr bool are_plain = !is_wrapped_input<A> && !is_wrapped_input<B>;
  static_assert(are_plain || !is_epilogue,
                "wavetile: a gathered A and a gated B need store as their epilogue");
  constexpr bool has_floats = operand_type<A> != ElementType::fp64;
  static_assert(has_floats || !is_epilogue, "wavetile: doubles need store as their epilogue");
  return is_epilogue && suits_order && are_plain && has_floats;
}

}  // namespace detail
}  // namespace wavetile
