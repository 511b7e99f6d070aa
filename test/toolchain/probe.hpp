// The operands of the probes. The tests choose others, as expressions of the same variables.
#pragma once

#include <wavetile/wavetile.hpp>

#ifndef PROBE_A
#define PROBE_A row_major<fp16>(data, m, k)
#define PROBE_B col_major<fp16>(data, k, n)
#define PROBE_PREPACKED false
#define PROBE_OUTPUT fp16
#define PROBE_MATH Math::precise
#define PROBE_USE Use::plain
#endif

namespace wavetile::probe {

using T = PROBE_OUTPUT;

enum class Use : std::uint8_t { plain, gated, experts, quantized, sums };

inline constexpr int branches = PROBE_USE == Use::gated || PROBE_USE == Use::experts ? 2 : 1;

/// The probes' zeros are the same in any order.
template <class B>
auto as_asked(const B& b) {
  if constexpr (PROBE_PREPACKED) {
    return detail::InBands<B>{b};
  } else {
    return b;
  }
}

/// Returns `take(order, a, b, e, fusion)`. The one expert has `*rows` rows.
template <Use U = PROBE_USE, class Take>
auto with_arguments(const void* data, [[maybe_unused]] const void* scales,
                    [[maybe_unused]] const int* rows, const T* d, T* e, Index m, Index n, Index k,
                    Take take) {
  const auto a = PROBE_A;
  const auto b = PROBE_B;
  const auto plain = row_major(e, m, n);
  [[maybe_unused]] void* const spare = e + detail::round_up(m * n, 8);
  [[maybe_unused]] const auto blocks =
      block_scaled<1, 128>(row_major<e4m3>(static_cast<void*>(e), m, n),
                           col_major<float>(spare, m, detail::ceil_div(n, 128)));
  [[maybe_unused]] const auto fused = fuse(Gelu{}, per_column(d), row_major(d, m, n));
  if constexpr (U == Use::plain) return take(AllTiles{}, a, as_asked(b), plain, fused);
  if constexpr (U == Use::gated)
    return take(AllTiles{}, a, as_asked(gated(b, b)), plain, fuse(SwiGlu{}));
  if constexpr (U == Use::quantized) return take(AllTiles{}, a, as_asked(b), blocks, fused);
  if constexpr (U == Use::sums) {
    return take(AllTiles{}, a, as_asked(b), outputs(plain, column_sums(static_cast<float*>(spare))),
                fused);
  }
  if constexpr (U == Use::experts) {
    const auto tokens = gathered(a, static_cast<const int*>(scales), m);
    if constexpr (detail::is_scaled_view<std::remove_const_t<decltype(a)>>) {
      return take(row_groups(rows, 1), tokens, as_asked(gated(b, b)), blocks, fuse(SwiGlu{}));
    } else {
      return take(row_groups(rows, 1), tokens, as_asked(gated(b, b)), plain, fuse(SwiGlu{}));
    }
  }
}

struct ProblemOfArguments {
  template <class Order, class A, class B, class E, class Fusion>
  auto operator()(Order /*order*/, A /*a*/, B /*b*/, E /*e*/, Fusion /*fusion*/) const {
    return detail::with_bands<PROBE_PREPACKED, Layout::row_major>(
        detail::ProblemOf<A, detail::AsStored<B>, E>{});
  }
};

using Problem = decltype(with_arguments({}, {}, {}, {}, {}, 0, 0, 0, ProblemOfArguments{}));

#if !WAVETILE_CUDA
/// The policy of default kernel `Number`, on the target that is being compiled.
template <int Number>
inline constexpr Policy default_policy =
    detail::Default<Number, PROBE_MATH>::resolve(detail::gfx9::this_arch, Problem::traits).policy;

inline constexpr int default_count = detail::gfx9::unaligned_default + 1;
#endif

}  // namespace wavetile::probe
