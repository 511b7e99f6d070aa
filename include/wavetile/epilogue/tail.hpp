// The end of the built-in epilogue, for every back end and for the reduction of a split: from one
// result's sums and Ds, through the scales, the functor and amax, to the value of each output.
#pragma once

#include <cstdint>
#include <wavetile/numeric/scaled_product.hpp>
#include <wavetile/problem/double_functors.hpp>
#include <wavetile/problem/problem.hpp>
#include <wavetile/runtime/wave.hpp>

namespace wavetile::detail {

template <int... Roles>
struct RoleList {
  template <int R>
  static constexpr int count = (0 + ... + int{Roles == R});

  /// Of the D that is number `nth` among those of its role.
  WAVETILE_HOST_DEVICE static constexpr int place_of(int role, int nth) {
    const int roles[] = {Roles..., role};
    int place = 0;
    while (roles[place] != role || nth-- > 0) ++place;
    return place;
  }

  template <int R, int... Is>
  static std::integer_sequence<int, place_of(R, Is)...> places(std::integer_sequence<int, Is...>);

  /// The places of all Ds of a role.
  template <int R>
  using All = decltype(places<R>(Indices<count<R>>{}));
};

template <class Problem, class Op>
class Tail;

template <class Order, class A, class B, class... Es, class... Ds, class Op>
class Tail<Problem<Order, A, B, Tuple<Es...>, Ds...>, Op> {
  static constexpr int branches = branches_of<A> * branches_of<B>;
  static constexpr int outputs = sizeof...(Es);
  using Roles = RoleList<Ds::role...>;
  template <int R>
  using All = typename Roles::template All<R>;

 public:
  using Sum = ElementOf<sum_type(A::traits, B::traits)>;
  /// What the functor takes.
  using Real = std::conditional_t<std::is_same_v<Sum, double>, double, float>;
  /// Integers stay so if nothing is done to them.
  using Value = std::conditional_t<std::is_same_v<Op, MultiDAdd> && sizeof...(Ds) == 0 &&
                                       (std::is_same_v<typename Es::Element, Sum> && ...),
                                   Sum, Real>;
  using Sums = Array<Sum, branches>;
  using DValues = Array<Real, sizeof...(Ds)>;
  using Results = Array<Value, outputs>;

  WAVETILE_DEVICE explicit Tail(const Op& op) : op_(op) {}

  /// An element that does not exist is computed all the same, but leaves amax alone.
  WAVETILE_DEVICE Results operator()(const Sums& sums, DValues ds, bool exists)
    requires std::is_same_v<Value, float>
  {
    scale_ds(ds, All<Role::scales_previous_d>{});
    const auto values = apply(sums, ds, Indices<branches>{}, All<Role::argument>{});
    constexpr int count = value_count<std::remove_const_t<decltype(values)>>;
    static_assert(count == 0 || count == outputs,
                  "wavetile: the functor must return a float, or Values<N> for N outputs");
    return finished(values, ds, exists, Indices<outputs>{});
  }

  /// Those have one product, one output and no scales.
  WAVETILE_DEVICE Results operator()(const Sums& sums, const DValues& ds, bool /*exists*/)
    requires(!std::is_same_v<Value, float>)
  {
    return {{apply_whole(sums[0], ds, Indices<sizeof...(Ds)>{})}};
  }

  /// Raises each output's amax to the largest magnitude that the wave has seen. All lanes call.
  WAVETILE_DEVICE void raise_amax(const Tuple<Es...>& all) const {
    static_for<outputs>([&](auto output) WAVETILE_INLINE_LAMBDA {
      constexpr int i = decltype(output)::value;
      if constexpr (Roles::template count<Role::scales_output + i> > 0) {
        if (get<i>(all).amax == nullptr) return;
        const std::uint32_t amax = Wave::max(amax_[i]);
        runtime::wait_for_earlier_kernels();
        if (Wave::lane() == 0) atomicMax(reinterpret_cast<unsigned*>(get<i>(all).amax), amax);
      }
    });
  }

 private:
  template <int... Is>
  [[nodiscard]] WAVETILE_DEVICE Value apply_whole(Sum sum, [[maybe_unused]] const DValues& ds,
                                                  std::integer_sequence<int, Is...> /*ds*/) const {
    if constexpr (std::is_integral_v<Sum>) {
      return sum;
    } else if constexpr (has_double_form<Op>) {
      return in_double(op_, sum, ds[Is]...);
    } else {
      static_assert(std::is_same_v<decltype(op_(sum, ds[Is]...)), double>,
                    "wavetile: in a GEMM of doubles the functor must take doubles, and return one");
      return op_(sum, ds[Is]...);
    }
  }

  template <int... Scales>
  WAVETILE_DEVICE static void scale_ds([[maybe_unused]] DValues& ds,
                                       std::integer_sequence<int, Scales...> /*scales*/) {
    ((ds[Scales - 1] *= ds[Scales]), ...);
  }

  template <int... Branches, int... Arguments>
  [[nodiscard]] WAVETILE_DEVICE auto apply(
      const Sums& sums, const DValues& ds, std::integer_sequence<int, Branches...> /*branches*/,
      std::integer_sequence<int, Arguments...> /*arguments*/) const {
    return op_(
        product(static_cast<float>(sums[Branches]), ds, All<Role::scales_product>{},
                All<Role::scales_branch + Branches>{}, All<Role::adds_to_branch + Branches>{})...,
        ds[Arguments]...);
  }

  template <int... Shared, int... Own, int... Added>
  WAVETILE_DEVICE static float product(float sum, [[maybe_unused]] const DValues& ds,
                                       std::integer_sequence<int, Shared...> /*scales of all*/,
                                       std::integer_sequence<int, Own...> /*scales of the branch*/,
                                       std::integer_sequence<int, Added...> /*gated Ds*/) {
    return (scaled_product(sum, ds[Shared]..., ds[Own]...) + ... + ds[Added]);
  }

  template <class Values, int... Is>
  WAVETILE_DEVICE Results finished(const Values& values, const DValues& ds, bool exists,
                                   std::integer_sequence<int, Is...> /*outputs*/) {
    return {
        {scaled(value_for(values, Is), ds, exists, amax_[Is], All<Role::scales_output + Is>{})...}};
  }

  template <int... Scale>
  WAVETILE_DEVICE static float scaled(float value, [[maybe_unused]] const DValues& ds,
                                      [[maybe_unused]] bool exists,
                                      [[maybe_unused]] std::uint32_t& amax,
                                      std::integer_sequence<int, Scale...> /*scale, if any*/) {
    if constexpr (sizeof...(Scale) > 0) {
      if (exists) amax = max(amax, magnitude_bits(value));
    }
    return (value * ... * ds[Scale]);
  }

  const Op& op_;
  Array<std::uint32_t, outputs> amax_{};
};

}  // namespace wavetile::detail
