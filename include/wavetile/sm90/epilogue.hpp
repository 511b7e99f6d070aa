// Applies the functor to a consumer's sums and stores them. Each warp works alone on its 16 rows of
// every slab, so the epilogue needs no barrier between warps.
#pragma once

#include <wavetile/core/fusion.hpp>
#include <wavetile/sm90/config.hpp>
#include <wavetile/sm90/copy.hpp>
#include <wavetile/sm90/d_slabs.hpp>
#include <wavetile/sm90/fragment.hpp>

namespace wavetile::detail::sm90 {

/// `cshuffle`: results gather in shared memory and leave by TMA. Two buffers let a warp fill one
/// while the other is being stored.
template <class C>
class StagedStore {
 public:
  using Buffers = Array<typename C::SlabE, 2>;

  WAVETILE_DEVICE StagedStore(Buffers& buffers, const GlobalMatrix& e) : buffers_(buffers), e_(e) {}

  WAVETILE_DEVICE void begin_slab(Origin /*at*/) { wait_for_tma_stores<1>(); }

  WAVETILE_DEVICE void put(int column, const Fragment& values) {
    store_fragment(buffers_[current_], column, values);
  }

  WAVETILE_DEVICE void end_slab(Origin at) {
    if (e_.has_map) {
      start_tma_store(buffers_[current_], e_, {at.row, at.column});
    } else {
      store_by_lanes(buffers_[current_], e_, {at.row, at.column});
    }
    current_ ^= 1;
  }

  /// Shared memory must outlive the stores that read it.
  WAVETILE_DEVICE static void drain() { wait_for_tma_stores<0>(); }

 private:
  Buffers& buffers_;
  const GlobalMatrix& e_;
  int current_ = 0;
};

/// `direct`: each lane stores the elements that it holds.
template <class C>
class DirectStore {
  using T = typename C::Problem::Output;

 public:
  struct Buffers {};

  WAVETILE_DEVICE DirectStore(Buffers& /*buffers*/, const GlobalMatrix& e) : e_(e) {}

  WAVETILE_DEVICE void begin_slab(Origin at) {
    const Index row = at.row + lane_row();
    const Index column = at.column + lane_column();
    first_ = static_cast<T*>(const_cast<void*>(e_.data)) + row * e_.ld + column;
    rows_left_ = static_cast<int>(min<Index>(e_.lines - row, rows_per_warp));
    columns_left_ = static_cast<int>(min<Index>(e_.length - column, C::slab_columns));
  }

  WAVETILE_DEVICE void put(int column, const Fragment& values) const {
    WAVETILE_UNROLL
    for (int i = 0; i < fragment_size; ++i) {
      if (row_step(i) < rows_left_ && column + column_step(i) < columns_left_) {
        first_[row_step(i) * e_.ld + column + column_step(i)] = static_cast<T>(values[i]);
      }
    }
  }

  WAVETILE_DEVICE static void end_slab(Origin /*at*/) {}
  WAVETILE_DEVICE static void drain() {}

 private:
  const GlobalMatrix& e_;
  T* first_ = nullptr;
  int rows_left_ = 0;
  int columns_left_ = 0;
};

template <class C>
using Store = std::conditional_t<C::is_direct, DirectStore<C>, StagedStore<C>>;

template <class C, class Op>
class WarpEpilogue {
  static constexpr int d_count = C::Problem::d_count;
  static constexpr int fragments_per_slab = C::slab_columns / fragment_columns;

 public:
  WAVETILE_DEVICE WarpEpilogue(const Op& op, DSlabs<C>& slabs, Ring<C::d_slots>& ring,
                               Store<C> store, int consumer, int warp)
      : op_(op),
        slabs_(slabs),
        ring_(ring),
        store_(store),
        consumer_(consumer),
        row_(warp * rows_per_warp) {}

  WAVETILE_DEVICE void write(const typename C::Accumulators& sums, Origin part) {
    using Grid = SlabGrid<C>;
    WAVETILE_UNROLL
    for (int slab = 0; slab < Grid::count; ++slab) {
      const Origin at = Grid::origin({part.row + row_, part.column}, slab);
      if constexpr (d_count > 0) ring_.wait_until_full(position_);
      store_.begin_slab(at);
      WAVETILE_UNROLL
      for (int f = 0; f < fragments_per_slab; ++f) {
        const int first = (slab % Grid::per_row * fragments_per_slab + f) * fragment_size;
        const int column = f * fragment_columns;
        store_.put(column, fused(&sums[slab / Grid::per_row][first], column));
      }
      if constexpr (d_count > 0) release_ds();
      store_.end_slab(at);
    }
  }

  WAVETILE_DEVICE void drain() { store_.drain(); }

 private:
  WAVETILE_DEVICE Fragment fused(const float* sums, int column) const {
    Array<Array<float, d_count>, fragment_size> ds;
    static_for<d_count>([&](auto d) {
      const Fragment values =
          slabs_.template slab<d.value>(consumer_, position_).fragment(row_, column);
      WAVETILE_UNROLL
      for (int i = 0; i < fragment_size; ++i) ds[i][d.value] = values[i];
    });
    Fragment results;
    WAVETILE_UNROLL
    for (int i = 0; i < fragment_size; ++i) results[i] = detail::apply(op_, sums[i], ds[i]);
    return results;
  }

  WAVETILE_DEVICE void release_ds() {
    ring_.empty[position_.slot].arrive();
    position_.advance();
  }

  const Op& op_;
  DSlabs<C>& slabs_;
  Ring<C::d_slots>& ring_;
  Store<C> store_;
  RingPosition<C::d_slots> position_;
  int consumer_;
  int row_;
};

}  // namespace wavetile::detail::sm90
