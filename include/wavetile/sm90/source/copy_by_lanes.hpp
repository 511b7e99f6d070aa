// Moves tiles that TMA cannot address, with the lanes of one or two warps.
#pragma once

#include <cstdint>
#include <wavetile/sm90/source/tensor_map.hpp>
#include <wavetile/sm90/target/sync.hpp>
#include <wavetile/sm90/warp/shared_tile.hpp>
#include <wavetile/tile_order/work.hpp>

namespace wavetile::detail::sm90 {

/// The part of a tile that exists in global memory.
struct Window {
  const unsigned char* first;
  Index pitch;
  int lines;
  int line_bytes;
};

/// Warps 0 and 2 may work as one team, as may 1 and 3, or else a whole block does. Opaque to the
/// compiler, which would otherwise keep all that follows from it in the producer's few registers.
template <int Lanes>
WAVETILE_DEVICE unsigned producer_lane() {
  unsigned thread = 0;  // NOLINT(misc-const-correctness): the assembly sets it
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(thread));
  const unsigned in_pair = thread % warp_size + thread / (2 * warp_size) * warp_size;
  return Lanes > 2 * warp_size ? thread : Lanes > warp_size ? in_pair : thread % warp_size;
}

/// Of a tile that starts at `first`, from where the matrix has so many lines and elements left.
template <class Tile>
WAVETILE_DEVICE Window window_at(const typename Tile::Element* first, Index ld, Index lines,
                                 Index length) {
  constexpr int size = bytes_of<typename Tile::Element>;
  const auto within = [](Index left, int most) {
    return static_cast<int>(max<Index>(min<Index>(left, most), 0));
  };
  return {reinterpret_cast<const unsigned char*>(first), ld * size, within(lines, Tile::lines),
          within(length, Tile::length) * size};
}

/// The matrix is taken to end at `lines` x `length`.
template <class Tile>
WAVETILE_DEVICE Window window_of(const GlobalMatrix& matrix, Corner corner, Index lines,
                                 Index length) {
  const auto* const data = static_cast<const typename Tile::Element*>(matrix.data);
  return window_at<Tile>(data + matrix.offset_of(corner), matrix.ld, lines - corner.line,
                         length - corner.element);
}

WAVETILE_DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// Waits until at most `Pending` of this thread's groups of copies have not landed.
template <int Pending>
WAVETILE_DEVICE void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

/// Copies a vector, or fills it with zeros.
template <int Width>
WAVETILE_DEVICE void start_copy(std::uint32_t to, const void* from, bool exists) {
  asm volatile(
      "{.reg .pred p; setp.eq.s32 p, %2, 0; cp.async.ca.shared.global [%0], [%1], %3, p;}" ::"r"(
          to),
      "l"(from), "r"(int{exists}), "n"(Width)
      : "memory");
}

/// Each lane keeps its place within a panel's line, and goes down the tile.
template <int Width, int Lanes, class Tile>
WAVETILE_DEVICE void start_copies(Tile& tile, const Window& window) {
  constexpr int line_step = Lanes * Width / Tile::panel_width;
  const unsigned first = producer_lane<Lanes>() * Width;
  const int byte = static_cast<int>(first % Tile::panel_width);
  const unsigned char* from = window.first + first / Tile::panel_width * window.pitch + byte;
  const std::uint32_t start = shared_address(&tile);
  const std::uint32_t end_of_window = start + window.lines * Tile::panel_width;
  constexpr int lines_at_once = Tile::panels > 1 ? 1 : 4;
#pragma unroll lines_at_once
  for (std::uint32_t to = start + first; to < start + Tile::panel_bytes; to += Lanes * Width) {
    WAVETILE_UNROLL
    for (int panel = 0; panel < Tile::panels; ++panel) {
      start_copy<Width>(Tile::swizzled(to) + panel * Tile::panel_stride,
                        from + panel * Tile::panel_width,
                        to < end_of_window && panel * Tile::panel_width < window.line_bytes - byte);
    }
    from += line_step * window.pitch;
  }
}

/// For lines off the grid of words. The prefetch leaves one trip to memory, and not one a load.
template <class Tile, int Lanes>
WAVETILE_DEVICE void load_elements(Tile& tile, const Window& window) {
  const auto lane = static_cast<int>(producer_lane<Lanes>());
  using T = typename Tile::Element;
  constexpr int per_chunk = chunk_bytes / bytes_of<T>;
  constexpr int chunks_per_line = Tile::length / per_chunk;
  WAVETILE_NO_UNROLL
  for (int line = lane; line < window.lines; line += Lanes) {
    WAVETILE_NO_UNROLL
    for (int byte = 0; byte < window.line_bytes + 31; byte += 32) {
      asm volatile("prefetch.global.L1 [%0];" ::"l"(window.first + line * window.pitch +
                                                    min(byte, window.line_bytes - 1)));
    }
  }
  WAVETILE_NO_UNROLL
  for (int index = lane; index < Tile::lines * chunks_per_line; index += Lanes) {
    const int line = index / chunks_per_line;
    const int element = index % chunks_per_line * per_chunk;
    const int count = line < window.lines ? window.line_bytes / bytes_of<T> - element : 0;
    const T* from = reinterpret_cast<const T*>(window.first + line * window.pitch) + element;
    Packed<T, per_chunk> chunk{};
    WAVETILE_UNROLL
    for (int i = 0; i < per_chunk; ++i) {
      if (i < count) chunk[i] = from[i];
    }
    tile.template at<Packed<T, per_chunk>>(line, element) = chunk;
  }
}

/// Called by `Lanes` lanes, which must then each arrive twice: at once, and after their copies.
/// As with TMA, what lies outside the window becomes zero.
template <int Lanes, class Tile>
WAVETILE_DEVICE void start_load_by_lanes(Tile& tile, const Window& window) {
  const auto low_bits = static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(window.first) |
                                              window.pitch | window.line_bytes);
  if (low_bits % 16 == 0) {
    start_copies<16, Lanes>(tile, window);
  } else if (bytes_of<typename Tile::Element> == 8 || low_bits % 8 == 0) {
    start_copies<8, Lanes>(tile, window);
  } else if (bytes_of<typename Tile::Element> == 4 || low_bits % 4 == 0) {
    start_copies<4, Lanes>(tile, window);
  } else {
    load_elements<Tile, Lanes>(tile, window);
  }
}

}  // namespace wavetile::detail::sm90
