#pragma once

#include <wavetile/gfx9/primitives.hpp>

namespace wavetile::detail::gfx9 {

/// For code that also runs on other memory, as `load_element` does.
struct GlobalMemory {
  template <class V>
  WAVETILE_DEVICE static V load(const void* address) {
    return global_load<V>(address);
  }

  template <class V>
  WAVETILE_DEVICE static void store(void* address, V value) {
    global_store(address, value);
  }
};

}  // namespace wavetile::detail::gfx9
