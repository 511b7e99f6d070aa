// The front door: E = op(A B, d0, d1, ...).
#pragma once

#include <wavetile/prerequisites.hpp>

#ifdef WAVETILE_USABLE

#include <cstddef>
#include <type_traits>
#include <wavetile/core/functors.hpp>
#include <wavetile/core/fusion.hpp>
#include <wavetile/core/policy.hpp>
#include <wavetile/core/rule.hpp>
#include <wavetile/core/scaled_views.hpp>
#include <wavetile/core/status.hpp>
#include <wavetile/core/views.hpp>
#include <wavetile/core/workspace.hpp>
#include <wavetile/dispatch/arguments.hpp>
#include <wavetile/dispatch/check.hpp>
#include <wavetile/dispatch/dispatch.hpp>
#include <wavetile/runtime/api.hpp>

namespace wavetile {

/// Set these by name, as in `{.stream = stream}`.
struct Options {
  Stream stream = nullptr;
  /// Without one, a call that needs a workspace allocates and frees it in stream order.
  Workspace workspace{};
};

namespace detail {

template <class Picker, class A, class B, class E, class Op, class... Ds>
Status run_gemm(const A& a, const B& b, const E& e, const Fusion<Op, Ds...>& fusion,
                const Options& options) {
  Status status = unpack(fusion.ds, [&](const Ds&... ds) {
    return check_call(a, b, e, options.workspace, fusion.op, ds...);
  });
  if (!status.ok()) return status;
  const auto problem = problem_of(a, b, e, fusion);
  if (problem.m == 0 || problem.n == 0) return clear_amax(problem.amax, options.stream);
  Device device;
  status = find_device(device);
  if (!status.ok()) return status;
  return Picker::pick(problem, device, [&]<class Choice>(Choice) {
    return run<Choice>(problem, fusion.op, device, options.stream, options.workspace);
  });
}

template <class Picker, class A, class B, class E, class Fused>
std::size_t query_workspace(const A& a, const B& b, const E& e, const Fused& fusion) {
  const auto problem = problem_of(a, b, e, fusion);
  Device device;
  if (min(min(problem.m, problem.n), problem.k) <= 0 || !find_device(device).ok()) return 0;
  return Picker::pick(problem, device, [&]<class Choice>(Choice) {
    return backend::workspace_bytes<Choice>(problem);
  });
}

}  // namespace detail

/// E = op(A B, d0, d1, ...), with the kernel that suits the problem. Asynchronous on the stream.
template <Math M = Math::precise, class A, class B, class E, class Op, class... Ds>
[[nodiscard]] Status gemm(const A& a, const B& b, const E& e, const Fusion<Op, Ds...>& fusion,
                          const Options& options = {}) noexcept {
  if constexpr (detail::require_arguments<A, B, E, Op, Ds...>()) {
    return detail::run_gemm<detail::PickDefault<M>>(a, b, e, fusion, options);
  } else {
    return {};
  }
}

/// The same, with the kernel that `P` describes.
template <Policy P, class A, class B, class E, class Op, class... Ds>
[[nodiscard]] Status gemm(const A& a, const B& b, const E& e, const Fusion<Op, Ds...>& fusion,
                          const Options& options = {}) noexcept {
  if constexpr (detail::require_arguments<A, B, E, Op, Ds...>()) {
    constexpr Layout layout = detail::ValuesOf<E>::layout;
    constexpr detail::Rule broken =
        detail::rule_broken_everywhere(P, layout, detail::ProblemOf<A, B, E, Ds...>::traits);
    static_cast<void>(detail::RequireValidPolicy<broken>{});
    if constexpr (broken == detail::Rule::none) {
      return detail::run_gemm<detail::PickExplicit<P, layout>>(a, b, e, fusion, options);
    }
  }
  return {};
}

/// E = A B.
template <Math M = Math::precise, class A, class B, class E>
[[nodiscard]] Status gemm(const A& a, const B& b, const E& e,
                          const Options& options = {}) noexcept {
  return gemm<M>(a, b, e, fuse(MultiDAdd{}), options);
}

template <Policy P, class A, class B, class E>
[[nodiscard]] Status gemm(const A& a, const B& b, const E& e,
                          const Options& options = {}) noexcept {
  return gemm<P>(a, b, e, fuse(MultiDAdd{}), options);
}

/// The bytes of workspace that `gemm` needs for these arguments, on the calling thread's device.
/// Pointers are not looked at, and no kernel is compiled.
template <Math M = Math::precise, class A, class B, class E, class Op, class... Ds>
[[nodiscard]] std::size_t workspace_size(const A& a, const B& b, const E& e,
                                         const Fusion<Op, Ds...>& fusion,
                                         const Options& /*options*/ = {}) noexcept {
  if constexpr (detail::require_arguments<A, B, E, Op, Ds...>()) {
    return detail::query_workspace<detail::PickDefault<M>>(a, b, e, fusion);
  } else {
    return 0;
  }
}

template <Policy P, class A, class B, class E, class Op, class... Ds>
[[nodiscard]] std::size_t workspace_size(const A& a, const B& b, const E& e,
                                         const Fusion<Op, Ds...>& fusion,
                                         const Options& /*options*/ = {}) noexcept {
  if constexpr (detail::require_arguments<A, B, E, Op, Ds...>()) {
    using Picker = detail::PickExplicit<P, detail::ValuesOf<E>::layout>;
    return detail::query_workspace<Picker>(a, b, e, fusion);
  } else {
    return 0;
  }
}

template <Math M = Math::precise, class A, class B, class E>
[[nodiscard]] std::size_t workspace_size(const A& a, const B& b, const E& e,
                                         const Options& options = {}) noexcept {
  return workspace_size<M>(a, b, e, fuse(MultiDAdd{}), options);
}

template <Policy P, class A, class B, class E>
[[nodiscard]] std::size_t workspace_size(const A& a, const B& b, const E& e,
                                         const Options& options = {}) noexcept {
  return workspace_size<P>(a, b, e, fuse(MultiDAdd{}), options);
}

}  // namespace wavetile

#endif
