// How a warp's 16 rows of each subtile of results reach one output, `E`.
#pragma once

#include <wavetile/sm90/epilogue/d_subtiles.hpp>
#include <wavetile/sm90/epilogue/store_buffers.hpp>
#include <wavetile/sm90/epilogue/store_by_lanes.hpp>
#include <wavetile/sm90/epilogue/subtile_edge.hpp>
#include <wavetile/sm90/pipeline/parameters.hpp>
#include <wavetile/sm90/source/copy.hpp>
#include <wavetile/sm90/warp/fragment.hpp>

namespace wavetile::detail::sm90 {

template <class E>
inline constexpr bool tma_may_store =
    std::is_same_v<typename E::Element, Unit<typename E::Element>> &&
    E::layout == Layout::row_major && !E::scatters;

/// Whether a warp's subtile is all in its group. TMA clips only at the edges of E.
template <class C>
WAVETILE_DEVICE bool is_whole(const Work& work, Origin at) {
  const auto is_within = [](Span span, Index first, int count) {
    return first >= span.begin && first + count <= span.end;
  };
  if (C::Problem::group_axis == Axis::m) return is_within(work.rows, at.row, rows_per_warp);
  return C::Problem::group_axis != Axis::n ||
         is_within(work.columns, at.column, C::subtile_columns);
}

/// `cshuffle`: results gather in shared memory and leave by TMA. Two buffers let a warp fill one
/// while the other is being stored.
///
/// Consumers that share a tile leave the tensor cores idle while they store, and all SMs store at
/// once. So the last subtiles do not wait for a buffer: they stay in registers, rounded, until the
/// next main loop is under way.
template <class C, class E>
class StagedStore {
  using T = typename E::Element;
  static constexpr int matrices = C::Problem::traits.outputs.matrices;
  static constexpr int subtiles = SubtileGrid<C>::count;
  static constexpr int fragments = C::subtile_columns / fragment_columns;
  static constexpr bool can_hold = !C::ping_pong && !C::has_promotion && !C::uses_ffma &&
                                   bytes_of<T> == 2 && C::Problem::group_axis == Axis::none &&
                                   matrices == 1 && tma_may_store<E>;
  static constexpr int held_subtiles = can_hold ? min(max(subtiles - 2, 0), C::e_buffers) : 0;
  static constexpr int first_held = subtiles - held_subtiles;

 public:
  WAVETILE_DEVICE StagedStore(const GlobalMatrix& e, const E& output) : e_(e), output_(output) {}

  WAVETILE_DEVICE void begin_subtile(StoreBuffers<C>& buffers, int subtile, const Work& /*work*/,
                                     Origin /*at*/) {
    if (subtile < first_held) buffers.wait_until_free();
  }

  WAVETILE_DEVICE void put(StoreBuffers<C>& buffers, int subtile, int column,
                           const Fragment& values) {
    if constexpr (held_subtiles > 0) {
      if (subtile >= first_held) {
        held_[subtile - first_held][column / fragment_columns] = narrow_fragment<T>(values);
        return;
      }
    }
    store_fragment<T>(buffers.template current<T>(), column, values);
  }

  WAVETILE_DEVICE void end_subtile(StoreBuffers<C>& buffers, int subtile, const Work& work,
                                   Origin at) {
    const Corner corner = e_.corner(work.batch, at.row, at.column, true);
    if (subtile >= first_held) {
      if (e_.has_map()) {
        if (subtile == first_held) held_corner_ = corner;
        is_holding_ = true;
        return;
      }
      buffers.wait_until_free();
      unload(buffers, subtile - first_held);
    }
    if (tma_may_store<E> && e_.has_map() && is_whole<C>(work, at)) {
      start_tma_store(buffers.template current<T>(), e_, e_.map, corner);
    } else {
      // Waits count the groups of stores, and must see this buffer's store as one.
      commit_tma_stores();
      store_by_lanes(buffers.template current<T>(), output_, work, at);
    }
    buffers.advance();
  }

  /// Stores the subtiles that wait in registers.
  WAVETILE_DEVICE void flush(StoreBuffers<C>& buffers) {
    if (held_subtiles == 0 || !is_holding_) return;
    is_holding_ = false;
    WAVETILE_UNROLL
    for (int i = 0; i < held_subtiles; ++i) {
      const Origin first = SubtileGrid<C>::origin({}, first_held);
      const Origin at = SubtileGrid<C>::origin(
          {held_corner_.line - first.row, held_corner_.element - first.column}, first_held + i);
      buffers.wait_until_free();
      unload(buffers, i);
      start_tma_store(buffers.template current<T>(), e_, e_.map,
                      {at.row, at.column, held_corner_.matrix});
      buffers.advance();
    }
  }

 private:
  WAVETILE_DEVICE void unload([[maybe_unused]] StoreBuffers<C>& buffers,
                              [[maybe_unused]] int held) {
    if constexpr (held_subtiles > 0) {
      WAVETILE_UNROLL
      for (int f = 0; f < fragments; ++f) {
        store_matrices(buffers.template current<T>(), f * fragment_columns, held_[held][f]);
      }
    }
  }

  const GlobalMatrix& e_;
  const E& output_;
  Array<Array<NarrowFragment, fragments>, held_subtiles> held_{};
  Corner held_corner_{};
  bool is_holding_ = false;
};

/// The same for a tile whose rows are columns of E. If it is narrowed, the last subtile of a row
/// may be short.
template <class C, class E>
class TransposingStore {
  using T = typename E::Element;
  using Matrix = std::conditional_t<C::narrows, EdgedMatrix, GlobalMatrix>;

 public:
  WAVETILE_DEVICE TransposingStore(const Matrix& e, const E& output) : e_(e), output_(output) {}

  WAVETILE_DEVICE static void begin_subtile(StoreBuffers<C>& buffers, int /*subtile*/,
                                            const Work& /*work*/, Origin /*at*/) {
    buffers.wait_until_free();
  }

  WAVETILE_DEVICE static void put(StoreBuffers<C>& buffers, int /*subtile*/, int column,
                                  const Fragment& values) {
    store_transposed(buffers.template current<T>(), column, narrow_fragment<T>(values));
  }

  WAVETILE_DEVICE void end_subtile(StoreBuffers<C>& buffers, int /*subtile*/, const Work& work,
                                   Origin at) {
    const Corner corner = e_.corner(work.batch, at.row, at.column, false);
    // TMA cannot be left to clip, as there may be no map of the edge. Its coordinates have 32 bits,
    // and in 64 the test would take longer.
    const bool exists =
        static_cast<std::uint32_t>(corner.line) < static_cast<std::uint32_t>(e_.lines) &&
        static_cast<std::uint32_t>(corner.element) < static_cast<std::uint32_t>(e_.length);
    if constexpr (C::narrows) {
      const bool is_short = work.columns.end - at.column <= e_.edge_lines;
      start_tma_store(buffers.template current<T>(), e_, is_short ? e_.edge_map : e_.map, corner,
                      exists);
    } else if (e_.has_map() && is_whole<C>(work, at)) {
      start_tma_store(buffers.template current<T>(), e_, e_.map, corner, exists);
    } else {
      commit_tma_stores();
      store_by_lanes(buffers.template current<T>(), output_, transposed(work), {at.column, at.row});
    }
    buffers.advance();
  }

  WAVETILE_DEVICE static void flush(StoreBuffers<C>& /*buffers*/) {}

 private:
  const Matrix& e_;
  const E& output_;
};

/// `direct`: each lane stores the elements that it holds.
template <class C, class E>
class DirectStore {
  using T = typename E::Element;

 public:
  WAVETILE_DEVICE DirectStore(const GlobalMatrix& /*matrix*/, const E& e) : e_(e) {}

  WAVETILE_DEVICE void begin_subtile(NoStoreBuffers& /*buffers*/, int /*subtile*/, const Work& work,
                                     Origin at) {
    const Origin own = as_stored(at.row + lane_row(), at.column + lane_column());
    first_row_ = own.row;
    first_ = e_.data + e_.offset(work.batch, E::scatters ? 0 : own.row, own.column);
    edge_ = {work, at};
  }

  WAVETILE_DEVICE void put(NoStoreBuffers& /*buffers*/, int /*subtile*/, int column,
                           const Fragment& values) const {
    WAVETILE_UNROLL
    for (int i = 0; i < fragment_size; ++i) {
      if (!edge_.has(column, i)) continue;
      // NOLINTNEXTLINE(misc-const-correctness): a scattered E changes its row
      Origin step = as_stored(row_step(i), column + column_step(i));
      if constexpr (E::scatters) step.row = stored_row<PlainMemory>(e_, first_row_ + step.row);
      if (step.row >= 0)
        first_[e_.offset(0, step.row, step.column)] = out_of_fragment<T>(values[i]);
    }
  }

  WAVETILE_DEVICE static void end_subtile(NoStoreBuffers& /*buffers*/, int /*subtile*/,
                                          const Work& /*work*/, Origin /*at*/) {}
  WAVETILE_DEVICE static void flush(NoStoreBuffers& /*buffers*/) {}

 private:
  WAVETILE_DEVICE static Origin as_stored(Index row, Index column) {
    return C::transposes_e ? Origin{column, row} : Origin{row, column};
  }

  const E& e_;
  T* first_ = nullptr;
  Index first_row_ = 0;
  SubtileEdge<C> edge_;
};

/// For sums, which leave from the registers.
struct NoStore {
  template <class... Arguments>
  WAVETILE_DEVICE explicit NoStore(const Arguments&... /*arguments*/) {}
  template <class Buffers>
  WAVETILE_DEVICE static void flush(Buffers& /*buffers*/) {}
};

template <class C, class E>
using StoreOf = std::conditional_t<
    !E::is_matrix, NoStore,
    std::conditional_t<
        C::is_direct, DirectStore<C, E>,
        std::conditional_t<C::transposes_e, TransposingStore<C, E>, StagedStore<C, E>>>>;

/// One warp's store for each output, and the buffers of all warps.
template <class C, class Outputs = decltype(C::Problem::outputs),
          class = Indices<OutputList<Outputs>::count>>
struct Stores;

template <class C, class... Es, int... Is>
struct Stores<C, Tuple<Es...>, std::integer_sequence<int, Is...>> {
  using Own =
      std::conditional_t<!C::is_direct && (Es::is_matrix || ...), StoreBuffers<C>, NoStoreBuffers>;
  using Buffers = Array<typename Own::Memory, consumer_count * warps_per_group>;

  /// The stores keep no reference to it, which would put all of the epilogue in local memory.
  Own own;
  Tuple<StoreOf<C, Es>...> each;

  /// `warp` counts those of both consumers.
  WAVETILE_DEVICE Stores(Buffers& buffers, const ParametersOf<C>& parameters, int warp)
      : own(buffers[warp]),
        each{{{StoreOf<C, Es>(parameters.e[Is], get<Is>(parameters.outputs))}...}} {}

  WAVETILE_DEVICE void flush() { (get<Is>(each).flush(own), ...); }

  WAVETILE_DEVICE void drain() {
    flush();
    own.drain();
  }
};

}  // namespace wavetile::detail::sm90
