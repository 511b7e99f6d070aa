// An argument that may be wrapped, with its type erased.
#pragma once

#include <cstdint>
#include <wavetile/problem/any_view.hpp>
#include <wavetile/problem/wrapped.hpp>

namespace wavetile::detail {

enum class Wrapper : std::uint8_t { none, halves, interleaved, apart, indexed, sums };

struct AnyArgument {
  /// As it lies in memory. Where gate and up are apart, this is the gate.
  AnyScaled matrix{};
  Wrapper wrapper = Wrapper::none;
  AnyScaled up{};
  RowIndex index{};
  OutputScaling scaling{};

  [[nodiscard]] bool holds_both_branches() const {
    return wrapper == Wrapper::halves || wrapper == Wrapper::interleaved;
  }

  [[nodiscard]] bool is_gated() const { return holds_both_branches() || wrapper == Wrapper::apart; }

  /// The extents that a matrix has in the product.
  [[nodiscard]] AnyView nominal() const {
    AnyView view = matrix.values;
    if (wrapper == Wrapper::indexed) view.rows = index.count;
    if (holds_both_branches()) view.columns /= 2;
    return view;
  }
};

/// `m` and `n` are the extents over which a broadcast view repeats.
template <class View>
AnyArgument any_argument(const View& view, Index m, Index n, Depth depth = Depth::columns) {
  const auto erased = [&](const auto& plain, [[maybe_unused]] Index copies) {
    if constexpr (is_broadcast_view<ValuesOf<Unwrapped<View>>>) {
      return any_scaled(plain, m, copies * n);
    } else {
      return any_scaled(plain, depth);
    }
  };
  AnyArgument any{.matrix = erased(unwrapped(view), 1), .scaling = scaling_of(view)};
  if constexpr (is_gated_view<View>) {
    const bool is_halves = view.arrangement == Gate::halves;
    any.wrapper = view.are_apart ? Wrapper::apart
                  : is_halves    ? Wrapper::halves
                                 : Wrapper::interleaved;
    any.matrix = erased(view.gate, view.are_apart ? 1 : 2);
    if (view.are_apart) any.up = erased(view.up, 1);
  } else if constexpr (is_gathered_view<View> || is_scattered_view<View>) {
    any.wrapper = Wrapper::indexed;
    any.index = index_of(view);
  } else if constexpr (is_sums_view<View>) {
    any.wrapper = Wrapper::sums;
  }
  return any;
}

struct AnyOutputs {
  Array<AnyArgument, most_outputs> all;
  int count;

  [[nodiscard]] ListOf<AnyArgument> list() const { return {all.items, count}; }
};

template <class E>
AnyOutputs any_outputs(const E& e, Index m, Index n) {
  return unpack(all_outputs(e), [&](const auto&... es) {
    return AnyOutputs{{{any_argument(es, m, n)...}}, sizeof...(es)};
  });
}

}  // namespace wavetile::detail
