// How the threads of a kernel that is not Hopper's own pass values to each other.
#pragma once

#include <cstdint>
#include <wavetile/sm90/target/sync.hpp>

namespace wavetile::detail::sm90 {

struct Lanes {
  static constexpr int wave_size = warp_size;

  /// The `value` of the lane whose number differs in the bits of `distance`. All lanes must call.
  WAVETILE_DEVICE static std::uint32_t from_partner(std::uint32_t value, unsigned distance) {
    return __shfl_xor_sync(0xffffffff, value, static_cast<int>(distance));
  }

  /// A kernel may ask once.
  template <int MostThreads>
  WAVETILE_DEVICE static std::uint32_t max_in_workgroup(std::uint32_t value) {
    __shared__ std::uint32_t of_warps[MostThreads / warp_size];
    value = __reduce_max_sync(0xffffffff, value);
    if (lane_id() == 0) of_warps[threadIdx.x / warp_size] = value;
    __syncthreads();
    return __reduce_max_sync(0xffffffff, of_warps[min<int>(lane_id(), blockDim.x / warp_size - 1)]);
  }
};

}  // namespace wavetile::detail::sm90
