// The functors in a GEMM of doubles.
#pragma once

#include <wavetile/problem/functors.hpp>
#include <wavetile/runtime/api.hpp>

namespace wavetile::detail {

/// x times a weight from 0 to 1, where even an infinite x has none.
WAVETILE_HOST_DEVICE double weighted(double x, double weight) {
  return weight == 0 ? 0 : x * weight;
}

/// Whether `in_double` has the functor. A caller's own is simply given doubles.
template <class Op>
inline constexpr bool has_double_form =
    is_built_in<Op> && !std::is_same_v<Op, SwiGlu> && !std::is_same_v<Op, GeGlu>;
template <class Op>
inline constexpr bool has_double_form<KeepInput<Op>> = false;

template <class Op, class... Ds>
WAVETILE_HOST_DEVICE double in_double([[maybe_unused]] const Op& op, double acc, Ds... ds) {
  constexpr double root_of_half = 0.7071067811865476;
  constexpr double root_of_two_over_pi = 0.7978845608028654;
  [[maybe_unused]] const auto x = (acc + ... + ds);
  [[maybe_unused]] const auto d = (-0.0 + ... + ds);
  if constexpr (std::is_same_v<Op, MultiDAdd>) {
    return x;
  } else if constexpr (std::is_same_v<Op, MultiDMultiply>) {
    return (acc * ... * ds);
  } else if constexpr (std::is_same_v<Op, Linear>) {
    return sizeof...(ds) == 0 ? op.alpha * acc : op.alpha * acc + op.beta * d;
  } else if constexpr (std::is_same_v<Op, Relu>) {
    return x < 0 ? 0 : x;
  } else if constexpr (std::is_same_v<Op, Gelu>) {
    return weighted(x, erfc(-x * root_of_half) / 2);
  } else if constexpr (std::is_same_v<Op, FastGelu>) {
    return weighted(x, 1 / (1 + exp(-2 * root_of_two_over_pi * x * (1 + 0.044715 * x * x))));
  } else if constexpr (std::is_same_v<Op, Silu>) {
    return weighted(x, 1 / (1 + exp(-x)));
  } else {
    static_assert(std::is_same_v<Op, GeluGradient>);
    return acc * (erfc(-d * root_of_half) + weighted(d, root_of_two_over_pi * exp(-d * d / 2))) / 2;
  }
}

}  // namespace wavetile::detail
