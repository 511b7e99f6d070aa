// Many GEMMs of different sizes, in one launch.
#pragma once

#include <wavetile/gemm.hpp>
// That comes first, so that its error about the prerequisites is the only one.
#include <cstddef>
#include <wavetile/dispatch/list.hpp>

namespace wavetile {

/// One problem of a list. All of a list must have the same types.
template <class A, class B, class E, class Fused = Fusion<MultiDAdd>>
constexpr Listed<A, B, E, Fused> listed(const A& a, const B& b, const E& e,
                                        const Fused& fusion = {}) {
  return {a, b, e, fusion};
}

/// `gemm` for each problem of a `std::vector`, or of another contiguous range in host memory, which
/// may change as soon as the call returns. `How` is a Policy or a Math.
template <auto How = Math::precise, class List>
[[nodiscard]] Status gemm_list(const List& problems, const Options& options = {}) noexcept {
  std::size_t bytes = 0;
  return detail::run_list<How, true>(detail::span_of(problems), options, bytes);
}

/// The workspace that it needs, or 0 if it would refuse the extents.
template <auto How = Math::precise, class List>
[[nodiscard]] std::size_t workspace_size(const List& problems,
                                         const Options& options = {}) noexcept {
  std::size_t bytes = 0;
  return detail::run_list<How, false>(detail::span_of(problems), options, bytes).ok() ? bytes : 0;
}

}  // namespace wavetile
