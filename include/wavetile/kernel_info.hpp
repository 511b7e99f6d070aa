// What a call would do, asked with its own arguments. No memory is read and no kernel is compiled.
#pragma once

#include <wavetile/prerequisites.hpp>
// That comes first, so that its error is the only one.
#include <cstddef>
#include <wavetile/dispatch/dispatch.hpp>

namespace wavetile {

/// What `launch` would do with these arguments, on the calling thread's device. Pointers matter
/// only by their alignment, and null counts as aligned.
template <class Order, class Loop, class Results, class A, class B>
[[nodiscard]] KernelInfo kernel_info(const Kernel<Order, Loop, Results>& kernel, const A& a,
                                     const B& b, const Options& options = {}) noexcept {
  KernelInfo info;
  Status status = detail::dispatch(detail::Describe{options, info}, kernel, a, b);
  info.status = std::move(status);
  return info;
}

/// The same for `grouped_gemm`. `How` is a Policy or a Math.
template <auto How = Math::precise, detail::Axis Axis, class A, class B, class E, class Op,
          class... Ds>
[[nodiscard]] KernelInfo kernel_info(const Groups<Axis>& groups, const A& a, const B& b, const E& e,
                                     const Fusion<Op, Ds...>& fusion,
                                     const Options& options = {}) noexcept {
  return kernel_info(detail::built_in<How>(groups, e, fusion), a, b, options);
}

template <auto How = Math::precise, detail::Axis Axis, class A, class B, class E>
[[nodiscard]] KernelInfo kernel_info(const Groups<Axis>& groups, const A& a, const B& b, const E& e,
                                     const Options& options = {}) noexcept {
  return kernel_info<How>(groups, a, b, e, fuse(MultiDAdd{}), options);
}

/// The same for `gemm`.
template <auto How = Math::precise, class A, class B, class E, class Op, class... Ds>
[[nodiscard]] KernelInfo kernel_info(const A& a, const B& b, const E& e,
                                     const Fusion<Op, Ds...>& fusion,
                                     const Options& options = {}) noexcept {
  return kernel_info(detail::built_in<How>(AllTiles{}, e, fusion), a, b, options);
}

template <auto How = Math::precise, class A, class B, class E>
  requires(!detail::is_kernel<A>)
[[nodiscard]] KernelInfo kernel_info(const A& a, const B& b, const E& e,
                                     const Options& options = {}) noexcept {
  return kernel_info<How>(a, b, e, fuse(MultiDAdd{}), options);
}

/// Its `workspace_bytes`.
template <class Order, class Loop, class Results, class A, class B>
[[nodiscard]] std::size_t workspace_size(const Kernel<Order, Loop, Results>& kernel, const A& a,
                                         const B& b, const Options& options = {}) noexcept {
  return kernel_info(kernel, a, b, options).workspace_bytes;
}

template <auto How = Math::precise, detail::Axis Axis, class A, class B, class E, class Op,
          class... Ds>
[[nodiscard]] std::size_t workspace_size(const Groups<Axis>& groups, const A& a, const B& b,
                                         const E& e, const Fusion<Op, Ds...>& fusion,
                                         const Options& options = {}) noexcept {
  return kernel_info<How>(groups, a, b, e, fusion, options).workspace_bytes;
}

template <auto How = Math::precise, detail::Axis Axis, class A, class B, class E>
[[nodiscard]] std::size_t workspace_size(const Groups<Axis>& groups, const A& a, const B& b,
                                         const E& e, const Options& options = {}) noexcept {
  return kernel_info<How>(groups, a, b, e, options).workspace_bytes;
}

template <auto How = Math::precise, class A, class B, class E, class Op, class... Ds>
[[nodiscard]] std::size_t workspace_size(const A& a, const B& b, const E& e,
                                         const Fusion<Op, Ds...>& fusion,
                                         const Options& options = {}) noexcept {
  return kernel_info<How>(a, b, e, fusion, options).workspace_bytes;
}

template <auto How = Math::precise, class A, class B, class E>
  requires(!detail::is_kernel<A>)
[[nodiscard]] std::size_t workspace_size(const A& a, const B& b, const E& e,
                                         const Options& options = {}) noexcept {
  return kernel_info<How>(a, b, e, options).workspace_bytes;
}

}  // namespace wavetile
