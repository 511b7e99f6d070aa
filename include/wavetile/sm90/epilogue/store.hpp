// How a warp's 16 rows of each subtile of results reach E.
#pragma once

#include <wavetile/sm90/epilogue/d_subtiles.hpp>
#include <wavetile/sm90/pipeline/parameters.hpp>
#include <wavetile/sm90/source/copy.hpp>
#include <wavetile/sm90/source/copy_by_lanes.hpp>
#include <wavetile/sm90/warp/fragment.hpp>

namespace wavetile::detail::sm90 {

/// `cshuffle`: results gather in shared memory and leave by TMA. Two buffers let a warp fill one
/// while the other is being stored.
///
/// Consumers that share a tile leave the tensor cores idle while they store, and all SMs store at
/// once. So the last subtiles do not wait for a buffer: they stay in registers, rounded, until the
/// next main loop is under way.
template <class C>
class StagedStore {
  using T = typename C::Problem::Output;
  static constexpr int subtiles = SubtileGrid<C>::count;
  static constexpr int fragments = C::subtile_columns / fragment_columns;
  static constexpr bool can_hold = !C::ping_pong && !C::has_promotion && !C::uses_ffma &&
                                   bytes_of<T> == 2 && C::Problem::group_axis == Axis::none;
  static constexpr int held_subtiles = can_hold ? min(max(subtiles - 2, 0), C::e_buffers) : 0;
  static constexpr int first_held = subtiles - held_subtiles;

 public:
  using Buffers = Array<typename C::SubtileE, C::e_buffers>;

  WAVETILE_DEVICE StagedStore(Buffers& buffers, const GlobalMatrix& e) : buffers_(buffers), e_(e) {}

  WAVETILE_DEVICE void begin_subtile(int subtile, const Work& /*work*/, Origin /*at*/) {
    if (subtile < first_held) wait_for_tma_stores<C::e_buffers - 1>();
  }

  WAVETILE_DEVICE void put(int subtile, int column, const Fragment& values) {
    if constexpr (held_subtiles > 0) {
      if (subtile >= first_held) {
        held_[subtile - first_held][column / fragment_columns] = narrow_fragment<T>(values);
        return;
      }
    }
    store_fragment(buffers_[current_], column, values);
  }

  WAVETILE_DEVICE void end_subtile(int subtile, const Work& work, Origin at) {
    const Corner corner = e_.corner(work.batch, at.row, at.column, true);
    if (subtile >= first_held) {
      if (e_.has_map()) {
        if (subtile == first_held) held_corner_ = corner;
        is_holding_ = true;
        return;
      }
      wait_for_tma_stores<C::e_buffers - 1>();
      unload(subtile - first_held);
    }
    if (e_.has_map() && is_whole(work, at)) {
      start_tma_store(buffers_[current_], e_, e_.map, corner);
    } else {
      // Waits count the groups of stores, and must see this buffer's store as one.
      if (C::Problem::group_axis != Axis::none) commit_tma_stores();
      store_by_lanes(buffers_[current_], e_, corner, work.rows, work.columns);
    }
    current_ ^= C::e_buffers - 1;
  }

  /// Stores the subtiles that wait in registers.
  WAVETILE_DEVICE void flush() {
    if (held_subtiles == 0 || !is_holding_) return;
    is_holding_ = false;
    WAVETILE_UNROLL
    for (int i = 0; i < held_subtiles; ++i) {
      const Origin first = SubtileGrid<C>::origin({}, first_held);
      const Origin at = SubtileGrid<C>::origin(
          {held_corner_.line - first.row, held_corner_.element - first.column}, first_held + i);
      wait_for_tma_stores<C::e_buffers - 1>();
      unload(i);
      start_tma_store(buffers_[current_], e_, e_.map, {at.row, at.column, held_corner_.matrix});
      current_ ^= C::e_buffers - 1;
    }
  }

  /// Shared memory must outlive the stores that read it.
  WAVETILE_DEVICE void drain() {
    flush();
    wait_for_tma_stores<0>();
  }

 private:
  WAVETILE_DEVICE void unload([[maybe_unused]] int held) {
    if constexpr (held_subtiles > 0) {
      WAVETILE_UNROLL
      for (int f = 0; f < fragments; ++f) {
        store_matrices(buffers_[current_], f * fragment_columns, held_[held][f]);
      }
    }
  }

  /// TMA clips only at the edges of E.
  WAVETILE_DEVICE static bool is_whole(const Work& work, Origin at) {
    const auto is_within = [](Span span, Index first, int count) {
      return first >= span.begin && first + count <= span.end;
    };
    if (C::Problem::group_axis == Axis::m) return is_within(work.rows, at.row, rows_per_warp);
    return C::Problem::group_axis != Axis::n ||
           is_within(work.columns, at.column, C::subtile_columns);
  }

  Buffers& buffers_;
  const GlobalMatrix& e_;
  int current_ = 0;
  Array<Array<NarrowFragment, fragments>, held_subtiles> held_{};
  Corner held_corner_{};
  bool is_holding_ = false;
};

/// The same for a kernel that narrows its tile, whose rows are columns of E. The last subtile of a
/// row may be short.
template <class C>
class TransposingStore {
 public:
  using Buffers = Array<typename C::SubtileE, C::e_buffers>;

  WAVETILE_DEVICE TransposingStore(Buffers& buffers, const EdgedMatrix& e)
      : buffers_(buffers), e_(e) {}

  WAVETILE_DEVICE static void begin_subtile(int /*subtile*/, const Work& /*work*/, Origin /*at*/) {
    wait_for_tma_stores<C::e_buffers - 1>();
  }

  WAVETILE_DEVICE void put(int /*subtile*/, int column, const Fragment& values) {
    store_transposed(buffers_[current_], column,
                     narrow_fragment<typename C::Problem::Output>(values));
  }

  WAVETILE_DEVICE void end_subtile(int /*subtile*/, const Work& work, Origin at) {
    const bool is_short = work.columns.end - at.column <= e_.edge_lines;
    start_tma_store(buffers_[current_], e_, is_short ? e_.edge_map : e_.map,
                    e_.corner(work.batch, at.row, at.column, false));
    current_ ^= C::e_buffers - 1;
  }

  WAVETILE_DEVICE static void flush() {}
  WAVETILE_DEVICE static void drain() { wait_for_tma_stores<0>(); }

 private:
  Buffers& buffers_;
  const EdgedMatrix& e_;
  int current_ = 0;
};

/// Which of a lane's elements of one subtile may be written.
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

  [[nodiscard]] WAVETILE_DEVICE bool has(int column, int i) const {
    return row_step(i) < rows_ && column + column_step(i) < columns_ &&
           (C::Problem::group_axis != Axis::m || row_step(i) >= skipped_) &&
           (C::Problem::group_axis != Axis::n || column + column_step(i) >= skipped_);
  }

 private:
  WAVETILE_DEVICE static int distance(Index from, Index to) {
    return static_cast<int>(max<Index>(min<Index>(to - from, block_rows), 0));
  }

  int rows_ = 0;
  int columns_ = 0;
  int skipped_ = 0;  ///< Rows or columns of an earlier group.
};

/// `direct`: each lane stores the elements that it holds.
template <class C>
class DirectStore {
  using T = typename C::Problem::Output;

 public:
  struct Buffers {};

  WAVETILE_DEVICE DirectStore(Buffers& /*buffers*/, const GlobalMatrix& e) : e_(e) {}

  WAVETILE_DEVICE void begin_subtile(int /*subtile*/, const Work& work, Origin at) {
    first_ = static_cast<T*>(const_cast<void*>(e_.data)) + work.batch * e_.batch_stride +
             offset(at.row + lane_row(), at.column + lane_column());
    edge_ = {work, at};
  }

  WAVETILE_DEVICE void put(int /*subtile*/, int column, const Fragment& values) const {
    WAVETILE_UNROLL
    for (int i = 0; i < fragment_size; ++i) {
      if (edge_.has(column, i)) {
        first_[offset(row_step(i), column + column_step(i))] = static_cast<T>(values[i]);
      }
    }
  }

  WAVETILE_DEVICE static void end_subtile(int /*subtile*/, const Work& /*work*/, Origin /*at*/) {}
  WAVETILE_DEVICE static void flush() {}
  WAVETILE_DEVICE static void drain() {}

 private:
  [[nodiscard]] WAVETILE_DEVICE Index offset(Index row, Index column) const {
    return C::transposes_e ? column * e_.ld + row : row * e_.ld + column;
  }

  const GlobalMatrix& e_;
  T* first_ = nullptr;
  SubtileEdge<C> edge_;
};

template <class C>
using StoreOf =
    std::conditional_t<C::is_direct, DirectStore<C>,
                       std::conditional_t<C::transposes_e, TransposingStore<C>, StagedStore<C>>>;

}  // namespace wavetile::detail::sm90
