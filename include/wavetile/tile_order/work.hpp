// What a tile order gives a worker to do next.
#pragma once

#include <cstdint>
#include <wavetile/utility.hpp>

namespace wavetile {

/// From `begin` up to, but without, `end`.
struct Span {
  Index begin;
  Index end;

  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr Index length() const { return end - begin; }
};

/// One tile, over all of K or a part of it. A Tiling makes these, and `Work{}` is nothing to do.
struct Work {
  static constexpr std::uint32_t no_slot = ~0U;

  std::uint32_t batch;  ///< Or group.
  Index row;            ///< With `column`, the tile's corner.
  Index column;
  /// With `columns`, all of E that may be written. Only a group's may begin inside the tile.
  Span rows;
  Span columns;
  Span depth;
  /// Where the sums go if they are partial.
  std::uint32_t slot;

  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr bool exists() const { return rows.end > 0; }
  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr bool is_partial() const { return slot != no_slot; }
};

namespace detail {

/// As the kernel of the transposed product sees it, or back.
WAVETILE_HOST_DEVICE constexpr Work transposed(const Work& work) {
  return {work.batch, work.column, work.row, work.columns, work.rows, work.depth, work.slot};
}

/// The slots of the workspace. Each is a row-major tile for each branch, cut down to E's
/// extents.
struct PartialSums {
  /// Rows start on multiples of this many sums, and are added up in such runs.
  static constexpr int run_length = 4;

  void* data = nullptr;
  int rows = 0;
  int columns = 0;
  int branches = 1;
  int sum_bytes = 4;

  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr int branch_size() const { return rows * columns; }
  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr int slot_size() const {
    return branches * branch_size();
  }

  template <class Sum>
  [[nodiscard]] WAVETILE_HOST_DEVICE Sum* slot(std::uint32_t index) const {
    return static_cast<Sum*>(data) + Index{index} * slot_size();
  }
};

}  // namespace detail
}  // namespace wavetile
