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

/// E = op(A B, d0, d1, ...), element by element. `op` takes and returns floats.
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

/// op(acc, ds[Is]...)
template <class Op, int Count, int... Is>
WAVETILE_DEVICE float apply(const Op& op, float acc, [[maybe_unused]] const Array<float, Count>& ds,
                            std::integer_sequence<int, Is...> /*indices*/) {
  return static_cast<float>(op(acc, ds[Is]...));
}

}  // namespace detail
}  // namespace wavetile
