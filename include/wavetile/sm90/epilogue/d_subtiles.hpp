// D tensors reach the epilogue through shared memory, one subtile at a time. A feeder warp loads
// them while its consumer is still in the main loop.
#pragma once

#include <wavetile/problem/functors.hpp>
#include <wavetile/sm90/pipeline/parameters.hpp>
#include <wavetile/sm90/source/copy.hpp>
#include <wavetile/sm90/source/copy_by_lanes.hpp>
#include <wavetile/sm90/warp/fragment.hpp>

namespace wavetile::detail::sm90 {

/// A subtile of a full D, as it lies in global memory.
template <class D, int Columns>
struct MatrixSubtile {
  static constexpr bool is_row_major = D::kind == DKind::row_major;
  using Tile = SharedTile<typename D::Element, is_row_major ? block_rows : Columns,
                          is_row_major ? Columns : block_rows>;
  Tile tile;

  static Status describe(GlobalMatrix& matrix, const D& d, const ProblemShape& problem) {
    // An unread D is an empty matrix, which loads as zeros.
    const Index m = d.data == nullptr ? 0 : problem.m;
    matrix = global_matrix(d, m, problem.n, problem.batches, is_row_major);
    matrix.mark_if_streamed(1, problem.batches, bytes_of<typename D::Element>);
    return is_contiguous(d) ? encode_map<Tile>(matrix) : Status{};
  }

  /// Returns the bytes that TMA will report to `full`.
  WAVETILE_DEVICE int fill(const DMatrix& matrix, std::uint32_t batch, Origin at,
                           const Barrier& full, float /*absent*/) {
    const Corner corner = matrix.corner(batch, at.row, at.column, is_row_major);
    if (D::is_mapped && matrix.stepping.step > 1) {
      load_every_second(matrix, corner);
    } else if (!matrix.has_map()) {
      start_load_by_lanes<warp_size>(tile,
                                     window_of<Tile>(matrix, corner, matrix.lines, matrix.length));
    } else if (elect_one()) {
      start_tma_load(tile, matrix, whole_box<Tile>(matrix), corner, full);
    }
    return matrix.box_bytes;
  }

  [[nodiscard]] WAVETILE_DEVICE Fragment fragment(int row, int column) const {
    return load_fragment<is_row_major>(tile, row, column);
  }

 private:
  WAVETILE_DEVICE void load_every_second(const GlobalMatrix& matrix, Corner corner) {
    using T = typename D::Element;
    WAVETILE_NO_UNROLL
    for (int i = lane_id(); i < Tile::lines * Tile::length; i += warp_size) {
      const Index line = corner.line + i / Tile::length;
      const Index element = corner.element + i % Tile::length;
      const Index offset = matrix.offset_of({line, 2 * element, corner.matrix});
      tile.at(i / Tile::length, i % Tile::length) = line < matrix.lines && element < matrix.length
                                                        ? static_cast<const T*>(matrix.data)[offset]
                                                        : T{};
    }
  }
};

/// A subtile's values of a per-row or per-column D, widened to float.
template <class D, int Columns>
struct alignas(16) VectorSubtile {
  static constexpr bool is_per_row = D::kind == DKind::per_row;
  float values[block_rows];

  static Status describe(GlobalMatrix& matrix, const D& d, const ProblemShape& problem) {
    const Index length = is_per_row ? problem.m : problem.n;
    matrix = global_matrix(d, 1, d.data == nullptr ? 0 : length, problem.batches, true);
    return {};
  }

  WAVETILE_DEVICE int fill(const DMatrix& matrix, std::uint32_t batch, Origin at,
                           const Barrier& /*full*/, float absent) {
    const Index first = is_per_row ? at.row : at.column;
    const auto* data =
        static_cast<const typename D::Element*>(matrix.data) + batch * matrix.batch_stride;
    WAVETILE_UNROLL
    for (int pass = 0; pass < ceil_div(is_per_row ? block_rows : Columns, warp_size); ++pass) {
      const int i = pass * warp_size + lane_id();
      const Index place = first + i < matrix.length ? place_of(matrix, first + i) : -1;
      values[i] = place >= 0 ? static_cast<float>(data[place]) : absent;
    }
    return 0;
  }

  [[nodiscard]] WAVETILE_DEVICE Fragment fragment(int row, int column) const {
    Fragment result;
    WAVETILE_UNROLL
    for (int i = 0; i < fragment_size; ++i) {
      result[i] = values[is_per_row ? row + lane_row() + row_step(i)
                                    : column + lane_column() + column_step(i)];
    }
    return result;
  }

 private:
  WAVETILE_DEVICE static Index place_of([[maybe_unused]] const DMatrix& matrix, Index index) {
    if constexpr (D::is_mapped) {
      if constexpr (std::is_same_v<decltype(D::map), RowIndex>)
        return matrix.index.at<PlainMemory>(index);
      return matrix.stepping.at<PlainMemory>(index);
    }
    return index;
  }
};

/// A scalar needs no subtile: each consumer reads it for itself.
template <class D>
struct NoSubtile {
  static Status describe(GlobalMatrix& matrix, const D& d, const ProblemShape& problem) {
    matrix = global_matrix(d, 1, 1, problem.batches, true);
    return {};
  }

  WAVETILE_DEVICE static float value(const GlobalMatrix& matrix, std::uint32_t batch,
                                     float absent) {
    const auto* data = static_cast<const typename D::Element*>(matrix.data);
    return data == nullptr ? absent : static_cast<float>(data[batch * matrix.batch_stride]);
  }
};

template <class D, int Columns>
using DSubtile =
    std::conditional_t<D::is_full, MatrixSubtile<D, Columns>,
                       std::conditional_t<D::is_vector, VectorSubtile<D, Columns>, NoSubtile<D>>>;

/// For each D, each consumer's ring of subtiles.
template <class C>
struct DSubtiles {
  template <class D>
  using Slots =
      std::conditional_t<D::kind == DKind::scalar || C::stores_vectors, NoSubtile<D>,
                         Array<Array<DSubtile<D, C::subtile_columns>, C::d_slots>, consumer_count>>;

  typename C::Problem::template PerD<Slots> of_each;

  template <int I>
  WAVETILE_DEVICE auto& subtile(int consumer, RingPosition<C::d_slots> position) {
    return get<I>(of_each)[consumer][static_cast<int>(position.slot)];
  }
};

/// A consumer's part of a tile, cut into subtiles row by row.
template <class C>
struct SubtileGrid {
  static constexpr int per_row = C::consumer_result_n / C::subtile_columns;
  static constexpr int count = C::result_blocks * per_row;

  WAVETILE_DEVICE static Origin origin(Origin part, int subtile) {
    return {part.row + subtile / per_row * block_rows,
            part.column + subtile % per_row * C::subtile_columns};
  }

  /// Whether any of it is left in a tile of that width.
  WAVETILE_DEVICE static bool is_within(int width, int subtile) {
    return !C::narrows || subtile % per_row * C::subtile_columns < width;
  }
};

/// One warp's whole life: it loads the D subtiles of one consumer.
template <class Op, class C, int DCount>
WAVETILE_DEVICE void feed(DSubtiles<C>& subtiles, Ring<C::d_slots>& ring,
                          const Array<DMatrix, DCount>& ds, const Schedule<C>& schedule,
                          int consumer) {
  RingPosition<C::d_slots> position;
  const auto feed_part = [&](const Work& work, Origin part) {
    if (work.is_partial() && !schedule.adds_in_cluster()) return;
    WAVETILE_NO_UNROLL
    for (int index = 0; index < SubtileGrid<C>::count; ++index) {
      if (!SubtileGrid<C>::is_within(schedule.width(), index)) continue;
      ring.wait_until_empty(position);
      Barrier& full = ring.full[position.slot];
      int bytes = 0;
      static_for<DCount>([&](auto d) {
        using D = DAt<typename C::Problem, decltype(d)::value>;
        if constexpr (D::kind != DKind::scalar) {
          auto& subtile = subtiles.template subtile<decltype(d)::value>(consumer, position);
          bytes += subtile.fill(ds[d.value], work.batch, SubtileGrid<C>::origin(part, index), full,
                                D::template absent<Op>);
        }
      });
      if constexpr (C::has_full_d) full.arrive_after_copies();
      full.arrive_expecting(lane_id() == 0 ? bytes : 0);
      position.advance();
    }
  };
  schedule.for_each_part(consumer, feed_part, [](const Work& /*work*/) {});
}

}  // namespace wavetile::detail::sm90
