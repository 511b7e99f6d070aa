// Which results of a tile exist, and which of them can be stored as whole vectors.
#pragma once

#include <cstdint>
#include <wavetile/epilogue/store.hpp>
#include <wavetile/gfx9/warp/config.hpp>

namespace wavetile::detail::gfx9 {

/// Of a tile, from `begin` up to, but without, `end`.
struct Columns {
  int begin = 0;
  int end = 0;

  [[nodiscard]] WAVETILE_DEVICE bool is_empty() const { return begin >= end; }
  [[nodiscard]] WAVETILE_DEVICE bool holds(int column) const {
    return column >= begin && column < end;
  }
};

/// A plain E is cut into whole vectors, and single elements for the columns that those leave. All
/// else takes only vectors, which at an edge are ragged.
template <class C>
class TileEdges {
  using Problem = typename C::Problem;
  static constexpr bool has_loose_elements = Problem::stores && Problem::has_plain_output;

 public:
  static constexpr bool may_be_whole = true;

  const Work& work;
  /// The tile has no more of the work's results.
  int rows;
  int columns;
  /// The columns that vectors cover.
  Columns wide;

  WAVETILE_DEVICE TileEdges(const Work& its_work, int row_count, int column_count, bool is_aligned)
      : work(its_work), rows(row_count), columns(column_count) {
    const auto skipped = static_cast<int>(skipped_columns());
    if constexpr (has_loose_elements) {
      const int begin = round_up(skipped, C::wide_run);
      const int end = columns / C::wide_run * C::wide_run;
      if (is_aligned && begin < end) wide = {begin, end};
    } else {
      wide = {skipped / C::wide_run * C::wide_run, round_up(columns, C::wide_run)};
      is_whole_ = is_aligned && wide.begin == skipped && wide.end == columns;
    }
  }

  [[nodiscard]] WAVETILE_DEVICE bool is_whole() const { return has_loose_elements || is_whole_; }

  /// A range that holds all columns which are left for single elements.
  [[nodiscard]] WAVETILE_DEVICE Columns loose_columns() const {
    const auto first = static_cast<int>(skipped_columns());
    return {!wide.is_empty() && wide.begin == first ? wide.end : first, columns};
  }

  /// Whether any of the run does. Each result is kept from only the kind of run that its column is
  /// for.
  template <int Length, int Branches, class Sum>
  [[nodiscard]] WAVETILE_DEVICE bool exists(const SumVector<Length, Branches, Sum>& run) const {
    const auto column = static_cast<int>(run.column);
    const bool has_row =
        (!C::policy.pad.m || static_cast<int>(run.row) < rows) && run.row >= skipped_rows();
    // A whole tile's runs are all of one kind.
    if (!C::policy.pad.n && Problem::group_axis != Axis::n) return has_row;
    return has_row &&
           (Length > 1 ? wide.holds(column) : loose_columns().holds(column) && !wide.holds(column));
  }

  /// Whether result `i` of it does.
  template <class Run>
  [[nodiscard]] WAVETILE_DEVICE bool holds(const Run& run, int i) const {
    const Columns own{static_cast<int>(skipped_columns()), columns};
    return exists(run) && (has_loose_elements || own.holds(static_cast<int>(run.column) + i));
  }

  template <class Run>
  [[nodiscard]] WAVETILE_DEVICE unsigned nearest_row(const Run& run) const {
    return C::policy.pad.m ? min(run.row, rows - 1) : run.row;
  }

  template <int Length, int Branches, class Sum>
  [[nodiscard]] WAVETILE_DEVICE unsigned nearest_column(
      const SumVector<Length, Branches, Sum>& run) const {
    return C::policy.pad.n ? min(run.column, (Length == 1 ? columns : wide.end) - Length)
                           : run.column;
  }

 private:
  /// Those at the start of the tile that belong to an earlier group.
  [[nodiscard]] WAVETILE_DEVICE unsigned skipped_rows() const {
    return Problem::group_axis == Axis::m ? max<Index>(work.rows.begin - work.row, 0) : 0;
  }

  [[nodiscard]] WAVETILE_DEVICE unsigned skipped_columns() const {
    return Problem::group_axis == Axis::n ? max<Index>(work.columns.begin - work.column, 0) : 0;
  }

  bool is_whole_ = false;
};

}  // namespace wavetile::detail::gfx9
