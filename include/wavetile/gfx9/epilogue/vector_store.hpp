// `store` for the vectors of a tile: load the Ds, run the tail, round once, and write E.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/epilogue/tail.hpp>
#include <wavetile/gfx9/epilogue/tile_edges.hpp>

namespace wavetile::detail::gfx9 {

/// Whether every run of a multiple of four elements, in E and in the Ds, starts on a dword.
template <class Problem>
bool allows_wide_output(const Problem& problem) {
  const auto has_aligned_rows = [](const auto& matrix) {
    return matrix.data == nullptr ||
           (is_aligned(matrix.data, 4) &&
            (matrix.ld | matrix.batch_stride) * Index{sizeof(*matrix.data)} % 4 == 0);
  };
  return unpack(problem.ds, [&]<class... Ds>(const Ds&... ds) {
    return (
        has_aligned_rows(problem.e) && ... &&
        ((Ds::kind != DKind::row_major && Ds::kind != DKind::per_column) || has_aligned_rows(ds)));
  });
}

template <class C, class Op>
class VectorStore {
  using Problem = typename C::Problem;
  using E = typename Problem::Output;

 public:
  WAVETILE_DEVICE VectorStore(const Problem& problem, const Op& op)
      : problem_(problem), tail_(op) {}

  /// All loads come before the first store. The compiler could not arrange that, as E may be a D.
  template <int Length, int Count>
  WAVETILE_DEVICE void write(const Array<SumVector<Length>, Count>& runs,
                             const TileEdges<C>& edges) {
    Array<typename Problem::template PerD<Loaded<Length>::template Of>, Count> loaded;
    static_for<Problem::d_count>([&](auto d) WAVETILE_INLINE_LAMBDA {
      load(get<d.value>(problem_.ds), runs, edges,
           [&](int run) WAVETILE_INLINE_LAMBDA -> auto& { return get<d.value>(loaded[run]); });
    });

    WAVETILE_UNROLL
    for (int run = 0; run < Count; ++run) {
      Array<float, Length> results;
      WAVETILE_UNROLL
      for (int i = 0; i < Length; ++i) {
        Array<float, Problem::d_count> ds;
        static_for<Problem::d_count>(
            [&](auto d) WAVETILE_INLINE_LAMBDA { ds[d.value] = get<d.value>(loaded[run]).at(i); });
        results[i] = tail_(runs[run].sums[i], ds, edges.exists(runs[run]));
      }
      if (edges.exists(runs[run])) {
        global_store(problem_.e.data + edges.work.batch * problem_.e.batch_stride +
                         (edges.work.row + runs[run].row) * problem_.e.ld + edges.work.column +
                         runs[run].column,
                     rounded(results));
      }
    }
  }

  /// Called by all lanes, after the last `write`.
  WAVETILE_DEVICE void finish() const {
    if (!Problem::has_output_scaling || problem_.e.amax == nullptr) return;
    const std::uint32_t amax = wave_max(tail_.amax());
    if (lane_id() == 0) atomicMax(reinterpret_cast<unsigned*>(problem_.e.amax), amax);
  }

 private:
  /// The registers that hold `Length` elements.
  template <class T, int Length>
  using Raw = std::conditional_t<Length == 1, T, Words<max(Length* bytes_of<T> / 4, 1)>>;

  template <int Length>
  WAVETILE_DEVICE static Raw<E, Length> rounded(const Array<float, Length>& results) {
    if constexpr (Length == 1) {
      return static_cast<E>(results[0]);
    } else {
      return bit_cast<Raw<E, Length>>(pack<E>(results));
    }
  }

  template <int Length>
  struct Loaded {
    /// A run's part of one D, still in its own type.
    template <class D>
    struct Of {
      using T = typename D::Element;
      static constexpr bool is_uniform = D::kind == DKind::per_row || D::kind == DKind::scalar;
      static constexpr int count = is_uniform ? 1 : Length;
      Raw<T, count> raw;

      [[nodiscard]] WAVETILE_DEVICE float at(int i) const {
        if constexpr (count == 1) {
          return raw;
        } else {
          return element_of<T>(raw, i);
        }
      }
    };
  };

  template <class D, int Length, int Count, class Destination>
  WAVETILE_DEVICE void load(const D& d, const Array<SumVector<Length>, Count>& runs,
                            const TileEdges<C>& edges, const Destination& destination) const {
    using T = typename D::Element;
    constexpr int count = Loaded<Length>::template Of<D>::count;
    if (D::template may_be_null<Op> && d.data == nullptr) {
      Array<T, count> absent;
      WAVETILE_UNROLL
      for (int i = 0; i < count; ++i) absent[i] = static_cast<T>(D::template absent<Op>);
      WAVETILE_UNROLL
      for (int run = 0; run < Count; ++run) destination(run).raw = bit_cast<Raw<T, count>>(absent);
      return;
    }
    WAVETILE_UNROLL
    for (int run = 0; run < Count; ++run) {
      // A run outside E reads one inside instead, which spares the loads a branch.
      const Index row =
          edges.work.row + (C::policy.pad.m ? min(runs[run].row, edges.rows - 1) : runs[run].row);
      const Index column =
          edges.work.column +
          (C::policy.pad.n
               ? min(runs[run].column, (Length == 1 ? edges.columns : edges.wide.end) - Length)
               : runs[run].column);
      if constexpr (D::kind == DKind::col_major) {
        Array<T, count> values;
        WAVETILE_UNROLL
        for (int i = 0; i < count; ++i)
          values[i] = global_load<T>(d.at(edges.work.batch, row, column + i));
        destination(run).raw = bit_cast<Raw<T, count>>(values);
      } else {
        destination(run).raw = global_load<Raw<T, count>>(d.at(edges.work.batch, row, column));
      }
    }
  }

  const Problem& problem_;
  Tail<Problem, Op> tail_;
};

}  // namespace wavetile::detail::gfx9
