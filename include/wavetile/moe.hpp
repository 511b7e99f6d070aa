// Mixtures of experts: a whole layer in one call, and the sort for those who build their own.
#pragma once

#include <wavetile/gemm.hpp>
// That comes first, so that its error about the prerequisites is the only one.
#include <cstddef>
#include <cstdint>
#include <wavetile/dispatch/layer.hpp>

namespace wavetile {

/// From row-major ids, tokens x top_k, writes how many slots each expert has, and in `order` the
/// slots (token * top_k + choice) sorted by expert, stably. An id of -1 is left out, and the unused
/// end of `order` holds -1. Any other wrong id makes all sizes -1, and so a GEMM of them NaN.
template <class Ids>
[[nodiscard]] Status route(const Ids& ids, Index experts, std::int32_t* sizes, std::int32_t* order,
                           const Options& options = {}) noexcept {
  if constexpr (detail::experts::require_ids<Ids>()) {
    const detail::experts::AnyIds any = detail::experts::any_ids(ids);
    Status status = detail::experts::check_route(any, experts, sizes, order, options.stream);
    if (!status.ok()) return status;
    return detail::launch_sort<detail::backend::Lanes>(any, experts, sizes, order, nullptr,
                                                       options.stream);
  }
  return {};
}

/// As the y of `moe`: `addend` is added after the sum. It may be y itself.
template <class Y, class D>
constexpr PlusView<Y, D> plus(const Y& y, const D& addend) {
  return {y, addend};
}

/// y[t] is the sum over c of weights[t, c] second(first(x[t] up[e]) down[e]), with e = ids[t, c].
/// `hidden` is the ScaleRule of the values between the two products, or a `scalar` view of their
/// calibrated scales. Asynchronous on the stream.
template <Math M = Math::precise, class X, class Ids, class Weights, class Up, class Down, class Y,
          class... First, class... Second, class Hidden = ScaleRule>
[[nodiscard]] Status moe(const X& x, const Ids& ids, const Weights& weights, const Up& up,
                         const Down& down, const Y& y, const Fusion<First...>& first,
                         const Fusion<Second...>& second, const Options& options = {},
                         const Hidden& hidden = {}) noexcept {
  std::size_t bytes = 0;
  return detail::run_layer<M, true>(bytes, x, ids, weights, up, down, y, first, second, options,
                                    hidden);
}

/// The same, with nothing fused to the second product.
template <Math M = Math::precise, class X, class Ids, class Weights, class Up, class Down, class Y,
          class... First, class Hidden = ScaleRule>
[[nodiscard]] Status moe(const X& x, const Ids& ids, const Weights& weights, const Up& up,
                         const Down& down, const Y& y, const Fusion<First...>& first,
                         const Options& options = {}, const Hidden& hidden = {}) noexcept {
  return moe<M>(x, ids, weights, up, down, y, first, fuse(MultiDAdd{}), options, hidden);
}

/// The workspace that `moe` needs with these arguments, or 0 if it would refuse their extents.
template <Math M = Math::precise, class X, class Ids, class Weights, class Up, class Down, class Y,
          class... First, class... Second, class Hidden = ScaleRule>
[[nodiscard]] std::size_t workspace_size(const X& x, const Ids& ids, const Weights& weights,
                                         const Up& up, const Down& down, const Y& y,
                                         const Fusion<First...>& first,
                                         const Fusion<Second...>& second,
                                         const Options& options = {},
                                         const Hidden& hidden = {}) noexcept {
  std::size_t bytes = 0;
  const Status status = detail::run_layer<M, false>(bytes, x, ids, weights, up, down, y, first,
                                                    second, options, hidden);
  return status.ok() ? bytes : 0;
}

template <Math M = Math::precise, class X, class Ids, class Weights, class Up, class Down, class Y,
          class... First, class Hidden = ScaleRule>
[[nodiscard]] std::size_t workspace_size(const X& x, const Ids& ids, const Weights& weights,
                                         const Up& up, const Down& down, const Y& y,
                                         const Fusion<First...>& first, const Options& options = {},
                                         const Hidden& hidden = {}) noexcept {
  return workspace_size<M>(x, ids, weights, up, down, y, first, fuse(MultiDAdd{}), options, hidden);
}

}  // namespace wavetile
