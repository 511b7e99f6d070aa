// The tile order of a grouped GEMM. Each wave reads the sizes for itself, one in each lane, and
// finds its group among them with running sums, in steps that halve the lanes.
#pragma once

#include <cstdint>
#include <wavetile/problem/groups.hpp>
#include <wavetile/problem/indexed_views.hpp>
#include <wavetile/tile_order/tile_order.hpp>

namespace wavetile::detail {

/// How far a worker has come.
struct GroupPlace {
  std::uint32_t entered;
  /// Of the last group entered.
  std::uint32_t end_tile;
  Span span;
};

/// All lanes of a `Wave` must make the same calls.
template <Axis A, class Wave, bool MayBeSettled = false>
class GroupOrder {
 public:
  static constexpr bool may_be_settled = MayBeSettled;
  static constexpr Axis group_axis = A;

  GroupSizes sizes;
  /// The extent that they cut. Unlike the problem's k, it stays where A and B are not read.
  Index extent;
  GroupPlace place{};

  WAVETILE_HOST_DEVICE constexpr GroupOrder(const GroupSizes& given, Index cut_extent)
      : sizes(given), extent(cut_extent) {}

  /// The most that there can be. Each tile has one for each share of K.
  [[nodiscard]] constexpr Index jobs(const Tiling& tiling) const {
    const ProblemShape shape{{tiling.m, tiling.n, tiling.k}, sizes.count, false, sizes.is_padded};
    return detail::most_tiles(shape, A, tiling.tile) * tiling.plan.split.run_shares;
  }

  WAVETILE_DEVICE Work work(const Tiling& tiling, std::uint32_t job) {
    const std::uint32_t shares = tiling.plan.split.run_shares;
    const std::uint32_t tile = shares == 1 ? job : job / shares;
    while (tile >= place.end_tile) {
      if (place.entered >= sizes.count) return {};
      move_toward(tile, tiling);
    }
    const TileGrid own = grid(tiling, place.span);
    Work work = tiling.at(own.tile(tile - (place.end_tile - own.tiles())));
    work.batch = place.entered - 1;
    if constexpr (A == Axis::m) work.row += first(tiling, place.span);
    if constexpr (A == Axis::n) work.column += first(tiling, place.span);
    (A == Axis::m ? work.rows : A == Axis::n ? work.columns : work.depth) = place.span;
    if (shares > 1) {
      work.depth = share_of(work.depth, job - tile * shares, tiling.plan.split);
      work.slot = job;
    }
    return work;
  }

  /// Whether no group has a negative size, and all end within the extent.
  [[nodiscard]] WAVETILE_DEVICE bool is_valid() const {
    constexpr unsigned in_flight = 4;
    const Index too_many = extent + 1;
    Index total = 0;
    WAVETILE_NO_UNROLL
    for (std::uint32_t next = Wave::lane(); next < sizes.count; next += in_flight * Wave::size) {
      WAVETILE_UNROLL
      for (unsigned i = 0; i < in_flight; ++i) {
        const std::uint32_t group = next + i * Wave::size;
        const auto [begin, end] = entries_of(group);
        const bool fits = begin >= 0 && begin <= end && end <= extent;
        const bool counts = group < sizes.count && !sizes.is_padded;
        total = min(!fits ? too_many : counts ? total + end - begin : total, too_many);
      }
    }
    total = Wave::uniform(Wave::sum(total));
    return total <= extent && (A != Axis::k || sizes.unit == 1 || end_on_units(total == extent));
  }

  /// Of valid groups. That many exist, unless their first tiles are aligned.
  [[nodiscard]] WAVETILE_DEVICE std::uint32_t most_tiles(const Tiling& tiling) const {
    std::uint32_t tiles = 0;
    WAVETILE_NO_UNROLL
    for (std::uint32_t group = Wave::lane(); group < sizes.count; group += Wave::size) {
      const Index length = entries_of(group).length();
      if (length > 0) tiles += grid(tiling, {0, length + tiling.plan.alignment - 1}).tiles();
    }
    return Wave::uniform(Wave::sum(tiles));
  }

  /// Of one valid group.
  [[nodiscard]] WAVETILE_DEVICE Span span_of(std::uint32_t group) const {
    const Span own = entries_of(group);
    if (sizes.are_offsets || sizes.is_padded) return own;
    Index begin = 0;
    WAVETILE_NO_UNROLL
    for (std::uint32_t earlier = Wave::lane(); earlier < group; earlier += Wave::size)
      begin += entry_at(earlier);
    begin = Wave::sum(begin);
    return {begin, begin + own.end};
  }

  static constexpr Axis other_axis = detail::transposed(A);

  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr GroupOrder<other_axis, Wave, MayBeSettled>
  transposed() const {
    return {sizes, extent};
  }

 private:
  [[nodiscard]] WAVETILE_DEVICE Index entry_at(std::uint32_t group) const {
    return integer_at<Wave>(sizes.data, sizes.bytes_each, group);
  }

  /// Its two offsets, or 0 and its size. Those past the last group repeat it.
  [[nodiscard]] WAVETILE_DEVICE Span entries_of(std::uint32_t group) const {
    group = min(group, static_cast<std::uint32_t>(sizes.count) - 1);
    return {sizes.are_offsets && group > 0 ? entry_at(group - 1) : 0, entry_at(group)};
  }

  /// Only the last that is not empty need not, if the groups fill the extent.
  [[nodiscard]] WAVETILE_DEVICE bool end_on_units(bool fill_extent) const {
    std::uint32_t filled = 0;
    // Counted from the end, so that the largest is the first.
    std::uint32_t ragged = 0;
    const auto count = static_cast<std::uint32_t>(sizes.count);
    WAVETILE_NO_UNROLL
    for (std::uint32_t group = Wave::lane(); group < count; group += Wave::size) {
      const Index length = entries_of(group).length();
      if (length > 0) filled = group + 1;
      if ((length & (sizes.unit - 1)) != 0) ragged = max(ragged, count - group);
    }
    filled = Wave::uniform(Wave::max(filled));
    ragged = Wave::uniform(Wave::max(ragged));
    return ragged == 0 || (fill_extent && count - ragged + 1 == filled);
  }

  /// Enters the group that has `tile`, if that is among the next for each lane, or else the last of
  /// those. The sizes are valid, but a caller's race must not lead outside the views either.
  WAVETILE_DEVICE void move_toward(std::uint32_t tile, const Tiling& tiling) {
    const Index limit = A == Axis::m ? tiling.m : A == Axis::n ? tiling.n : tiling.k;
    const auto within = [&](Index entry)
                            WAVETILE_INLINE_LAMBDA { return min(max<Index>(entry, 0), limit); };
    const std::uint32_t group = place.entered + Wave::lane();
    const Span entries = entries_of(group);
    Span span{within(min(entries.begin, entries.end)), within(entries.end)};
    if (!sizes.are_offsets && !sizes.is_padded) {
      const Index end = place.span.end + Wave::running_sum(span.end);
      span = {min(end - span.end, limit), min(end, limit)};
    }
    const bool has_tiles = group < sizes.count && (A == Axis::k || span.length() > 0);
    const std::uint32_t end_tile =
        place.end_tile + Wave::running_sum(has_tiles ? grid(tiling, span).tiles() : 0);
    const auto passed = static_cast<unsigned>(__builtin_popcountll(Wave::ballot(end_tile <= tile)));
    const unsigned lane = min(passed, Wave::size - 1);
    place.span = Wave::uniform(Wave::from_lane(span, lane));
    place.end_tile = Wave::uniform(Wave::from_lane(end_tile, lane));
    place.entered += lane + 1;
  }

  WAVETILE_DEVICE static Index first(const Tiling& tiling, Span span) {
    return span.begin & -tiling.plan.alignment;
  }

  /// The tiles of one group.
  WAVETILE_DEVICE static TileGrid grid(const Tiling& tiling, Span span) {
    const auto covering = [&](int tile) {
      return static_cast<std::uint32_t>(
          ceil_div<std::uint64_t>(span.end - first(tiling, span), tile));
    };
    const TileGrid& all = tiling.plan.grid;
    return {A == Axis::m ? covering(tiling.tile.m) : all.rows,
            A == Axis::n ? covering(tiling.tile.n) : all.columns, 1, all.band_rows};
  }

  /// A short group may leave some shares empty.
  WAVETILE_DEVICE static Span share_of(Span depth, std::uint32_t share, const Split& split) {
    const auto units = static_cast<std::uint32_t>(
        A == Axis::k ? ceil_div<std::uint64_t>(depth.length(), split.unit_k) : split.units);
    const Split own{1, 1, split.run_shares, units};
    const auto start = [&](std::uint32_t number) WAVETILE_INLINE_LAMBDA {
      return min(depth.begin + Index{own.start_of(number)} * split.unit_k, depth.end);
    };
    return {start(share), start(share + 1)};
  }
};

/// Whether the groups are wrong, for any order. The host cannot see their sizes, so every wave
/// checks them all before it starts.
template <class Order>
WAVETILE_DEVICE bool has_wrong_groups([[maybe_unused]] const Order& order) {
  if constexpr (group_axis_of<Order> != Axis::none) return !order.is_valid();
  return false;
}

}  // namespace wavetile::detail
