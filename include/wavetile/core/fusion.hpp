// The epilogue of a call: a scalar functor and its D tensors.
#pragma once

#include <utility>
#include <wavetile/core/utility.hpp>
#include <wavetile/core/views.hpp>

namespace wavetile {

/// What `fuse` returns.
template <class Op, class... Ds>
struct Fusion {
  Op op;
  detail::Tuple<Ds...> ds;
};

/// E = op(A B, d0, d1, ...), element by element. `op` takes and returns floats.
template <class Op, class... Ds>
constexpr Fusion<Op, Ds...> fuse(const Op& op, const Ds&... ds) {
  static_assert(((detail::is_matrix_view<Ds> || detail::is_broadcast_view<Ds>) && ...),
                "wavetile: each D must be a view, made by row_major, col_major, per_row, "
                "per_column or scalar");
  return {op, detail::tuple_of(ds...)};
}

namespace detail {

template <class Op, int... Is>
WAVETILE_DEVICE float apply(const Op& op, float acc,
                            [[maybe_unused]] const Array<float, sizeof...(Is)>& ds,
                            std::integer_sequence<int, Is...> /*indices*/) {
  // Checked here because only device code can see the parameters of nvcc's device lambdas.
  constexpr bool is_callable = requires { static_cast<float>(op(acc, ds[Is]...)); };
  static_assert(is_callable,
                "wavetile: the functor must be callable on the device, as const, with one float "
                "for the product and one for each D");
  if constexpr (is_callable) acc = static_cast<float>(op(acc, ds[Is]...));
  return acc;
}

/// op(acc, ds[0], ds[1], ...)
template <class Op, int Count>
WAVETILE_DEVICE float apply(const Op& op, float acc, const Array<float, Count>& ds) {
  return detail::apply(op, acc, ds, Indices<Count>{});
}

}  // namespace detail
}  // namespace wavetile
