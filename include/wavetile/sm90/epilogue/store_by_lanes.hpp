// Stores what TMA cannot: a warp's subtile at the edge of a group, or of an output that is
// unaligned, scattered, column-major or packed. The tile has one element in each byte, at least.
#pragma once

#include <cstdint>
#include <wavetile/runtime/memory.hpp>
#include <wavetile/sm90/pipeline/schedule.hpp>
#include <wavetile/sm90/source/copy_by_lanes.hpp>

namespace wavetile::detail::sm90 {

/// Of a subtile: those from `begin` up to, but without, `end`.
struct Lines {
  int begin;
  int end;

  WAVETILE_DEVICE Lines(Span span, Index first, int count)
      : begin(static_cast<int>(max<Index>(span.begin - first, 0))),
        end(static_cast<int>(max<Index>(min<Index>(span.end - first, count), 0))) {}

  [[nodiscard]] WAVETILE_DEVICE bool holds(int line) const { return line >= begin && line < end; }
};

/// Where the row starts among the output's elements, or -1 if it is not stored.
template <class E>
WAVETILE_DEVICE Index start_of_row(const E& e, const Work& work, Origin at, Lines rows, int row) {
  const Index stored = rows.holds(row) ? stored_row<PlainMemory>(e, at.row + row) : -1;
  return stored < 0 ? -1 : e.offset(work.batch, stored, at.column);
}

/// For aligned rows, of which only whole chunks exist.
template <class Tile, class E>
WAVETILE_DEVICE void store_chunks(const Tile& tile, const E& e, const Work& work, Origin at,
                                  Lines rows, Lines columns) {
  using T = typename E::Element;
  using Chunk = Packed<std::uint32_t, chunk_bytes / 4>;
  constexpr int per_chunk = chunk_bytes / bytes_of<T>;
  constexpr int lanes_per_row = Tile::length / per_chunk;
  constexpr int rows_at_once = warp_size / lanes_per_row;
  const auto lane = static_cast<int>(producer_lane<warp_size>());
  const int column = lane % lanes_per_row * per_chunk;
  WAVETILE_UNROLL
  for (int step = 0; step < Tile::lines; step += rows_at_once) {
    const int row = step + lane / lanes_per_row;
    const Index first = start_of_row(e, work, at, rows, row);
    const Chunk chunk = tile.template at<Chunk>(lane / lanes_per_row, column, step, 0);
    if (first < 0 || !columns.holds(column)) continue;
    if constexpr (bits_of<T> >= 8) {
      PlainMemory::store(e.data + first + column, chunk);
    } else {
      Array<std::uint32_t, bits_of<T> / 2> words{};
      WAVETILE_UNROLL
      for (int i = 0; i < per_chunk; ++i)
        add_bits(words, i * bits_of<T>, bits_of<T>, bits_at(chunk, 8 * i, 8));
      auto* const to = reinterpret_cast<std::uint32_t*>(element_address(e.data, first + column));
      WAVETILE_UNROLL
      for (int i = 0; i < bits_of<T> / 2; ++i) to[i] = words[i];
    }
  }
}

/// Neighbouring lanes take neighbouring memory. Elements that share a byte go to one lane.
template <class Tile, class E>
WAVETILE_DEVICE void store_elements(const Tile& tile, const E& e, const Work& work, Origin at,
                                    Lines rows, Lines columns) {
  using T = typename E::Element;
  constexpr bool is_row_major = E::layout == Layout::row_major;
  // The compiler cannot tell that the stores leave the tile alone, and would wait for each load.
  constexpr int at_once = 4;
  constexpr int runs_per_row = Tile::length / at_once;
  constexpr int spacing = bits_of<T> < 8 || !is_row_major ? 1 : runs_per_row;
  const auto lane = static_cast<int>(producer_lane<warp_size>());
  WAVETILE_NO_UNROLL
  for (int index = lane; index < Tile::lines * runs_per_row; index += warp_size) {
    const int row = is_row_major ? index / runs_per_row : index % Tile::lines;
    const int run = is_row_major ? index % runs_per_row : index / Tile::lines;
    const int column = spacing == 1 ? run * at_once : run;
    const Index first = start_of_row(e, work, at, rows, row);
    Array<T, at_once> values;
    WAVETILE_UNROLL
    for (int i = 0; i < at_once; ++i) values[i] = tile.template at<T>(row, column + i * spacing);
    WAVETILE_UNROLL
    for (int i = 0; i < at_once; ++i) {
      const int own = column + i * spacing;
      if (first >= 0 && columns.holds(own))
        store_element(e.data, first + (is_row_major ? own : own * e.ld), values[i]);
    }
  }
}

/// Called by a whole warp, after its lanes have written the tile.
template <class Tile, class E>
WAVETILE_DEVICE void store_by_lanes(const Tile& tile, const E& e, const Work& work, Origin at) {
  using T = typename E::Element;
  constexpr int per_chunk = chunk_bytes / bytes_of<T>;
  __syncwarp();
  const Lines rows(work.rows, at.row, Tile::lines);
  const Lines columns(work.columns, at.column, Tile::length);
  if (rows.begin >= rows.end) return;
  if constexpr (E::layout == Layout::row_major) {
    const auto address = static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(e.data));
    const auto elements =
        static_cast<unsigned>(e.ld | e.batch_stride | columns.begin | columns.end);
    if (address % chunk_bytes == 0 && elements % per_chunk == 0) {
      store_chunks(tile, e, work, at, rows, columns);
      return;
    }
  }
  store_elements(tile, e, work, at, rows, columns);
}

}  // namespace wavetile::detail::sm90
