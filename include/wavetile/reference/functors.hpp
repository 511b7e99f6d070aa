// What any functor gives each output, for one product or for a gate and an up.
#pragma once

#include <cmath>
#include <initializer_list>
#include <type_traits>
#include <wavetile/problem/double_functors.hpp>
#include <wavetile/problem/fusion.hpp>
#include <wavetile/reference/estimate.hpp>

namespace wavetile::reference::detail {

using wavetile::detail::is_built_in;

template <class Op>
inline constexpr bool keeps_input = false;
template <class Op>
inline constexpr bool keeps_input<KeepInput<Op>> = true;

/// One of the values of a caller's functor.
template <class Op>
struct OneValue {
  const Op& op;
  int output;

  template <class... Floats>
  float operator()(Floats... arguments) const {
    return wavetile::detail::value_for(op(arguments...), output);
  }
};

template <class Op, class... Ds>
Estimate estimate_for(int output, const Op& op, Estimate acc, Ds... ds) {
  if constexpr (keeps_input<Op>) {
    return output == 0 ? estimate(op.op, acc, ds...) : total(acc, ds...);
  } else if constexpr (is_built_in<Op>) {
    return estimate(op, acc, ds...);
  } else {
    return estimate(OneValue<Op>{op, output}, acc, ds...);
  }
}

/// In a GEMM of doubles a functor is its own reference, tried at both ends of the product's
/// interval. One that does anything is allowed 8 ulp of its largest input or result.
template <class Op, class... Ds>
WAVETILE_HOST_DEVICE Estimate double_estimate(const Op& op, Estimate acc, Ds... ds) {
  const auto at = [&](double product) -> double {
    if constexpr (wavetile::detail::has_double_form<Op>) {
      return wavetile::detail::in_double(op, product, ds...);
    } else {
      return op(product, ds...);
    }
  };
  if (std::is_same_v<Op, MultiDAdd> && sizeof...(Ds) == 0) return acc;
  const double value = at(acc.value);
  double largest = fmax(fmax(fabs(value), fabs(acc.value)), fabs(at(0)));
  ((largest = fmax(largest, fabs(ds))), ...);
  return {value,
          fmax(fabs(at(acc.value - acc.error) - value), fabs(at(acc.value + acc.error) - value)) +
              8 * double_ulp * largest};
}

/// A caller's functor is tried at the corners of the two intervals.
template <class Op, class... Ds>
Estimate gated_estimate_for(int output, const Op& op, Estimate gate, Estimate up, Ds... ds) {
  if constexpr (std::is_same_v<Op, MultiDMultiply>) {
    return estimate(op, times(gate, up), ds...);
  } else if constexpr (std::is_same_v<Op, SwiGlu> || std::is_same_v<Op, GeGlu>) {
    return estimate(op, gate, up);
  } else {
    Estimate result = estimate_for(output, op, gate, up.value, ds...);
    for (const double end : {up.value - up.error, up.value + up.error}) {
      const Estimate other = estimate_for(output, op, gate, end, ds...);
      result.error = std::fmax(result.error, std::fabs(other.value - result.value) + other.error);
    }
    return result;
  }
}

}  // namespace wavetile::reference::detail
