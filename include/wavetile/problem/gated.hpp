// Gated layers multiply by two sets of weights, and make one result of each pair of products.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/problem/scaled_views.hpp>

namespace wavetile {

/// Where the gate's columns lie among the 2n of one matrix.
enum class Gate : std::uint8_t {
  halves,       ///< In the first half.
  interleaved,  ///< At the even columns.
};

/// What `gated` returns. Unless they `are_apart`, both are the one matrix of 2n columns.
template <class View>
struct GatedView {
  using Element = typename View::Element;

  View gate;
  View up;
  Gate arrangement = Gate::halves;
  bool are_apart = false;
};

/// As B, it gives the functor two products, `op(gate, up, d...)`. As a D, it is added to them.
template <class View>
constexpr GatedView<View> gated(const View& both, Gate arrangement) {
  return {both, both, arrangement};
}

/// The same for two views of n columns, each with its own scales.
template <class View, class Up>
  requires(!std::is_same_v<Up, Gate>)
constexpr auto gated(const View& gate, [[maybe_unused]] const Up& up) {
  constexpr bool are_alike = std::is_convertible_v<Up, View>;
  static_assert(are_alike || std::is_convertible_v<View, Up>,
                "wavetile: gate and up must have the same type, layout and kind of scales");
  if constexpr (are_alike) {
    return GatedView<View>{gate, up, Gate::halves, true};
  } else if constexpr (std::is_convertible_v<View, Up>) {
    return GatedView<Up>{gate, up, Gate::halves, true};
  } else {
    return detail::Mistaken{};
  }
}

template <class View>
constexpr GatedView<View> batched(const GatedView<View>& view, Index count, Index stride) {
  return {batched(view.gate, count, stride), batched(view.up, count, stride), view.arrangement,
          view.are_apart};
}

namespace detail {

template <class View>
inline constexpr bool is_gated_view = false;
template <class View>
inline constexpr bool is_gated_view<GatedView<View>> = true;

}  // namespace detail
}  // namespace wavetile
