// Moves tiles between global and shared memory by TMA.
#pragma once

#include <cstdint>
#include <wavetile/sm90/source/tensor_map.hpp>
#include <wavetile/sm90/target/sync.hpp>
#include <wavetile/sm90/warp/shared_tile.hpp>

namespace wavetile::detail::sm90 {

WAVETILE_DEVICE void prefetch_map(const GlobalMatrix& matrix) {
  if (matrix.has_map()) asm volatile("prefetch.tensormap [%0];" ::"l"(&matrix.map) : "memory");
}

/// The encodings of "evict first" and of no hint at all. `createpolicy` cannot give the second, and
/// its "evict normal" costs a third more traffic in L2.
WAVETILE_DEVICE std::uint64_t cache_policy(const GlobalMatrix& matrix) {
  return matrix.is_streamed ? 0x12f0000000000000 : 0x1000000000000000;
}

/// Called by one lane, which must also announce the box's bytes to the barrier. Each block of the
/// pair loads half of the lines, and sends them to both.
template <class Tile>
WAVETILE_DEVICE void start_tma_load(Tile& tile, const GlobalMatrix& matrix, Corner corner,
                                    const Barrier& full, Pair pair = {}) {
  const int first_line = pair.half() * (Tile::lines / 2);
  const int line = static_cast<int>(corner.line) + first_line;
  WAVETILE_UNROLL
  for (int element = 0; element < Tile::length; element += Tile::panel_length) {
    const std::uint32_t to = shared_address(&tile) + Tile::plain_offset(first_line, element);
    const int column = static_cast<int>(corner.element) + element;
    if (!pair.exists) {
      asm volatile(
          "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
          ".L2::cache_hint [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(to),
          "l"(&matrix.map), "r"(column), "r"(line), "r"(corner.matrix), "r"(full.address()),
          "l"(cache_policy(matrix))
          : "memory");
    } else {
      asm volatile(
          "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
          ".multicast::cluster.L2::cache_hint [%0], [%1, {%2, %3, %4}], [%5], %6, %7;" ::"r"(to),
          "l"(&matrix.map), "r"(column), "r"(line), "r"(corner.matrix), "r"(full.address()),
          "h"(Pair::mask()), "l"(cache_policy(matrix))
          : "memory");
    }
  }
}

/// Brings what that would load into L2. That is safe while an earlier kernel may still write it,
/// since the write goes through L2 too.
template <class Tile>
WAVETILE_DEVICE void prefetch_tile(const GlobalMatrix& matrix, Corner corner, Pair pair = {}) {
  const int line = static_cast<int>(corner.line) + pair.half() * (Tile::lines / 2);
  WAVETILE_UNROLL
  for (int element = 0; element < Tile::length; element += Tile::panel_length) {
    asm volatile(
        "cp.async.bulk.prefetch.tensor.3d.L2.global.L2::cache_hint [%0, {%1, %2, %3}], %4;" ::"l"(
            &matrix.map),
        "r"(static_cast<int>(corner.element) + element), "r"(line), "r"(corner.matrix),
        "l"(cache_policy(matrix)));
  }
}

WAVETILE_DEVICE void commit_tma_stores() {
  asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

/// Called by a whole warp, after its lanes have written the tile.
template <class Tile>
WAVETILE_DEVICE void start_tma_store(const Tile& tile, const GlobalMatrix& matrix, Corner corner) {
  fence_async_proxy();
  __syncwarp();
  if (!elect_one()) return;
  WAVETILE_UNROLL
  for (int element = 0; element < Tile::length; element += Tile::panel_length) {
    asm volatile(
        "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group.L2::cache_hint [%0, {%1, %2, %3}], "
        "[%4], %5;" ::"l"(&matrix.map),
        "r"(static_cast<int>(corner.element) + element), "r"(static_cast<int>(corner.line)),
        "r"(corner.matrix), "r"(shared_address(&tile) + Tile::plain_offset(0, element)),
        "l"(cache_policy(matrix))
        : "memory");
  }
  commit_tma_stores();
}

/// Waits until at most `Pending` of the warp's stores still read shared memory.
template <int Pending>
WAVETILE_DEVICE void wait_for_tma_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
  __syncwarp();
}

}  // namespace wavetile::detail::sm90
