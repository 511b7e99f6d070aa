// The front door: E = op(A B, d0, d1, ...).
#pragma once

#include <wavetile/prerequisites.hpp>
// That comes first, so that its error is the only one.
#include <wavetile/problem/functors.hpp>
#include <wavetile/problem/fusion.hpp>
#include <wavetile/problem/groups.hpp>
#include <wavetile/problem/policy.hpp>
#include <wavetile/problem/rule.hpp>  // Directly, to shorten the compiler's trace of a bad policy.
#include <wavetile/problem/scaled_views.hpp>
#include <wavetile/runtime/status.hpp>
#include <wavetile/problem/views.hpp>
#include <wavetile/dispatch/dispatch.hpp>
#include <wavetile/dispatch/options.hpp>
#include <wavetile/kernel_info.hpp>

namespace wavetile {

/// E = op(A B, d0, d1, ...), with the kernel that suits the problem. Asynchronous on the stream.
template <Math M = Math::precise, class A, class B, class E, class Op, class... Ds>
[[nodiscard]] Status gemm(const A& a, const B& b, const E& e, const Fusion<Op, Ds...>& fusion,
                          const Options& options = {}) noexcept {
  return detail::dispatch<M>(detail::Launch{options}, detail::NoGroups{}, a, b, e, fusion.op,
                             fusion.ds);
}

/// The same, with the kernel that `P` describes.
template <Policy P, class A, class B, class E, class Op, class... Ds>
[[nodiscard]] Status gemm(const A& a, const B& b, const E& e, const Fusion<Op, Ds...>& fusion,
                          const Options& options = {}) noexcept {
  return detail::dispatch<P>(detail::Launch{options}, detail::NoGroups{}, a, b, e, fusion.op,
                             fusion.ds);
}

/// E = A B.
template <Math M = Math::precise, class A, class B, class E>
[[nodiscard]] Status gemm(const A& a, const B& b, const E& e,
                          const Options& options = {}) noexcept {
  return detail::dispatch<M>(detail::Launch{options}, detail::NoGroups{}, a, b, e, MultiDAdd{},
                             detail::tuple_of());
}

template <Policy P, class A, class B, class E>
[[nodiscard]] Status gemm(const A& a, const B& b, const E& e,
                          const Options& options = {}) noexcept {
  return detail::dispatch<P>(detail::Launch{options}, detail::NoGroups{}, a, b, e, MultiDAdd{},
                             detail::tuple_of());
}

/// One GEMM for each of the groups, in one launch. `How` is a Policy or a Math.
template <auto How = Math::precise, detail::Axis Axis, class A, class B, class E, class Op,
          class... Ds>
[[nodiscard]] Status grouped_gemm(const Groups<Axis>& groups, const A& a, const B& b, const E& e,
                                  const Fusion<Op, Ds...>& fusion,
                                  const Options& options = {}) noexcept {
  return detail::dispatch<How>(detail::Launch{options}, groups, a, b, e, fusion.op, fusion.ds);
}

template <auto How = Math::precise, detail::Axis Axis, class A, class B, class E>
[[nodiscard]] Status grouped_gemm(const Groups<Axis>& groups, const A& a, const B& b, const E& e,
                                  const Options& options = {}) noexcept {
  return grouped_gemm<How>(groups, a, b, e, fuse(MultiDAdd{}), options);
}

}  // namespace wavetile
