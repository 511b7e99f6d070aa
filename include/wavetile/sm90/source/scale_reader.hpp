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
  /// How many scales of a byte, up to 8, fill each aligned run along K.
  int run;
  /// Packed zeros may begin inside the grid's first byte.
  int first_bit = 0;
};

/// Like a pointer, for scales of `Bits` that may lie anywhere in a word.
template <int Bits>
struct BitAddress {
  Index bit = 0;

  WAVETILE_DEVICE BitAddress operator+(Index count) const { return {bit + count * Bits}; }

  /// It is aligned, and so lies in the same page as the scale.
  [[nodiscard]] WAVETILE_DEVICE const void* word() const {
    return reinterpret_cast<const void*>(bit >> 5 << 2);  // NOLINT(performance-no-int-to-ptr)
  }
};

/// One warp's way along K through the scales of one branch of a tile. Rows past the end meet no
/// result, and are left as they are. Blocks past it meet only zeros.
template <class Scales, int Branches>
struct ScaleReader {
  ScaleReader() = default;
  WAVETILE_DEVICE ScaleReader(const ScaleMatrix& /*matrix*/, const Work& /*work*/,
                              Index /*first_row*/ = 0) {}

  template <int BlockRows = 1, class Rows>
  WAVETILE_DEVICE static void start_load(Scales& /*scales*/, const Rows& /*rows*/) {}
};

template <Scaling S, int Rows, int TileK, int Branches>
  requires(S != Scaling::none)
struct ScaleReader<StepScales<S, Rows, TileK>, Branches> {
  using Scales = StepScales<S, Rows, TileK>;

  ScaleReader() = default;

  /// For rows that an index names.
  WAVETILE_DEVICE ScaleReader(const ScaleMatrix& matrix, const Work& work) : matrix_(&matrix) {
    const BlockScales& grid = matrix.grid;
    const auto block =
        static_cast<Index>(static_cast<std::uint64_t>(work.depth.begin) / Scales::depth);
    next_ = start_of(matrix) + (work.batch * grid.batch_stride + block * grid.k_stride);
    left_ = steps_per_block > 1 ? steps_per_block : matrix.blocks - block;
  }

  WAVETILE_DEVICE ScaleReader(const ScaleMatrix& matrix, const Work& work, Index first_row)
      : ScaleReader(matrix, work) {
    const int offset = lane_id() * Scales::spacing;
    next_ =
        next_ + static_cast<Index>(static_cast<std::uint64_t>(first_row + offset) / scale_rows(S)) *
                    matrix.grid.row_stride;
    rows_left_ =
        static_cast<int>(min<Index>(max<Index>(matrix.rows - first_row, 0), Rows / Branches)) -
        offset;
  }

  /// The lanes must then each arrive twice: at once, and after their copies.
  WAVETILE_DEVICE void start_load(Scales& scales, int branch) {
    copy_step(scales, branch * line_count,
              [&](int line) { return Line{line < rows_left_, true, line}; });
  }

  /// The same through an index, where `BlockRows` lines of the matrix share their scales. A row of
  /// zeros gets zeros.
  template <int BlockRows, class IndexedRows>
  WAVETILE_DEVICE void start_load(Scales& scales, const IndexedRows& rows) {
    copy_step(scales, 0, [&](int line) {
      const int own = rows.line_in_order(line);
      return Line{line + lane_id() < line_count, own >= 0, own / BlockRows};
    });
  }

 private:
  using Scale = ScaleOf<S>;
  using Address = std::conditional_t<Scales::is_shifted, BitAddress<bits_of<Scale>>, const Scale*>;
  static constexpr int blocks = Scales::blocks;
  static constexpr int per_word = Scales::per_word;
  static constexpr int line_count = Scales::line_count / Branches;
  static constexpr unsigned steps_per_block = ceil_div(Scales::depth, TileK);

  /// One of a lane's lines of a stage, and the row of scales from `next_` on that it takes.
  struct Line {
    bool is_written;
    bool is_read;
    int row;
  };

  WAVETILE_DEVICE static Address start_of(const ScaleMatrix& matrix) {
    if constexpr (Scales::is_shifted) {
      return {8 * reinterpret_cast<Index>(matrix.grid.data) + matrix.first_bit};
    } else {
      return static_cast<const Scale*>(matrix.grid.data);
    }
  }

  template <class LineOf>
  WAVETILE_DEVICE void copy_step(Scales& scales, int first_line, const LineOf& line_of) {
    const int count = blocks == 1 ? 1 : static_cast<int>(min<Index>(left_, blocks));
    if constexpr (Scales::is_shifted) {
      copy_shifted(scales, first_line, line_of, count);
    } else if (Scales::widest_copy > 4 && matrix_->run == Scales::widest_copy) {
      copy_words<Scales::widest_copy>(scales, first_line, line_of, count);
    } else if (per_word == 1 ||
               (matrix_->run >= 4 && max(blocks, per_word) % min(blocks, per_word) == 0)) {
      copy_words<4>(scales, first_line, line_of, count);
    } else {
      copy_bytes(scales, first_line, line_of, count);
    }
    left_ -= blocks;
    if (steps_per_block > 1 && left_ > 0) return;
    if (steps_per_block > 1) left_ = steps_per_block;
    next_ = next_ + blocks * matrix_->grid.k_stride;
  }

  template <int Width, class LineOf>
  WAVETILE_DEVICE void copy_words(Scales& scales, int first_line, const LineOf& line_of,
                                  int count) const {
    const auto skipped =
        static_cast<int>(Scales::shares_words ? reinterpret_cast<std::uintptr_t>(next_) % 4 : 0);
    if (Scales::shares_words && lane_id() == 0) scales.skipped = skipped;
    WAVETILE_UNROLL
    for (int line = 0; line < line_count; line += warp_size) {
      const Line own = line_of(line);
      const Scale* from = next_ - skipped + own.row * matrix_->grid.row_stride;
      WAVETILE_UNROLL
      for (int i = 0; i < blocks; i += Width / bytes_of<Scale>) {
        if (own.is_written) {
          start_copy<Width>(shared_address(&scales.lines[first_line + lane_id() + line][i]),
                            from + i * matrix_->grid.k_stride, own.is_read && i < count);
        }
      }
    }
  }

  template <class LineOf>
  WAVETILE_DEVICE void copy_shifted(Scales& scales, int first_line, const LineOf& line_of,
                                    int count) const {
    WAVETILE_UNROLL
    for (int line = 0; line < line_count; line += warp_size) {
      const Line own = line_of(line);
      if (!own.is_written) continue;
      auto& to = scales.lines[first_line + lane_id() + line];
      Address from = next_ + own.row * matrix_->grid.row_stride;
      WAVETILE_NO_UNROLL
      for (int i = 0; i < blocks; ++i, from = from + matrix_->grid.k_stride) {
        start_copy<4>(shared_address(&to[i]), from.word(), own.is_read && i < count);
        to.shifts[i] = static_cast<std::uint8_t>(from.bit & 31);
      }
    }
  }

  template <class LineOf>
  WAVETILE_DEVICE void copy_bytes(Scales& scales, int first_line, const LineOf& line_of,
                                  int count) const {
    if (Scales::shares_words && lane_id() == 0) scales.skipped = 0;
    WAVETILE_UNROLL
    for (int line = 0; line < line_count; line += warp_size) {
      const Line own = line_of(line);
      if (!own.is_written) continue;
      const Scale* from = next_ + own.row * matrix_->grid.row_stride;
      typename Scales::Line values{};
      WAVETILE_UNROLL
      for (int i = 0; i < blocks; ++i) {
        values[i] =
            own.is_read && i < count ? from[i * matrix_->grid.k_stride] : from_code<Scale>(0);
      }
      scales.lines[first_line + lane_id() + line] = values;
    }
  }

  const ScaleMatrix* matrix_ = nullptr;
  Address next_{};
  /// From this lane's first on.
  int rows_left_ = 0;
  /// Blocks until the end of K, or where a block is several steps deep, steps until the next.
  Index left_ = 0;
};

}  // namespace wavetile::detail::sm90
