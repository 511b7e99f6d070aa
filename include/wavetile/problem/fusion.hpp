// The built-in epilogue, as a call describes it: E, a scalar functor and its D tensors.
#pragma once

#include <utility>
#include <wavetile/problem/functors.hpp>
#include <wavetile/problem/views.hpp>
#include <wavetile/utility.hpp>

namespace wavetile {

/// What `fuse` returns.
template <class Op, class... Ds>
struct Fusion {
  Op op;
  detail::Tuple<Ds...> ds;
};

/// E = op(A B, d0, d1, ...), element by element. `op` takes floats, and returns one or `Values`.
template <class Op, class... Ds>
constexpr Fusion<Op, Ds...> fuse(const Op& op, const Ds&... ds) {
  return {op, detail::tuple_of(ds...)};
}

/// What `store` returns.
template <class E, class Op, class... Ds>
struct Store {
  E e;
  Fusion<Op, Ds...> fusion;
};

/// The epilogue of `gemm`, as a part of a Kernel. It writes the fused results to E.
template <class E, class Op = MultiDAdd, class... Ds>
constexpr Store<E, Op, Ds...> store(const E& e, const Fusion<Op, Ds...>& fusion = {}) {
  return {e, fusion};
}

namespace detail {

/// A function of both sides, since HIP hides device-only functors from host code and from
/// <type_traits>.
template <class Op, int... Is>
WAVETILE_HOST_DEVICE constexpr bool takes_floats(std::integer_sequence<int, Is...> /*ds*/) {
#ifdef __NVCC__
  // Host code cannot see the parameters of these.
  if constexpr (__nv_is_extended_device_lambda_closure_type(Op)) return true;
#endif
  return requires(const Op& op, const float* ds) { op(0.0F, ds[Is]...); };
}

/// How many values a functor returns, or 0 for one that serves all outputs.
template <class Result>
inline constexpr int value_count = 0;
template <int N>
inline constexpr int value_count<Values<N>> = N;

template <class Result>
WAVETILE_HOST_DEVICE float value_for(const Result& result, [[maybe_unused]] int output) {
  if constexpr (value_count<Result> > 0) {
    return result[output];
  } else {
    return static_cast<float>(result);
  }
}

}  // namespace detail
}  // namespace wavetile
