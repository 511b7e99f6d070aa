// Block scales ride in the ring with their K step. The lanes of a producer warp copy them, so they
// may have any layout.
#pragma once

#include <wavetile/sm90/source/copy_by_lanes.hpp>
#include <wavetile/sm90/warp/fragment.hpp>

namespace wavetile::detail::sm90 {

/// An operand's block scales, and how far they reach.
struct ScaleMatrix {
  BlockScales grid;
  Index rows;  ///< Of the operand.
  Index blocks;
  /// How many MX scales, up to 8, fill each aligned run along K.
  int run;
};

/// The scales of `Rows` rows of an operand, for one K step. They are copied in whole words, so a
/// shallow step's MX scales come with those of its neighbours.
template <Scaling S, int Rows, int TileK>
struct StepScales {
  using Scale = ScaleOf<S>;
  static constexpr int depth = scale_depth(S);
  static constexpr int blocks = ceil_div(TileK, depth);
  static constexpr int per_word = 4 / bytes_of<Scale>;
  static constexpr bool shares_words = blocks < per_word;
  static constexpr int spacing = scale_spacing(S);
  static constexpr int line_count = ceil_div(Rows, spacing);
  static constexpr int widest_copy = widest_scale_copy(TileK, S);
  struct alignas(widest_copy) Line : Array<Scale, round_up(blocks, per_word)> {};

  Array<Line, line_count> lines;
  /// Blocks of an earlier step, with which each line begins.
  int skipped;

  /// `step` is a constant, which adds to the address for free.
  [[nodiscard]] WAVETILE_DEVICE Scale at(unsigned row, unsigned step, int k) const {
    return lines[static_cast<int>(row / spacing + step / spacing)]
                [k / depth + (shares_words ? skipped : 0)];
  }

  /// The four of a row's MX scales among which is that of `k`.
  [[nodiscard]] WAVETILE_DEVICE std::uint32_t word_at(unsigned row, unsigned step, int k) const {
    static_assert(per_word == 4 && blocks % 4 == 0);
    const Line& line = lines[static_cast<int>(row + step)];
    return reinterpret_cast<const std::uint32_t*>(&line)[k / depth / per_word];
  }
};

template <int Rows, int TileK>
struct StepScales<Scaling::none, Rows, TileK> {
  WAVETILE_DEVICE static float at(unsigned /*row*/, unsigned /*step*/, int /*k*/) { return 1; }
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
