// Which results of a tile exist, and which of them can be stored as whole vectors.
#pragma once

#include <cstdint>
#include <wavetile/gfx9/warp/config.hpp>
#include <wavetile/tile_order/work.hpp>

namespace wavetile::detail::gfx9 {

/// `Length` sums that are neighbours in a row of the tile.
template <int Length>
struct SumVector {
  unsigned row;
  unsigned column;
  Array<float, Length> sums;
};

/// Of a tile, from `begin` up to, but without, `end`.
struct Columns {
  int begin = 0;
  int end = 0;

  [[nodiscard]] WAVETILE_DEVICE bool is_empty() const { return begin >= end; }
  [[nodiscard]] WAVETILE_DEVICE bool holds(int column) const {
    return column >= begin && column < end;
  }
};

template <class C>
class TileEdges {
  using Problem = typename C::Problem;

 public:
  const Work& work;
  /// The tile has no more of the work's results.
  int rows;
  int columns;
  /// The columns that vectors cover. The others are left for single elements.
  Columns wide;

  WAVETILE_DEVICE TileEdges(const Work& its_work, int row_count, int column_count,
                            bool allows_vectors)
      : work(its_work), rows(row_count), columns(column_count) {
    const int begin = round_up(skipped_columns(), C::wide_run);
    // A fragment knows where it ends.
    const int end =
        Problem::stores ? columns / C::wide_run * C::wide_run : round_up(columns, C::wide_run);
    if (allows_vectors && begin < end) wide = {begin, end};
  }

  /// A range that holds all columns which are left for single elements.
  [[nodiscard]] WAVETILE_DEVICE Columns loose_columns() const {
    const auto first = static_cast<int>(skipped_columns());
    return {!wide.is_empty() && wide.begin == first ? wide.end : first, columns};
  }

  /// Each result is kept from only the kind of vector that its column is for.
  template <int Length>
  [[nodiscard]] WAVETILE_DEVICE bool exists(const SumVector<Length>& run) const {
    const auto column = static_cast<int>(run.column);
    const bool has_row =
        (!C::policy.pad.m || static_cast<int>(run.row) < rows) && run.row >= skipped_rows();
    // A whole tile's runs are all of one kind.
    if (!C::policy.pad.n && Problem::group_axis != Axis::n) return has_row;
    return has_row &&
           (Length > 1 ? wide.holds(column) : loose_columns().holds(column) && !wide.holds(column));
  }

 private:
  /// Those at the start of the tile that belong to an earlier group.
  [[nodiscard]] WAVETILE_DEVICE unsigned skipped_rows() const {
    return Problem::group_axis == Axis::m ? max<Index>(work.rows.begin - work.row, 0) : 0;
  }

  [[nodiscard]] WAVETILE_DEVICE unsigned skipped_columns() const {
    return Problem::group_axis == Axis::n ? max<Index>(work.columns.begin - work.column, 0) : 0;
  }
};

}  // namespace wavetile::detail::gfx9
