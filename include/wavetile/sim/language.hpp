// HIP's keywords and device functions, for an ordinary C++ compiler.
#pragma once

#include <atomic>
#include <cmath>
#include <wavetile/sim/engine.hpp>

#define __host__
#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(...)
// One host thread runs one workgroup at a time. Only `lds_allocate`'s memory is checked for races.
#define __shared__ static thread_local

inline constexpr int warpSize = 64;

inline void __syncthreads(int line = __builtin_LINE()) {
  wavetile::sim::detail::wait_for_counters(0);
  wavetile::sim::detail::workgroup_barrier(line);
}

inline void __threadfence() { std::atomic_thread_fence(std::memory_order_seq_cst); }

template <class T>
T atomicAdd(T* address, std::type_identity_t<T> value) {
  wavetile::sim::detail::global_atomic(address, sizeof(T), value != T{});
  return std::atomic_ref<T>(*address).fetch_add(value);
}

template <class T>
T atomicMax(T* address, std::type_identity_t<T> value) {
  wavetile::sim::detail::global_atomic(address, sizeof(T), true);
  const std::atomic_ref<T> shared(*address);
  T old = shared.load();
  while (old < value && !shared.compare_exchange_weak(old, value)) {
  }
  return old;
}
