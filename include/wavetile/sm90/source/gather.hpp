// Moves tiles from a source that gives the address of each vector.
#pragma once

#include <cstdint>
#include <wavetile/sm90/source/copy_by_lanes.hpp>

namespace wavetile::detail::sm90 {

/// Each of `Warps` warps copies a band of the tile's rows. Its lanes ask the source about a
/// few rows each, and pass the answers to the neighbours that copy one row together.
template <class Operand, class Tile, int Warps>
class Gatherer {
  using Row = typename Operand::Row;
  struct alignas(max(alignof(Row), 4)) PaddedRow {
    Row row;
  };
  using RowWords = Array<std::uint32_t, sizeof(PaddedRow) / 4>;

  static constexpr int band = Tile::lines / Warps;
  static constexpr int lanes_per_row = Tile::panel_width / chunk_bytes;
  static constexpr int rows_at_once = warp_size / lanes_per_row;
  static constexpr int passes = ceil_div(band, rows_at_once);
  static constexpr int batch = power_of_two_in(passes, sizeof(Row) > 8 ? 4 : 8);

 public:
  /// The tile starts at `first_row` of `rows`. A missing row repeats the last one, which affects
  /// only results that are never stored.
  WAVETILE_DEVICE Gatherer(const Operand& operand, Index first_row, Index rows, int warp)
      : operand_(operand), first_line_(warp * band) {
    WAVETILE_UNROLL
    for (int i = 0; i < ceil_div(band, warp_size); ++i) {
      const Index row = first_row + (first_line_ + i * warp_size + lane_id());
      rows_[i] = bit_cast<RowWords>(PaddedRow{operand.row(min(row, rows - 1))});
    }
  }

  /// Called by whole warps, for the step from `k` on. What lies past `end` becomes zero.
  WAVETILE_DEVICE void start_load(Tile& tile, Index k, Index end) const {
    const int line = lane_id() / lanes_per_row;
    WAVETILE_UNROLL
    for (int panel = 0; panel < Tile::panels; ++panel) {
      const int element =
          panel * Tile::panel_length + lane_id() % lanes_per_row * Operand::per_vector;
      const bool exists = k + element < end;
      const auto depth = operand_.depth(exists ? k + element : 0);
      WAVETILE_UNROLL
      for (int first = 0; first < passes; first += batch) {
        // ptxas moves no shuffle past a copy or a branch, so each would wait for its own.
        Array<Row, batch> rows;
        WAVETILE_UNROLL
        for (int i = 0; i < batch; ++i) rows[i] = row_at((first + i) * rows_at_once, line);
        WAVETILE_UNROLL
        for (int i = 0; i < batch; ++i) {
          const int step = (first + i) * rows_at_once;
          if (band % rows_at_once != 0 && step + line >= band) continue;
          copy(tile.template at<Vector>(first_line_ + line, element, step, 0),
               operand_.source.address(rows[i], depth), exists);
        }
      }
    }
  }

 private:
  using Vector = Packed<std::uint32_t, chunk_bytes / 4>;

  WAVETILE_DEVICE static void copy(Vector& to, const void* from, bool exists) {
    if constexpr (lies_in_lds<typename Operand::Source>) {
      to = exists ? *static_cast<const Vector*>(from) : Vector{};
    } else {
      start_copy<chunk_bytes>(shared_address(&to), from, exists && from != nullptr);
    }
  }

  /// Row `step + line` of the band.
  [[nodiscard]] WAVETILE_DEVICE Row row_at(int step, int line) const {
    RowWords words = rows_[step / warp_size];
    WAVETILE_UNROLL
    for (std::uint32_t& word : words.items)
      word = __shfl_sync(0xffffffff, word, step % warp_size + line);
    return bit_cast<PaddedRow>(words).row;
  }

  Operand operand_;
  unsigned first_line_;
  Array<RowWords, ceil_div(band, warp_size)> rows_;
};

}  // namespace wavetile::detail::sm90
