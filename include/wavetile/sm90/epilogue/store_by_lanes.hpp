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

// The compiler cannot tell that the stores leave the tile alone, and would wait for each load.
inline constexpr int loaded_at_once = 4;

/// For rows at even steps. Each lane keeps its columns, and goes down the tile.
template <class Tile, class E>
WAVETILE_DEVICE void store_rows(const Tile& tile, const E& e, const Work& work, Origin at,
                                Lines rows, Lines columns) {
  using T = typename E::Element;
  constexpr int abreast = power_of_two_in(Tile::length, warp_size);
  constexpr int per_lane = Tile::length / abreast;
  constexpr int rows_at_once = warp_size / abreast;
  static_assert(Tile::lines % (loaded_at_once * rows_at_once) == 0);
  const auto lane = static_cast<int>(producer_lane<warp_size>());
  const int column = lane % abreast;
  int row = lane / abreast;
  T* to = e.data + e.offset(work.batch, at.row + row, at.column + column);
  WAVETILE_NO_UNROLL
  while (row < rows.end) {
    Array<T, loaded_at_once * per_lane> values;
    WAVETILE_UNROLL
    for (int i = 0; i < loaded_at_once * per_lane; ++i) {
      values[i] =
          tile.template at<T>(row + i / per_lane * rows_at_once, column + i % per_lane * abreast);
    }
    WAVETILE_UNROLL
    for (int step = 0; step < loaded_at_once;
         ++step, row += rows_at_once, to += rows_at_once * e.ld) {
      WAVETILE_UNROLL
      for (int i = 0; i < per_lane; ++i) {
        if (rows.holds(row) && columns.holds(column + i * abreast))
          to[i * abreast] = values[step * per_lane + i];
      }
    }
  }
}

/// Neighbouring lanes take neighbouring memory. Elements that share a byte go to one lane.
template <class Tile, class E>
WAVETILE_DEVICE void store_elements(const Tile& tile, const E& e, const Work& work, Origin at,
                                    Lines rows, Lines columns) {
  using T = typename E::Element;
  constexpr bool is_row_major = E::layout == Layout::row_major;
  constexpr int runs_per_row = Tile::length / loaded_at_once;
  constexpr int spacing = bits_of<T> < 8 || !is_row_major ? 1 : runs_per_row;
  const auto lane = static_cast<int>(producer_lane<warp_size>());
  WAVETILE_NO_UNROLL
  for (int index = lane; index < Tile::lines * runs_per_row; index += warp_size) {
    const int row = is_row_major ? index / runs_per_row : index % Tile::lines;
    const int run = is_row_major ? index % runs_per_row : index / Tile::lines;
    const int column = spacing == 1 ? run * loaded_at_once : run;
    const Index first = start_of_row(e, work, at, rows, row);
    Array<T, loaded_at_once> values;
    WAVETILE_UNROLL
    for (int i = 0; i < loaded_at_once; ++i)
      values[i] = tile.template at<T>(row, column + i * spacing);
    WAVETILE_UNROLL
    for (int i = 0; i < loaded_at_once; ++i) {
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
  if constexpr (E::layout == Layout::row_major && !E::scatters && bits_of<T> >= 8) {
    store_rows(tile, e, work, at, rows, columns);
  } else {
    store_elements(tile, e, work, at, rows, columns);
  }
}

}  // namespace wavetile::detail::sm90
