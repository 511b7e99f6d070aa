// How the waves of a kernel that is not gfx9's own pass values to each other.
#pragma once

#include <cstdint>
#include <wavetile/gfx9/target/wave.hpp>

namespace wavetile::detail::gfx9 {

/// All threads must call, and a kernel may do so once.
struct Lanes {
  /// Lane w of every wave gets the `value` of wave w, which is the same in all its lanes, and the
  /// other lanes get zero.
  template <int MostThreads, class T>
  WAVETILE_DEVICE static T from_waves(T value) {
    unsigned char* lds = lds_allocate<MostThreads / wave_size * bytes_of<T>>();
    if (lane_id() == 0) lds_store(lds + wave_id() * bytes_of<T>, value);
    lds_barrier();
    return lane_id() < blockDim.x / wave_size ? lds_load<T>(lds + lane_id() * bytes_of<T>) : T{};
  }

  template <int MostThreads>
  WAVETILE_DEVICE static std::uint32_t max_in_workgroup(std::uint32_t value) {
    return Wave::max(from_waves<MostThreads>(Wave::max(value)));
  }
};

}  // namespace wavetile::detail::gfx9
