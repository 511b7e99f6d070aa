// The operands of the probes. The tests choose others, as expressions of the same variables.
#pragma once

#include <wavetile/wavetile.hpp>

#ifndef PROBE_A
#define PROBE_A row_major<fp16>(data, m, k)
#define PROBE_B col_major<fp16>(data, k, n)
#define PROBE_OUTPUT fp16
#define PROBE_MATH Math::precise
#endif

namespace wavetile::probe {

using T = PROBE_OUTPUT;

/// Returns `use(a, b, e, fusion)`.
template <class Use>
auto with_arguments(const void* data, [[maybe_unused]] const void* scales, const T* d, T* e,
                    Index m, Index n, Index k, Use use) {
  return use(PROBE_A, PROBE_B, row_major(e, m, n), fuse(Gelu{}, per_column(d), row_major(d, m, n)));
}

struct ProblemOfArguments {
  template <class A, class B, class E, class Fusion>
  detail::ProblemOf<A, B, E> operator()(A /*a*/, B /*b*/, E /*e*/, Fusion /*fusion*/) const {
    return {};
  }
};

using Problem = decltype(with_arguments({}, {}, {}, {}, 0, 0, 0, ProblemOfArguments{}));

#if !WAVETILE_CUDA
/// The policy of default kernel `Number`, on the target that is being compiled.
template <int Number>
inline constexpr Policy default_policy =
    detail::Default<Number, PROBE_MATH>::resolve(detail::gfx9::this_arch, Problem::traits).policy;

inline constexpr int default_count = detail::gfx9::unaligned_default + 1;
#endif

}  // namespace wavetile::probe
