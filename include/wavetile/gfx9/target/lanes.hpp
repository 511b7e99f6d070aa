// How the threads of a kernel that is not gfx9's own pass values to each other.
#pragma once

#include <cstdint>
#include <wavetile/gfx9/target/wave.hpp>

namespace wavetile::detail::gfx9 {

struct Lanes {
  static constexpr int wave_size = gfx9::wave_size;

  WAVETILE_DEVICE static std::uint32_t from_partner(std::uint32_t value, unsigned distance) {
    return gfx9::from_partner(value, distance);
  }

  /// A kernel may ask once.
  template <int MostThreads>
  WAVETILE_DEVICE static std::uint32_t max_in_workgroup(std::uint32_t value) {
    for (unsigned distance = 1; distance < wave_size; distance *= 2)
      value = max(value, from_partner(value, distance));
    unsigned char* lds = lds_allocate<MostThreads / wave_size * 4>();
    if (lane_id() == 0) lds_store(lds + wave_id() * 4, value);
    lds_barrier();
    for (unsigned wave = 0; wave < blockDim.x / wave_size; ++wave)
      value = max(value, lds_load<std::uint32_t>(lds + wave * 4));
    return value;
  }
};

}  // namespace wavetile::detail::gfx9
