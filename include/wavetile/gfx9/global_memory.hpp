#pragma once

#include <cstdint>
#include <wavetile/gfx9/target/primitives.hpp>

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

/// For an integer that all lanes of a wave read. What follows from it stays in scalar registers.
struct UniformMemory {
  template <class Integer>
  WAVETILE_DEVICE static Index load(const Integer* address) {
    return uniform(global_load<Integer>(address));
  }

  WAVETILE_DEVICE static Index uniform(Index value) {
    const auto word = [&](int shift) -> std::uint64_t {
      return static_cast<std::uint32_t>(
          __builtin_amdgcn_readfirstlane(static_cast<int>(value >> shift)));
    };
    const std::uint64_t low = word(0);
    return static_cast<Index>(word(32) << 32 | low);
  }
};

}  // namespace wavetile::detail::gfx9
