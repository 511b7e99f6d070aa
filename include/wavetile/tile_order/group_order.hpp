// The tile order of a grouped GEMM. Each worker reads the sizes for itself, as far as it needs to.
#pragma once

#include <cstdint>
#include <wavetile/problem/groups.hpp>
#include <wavetile/tile_order/all_tiles.hpp>

namespace wavetile::detail {

struct GroupOrder {
  GroupSizes sizes{};
  /// A group's first tile starts at the multiple of this power of two before it. That keeps loads
  /// aligned, and costs a few results that are not stored.
  int alignment = 1;
  Index extent = 0;  ///< Which the groups cut.

  /// The size of a group, or with offsets its end.
  template <class Memory>
  [[nodiscard]] WAVETILE_DEVICE Index entry(std::uint32_t group) const {
    return sizes.bytes_each == 4
               ? Index{Memory::load(static_cast<const std::int32_t*>(sizes.data) + group)}
               : Index{Memory::load(static_cast<const std::int64_t*>(sizes.data) + group)};
  }
};

/// Like TileWalk. `order.grid` covers the whole of E. `Memory::load` reads for a whole wave.
template <int TileM, int TileN, Axis A, class Memory>
class GroupWalk {
 public:
  WAVETILE_DEVICE GroupWalk(const TileOrder& order, const GroupOrder& groups,
                            const Extents& extents, std::uint32_t worker)
      : order_(order), groups_(groups), extents_(extents), job_(worker) {}

  WAVETILE_DEVICE bool next(Work& work) {
    while (job_ >= tiles_) {
      if (entered_ == groups_.sizes.count) return false;
      job_ -= tiles_;
      enter_next_group();
    }
    const TileIndex tile = grid().tile(job_);
    job_ += order_.workers;
    work = {entered_ - 1,
            (A == Axis::m ? first() : 0) + Index{tile.row} * TileM,
            (A == Axis::n ? first() : 0) + Index{tile.column} * TileN,
            span_along<Axis::m>(extents_.m),
            span_along<Axis::n>(extents_.n),
            span_along<Axis::k>(extents_.k),
            Work::no_slot};
    return true;
  }

 private:
  // The sizes have passed `are_valid`, but a caller's race must not lead outside the views either.
  WAVETILE_DEVICE void enter_next_group() {
    const auto entry = max<Index>(groups_.entry<Memory>(entered_), 0);
    const Index size = groups_.sizes.are_offsets ? max<Index>(entry - span_.end, 0) : entry;
    const Index extent = A == Axis::m ? extents_.m : A == Axis::n ? extents_.n : extents_.k;
    span_ = {span_.end, span_.end + min(size, extent - span_.end)};
    tiles_ = A != Axis::k && span_.length() == 0 ? 0 : grid().tiles();
    ++entered_;
  }

  [[nodiscard]] WAVETILE_DEVICE Index first() const { return span_.begin & -groups_.alignment; }

  [[nodiscard]] WAVETILE_DEVICE TileGrid grid() const {
    const auto covering = [&](int tile) {
      return static_cast<std::uint32_t>(ceil_div<std::uint64_t>(span_.end - first(), tile));
    };
    return {A == Axis::m ? covering(TileM) : order_.grid.rows,
            A == Axis::n ? covering(TileN) : order_.grid.columns, 1, order_.grid.band_rows};
  }

  template <Axis Along>
  [[nodiscard]] WAVETILE_DEVICE Span span_along(Index extent) const {
    return {A == Along ? span_.begin : 0, A == Along ? span_.end : extent};
  }

  const TileOrder& order_;
  const GroupOrder& groups_;
  const Extents& extents_;
  std::uint32_t job_;  ///< Counted from the current group's first.
  std::uint32_t tiles_ = 0;
  std::uint32_t entered_ = 0;
  Span span_{0, 0};
};

/// The walk that suits a problem.
template <int TileM, int TileN, Axis A, class Memory>
WAVETILE_DEVICE auto walk_of(const TileOrder& order, [[maybe_unused]] const GroupOrder& groups,
                             const Extents& extents, std::uint32_t worker) {
  if constexpr (A == Axis::none) {
    return TileWalk<TileM, TileN>(order, extents, worker);
  } else {
    return GroupWalk<TileM, TileN, A, Memory>(order, groups, extents, worker);
  }
}

}  // namespace wavetile::detail
