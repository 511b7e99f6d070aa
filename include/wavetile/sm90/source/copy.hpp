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

WAVETILE_DEVICE void prefetch_map(const EdgedMatrix& matrix) {
  prefetch_map(static_cast<const GlobalMatrix&>(matrix));
  if (matrix.edge_lines > 0) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(&matrix.edge_map) : "memory");
  }
}

template <int Count, class Matrix>
WAVETILE_DEVICE void prefetch_maps(const Array<Matrix, Count>& matrices) {
  WAVETILE_UNROLL
  for (int i = 0; i < Count; ++i) prefetch_map(matrices[i]);
}

/// What TMA moves for one tile.
struct Box {
  const TensorMap* map;
  int panels;
  int bytes;
};

template <class Tile>
WAVETILE_DEVICE Box whole_box(const GlobalMatrix& matrix) {
  return {&matrix.map, Tile::panels, matrix.box_bytes};
}

/// For each K step of a tile of `rows`. It leaves out those that do not exist, where it can.
template <class Tile, Major M>
WAVETILE_DEVICE Box operand_box(const EdgedMatrix& matrix, Corner corner, int rows) {
  if constexpr (M == Major::k) {
    const Index left = matrix.lines - corner.line;
    if (left <= 0) return {&matrix.map, 0, 0};
    if (left != matrix.edge_lines) return whole_box<Tile>(matrix);
    return {&matrix.edge_map, Tile::panels, matrix.edge_lines * Tile::panels * Tile::panel_width};
  } else {
    const auto left = static_cast<int>(min<Index>(matrix.length - corner.element, rows));
    const int panels = ceil_div(max(left, 0), Tile::panel_length);
    return {&matrix.map, panels, panels * Tile::panel_bytes};
  }
}

/// The encodings of "evict first" and of no hint at all. `createpolicy` cannot give the second, and
/// its "evict normal" costs a third more traffic in L2.
WAVETILE_DEVICE std::uint64_t cache_policy(const GlobalMatrix& matrix) {
  return matrix.is_streamed ? 0x12f0000000000000 : 0x1000000000000000;
}

/// Called by one lane. It loads for the blocks of the cluster whose bits are in `ranks`, or else
/// for this one. Each must announce the box's bytes to its barrier.
template <class Tile>
WAVETILE_DEVICE void start_tma_load(Tile& tile, const GlobalMatrix& matrix, Box box, Corner corner,
                                    const Barrier& full, std::uint16_t ranks = 0) {
  const int line = static_cast<int>(corner.line);
  const auto for_each_panel = [&](auto load) {
    WAVETILE_UNROLL
    for (int panel = 0; panel < Tile::panels; ++panel) {
      if (panel >= box.panels) break;
      load(shared_address(&tile) + panel * Tile::panel_stride,
           static_cast<int>(corner.element) + panel * Tile::panel_length);
    }
  };
  if (ranks == 0) {
    for_each_panel([&](std::uint32_t to, int column) {
      asm volatile(
          "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
          ".L2::cache_hint [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(to),
          "l"(box.map), "r"(column), "r"(line), "r"(corner.matrix), "r"(full.address()),
          "l"(cache_policy(matrix))
          : "memory");
    });
  } else {
    for_each_panel([&](std::uint32_t to, int column) {
      asm volatile(
          "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
          ".multicast::cluster.L2::cache_hint [%0], [%1, {%2, %3, %4}], [%5], %6, %7;" ::"r"(to),
          "l"(box.map), "r"(column), "r"(line), "r"(corner.matrix), "r"(full.address()), "h"(ranks),
          "l"(cache_policy(matrix))
          : "memory");
    });
  }
}

/// Brings what that would load into L2. That is safe while an earlier kernel may still write it,
/// since the write goes through L2 too.
template <class Tile>
WAVETILE_DEVICE void prefetch_tile(const GlobalMatrix& matrix, Box box, Corner corner) {
  WAVETILE_UNROLL
  for (int panel = 0; panel < Tile::panels; ++panel) {
    if (panel >= box.panels) break;
    asm volatile(
        "cp.async.bulk.prefetch.tensor.3d.L2.global.L2::cache_hint [%0, {%1, %2, %3}], %4;" ::"l"(
            box.map),
        "r"(static_cast<int>(corner.element) + panel * Tile::panel_length),
        "r"(static_cast<int>(corner.line)), "r"(corner.matrix), "l"(cache_policy(matrix)));
  }
}

WAVETILE_DEVICE void commit_tma_stores() {
  asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

/// Called by a whole warp, after its lanes have written the tile. TMA clips it at the matrix's
/// edges.
template <class Tile>
WAVETILE_DEVICE void start_tma_store(const Tile& tile, const GlobalMatrix& matrix,
                                     const TensorMap& map, Corner corner, bool exists = true) {
  fence_async_proxy();
  __syncwarp();
  if (elect_one() && exists) {
    WAVETILE_UNROLL
    for (int element = 0; element < Tile::length; element += Tile::panel_length) {
      asm volatile(
          "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group.L2::cache_hint "
          "[%0, {%1, %2, %3}], [%4], %5;" ::"l"(&map),
          "r"(static_cast<int>(corner.element) + element), "r"(static_cast<int>(corner.line)),
          "r"(corner.matrix), "r"(shared_address(&tile) + Tile::plain_offset(0, element)),
          "l"(cache_policy(matrix))
          : "memory");
    }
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
