#pragma once

#include <wavetile/sm90/pipeline/schedule.hpp>
#include <wavetile/sm90/warp/fragment.hpp>

namespace wavetile::detail::sm90 {

/// Which of a lane's elements of one subtile, or of a span of them, may be written.
template <class C>
class SubtileEdge {
 public:
  SubtileEdge() = default;

  WAVETILE_DEVICE SubtileEdge(const Work& work, Origin at)
      : rows_(distance(at.row + lane_row(), work.rows.end)),
        columns_(distance(at.column + lane_column(), work.columns.end)),
        skipped_(C::Problem::group_axis == Axis::m
                     ? distance(at.row + lane_row(), work.rows.begin)
                     : distance(at.column + lane_column(), work.columns.begin)) {}

  /// For element `i` of the fragment at `column`.
  [[nodiscard]] WAVETILE_DEVICE bool has(int column, int i) const {
    return has_row(i) && has_column(column, i);
  }

  [[nodiscard]] WAVETILE_DEVICE bool has_row(int i) const {
    return row_step(i) < rows_ && (C::Problem::group_axis != Axis::m || row_step(i) >= skipped_);
  }

  [[nodiscard]] WAVETILE_DEVICE bool has_column(int column, int i) const {
    return column + column_step(i) < columns_ &&
           (C::Problem::group_axis != Axis::n || column + column_step(i) >= skipped_);
  }

 private:
  WAVETILE_DEVICE static int distance(Index from, Index to) {
    return static_cast<int>(max<Index>(min<Index>(to - from, 128), 0));
  }

  int rows_ = 0;
  int columns_ = 0;
  int skipped_ = 0;  ///< Rows or columns of an earlier group.
};

}  // namespace wavetile::detail::sm90
