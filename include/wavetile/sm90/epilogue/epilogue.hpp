// Applies the functor to a consumer's sums and stores them. Each warp works alone on its 16 rows of
// every subtile, so the epilogue needs no barrier between warps.
#pragma once

#include <type_traits>
#include <wavetile/epilogue/epilogue.hpp>
#include <wavetile/epilogue/tail.hpp>
#include <wavetile/sm90/epilogue/d_subtiles.hpp>
#include <wavetile/sm90/epilogue/store.hpp>
#include <wavetile/sm90/pipeline/parameters.hpp>
#include <wavetile/sm90/warp/fragment.hpp>

namespace wavetile::detail::sm90 {

template <class C, class Op>
class WarpEpilogue {
  using Problem = typename C::Problem;
  static constexpr int d_count = Problem::d_count;
  static constexpr int fragments_per_subtile = C::subtile_columns / fragment_columns;
  /// A whole subtile is computed before any of it is stored: no load of a D may pass a store, and
  /// the buffer may still be in use. Many Ds beside many sums leave no registers for that.
  static constexpr int few_ds = std::is_same_v<Op, MultiDMultiply> ? 1 : 2;
  static constexpr bool computes_ahead = d_count <= few_ds || C::row_blocks * C::consumer_n <= 256;
  using Ds = Array<float, d_count>;

 public:
  WAVETILE_DEVICE WarpEpilogue(const ParametersOf<C>& parameters, const Op& op,
                               DSubtiles<C>& subtiles, Ring<C::d_slots>& ring, StoreOf<C> store,
                               int consumer, int warp)
      : parameters_(parameters),
        tail_(op),
        subtiles_(subtiles),
        ring_(ring),
        store_(store),
        consumer_(consumer),
        row_(warp * rows_per_warp) {}

  WAVETILE_DEVICE void write(const typename C::Accumulators& sums, const Work& work, Origin part) {
    using Subtiles = SubtileGrid<C>;
    const Ds scalars = load_scalars(work.batch);
    store_.flush();
    WAVETILE_UNROLL
    for (int subtile = 0; subtile < Subtiles::count; ++subtile) {
      if (!Subtiles::is_within(parameters_.grid.width, subtile)) continue;
      const Origin at = Subtiles::origin({part.row + row_, part.column}, subtile);
      if constexpr (C::has_d_subtiles) ring_.wait_until_full(position_);
      const float* own =
          &sums[subtile / Subtiles::per_row][subtile % Subtiles::per_row * C::subtile_columns / 2];
      const auto result = [&](int f) {
        return fused(own + f * fragment_size, scalars, {work, at}, f * fragment_columns);
      };
      Array<Fragment, fragments_per_subtile> ahead{};
      if constexpr (computes_ahead) {
        WAVETILE_UNROLL
        for (int f = 0; f < fragments_per_subtile; ++f) ahead[f] = result(f);
        release_ds();
      }
      store_.begin_subtile(subtile, work, at);
      WAVETILE_UNROLL
      for (int f = 0; f < fragments_per_subtile; ++f) {
        store_.put(subtile, f * fragment_columns, computes_ahead ? ahead[f] : result(f));
      }
      if constexpr (!computes_ahead) release_ds();
      store_.end_subtile(subtile, work, at);
    }
  }

  WAVETILE_DEVICE void flush() { store_.flush(); }

  /// For a part that another block finishes.
  WAVETILE_DEVICE void discard_ds() {
    WAVETILE_NO_UNROLL
    for (int subtile = 0; C::has_d_subtiles && subtile < SubtileGrid<C>::count; ++subtile) {
      if (!SubtileGrid<C>::is_within(parameters_.grid.width, subtile)) continue;
      ring_.wait_until_full(position_);
      release_ds();
    }
  }

  WAVETILE_DEVICE void drain() {
    if constexpr (Problem::has_output_scaling) {
      runtime::wait_for_earlier_kernels();
      const std::uint32_t amax = __reduce_max_sync(0xffffffff, tail_.amax());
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
        scalars[d.value] =
            NoSubtile<D>::value(parameters_.ds[d.value], batch, D::template absent<Op>);
      }
    });
    return scalars;
  }

  WAVETILE_DEVICE Fragment fused(const float* sums, const Ds& scalars, const SubtileEdge<C>& edge,
                                 int column) {
    Array<Ds, fragment_size> ds;
    WAVETILE_UNROLL
    for (int i = 0; i < fragment_size; ++i) ds[i] = scalars;
    static_for<d_count>([&](auto d) {
      if constexpr (DAt<Problem, decltype(d)::value>::kind != DKind::scalar) {
        const Fragment values = subtiles_.template subtile<decltype(d)::value>(consumer_, position_)
                                    .fragment(row_, column);
        WAVETILE_UNROLL
        for (int i = 0; i < fragment_size; ++i) ds[i][d.value] = values[i];
      }
    });
    Fragment results;
    WAVETILE_UNROLL
    for (int i = 0; i < fragment_size; ++i) results[i] = tail_(sums[i], ds[i], edge.has(column, i));
    return results;
  }

  WAVETILE_DEVICE void release_ds() {
    if constexpr (C::has_d_subtiles) {
      if constexpr (C::has_full_d) fence_async_proxy();
      ring_.empty[position_.slot].arrive();
      position_.advance();
    }
  }

  const ParametersOf<C>& parameters_;
  Tail<Problem, Op> tail_;
  DSubtiles<C>& subtiles_;
  Ring<C::d_slots>& ring_;
  StoreOf<C> store_;
  RingPosition<C::d_slots> position_;
  int consumer_;
  int row_;
};

/// Hands an epilogue of the caller's own each row that a lane holds.
template <class C, class Own>
class FragmentWriter {
  /// Wide rows go in parts, or their scales would not fit in the registers beside the sums.
  static constexpr int width =
      power_of_two_in(C::consumer_n, C::row_blocks* C::consumer_n > 256 ? 32 : 128);
  static constexpr int count = width / 4;

 public:
  WAVETILE_DEVICE FragmentWriter(const ParametersOf<C>& /*parameters*/, const Own& own,
                                 DSubtiles<C>& /*subtiles*/, Ring<C::d_slots>& /*ring*/,
                                 StoreOf<C> /*store*/, int /*consumer*/, int warp)
      : own_(own), row_(warp * rows_per_warp + lane_row()) {}

  WAVETILE_DEVICE void write(const typename C::Accumulators& sums, const Work& work,
                             Origin part) const {
    WAVETILE_UNROLL
    for (int first = 0; first < C::consumer_n; first += width) {
      const Index corner = part.column + (first + lane_column());
      if (corner >= work.columns.end) continue;
      const auto end = static_cast<int>(min<Index>(work.columns.end - corner, width));
      WAVETILE_UNROLL
      for (int half = 0; half < 2 * C::row_blocks; ++half) {
        const Index row = part.row + (row_ + half / 2 * block_rows + row_step(2 * half));
        if (row >= work.rows.end) continue;
        RowFragment<count> fragment{work.batch, row, corner, end, {}, {}};
        WAVETILE_UNROLL
        for (int i = 0; i < count; ++i) {
          const int sum = i / 2 * 4 + half % 2 * 2 + i % 2;
          fragment.offsets[i] = column_step(sum);
          fragment.sums[i] = sums[half / 2][first / 2 + sum];
        }
        own_.write(fragment);
      }
    }
    __syncwarp();
  }

  WAVETILE_DEVICE static void flush() {}
  WAVETILE_DEVICE static void discard_ds() {}
  WAVETILE_DEVICE static void drain() {}

 private:
  const Own& own_;
  int row_;
};

template <class C, class Op>
using EpilogueOf =
    std::conditional_t<C::Problem::stores, WarpEpilogue<C, Op>, FragmentWriter<C, Op>>;

}  // namespace wavetile::detail::sm90
