// How device code reaches global memory, on either vendor's GPU.
#pragma once

#include <cstdint>
#include <wavetile/numeric/codes.hpp>
#include <wavetile/runtime/api.hpp>

namespace wavetile::detail {

#if WAVETILE_CUDA

struct DeviceMemory : PlainMemory {
  WAVETILE_HOST_DEVICE static void raise([[maybe_unused]] void* address,
                                         [[maybe_unused]] std::uint32_t value) {
#ifdef __CUDA_ARCH__
    // Most values are no new maximum, and a stale look costs only the atomic that it would save.
    if (load<std::uint32_t>(address) < value) atomicMax(static_cast<unsigned*>(address), value);
#endif
  }
};

#else

// The simulator supplies these itself.
#ifndef WAVETILE_GFX9_PRIMITIVES
/// Global accesses of any width need no more than dword alignment.
template <class V>
inline constexpr int global_alignment = power_of_two_in(sizeof(V), 4);

template <class V>
WAVETILE_DEVICE V global_load(const void* address) {
  V value;
  __builtin_memcpy(&value, __builtin_assume_aligned(address, global_alignment<V>), sizeof(V));
  return value;
}

template <class V>
WAVETILE_DEVICE void global_store(void* address, V value) {
  __builtin_memcpy(__builtin_assume_aligned(address, global_alignment<V>), &value, sizeof(V));
}
#endif

/// For code that also runs on other memory, as `load_element` does.
struct DeviceMemory {
  template <class V>
  WAVETILE_DEVICE static V load(const void* address) {
    return global_load<V>(address);
  }

  template <class V>
  WAVETILE_DEVICE static void store(void* address, V value) {
    global_store(address, value);
  }

  WAVETILE_DEVICE static void raise(void* address, std::uint32_t value) {
    if (load<std::uint32_t>(address) < value) atomicMax(static_cast<unsigned*>(address), value);
  }
};

#endif

}  // namespace wavetile::detail
