// Moves the tiles of a gathered operand, which TMA cannot do. The plan sees to it that its lines
// are aligned, whole chunks, and less than 2^31 bytes apart.
#pragma once

#include <cstdint>
#include <wavetile/sm90/source/copy_by_lanes.hpp>

namespace wavetile::detail::sm90 {

/// Copies a chunk past L1, or fills it with zeros.
WAVETILE_DEVICE void start_chunk_copy(std::uint32_t to, const void* from, bool exists) {
  asm volatile(
      "{.reg .pred p; setp.eq.s32 p, %2, 0; cp.async.cg.shared.global [%0], [%1], 16, p;}" ::"r"(
          to),
      "l"(from), "r"(int{exists})
      : "memory");
}

/// The lines of a tile's rows, for the `Lanes` lanes that load it.
///
/// Beside wgmma, all that passes through shared memory's queue takes some 200 cycles: a shuffle,
/// and the release of a copy's address registers. So each lane keeps a few lines for the whole
/// tile, and takes several chunks of each from one address.
template <class Tile, int Lanes>
class IndexedRows {
  static constexpr int rows = Tile::lines;
  static constexpr int size = bytes_of<typename Tile::Element>;
  static constexpr int lanes_per_row = [] {
    int lanes = Tile::panel_width / chunk_bytes;
    while (lanes > 1 && rows * lanes > 8 * Lanes) lanes /= 2;
    return lanes;
  }();
  static constexpr int rows_at_once = Lanes / lanes_per_row;
  static constexpr int per_lane = rows / rows_at_once;
  static constexpr int length_at_once = lanes_per_row * chunk_bytes / size;
  static_assert(rows % rows_at_once == 0);

 public:
  WAVETILE_DEVICE IndexedRows(const RowIndex& index, Index first_row, Index end)
      : count_(static_cast<int>(max<Index>(min<Index>(end - first_row, rows), 0))) {
    const int own = first_own_row();
    const auto line_of = [&](int row) {
      return row < count_ ? index.at<PlainMemory>(first_row + row) : RowIndex::none;
    };
    WAVETILE_UNROLL
    for (int i = 0; i < ceil_div(rows, warp_size); ++i)
      in_order_[i] = line_of(i * warp_size + lane_id());
    WAVETILE_UNROLL
    for (int i = 0; i < per_lane; ++i) {
      const int step = i * rows_at_once;
      lines_[i] = rows_at_once > warp_size
                      ? line_of(step + own)
                      : __shfl_sync(0xffffffff, line_in_order(step), step % warp_size + own);
    }
  }

  /// Of the row that is `step`, a multiple of 32, past the lane's number.
  [[nodiscard]] WAVETILE_DEVICE int line_in_order(int step) const {
    return in_order_[step / warp_size];
  }

  /// For the step whose first line would start at `corner`. Rows past the end meet no result, and
  /// may be left as they are.
  WAVETILE_DEVICE void start_load(Tile& tile, const GlobalMatrix& matrix, Corner corner) const {
    const int own = first_own_row();
    const int element =
        static_cast<int>(producer_lane<Lanes>() % lanes_per_row) * chunk_bytes / size;
    const auto* const first = static_cast<const unsigned char*>(matrix.data) +
                              matrix.offset_of({0, corner.element + element, corner.matrix}) * size;
    const auto pitch = static_cast<std::uint32_t>(matrix.ld * size);
    const int left =
        static_cast<int>(min<Index>(matrix.length - corner.element, Tile::length)) - element;
    WAVETILE_UNROLL
    for (int i = 0; i < per_lane; ++i) {
      if (i % 4 == 0 && i * rows_at_once >= count_) break;
      const unsigned char* const from =
          first + std::uint64_t{pitch} * static_cast<unsigned>(lines_[i]);
      WAVETILE_UNROLL
      for (int along = 0; along < Tile::length; along += length_at_once) {
        start_chunk_copy(
            shared_address(&tile) + Tile::offset(own, element, i * rows_at_once, along),
            from + along * size, lines_[i] >= 0 && along < left);
      }
    }
  }

 private:
  WAVETILE_DEVICE static int first_own_row() {
    return static_cast<int>(producer_lane<Lanes>() / lanes_per_row);
  }

  int count_;
  Array<int, ceil_div(rows, warp_size)> in_order_;
  Array<int, per_lane> lines_;
};

}  // namespace wavetile::detail::sm90
