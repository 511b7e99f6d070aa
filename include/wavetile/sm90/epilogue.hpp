// Applies the functor to a consumer's sums and stores them. Each warp works alone on its 16 rows of
// every slab, so the epilogue needs no barrier between warps.
#pragma once

#include <wavetile/core/fusion.hpp>
#include <wavetile/sm90/config.hpp>
#include <wavetile/sm90/copy.hpp>
#include <wavetile/sm90/copy_by_lanes.hpp>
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

  WAVETILE_DEVICE void begin_slab(const Work& /*work*/, Origin /*at*/) { wait_for_tma_stores<1>(); }

  WAVETILE_DEVICE void put(int column, const Fragment& values) {
    store_fragment(buffers_[current_], column, values);
  }

  WAVETILE_DEVICE void end_slab(const Work& work, Origin at) {
    const Corner corner = e_.corner(work.batch, at.row, at.column, true);
    if (e_.has_map() && stays_in_group(work, at)) {
      start_tma_store(buffers_[current_], e_, corner);
    } else {
      // Waits count the groups of stores, and must see this buffer's turn as one.
      if (C::Problem::group_axis != Axis::none) commit_tma_stores();
      store_by_lanes(buffers_[current_], e_, corner, work.rows, work.columns);
    }
    current_ ^= 1;
  }

  /// Shared memory must outlive the stores that read it.
  WAVETILE_DEVICE static void drain() { wait_for_tma_stores<0>(); }

 private:
  /// TMA clips only at the edges of E.
  WAVETILE_DEVICE static bool stays_in_group(const Work& work, Origin at) {
    const auto is_within = [](Span span, Index first, int count) {
      return first >= span.begin && first + count <= span.end;
    };
    if (C::Problem::group_axis == Axis::m) return is_within(work.rows, at.row, rows_per_warp);
    return C::Problem::group_axis != Axis::n || is_within(work.columns, at.column, C::slab_columns);
  }

  Buffers& buffers_;
  const GlobalMatrix& e_;
  int current_ = 0;
};

/// Which of a lane's elements of one slab may be written.
template <class C>
class SlabEdge {
 public:
  SlabEdge() = default;

  WAVETILE_DEVICE SlabEdge(const Work& work, Origin at)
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

  WAVETILE_DEVICE void begin_slab(const Work& work, Origin at) {
    first_ = static_cast<T*>(const_cast<void*>(e_.data)) + work.batch * e_.batch_stride +
             offset(at.row + lane_row(), at.column + lane_column());
    edge_ = {work, at};
  }

  WAVETILE_DEVICE void put(int column, const Fragment& values) const {
    WAVETILE_UNROLL
    for (int i = 0; i < fragment_size; ++i) {
      if (edge_.has(column, i)) {
        first_[offset(row_step(i), column + column_step(i))] = static_cast<T>(values[i]);
      }
    }
  }

  WAVETILE_DEVICE static void end_slab(const Work& /*work*/, Origin /*at*/) {}
  WAVETILE_DEVICE static void drain() {}

 private:
  [[nodiscard]] WAVETILE_DEVICE Index offset(Index row, Index column) const {
    return C::turns_e ? column * e_.ld + row : row * e_.ld + column;
  }

  const GlobalMatrix& e_;
  T* first_ = nullptr;
  SlabEdge<C> edge_;
};

template <class C>
using Store = std::conditional_t<C::is_direct, DirectStore<C>, StagedStore<C>>;

template <class C, class Op>
class WarpEpilogue {
  using Problem = typename C::Problem;
  static constexpr int d_count = Problem::d_count;
  static constexpr int fragments_per_slab = C::slab_columns / fragment_columns;
  using Ds = Array<float, d_count>;

 public:
  WAVETILE_DEVICE WarpEpilogue(const ParametersOf<C>& parameters, const Op& op, DSlabs<C>& slabs,
                               Ring<C::d_slots>& ring, Store<C> store, int consumer, int warp)
      : parameters_(parameters),
        op_(op),
        slabs_(slabs),
        ring_(ring),
        store_(store),
        consumer_(consumer),
        row_(warp * rows_per_warp) {}

  WAVETILE_DEVICE void write(const typename C::Accumulators& sums, const Work& work, Origin part) {
    using Slabs = SlabGrid<C>;
    const Ds scalars = load_scalars(work.batch);
    WAVETILE_UNROLL
    for (int slab = 0; slab < Slabs::count; ++slab) {
      const Origin at = Slabs::origin({part.row + row_, part.column}, slab);
      if constexpr (C::has_d_slabs) ring_.wait_until_full(position_);
      store_.begin_slab(work, at);
      WAVETILE_UNROLL
      for (int f = 0; f < fragments_per_slab; ++f) {
        const int first = (slab % Slabs::per_row * fragments_per_slab + f) * fragment_size;
        const int column = f * fragment_columns;
        store_.put(column, fused(&sums[slab / Slabs::per_row][first], scalars, {work, at}, column));
      }
      if constexpr (C::has_d_slabs) release_ds();
      store_.end_slab(work, at);
    }
  }

  /// For a part that another block finishes.
  WAVETILE_DEVICE void discard_ds() {
    WAVETILE_NO_UNROLL
    for (int slab = 0; C::has_d_slabs && slab < SlabGrid<C>::count; ++slab) {
      ring_.wait_until_full(position_);
      release_ds();
    }
  }

  WAVETILE_DEVICE void drain() {
    if constexpr (Problem::has_output_scaling) {
      const std::uint32_t amax = __reduce_max_sync(0xffffffff, amax_);
      if (parameters_.amax != nullptr && lane_id() == 0) {
        atomicMax(reinterpret_cast<unsigned*>(parameters_.amax), amax);
      }
    }
    store_.drain();
  }

 private:
  [[nodiscard]] WAVETILE_DEVICE Ds load_scalars([[maybe_unused]] std::uint32_t batch) const {
    Ds scalars{};
    static_for<d_count>([&](auto d) {
      using D = DAt<Problem, decltype(d)::value>;
      if constexpr (D::kind == DKind::scalar) {
        scalars[d.value] = NoSlab<D>::value(parameters_.ds[d.value], batch, D::template absent<Op>);
      }
    });
    return scalars;
  }

  WAVETILE_DEVICE Fragment fused(const float* sums, const Ds& scalars,
                                 [[maybe_unused]] const SlabEdge<C>& edge, int column) {
    Array<Ds, fragment_size> ds;
    WAVETILE_UNROLL
    for (int i = 0; i < fragment_size; ++i) ds[i] = scalars;
    static_for<d_count>([&](auto d) {
      if constexpr (DAt<Problem, decltype(d)::value>::kind != DKind::scalar) {
        const Fragment values =
            slabs_.template slab<decltype(d)::value>(consumer_, position_).fragment(row_, column);
        WAVETILE_UNROLL
        for (int i = 0; i < fragment_size; ++i) ds[i][d.value] = values[i];
      }
    });
    Fragment results;
    WAVETILE_UNROLL
    for (int i = 0; i < fragment_size; ++i) {
      const float result = Problem::evaluate(op_, sums[i], ds[i]);
      if constexpr (Problem::has_output_scaling) {
        if (edge.has(column, i)) amax_ = max(amax_, magnitude_bits(result));
      }
      results[i] = Problem::scale_output(result, ds[i]);
    }
    return results;
  }

  WAVETILE_DEVICE void release_ds() {
    ring_.empty[position_.slot].arrive();
    position_.advance();
  }

  const ParametersOf<C>& parameters_;
  const Op& op_;
  DSlabs<C>& slabs_;
  Ring<C::d_slots>& ring_;
  Store<C> store_;
  RingPosition<C::d_slots> position_;
  std::uint32_t amax_ = 0;
  int consumer_;
  int row_;
};

}  // namespace wavetile::detail::sm90
