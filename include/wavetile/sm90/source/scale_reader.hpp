// The lanes of a producer warp copy block scales into the ring, so those may have any layout.
#pragma once

#include <wavetile/sm90/source/copy_by_lanes.hpp>
#include <wavetile/sm90/warp/fragment.hpp>
#include <wavetile/sm90/warp/step_scales.hpp>

namespace wavetile::detail::sm90 {

/// An operand's block scales, and how far they reach.
struct ScaleMatrix {
  BlockScales grid;
  Index rows;  ///< Of the operand.
  Index blocks;
  /// How many MX scales, up to 8, fill each aligned run along K.
  int run;
};

/// One warp's way along K through the scales of a tile. Rows past the end meet no result, and are
/// left as they are. Blocks past it meet only zeros.
template <class Scales>
class ScaleReader {
 public:
  WAVETILE_DEVICE ScaleReader(const ScaleMatrix& /*matrix*/, const Work& /*work*/,
                              Index /*first_row*/) {}
  WAVETILE_DEVICE static void start_load(Scales& /*scales*/) {}
};

template <Scaling S, int Rows, int TileK>
  requires(S != Scaling::none)
class ScaleReader<StepScales<S, Rows, TileK>> {
  using Scales = StepScales<S, Rows, TileK>;
  using Scale = ScaleOf<S>;
  static constexpr int blocks = Scales::blocks;
  static constexpr int per_word = Scales::per_word;
  static constexpr unsigned steps_per_block = ceil_div(Scales::depth, TileK);

 public:
  WAVETILE_DEVICE ScaleReader(const ScaleMatrix& matrix, const Work& work, Index first_row)
      : matrix_(matrix) {
    const BlockScales& grid = matrix.grid;
    const auto block =
        static_cast<Index>(static_cast<std::uint64_t>(work.depth.begin) / Scales::depth);
    const int offset = lane_id() * Scales::spacing;
    const auto row =
        static_cast<Index>(static_cast<std::uint64_t>(first_row + offset) / scale_rows(S));
    next_ = static_cast<const Scale*>(grid.data) + work.batch * grid.batch_stride +
            row * grid.row_stride + block * grid.k_stride;
    rows_left_ =
        static_cast<int>(min<Index>(max<Index>(matrix.rows - first_row, 0), Rows)) - offset;
    left_ = steps_per_block > 1 ? steps_per_block : matrix.blocks - block;
  }

  /// The lanes must then each arrive twice: at once, and after their copies.
  WAVETILE_DEVICE void start_load(Scales& scales) {
    const int count = blocks == 1 ? 1 : static_cast<int>(min<Index>(left_, blocks));
    if (Scales::widest_copy > 4 && matrix_.run == Scales::widest_copy) {
      copy_words<Scales::widest_copy>(scales, count);
    } else if (per_word == 1 ||
               (matrix_.run >= 4 && max(blocks, per_word) % min(blocks, per_word) == 0)) {
      copy_words<4>(scales, count);
    } else {
      copy_bytes(scales, count);
    }
    left_ -= blocks;
    if (steps_per_block > 1 && left_ > 0) return;
    if (steps_per_block > 1) left_ = steps_per_block;
    next_ += blocks * matrix_.grid.k_stride;
  }

 private:
  template <int Width>
  WAVETILE_DEVICE void copy_words(Scales& scales, int count) const {
    const auto skipped =
        static_cast<int>(Scales::shares_words ? reinterpret_cast<std::uintptr_t>(next_) % 4 : 0);
    if (Scales::shares_words && lane_id() == 0) scales.skipped = skipped;
    const Scale* from = next_ - skipped;
    WAVETILE_UNROLL
    for (int line = 0; line < Scales::line_count;
         line += warp_size, from += warp_size * matrix_.grid.row_stride) {
      WAVETILE_UNROLL
      for (int i = 0; i < blocks; i += Width / bytes_of<Scale>) {
        if (line < rows_left_) {
          start_copy<Width>(shared_address(&scales.lines[lane_id() + line][i]),
                            from + i * matrix_.grid.k_stride, i < count);
        }
      }
    }
  }

  WAVETILE_DEVICE void copy_bytes(Scales& scales, int count) const {
    if (Scales::shares_words && lane_id() == 0) scales.skipped = 0;
    const Scale* from = next_;
    WAVETILE_NO_UNROLL
    for (int line = 0; line < rows_left_;
         line += warp_size, from += warp_size * matrix_.grid.row_stride) {
      typename Scales::Line values{};
      WAVETILE_UNROLL
      for (int i = 0; i < blocks; ++i)
        values[i] = i < count ? from[i * matrix_.grid.k_stride] : from_code<Scale>(0);
      scales.lines[lane_id() + line] = values;
    }
  }

  const ScaleMatrix& matrix_;
  const Scale* next_;
  /// From this lane's first on.
  int rows_left_;
  /// Blocks until the end of K, or where a block is several steps deep, steps until the next.
  Index left_;
};

}  // namespace wavetile::detail::sm90
