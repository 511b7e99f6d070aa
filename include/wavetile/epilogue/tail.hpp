// The end of the built-in epilogue, for every back end and for the reduction of a split: from one
// sum and its Ds, through the scales, the functor and amax, to what is rounded to E's type.
#pragma once

#include <cstdint>
#include <wavetile/numeric/scaled_product.hpp>
#include <wavetile/problem/problem.hpp>

namespace wavetile::detail {

template <class Problem, class Op>
class Tail;

template <class Order, class A, class B, class E, class... Ds, class Op>
class Tail<Problem<Order, A, B, E, Ds...>, Op> {
  static constexpr int d_count = sizeof...(Ds);
  static constexpr bool scales_output = Problem<Order, A, B, E, Ds...>::has_output_scaling;
  static constexpr int argument_count = (0 + ... + (Ds::role == Role::argument ? 1 : 0));
  /// A's and B's scales are the last Ds before that of E.
  static constexpr int factor_count = (0 + ... + (Ds::role == Role::scales_product ? 1 : 0));
  static constexpr int first_factor = d_count - (scales_output ? 1 : 0) - factor_count;

 public:
  using DValues = Array<float, d_count>;

  WAVETILE_DEVICE explicit Tail(const Op& op) : op_(op) {}

  /// An element that does not exist is computed all the same, but leaves amax alone.
  WAVETILE_DEVICE float operator()(float sum, DValues ds, [[maybe_unused]] bool exists) {
    scale_ds(ds, Indices<d_count>{});
    const float result = detail::apply(op_, scale_sum(sum, ds, Indices<factor_count>{}), ds,
                                       Indices<argument_count>{});
    if constexpr (scales_output) {
      if (exists) amax_ = max(amax_, magnitude_bits(result));
      return result * ds[d_count - 1];
    } else {
      return result;
    }
  }

  /// The bits of the largest magnitude so far, before E's scale.
  [[nodiscard]] WAVETILE_DEVICE std::uint32_t amax() const { return amax_; }

 private:
  template <int... Is>
  WAVETILE_DEVICE static float scale_sum(float sum, [[maybe_unused]] const DValues& ds,
                                         std::integer_sequence<int, Is...> /*factors*/) {
    return scaled_product(sum, ds[first_factor + Is]...);
  }

  template <int... Is>
  WAVETILE_DEVICE static void scale_ds([[maybe_unused]] DValues& ds,
                                       std::integer_sequence<int, Is...> /*indices*/) {
    (scale_d<Ds::role>(ds, Is), ...);
  }

  template <int R>
  WAVETILE_DEVICE static void scale_d([[maybe_unused]] DValues& ds, [[maybe_unused]] int index) {
    if constexpr (R >= 0) ds[R] *= ds[index];
  }

  const Op& op_;
  std::uint32_t amax_ = 0;
};

}  // namespace wavetile::detail
