// The front door: E = op(A B, d0, d1, ...).
#pragma once

#include <wavetile/prerequisites.hpp>

#ifdef WAVETILE_USABLE

#include <type_traits>
#include <wavetile/core/functors.hpp>
#include <wavetile/core/fusion.hpp>
#include <wavetile/core/policy.hpp>
#include <wavetile/core/problem.hpp>
#include <wavetile/core/rule.hpp>
#include <wavetile/core/status.hpp>
#include <wavetile/core/views.hpp>
#include <wavetile/dispatch/dispatch.hpp>
#include <wavetile/runtime/api.hpp>

namespace wavetile {

/// Fields are only ever added at the end, so that designated initialisers keep working.
struct Options {
  Stream stream = nullptr;
};

namespace detail {

/// One error for each mistake. Callers go on only if there is none, so that no others follow.
template <class A, class B, class E, class Op, class... Ds>
constexpr bool require_arguments() {
  constexpr bool are_views = is_matrix_view<A> && is_matrix_view<B> && is_matrix_view<E>;
  static_assert(are_views, "wavetile: A, B and E must be views, made by row_major or col_major");
  if constexpr (are_views) {
    constexpr bool is_one_type = std::is_same_v<typename A::Element, typename B::Element>;
    constexpr bool is_writable = !std::is_const_v<std::remove_pointer_t<decltype(E::data)>>;
    constexpr bool ds_are_views = ((is_matrix_view<Ds> || is_broadcast_view<Ds>) && ...);
    constexpr bool is_callable = takes_floats<Op>(Indices<sizeof...(Ds)>{});
    static_assert(is_one_type, "wavetile: A and B must have the same element type");
    static_assert(is_writable, "wavetile: E must not view const memory");
    static_assert(ds_are_views,
                  "wavetile: each D must be a view, made by row_major, col_major, per_row, "
                  "per_column or scalar");
    static_assert(is_callable,
                  "wavetile: the functor must be callable, as const, with one float for the "
                  "product and one for each D");
    return is_one_type && is_writable && ds_are_views && is_callable;
  }
  return false;
}

template <class A, class B, class E, class... Ds>
using ProblemOf = decltype(make_problem(Reads{}, A{}, B{}, E{}, Ds{}...));

/// Checks a call, and hands its problem to `run(problem, device)` unless there is nothing to do.
template <class A, class B, class E, class Op, class... Ds, class Run>
Status check_and_run(const A& a, const B& b, const E& e, const Fusion<Op, Ds...>& fusion, Run run) {
  const Reads reads{reads_product(fusion.op), reads_ds(fusion.op)};
  return unpack(fusion.ds, [&](const Ds&... ds) {
    Status status = check_problem(any_view(a), any_view(b), any_view(e),
                                  {any_view(ds, e.rows, e.columns)...}, reads, is_built_in<Op>);
    if (!status.ok() || e.rows == 0 || e.columns == 0) return status;
    Device device;
    status = find_device(device);
    return status.ok() ? run(make_problem(reads, a, b, e, ds...), device) : status;
  });
}

}  // namespace detail

/// E = op(A B, d0, d1, ...), with the kernel that suits the problem. Asynchronous on the stream.
template <class A, class B, class E, class Op, class... Ds>
[[nodiscard]] Status gemm(const A& a, const B& b, const E& e, const Fusion<Op, Ds...>& fusion,
                          const Options& options = {}) noexcept {
  if constexpr (detail::require_arguments<A, B, E, Op, Ds...>()) {
    return detail::check_and_run(a, b, e, fusion, [&](const auto& problem, const auto& device) {
      return detail::run_default(problem, fusion.op, device, options.stream);
    });
  } else {
    return {};
  }
}

/// The same, with the kernel that `P` describes.
template <Policy P, class A, class B, class E, class Op, class... Ds>
[[nodiscard]] Status gemm(const A& a, const B& b, const E& e, const Fusion<Op, Ds...>& fusion,
                          const Options& options = {}) noexcept {
  if constexpr (detail::require_arguments<A, B, E, Op, Ds...>()) {
    constexpr detail::Rule broken =
        detail::rule_broken_everywhere(P, E::layout, detail::ProblemOf<A, B, E, Ds...>::traits);
    static_cast<void>(detail::RequireValidPolicy<broken>{});
    if constexpr (broken == detail::Rule::none) {
      return detail::check_and_run(a, b, e, fusion, [&](const auto& problem, const auto& device) {
        return detail::run<detail::Explicit<P, E::layout>>(problem, fusion.op, device,
                                                           options.stream);
      });
    }
  }
  return {};
}

/// E = A B.
template <class A, class B, class E>
[[nodiscard]] Status gemm(const A& a, const B& b, const E& e,
                          const Options& options = {}) noexcept {
  return gemm(a, b, e, fuse(MultiDAdd{}), options);
}

template <Policy P, class A, class B, class E>
[[nodiscard]] Status gemm(const A& a, const B& b, const E& e,
                          const Options& options = {}) noexcept {
  return gemm<P>(a, b, e, fuse(MultiDAdd{}), options);
}

}  // namespace wavetile

#endif
