// How the warps of a kernel that is not Hopper's own pass values to each other.
#pragma once

#include <cstdint>
#include <wavetile/sm90/target/sync.hpp>

namespace wavetile::detail::sm90 {

/// All threads must call, and a kernel may do so once.
struct Lanes {
  /// Lane w of every warp gets the `value` of warp w, which is the same in all its lanes, and the
  /// other lanes get zero.
  template <int MostThreads, class T>
  WAVETILE_DEVICE static T from_waves(T value) {
    __shared__ T of_warps[MostThreads / warp_size];
    if (lane_id() == 0) of_warps[threadIdx.x / warp_size] = value;
    __syncthreads();
    return lane_id() * warp_size < static_cast<int>(blockDim.x) ? of_warps[lane_id()] : T{};
  }

  template <int MostThreads>
  WAVETILE_DEVICE static std::uint32_t max_in_workgroup(std::uint32_t value) {
    return __reduce_max_sync(0xffffffff,
                             from_waves<MostThreads>(__reduce_max_sync(0xffffffff, value)));
  }
};

}  // namespace wavetile::detail::sm90
