// The front door: E = op(A B, d0, d1, ...).
#pragma once

#include <wavetile/prerequisites.hpp>
// That comes first, so that its error is the only one.
#include <wavetile/problem/instruction.hpp>
#if WAVETILE_CUDA
#include <wavetile/sm90/target/messages.hpp>
#else
#include <wavetile/gfx9/target/messages.hpp>
#endif
// Those come straight from here, to shorten the compiler's trace of their errors.
#include <wavetile/dispatch/dispatch.hpp>
#include <wavetile/dispatch/options.hpp>
#include <wavetile/kernel_info.hpp>
#include <wavetile/problem/functors.hpp>
#include <wavetile/problem/fusion.hpp>
#include <wavetile/problem/gated.hpp>
#include <wavetile/problem/groups.hpp>
#include <wavetile/problem/indexed_views.hpp>
#include <wavetile/problem/outputs.hpp>
#include <wavetile/problem/policy.hpp>
#include <wavetile/problem/scaled_views.hpp>
#include <wavetile/problem/views.hpp>
#include <wavetile/runtime/status.hpp>

namespace wavetile {

/// E = op(A B, d0, d1, ...), with the kernel that suits the problem. Asynchronous on the stream.
template <Math M = Math::precise, class A, class B, class E, class Op, class... Ds>
[[nodiscard]] Status gemm(const A& a, const B& b, const E& e, const Fusion<Op, Ds...>& fusion,
                          const Options& options = {}) noexcept {
  return detail::dispatch(detail::Launch{options}, detail::built_in<M>(AllTiles{}, e, fusion), a,
                          b);
}

/// The same, with the kernel that `P` describes.
template <Policy P, class A, class B, class E, class Op, class... Ds>
[[nodiscard]] Status gemm(const A& a, const B& b, const E& e, const Fusion<Op, Ds...>& fusion,
                          const Options& options = {}) noexcept {
  return detail::dispatch(detail::Launch{options}, detail::built_in<P>(AllTiles{}, e, fusion), a,
                          b);
}

/// E = A B.
template <Math M = Math::precise, class A, class B, class E>
[[nodiscard]] Status gemm(const A& a, const B& b, const E& e,
                          const Options& options = {}) noexcept {
  return detail::dispatch(detail::Launch{options},
                          detail::built_in<M>(AllTiles{}, e, fuse(MultiDAdd{})), a, b);
}

template <Policy P, class A, class B, class E>
[[nodiscard]] Status gemm(const A& a, const B& b, const E& e,
                          const Options& options = {}) noexcept {
  return detail::dispatch(detail::Launch{options},
                          detail::built_in<P>(AllTiles{}, e, fuse(MultiDAdd{})), a, b);
}

/// One GEMM for each of the groups, in one launch. `How` is a Policy or a Math.
template <auto How = Math::precise, detail::Axis Axis, class A, class B, class E, class Op,
          class... Ds>
[[nodiscard]] Status grouped_gemm(const Groups<Axis>& groups, const A& a, const B& b, const E& e,
                                  const Fusion<Op, Ds...>& fusion,
                                  const Options& options = {}) noexcept {
  return detail::dispatch(detail::Launch{options}, detail::built_in<How>(groups, e, fusion), a, b);
}

template <auto How = Math::precise, detail::Axis Axis, class A, class B, class E>
[[nodiscard]] Status grouped_gemm(const Groups<Axis>& groups, const A& a, const B& b, const E& e,
                                  const Options& options = {}) noexcept {
  return grouped_gemm<How>(groups, a, b, e, fuse(MultiDAdd{}), options);
}

/// A B, with a kernel that the caller has put together. All of the above are such kernels.
template <class Order, class Loop, class Results, class A, class B>
[[nodiscard]] Status launch(const Kernel<Order, Loop, Results>& kernel, const A& a, const B& b,
                            const Options& options = {}) noexcept {
  return detail::dispatch(detail::Launch{options}, kernel, a, b);
}

}  // namespace wavetile
