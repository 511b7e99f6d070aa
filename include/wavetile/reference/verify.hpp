// Checks the result of a `gemm`, `grouped_gemm` or `moe` call against an fp64 reference on the
// host.
#pragma once

#include <wavetile/prerequisites.hpp>
// That comes first, so that its error is the only one.
#include <optional>
#include <stdexcept>
#include <string>
#include <wavetile/prepack.hpp>
#include <wavetile/reference/layer.hpp>
#include <wavetile/reference/outputs.hpp>
#include <wavetile/reference/verdict.hpp>

namespace wavetile::reference {

/// What a call must compute, for checking any number of results.
class Expectation {
 public:
  /// Takes the arguments and the `Math` of a `gemm` call, waits for the device, and reads the
  /// inputs. A user's functor must be callable on the host.
  template <class A, class B, class E, class Op = MultiDAdd, class... Ds>
  Expectation(const A& a, const B& b, const E& e,
              const Fusion<Op, Ds...>& fusion = fuse(MultiDAdd{}), Math math = Math::precise)
      : Expectation(Groups<detail::Axis::none>{}, a, b, e, fusion, math) {}

  /// The same for `grouped_gemm`. What no group covers is not checked.
  template <detail::Axis Axis, class A, class B, class E, class Op = MultiDAdd, class... Ds>
  Expectation(const Groups<Axis>& groups, const A& a, const B& b, const E& e,
              const Fusion<Op, Ds...>& fusion = fuse(MultiDAdd{}), Math math = Math::precise) {
    try {
      wavetile::detail::StandInsFor<A, B, E, Ds...> stand_ins;
      wavetile::detail::with_plain(b, nullptr, [&](const auto& plain_b) {
        unpack(fusion.ds, [&](const auto&... ds) {
          expect(groups, math, stand_ins.put_into(a), stand_ins.put_into(plain_b),
                 stand_ins.put_into(e), fusion.op, stand_ins.put_into(ds)...);
        });
      });
    } catch (const std::runtime_error& error) {
      failure_ = error.what();
    }
  }

  /// Waits for the device, and checks every element of each output, its scales and its amax.
  template <class E>
  [[nodiscard]] Verdict check(const E& e) const {
    if (!expected_) return {false, failure_};
    try {
      const detail::AnyView& results = expected_->call.e;
      return detail::verdict_on(
          *expected_, wavetile::detail::any_outputs(wavetile::detail::StandInsFor<E>().put_into(e),
                                                    results.rows, results.columns));
    } catch (const std::runtime_error& error) {
      return {false, error.what()};
    }
  }

 private:
  template <class Order, class A, class B, class E, class Op, class... Ds>
  void expect(const Order& groups, Math math, const A& a, const B& b, const E& e, const Op& op,
              const Ds&... ds) {
    namespace wt = wavetile::detail;
    const Options options;
    const wt::Slices slices =
        Order::group_axis == wt::Axis::none ? wt::Slices::of_call(a, b, e, ds...) : wt::Slices();
    detail::throw_on_failure(
        wt::check_slices(slices, wt::Checking{options}, groups, a, b, e, op, ds...));
    const wt::WrappedCall call = wt::wrapped_call(groups, a, b, e, op, {});
    detail::HostCall host = detail::host_call(call, math);
    host.arithmetic.keeps_integers = std::is_same_v<Op, MultiDAdd> && sizeof...(Ds) == 0 &&
                                     !wt::is_scaled_view<wt::Unwrapped<A>> &&
                                     !wt::is_scaled_view<B> && !wt::has_scaling<E>;
    using Sum = std::conditional_t<wt::operand_type<A> == wt::ElementType::fp64, double, float>;
    expected_ = detail::expected_of<wt::is_gated_view<B>, Sum>(std::move(host), call.outputs.count,
                                                               fuse(op, ds...));
  }

  std::optional<detail::Expected> expected_;
  std::string failure_;
};

/// Checks an earlier `gemm`, given its arguments. If E was also a D, pass a copy of that D.
template <Math M = Math::precise, class A, class B, class E, class Op, class... Ds>
[[nodiscard]] Verdict verify(const A& a, const B& b, const E& e, const Fusion<Op, Ds...>& fusion) {
  return Expectation(a, b, e, fusion, M).check(e);
}

template <Math M = Math::precise, class A, class B, class E>
[[nodiscard]] Verdict verify(const A& a, const B& b, const E& e) {
  return verify<M>(a, b, e, fuse(MultiDAdd{}));
}

/// The same for `grouped_gemm`.
template <Math M = Math::precise, detail::Axis Axis, class A, class B, class E, class Op,
          class... Ds>
[[nodiscard]] Verdict verify(const Groups<Axis>& groups, const A& a, const B& b, const E& e,
                             const Fusion<Op, Ds...>& fusion) {
  return Expectation(groups, a, b, e, fusion, M).check(e);
}

template <Math M = Math::precise, detail::Axis Axis, class A, class B, class E>
[[nodiscard]] Verdict verify(const Groups<Axis>& groups, const A& a, const B& b, const E& e) {
  return verify<M>(groups, a, b, e, fuse(MultiDAdd{}));
}

/// The same for `moe`, without its options. If `plus` added y itself, pass a copy of that.
template <Math M = Math::precise, class X, class Ids, class Weights, class Up, class Down, class Y,
          class... First, class... Second, class Hidden = ScaleRule>
[[nodiscard]] Verdict verify(const X& x, const Ids& ids, const Weights& weights, const Up& up,
                             const Down& down, const Y& y, const Fusion<First...>& first,
                             const Fusion<Second...>& second, const Hidden& hidden = {}) {
  try {
    return wavetile::detail::with_plain(up, nullptr, [&](const auto& plain_up) {
      return wavetile::detail::with_plain(down, nullptr, [&](const auto& plain_down) {
        return detail::verify_layer(M, x, ids, weights, plain_up, plain_down, y, first, second,
                                    hidden);
      });
    });
  } catch (const std::runtime_error& error) {
    return {false, error.what()};
  }
}

template <Math M = Math::precise, class X, class Ids, class Weights, class Up, class Down, class Y,
          class... First, class Hidden = ScaleRule>
  requires(!requires(Hidden hidden) { hidden.op; })
[[nodiscard]] Verdict verify(const X& x, const Ids& ids, const Weights& weights, const Up& up,
                             const Down& down, const Y& y, const Fusion<First...>& first,
                             const Hidden& hidden = {}) {
  return verify<M>(x, ids, weights, up, down, y, first, fuse(MultiDAdd{}), hidden);
}

}  // namespace wavetile::reference
