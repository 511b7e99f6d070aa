// The tile order of a grouped GEMM. Each worker reads the sizes for itself, as far as it needs to.
#pragma once

#include <cstdint>
#include <wavetile/problem/groups.hpp>
#include <wavetile/tile_order/tile_order.hpp>

namespace wavetile::detail {

/// The size of a group, or with offsets its end.
template <class Memory>
WAVETILE_DEVICE Index entry_of(const GroupSizes& sizes, std::uint32_t group) {
  return sizes.bytes_each == 4
             ? Index{Memory::load(static_cast<const std::int32_t*>(sizes.data) + group)}
             : Index{Memory::load(static_cast<const std::int64_t*>(sizes.data) + group)};
}

/// `Memory::load` reads for a whole wave.
template <Axis A, class Memory>
class GroupOrder {
 public:
  static constexpr Axis group_axis = A;

  GroupSizes sizes;
  /// The extent that they cut. Unlike the problem's k, it stays where A and B are not read.
  Index extent;

  constexpr GroupOrder(const GroupSizes& given, Index cut_extent)
      : sizes(given), extent(cut_extent) {}

  /// The most that there can be.
  [[nodiscard]] constexpr Index jobs(const Tiling& tiling) const {
    return most_tiles({{tiling.m, tiling.n, tiling.k}, sizes.count}, A, tiling.tile);
  }

  WAVETILE_DEVICE Work work(const Tiling& tiling, std::uint32_t job) {
    while (job - first_job_ >= tiles_) {
      if (entered_ == sizes.count) return {};
      enter_next_group(tiling);
    }
    Work work = tiling.at(grid(tiling).tile(job - first_job_));
    work.batch = entered_ - 1;
    if constexpr (A == Axis::m) work.row += first(tiling);
    if constexpr (A == Axis::n) work.column += first(tiling);
    (A == Axis::m ? work.rows : A == Axis::n ? work.columns : work.depth) = span_;
    return work;
  }

  [[nodiscard]] constexpr GroupOrder<detail::transposed(A), Memory> transposed() const {
    return {sizes, extent};
  }

 private:
  // The sizes have passed `are_valid`, but a caller's race must not lead outside the views either.
  WAVETILE_DEVICE void enter_next_group(const Tiling& tiling) {
    const auto entry = max<Index>(entry_of<Memory>(sizes, entered_), 0);
    const Index size = sizes.are_offsets ? max<Index>(entry - span_.end, 0) : entry;
    const Index end = A == Axis::m ? tiling.m : A == Axis::n ? tiling.n : tiling.k;
    span_ = {span_.end, span_.end + min(size, end - span_.end)};
    first_job_ += tiles_;
    tiles_ = A != Axis::k && span_.length() == 0 ? 0 : grid(tiling).tiles();
    ++entered_;
  }

  [[nodiscard]] WAVETILE_DEVICE Index first(const Tiling& tiling) const {
    return span_.begin & -tiling.plan.alignment;
  }

  /// The tiles of the current group.
  [[nodiscard]] WAVETILE_DEVICE TileGrid grid(const Tiling& tiling) const {
    const auto covering = [&](int tile) {
      return static_cast<std::uint32_t>(ceil_div<std::uint64_t>(span_.end - first(tiling), tile));
    };
    const TileGrid& all = tiling.plan.grid;
    return {A == Axis::m ? covering(tiling.tile.m) : all.rows,
            A == Axis::n ? covering(tiling.tile.n) : all.columns, 1, all.band_rows};
  }

  std::uint32_t first_job_ = 0;
  std::uint32_t tiles_ = 0;
  std::uint32_t entered_ = 0;
  Span span_{0, 0};
};

}  // namespace wavetile::detail
