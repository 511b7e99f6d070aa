// Applies the functor to a consumer's sums and stores them. Each warp works alone on its 16 rows of
// every subtile, so the epilogue needs no barrier between warps.
#pragma once

#include <type_traits>
#include <wavetile/epilogue/epilogue.hpp>
#include <wavetile/epilogue/tail.hpp>
#include <wavetile/sm90/epilogue/branches.hpp>
#include <wavetile/sm90/epilogue/d_subtiles.hpp>
#include <wavetile/sm90/epilogue/reductions.hpp>
#include <wavetile/sm90/epilogue/store.hpp>
#include <wavetile/sm90/epilogue/vector_epilogue.hpp>
#include <wavetile/sm90/pipeline/parameters.hpp>
#include <wavetile/sm90/warp/fragment.hpp>

namespace wavetile::detail::sm90 {

template <class C, class Op>
class WarpEpilogue {
  using Problem = typename C::Problem;
  static constexpr int d_count = Problem::d_count;
  static constexpr int outputs = Problem::output_count;
  static constexpr int fragments_per_subtile = C::subtile_columns / fragment_columns;
  static constexpr int fragments_per_span = C::subtiles_per_span * fragments_per_subtile;
  /// A whole subtile is computed before any of it is stored: no load of a D may pass a store, and
  /// the buffer may still be in use. Many Ds beside many sums leave no registers for that.
  static constexpr int few_ds = std::is_same_v<Op, MultiDMultiply> ? 1 : 2;
  static constexpr bool computes_ahead =
      !Problem::has_plain_output || d_count <= few_ds || C::row_blocks * C::consumer_n <= 256;
  using Widest = ElementOf<Problem::traits.output>;
  using Ds = Array<float, d_count>;
  using Subtiles = SubtileGrid<C>;
  /// That keep a reduction of their own.
  static constexpr int spans = C::narrows ? 1 : Subtiles::count / C::subtiles_per_span;
  template <class E>
  using Reduction = ReductionOf<C, E, fragments_per_span>;
  using Reductions = typename OutputList<decltype(Problem::outputs)>::template Each<Reduction>;

  /// What all subtiles of a consumer's part of a tile have in common.
  struct Part {
    const typename C::Accumulators& sums;
    const Work& work;
    Origin corner;  ///< Of the warp's rows.
    Ds scalars;

    [[nodiscard]] WAVETILE_DEVICE Origin at(int subtile) const {
      return Subtiles::origin(corner, subtile);
    }
  };

 public:
  WAVETILE_DEVICE WarpEpilogue(const ParametersOf<C>& parameters, const Op& op,
                               DSubtiles<C>& subtiles, Ring<C::d_slots>& ring,
                               typename Stores<C>::Buffers& buffers, int consumer, int warp)
      : parameters_(parameters),
        tail_(op),
        subtiles_(subtiles),
        ring_(ring),
        stores_(buffers, parameters, consumer * warps_per_group + warp),
        consumer_(consumer),
        row_(warp * rows_per_warp) {}

  WAVETILE_DEVICE void write(const typename C::Accumulators& sums, const Work& work,
                             Origin corner) {
    const Part part{sums, work, {corner.row + row_, corner.column}, load_scalars(work.batch)};
    // NOLINTNEXTLINE(misc-const-correctness): sums and scales fill it
    [[maybe_unused]] Array<Reductions, spans> reductions;
    stores_.flush();
    WAVETILE_UNROLL
    for (int subtile = 0; subtile < Subtiles::count; subtile += C::subtiles_per_span) {
      if (!Subtiles::is_within(parameters_.grid.width, subtile)) continue;
      if constexpr (computes_ahead) {
        write_span(part, subtile, reductions[subtile / C::subtiles_per_span % spans]);
      } else {
        wait_for_ds();
        store<0>(
            part, subtile, [&](int f) { return fused(part, subtile, f)[0]; },
            [&] { release_ds(); });
      }
    }
    if constexpr (C::reduces) store_reductions(part, reductions);
  }

  WAVETILE_DEVICE void flush() { stores_.flush(); }

  /// For a part that another block finishes.
  WAVETILE_DEVICE void discard_ds() {
    WAVETILE_NO_UNROLL
    for (int subtile = 0; C::has_d_subtiles && subtile < SubtileGrid<C>::count; ++subtile) {
      if (!SubtileGrid<C>::is_within(parameters_.grid.width, subtile)) continue;
      wait_for_ds();
      release_ds();
    }
  }

  WAVETILE_DEVICE void drain() {
    tail_.raise_amax(parameters_.outputs);
    stores_.drain();
  }

 private:
  WAVETILE_DEVICE void store_reductions(const Part& part,
                                        const Array<Reductions, spans>& reductions) const {
    static_for<outputs>([&](auto e) {
      constexpr int index = decltype(e)::value;
      WAVETILE_UNROLL
      for (int span = 0; span < spans; ++span) {
        get<index>(reductions[span])
            .store(get<index>(parameters_.outputs), part.work, part.at(span * C::subtiles_per_span),
                   parameters_.grid.width);
      }
    });
  }

  WAVETILE_DEVICE void write_span(const Part& part, int first, Reductions& reductions) {
    Array<Array<Fragment, fragments_per_span>, outputs> values;
    WAVETILE_UNROLL
    for (int f = 0; f < fragments_per_span; ++f) {
      if (f % fragments_per_subtile == 0) wait_for_ds();
      const auto results =
          fused(part, first + f / fragments_per_subtile, f % fragments_per_subtile);
      WAVETILE_UNROLL
      for (int e = 0; e < outputs; ++e) values[e][f] = results[e];
      if ((f + 1) % fragments_per_subtile == 0) release_ds();
    }
    static_for<outputs>([&](auto e) {
      constexpr int index = decltype(e)::value;
      get<index>(reductions)
          .reduce(get<index>(parameters_.outputs), values[index], part.work, part.at(first));
    });
    WAVETILE_UNROLL
    for (int i = 0; i < C::subtiles_per_span; ++i) {
      static_for<outputs>([&](auto e) {
        constexpr int index = decltype(e)::value;
        if constexpr (OutputAt<Problem, index>::is_matrix) {
          store<index>(
              part, first + i, [&](int f) { return values[index][i * fragments_per_subtile + f]; },
              [] {});
        }
      });
    }
  }

  /// One output's subtile, of `fragment(0)` and so on. Calls `when_read` after the last.
  template <int Output, class FragmentOf, class WhenRead>
  WAVETILE_DEVICE void store(const Part& part, int subtile, FragmentOf fragment,
                             WhenRead when_read) {
    auto& store = get<Output>(stores_.each);
    store.begin_subtile(stores_.own, subtile, part.work, part.at(subtile));
    WAVETILE_UNROLL
    for (int f = 0; f < fragments_per_subtile; ++f)
      store.put(stores_.own, subtile, f * fragment_columns, fragment(f));
    when_read();
    store.end_subtile(stores_.own, subtile, part.work, part.at(subtile));
  }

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

  /// Fragment `f` of a subtile, for each output.
  WAVETILE_DEVICE Array<Fragment, outputs> fused(const Part& part, int subtile, int f) {
    const int column = f * fragment_columns;
    Array<Ds, fragment_size> ds;
    WAVETILE_UNROLL
    for (int i = 0; i < fragment_size; ++i) ds[i] = part.scalars;
    static_for<d_count>([&](auto d) {
      if constexpr (DAt<Problem, decltype(d)::value>::kind != DKind::scalar) {
        const Fragment values = subtiles_.template subtile<decltype(d)::value>(consumer_, position_)
                                    .fragment(row_, column);
        WAVETILE_UNROLL
        for (int i = 0; i < fragment_size; ++i) ds[i][d.value] = values[i];
      }
    });
    const SubtileEdge<C> edge(part.work, part.at(subtile));
    const int first = (subtile % Subtiles::per_row * C::subtile_columns + column) / 2;
    Array<Fragment, outputs> fragments;
    WAVETILE_UNROLL
    for (int i = 0; i < fragment_size; ++i) {
      Array<typename C::Sum, C::branches> sums;
      WAVETILE_UNROLL
      for (int branch = 0; branch < C::branches; ++branch)
        sums[branch] = sums_of<C>(part.sums, subtile / Subtiles::per_row, branch)[first + i];
      const auto results = tail_(sums, ds[i], edge.has(column, i));
      WAVETILE_UNROLL
      for (int e = 0; e < outputs; ++e) fragments[e][i] = in_fragment<Widest>(results[e]);
    }
    return fragments;
  }

  WAVETILE_DEVICE void wait_for_ds() {
    if constexpr (C::has_d_subtiles) ring_.wait_until_full(position_);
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
  Stores<C> stores_;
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
                                 typename Stores<C>::Buffers& /*buffers*/, int /*consumer*/,
                                 int warp)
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
          fragment.sums[i] = static_cast<float>(sums[half / 2][first / 2 + sum]);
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
using EpilogueOf = std::conditional_t<
    C::stores_vectors, VectorEpilogue<C, Op>,
    std::conditional_t<C::Problem::stores, WarpEpilogue<C, Op>, FragmentWriter<C, Op>>>;

}  // namespace wavetile::detail::sm90
