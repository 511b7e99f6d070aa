// Moves tiles between global and shared memory: by TMA where it can, else by the lanes of a warp.
#pragma once

#include <cstdint>
#include <wavetile/sm90/shared_tile.hpp>
#include <wavetile/sm90/sync.hpp>
#include <wavetile/sm90/tensor_map.hpp>

namespace wavetile::detail::sm90 {

/// Where a tile begins in a GlobalMatrix.
struct Corner {
  Index line;
  Index element;

  WAVETILE_DEVICE static Corner of(Index row, Index column, bool is_row_major) {
    return is_row_major ? Corner{row, column} : Corner{column, row};
  }
};

WAVETILE_DEVICE void prefetch_map(const GlobalMatrix& matrix) {
  if (matrix.has_map) asm volatile("prefetch.tensormap [%0];" ::"l"(&matrix.map) : "memory");
}

/// Called by one lane, which must also announce `Tile::bytes` to the barrier. Each block of the
/// cluster loads its share of the lines, and sends it to all.
template <class Tile>
WAVETILE_DEVICE void start_tma_load(Tile& tile, const GlobalMatrix& matrix, Corner corner,
                                    const Barrier& full, Cluster cluster = {1, 0}) {
  const int first_line = cluster.rank * (Tile::lines / 2);
  const int line = static_cast<int>(corner.line) + first_line;
  WAVETILE_UNROLL
  for (int element = 0; element < Tile::length; element += Tile::panel_length) {
    const std::uint32_t to = shared_address(&tile) + Tile::plain_offset(first_line, element);
    const int column = static_cast<int>(corner.element) + element;
    if (cluster.size == 1) {
      asm volatile(
          "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
          " [%0], [%1, {%2, %3}], [%4];" ::"r"(to),
          "l"(&matrix.map), "r"(column), "r"(line), "r"(full.address())
          : "memory");
    } else {
      asm volatile(
          "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
          ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(to),
          "l"(&matrix.map), "r"(column), "r"(line), "r"(full.address()), "h"(std::uint16_t{0b11})
          : "memory");
    }
  }
}

/// Called by a whole warp. As with TMA, what lies outside the matrix becomes zero.
template <class Tile>
WAVETILE_DEVICE void load_by_lanes(Tile& tile, const GlobalMatrix& matrix, Corner corner) {
  using T = typename Tile::Element;
  constexpr int per_chunk = chunk_bytes / bytes_of<T>;
  constexpr int chunks_per_line = Tile::length / per_chunk;
  WAVETILE_NO_UNROLL
  for (int index = lane_id(); index < Tile::lines * chunks_per_line; index += warp_size) {
    const int line = index / chunks_per_line;
    const int element = index % chunks_per_line * per_chunk;
    const Index left =
        corner.line + line < matrix.lines ? matrix.length - corner.element - element : 0;
    const int count = static_cast<int>(max<Index>(min<Index>(left, per_chunk), 0));
    const T* from = static_cast<const T*>(matrix.data) + (corner.line + line) * matrix.ld +
                    corner.element + element;
    Packed<T, per_chunk> chunk{};
    WAVETILE_UNROLL
    for (int i = 0; i < per_chunk; ++i) {
      if (i < count) chunk[i] = from[i];
    }
    tile.template at<Packed<T, per_chunk>>(line, element) = chunk;
  }
  fence_async_proxy();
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
        "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];" ::"l"(
            &matrix.map),
        "r"(static_cast<int>(corner.element) + element), "r"(static_cast<int>(corner.line)),
        "r"(shared_address(&tile) + Tile::plain_offset(0, element))
        : "memory");
  }
  asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

/// Waits until at most `Pending` of the warp's stores still read shared memory.
template <int Pending>
WAVETILE_DEVICE void wait_for_tma_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
  __syncwarp();
}

/// Called by a whole warp, after its lanes have written the tile.
template <class Tile>
WAVETILE_DEVICE void store_by_lanes(const Tile& tile, const GlobalMatrix& matrix, Corner corner) {
  using T = typename Tile::Element;
  __syncwarp();
  const int lines =
      static_cast<int>(max<Index>(min<Index>(matrix.lines - corner.line, Tile::lines), 0));
  T* to =
      static_cast<T*>(const_cast<void*>(matrix.data)) + corner.line * matrix.ld + corner.element;
  WAVETILE_NO_UNROLL
  for (int line = 0; line < lines; ++line, to += matrix.ld) {
    WAVETILE_UNROLL
    for (int first = 0; first < Tile::length; first += warp_size) {
      const int element = first + lane_id();
      if (corner.element + element < matrix.length) to[element] = tile.at(line, element);
    }
  }
}

}  // namespace wavetile::detail::sm90
