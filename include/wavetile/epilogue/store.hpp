// `store` for vectors of sums: load the Ds, run the tail, and write each output. It serves the gfx9
// kernel, the reduction of a split, and Hopper's small matrices.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/epilogue/block_quantizer.hpp>
#include <wavetile/epilogue/tail.hpp>
#include <wavetile/numeric/packed.hpp>
#include <wavetile/tile_order/work.hpp>

namespace wavetile::detail {

/// The sums of `Length` results that are neighbours in a row of the tile, branch by branch.
template <int Length, int Branches = 1, class Sum = float>
struct SumVector {
  unsigned row;
  unsigned column;
  Array<Sum, Length * Branches> sums;
};

/// Which results of a tile exist, for vectors that are taken element by element.
struct RaggedEdges {
  static constexpr bool may_be_whole = false;

  const Work& work;
  /// The tile has no more of the work's results.
  int rows;
  int columns;

  template <class Run>
  [[nodiscard]] WAVETILE_DEVICE bool has_row(const Run& run) const {
    return static_cast<int>(run.row) < rows && work.row + run.row >= work.rows.begin;
  }

  template <class Run>
  [[nodiscard]] WAVETILE_DEVICE bool holds(const Run& run, int i) const {
    return has_row(run) && static_cast<int>(run.column) + i < columns &&
           work.column + (run.column + i) >= work.columns.begin;
  }

  template <class Run>
  [[nodiscard]] WAVETILE_DEVICE unsigned nearest_row(const Run& run) const {
    return min(run.row, rows - 1);
  }
};

/// Whether every vector of a multiple of four results, in each output and D, starts on a dword.
template <class Problem>
bool allows_whole_vectors(const Problem& problem) {
  const auto has_aligned_rows = [](const auto& matrix) {
    using T = typename std::remove_cvref_t<decltype(matrix)>::Element;
    return matrix.data == nullptr ||
           (is_aligned(matrix.data, 4) && (matrix.ld | matrix.batch_stride) * bits_of<T> % 32 == 0);
  };
  const auto suits_d = [&]<class D>(const D& d) {
    return !D::runs_along_rows || !is_contiguous(d) || has_aligned_rows(d);
  };
  const auto suits_output = [&]<class E>([[maybe_unused]] const E& e) {
    if constexpr (E::is_matrix) return E::layout == Layout::col_major || has_aligned_rows(e);
    return true;
  };
  return unpack(problem.ds, [&](const auto&... ds) { return (true && ... && suits_d(ds)); }) &&
         unpack(problem.outputs, [&](const auto&... es) { return (suits_output(es) && ...); });
}

/// `Edges` are like RaggedEdges. If they `may_be_whole`, then where they say `is_whole()` each
/// vector exists wholly or not at all, is aligned, and has a `nearest_column`.
template <class Problem, class Op>
class VectorStore {
  static constexpr int branches = Problem::branches;
  using Real = typename Tail<Problem, Op>::Real;
  using Value = typename Tail<Problem, Op>::Value;
  template <int Length>
  using Vector = SumVector<Length, branches, typename Problem::Sum>;
  template <int Length, int Count>
  using Runs = Array<Vector<Length>, Count>;
  using Results = typename Tail<Problem, Op>::Results;

 public:
  WAVETILE_DEVICE VectorStore(const Problem& problem, const Op& op)
      : problem_(problem), tail_(op) {}

  /// For a quantised E or sums all lanes must call, and each `Abreast` neighbours hold neighbouring
  /// vectors. For sums of columns, the wave holds one band of rows.
  template <int Abreast = 1, int Length, int Count, class Edges>
  WAVETILE_DEVICE void write(const Runs<Length, Count>& runs, const Edges& edges) {
    // All loads come before the first store. The compiler could not arrange that, as E may be a D.
    Array<typename Problem::template PerD<Loaded<Length>::template Of>, Count> loaded;
    static_for<Problem::d_count>([&](auto d) WAVETILE_INLINE_LAMBDA {
      constexpr int index = decltype(d)::value;
      load(get<index>(problem_.ds), runs, edges,
           [&](int run) WAVETILE_INLINE_LAMBDA -> auto& { return get<index>(loaded[run]); });
    });

    Array<Array<float, Length>, Problem::output_count> by_column{};
    WAVETILE_UNROLL
    for (int run = 0; run < Count; ++run) {
      Array<Array<Value, Length>, Problem::output_count> values;
      WAVETILE_UNROLL
      for (int i = 0; i < Length; ++i) {
        const Results results = results_at(runs[run], loaded[run], i, edges.holds(runs[run], i));
        WAVETILE_UNROLL
        for (int e = 0; e < Problem::output_count; ++e) values[e][i] = results[e];
      }
      static_for<Problem::output_count>([&](auto e) WAVETILE_INLINE_LAMBDA {
        put<Abreast>(get<decltype(e)::value>(problem_.outputs), runs[run], values[e.value],
                     by_column[e.value], edges);
      });
    }
    if constexpr (Problem::has_sums) {
      static_for<Problem::output_count>([&](auto e) WAVETILE_INLINE_LAMBDA {
        put_band<Abreast>(get<decltype(e)::value>(problem_.outputs), runs[0], by_column[e.value],
                          edges);
      });
    }
  }

  /// Called by all lanes, after the last `write`.
  WAVETILE_DEVICE void finish() const { tail_.raise_amax(problem_.outputs); }

 private:
  template <int Length>
  struct Loaded {
    /// A run's part of one D, still in its own type.
    template <class D>
    struct Of {
      using T = typename D::Element;
      static constexpr bool is_uniform = D::kind == DKind::per_row || D::kind == DKind::scalar;
      static constexpr int count = is_uniform ? 1 : Length;
      static constexpr bool is_in_words = count > 1 && count* bytes_of<T> >= 4 && bytes_of<T> <= 4;
      using Raw = std::conditional_t<is_in_words, Array<std::uint32_t, count * bytes_of<T> / 4>,
                                     Array<T, count>>;

      Raw raw;

      [[nodiscard]] WAVETILE_DEVICE Real at(int i) const {
        if constexpr (is_in_words) {
          return element_of<T>(raw, i);
        } else {
          return static_cast<Real>(raw[i % count]);
        }
      }
    };
  };

  template <class D, int Length, int Count, class Edges, class Destination>
  WAVETILE_DEVICE static void load(const D& d, const Runs<Length, Count>& runs, const Edges& edges,
                                   const Destination& destination) {
    using T = typename D::Element;
    using Of = typename Loaded<Length>::template Of<D>;
    const Work& work = edges.work;
    const auto load_each = [&](const auto& element) WAVETILE_INLINE_LAMBDA {
      WAVETILE_UNROLL
      for (int run = 0; run < Count; ++run) {
        Array<T, Of::count> values;
        WAVETILE_UNROLL
        for (int i = 0; i < Of::count; ++i) values[i] = element(runs[run], i);
        destination(run).raw = bit_cast<typename Of::Raw>(values);
      }
    };
    if (D::template may_be_null<Op> && d.data == nullptr) {
      load_each([](const auto& /*run*/, int /*i*/)
                    WAVETILE_INLINE_LAMBDA { return static_cast<T>(D::template absent<Op>); });
      return;
    }
    // A run outside E reads one inside instead, which spares the loads a branch.
    if constexpr (Edges::may_be_whole && D::runs_along_rows) {
      if (edges.is_whole() && is_contiguous(d)) {
        WAVETILE_UNROLL
        for (int run = 0; run < Count; ++run) {
          destination(run).raw = DeviceMemory::load<typename Of::Raw>(
              d.at(work.batch, work.row + edges.nearest_row(runs[run]),
                   work.column + edges.nearest_column(runs[run])));
        }
        return;
      }
    }
    load_each([&](const auto& run, int i) WAVETILE_INLINE_LAMBDA {
      return element_at<DeviceMemory>(d, work.batch, work.row + edges.nearest_row(run),
                                      work.column + min(run.column + i, edges.columns - 1));
    });
  }

  template <int Length, class Ds>
  WAVETILE_DEVICE Results results_at(const Vector<Length>& run, [[maybe_unused]] const Ds& loaded,
                                     int i, bool exists) {
    Array<Real, Problem::d_count> ds;
    static_for<Problem::d_count>([&](auto d) WAVETILE_INLINE_LAMBDA {
      ds[d.value] = get<decltype(d)::value>(loaded).at(i);
    });
    Array<typename Problem::Sum, branches> sums;
    WAVETILE_UNROLL
    for (int branch = 0; branch < branches; ++branch) sums[branch] = run.sums[branch * Length + i];
    return tail_(sums, ds, exists);
  }

  /// One run of an output that is a matrix.
  template <int Abreast, class E, int Length, class Edges>
    requires E::is_matrix
  WAVETILE_DEVICE static void put(const E& e, const Vector<Length>& run,
                                  Array<Value, Length>& values, Array<float, Length>& /*by_column*/,
                                  const Edges& edges) {
    const Work& work = edges.work;
    const Index column = work.column + run.column;
    const Index row =
        stored_row<DeviceMemory>(e, work.row + (E::scatters ? edges.nearest_row(run) : run.row));
    const bool is_kept = !E::scatters || row >= 0;
    if constexpr (E::block > 0) {
      static_assert(Abreast * Length % E::block == 0);
      std::uint32_t amax = 0;
      WAVETILE_UNROLL
      for (int i = 0; i < Length; ++i)
        amax = edges.holds(run, i) ? max(amax, magnitude_bits(values[i])) : amax;
      const auto scale = BlockQuantizer<E>::template divide<Length>(
          [&](int i) WAVETILE_INLINE_LAMBDA -> float& { return values[i]; },
          Wave::max(amax, E::block / Length), e.rule);
      if (is_kept && run.column % E::block == 0 && edges.holds(run, 0))
        store_element<DeviceMemory>(e.scale_at(work.batch, row, column), 0, scale);
    }
    if (is_kept) store(e, e.offset(work.batch, row, column), run, values, edges);
  }

  /// The same for sums. `by_column` collects those of columns.
  template <int Abreast, class E, int Length, class Edges>
    requires(!E::is_matrix)
  WAVETILE_DEVICE static void put([[maybe_unused]] const E& e, const Vector<Length>& run,
                                  Array<float, Length>& values, Array<float, Length>& by_column,
                                  const Edges& edges) {
    float of_row = 0;
    WAVETILE_UNROLL
    for (int i = 0; i < Length; ++i)
      (E::sums_columns ? by_column[i] : of_row) += edges.holds(run, i) ? values[i] : 0;
    if constexpr (!E::sums_columns) {
      const Work& work = edges.work;
      of_row = Wave::sum(of_row, summed_band / Length);
      if (run.column % summed_band == 0 && edges.holds(run, 0)) {
        DeviceMemory::store(e.partial_sum(work.batch, work.row + run.row, work.column + run.column),
                            of_row);
      }
    }
  }

  template <class E, int Length, class Edges>
  WAVETILE_DEVICE static void store(const E& e, Index first, const Vector<Length>& run,
                                    const Array<Value, Length>& values, const Edges& edges) {
    using T = typename E::Element;
    constexpr bool is_row_major = E::layout == Layout::row_major;
    if constexpr (Edges::may_be_whole && is_row_major && Length > 1) {
      if (edges.is_whole()) {
        if (edges.holds(run, 0))
          store_words<Length * bits_of<T> / 8>(element_address(e.data, first), pack<T>(values));
        return;
      }
    }
    WAVETILE_UNROLL
    for (int i = 0; i < Length; ++i) {
      if (!edges.holds(run, i)) continue;
      store_element<DeviceMemory>(e.data, first + (is_row_major ? i : i * e.ld),
                                  narrowed<T>(values[i]));
    }
  }

  /// Only FP6 and FP4 may end inside a dword.
  template <int Bytes, class Words>
  WAVETILE_DEVICE static void store_words(void* address, const Words& words) {
    if constexpr (Bytes % 4 == 0) {
      DeviceMemory::store(address, words);
    } else {
      using Part = std::conditional_t<Bytes % 2 == 0, std::uint16_t, std::uint8_t>;
      constexpr int bits = 8 * bytes_of<Part>;
      WAVETILE_UNROLL
      for (int i = 0; i < Bytes / bytes_of<Part>; ++i) {
        DeviceMemory::store(static_cast<Part*>(address) + i,
                            static_cast<Part>(bits_at(words, i * bits, bits)));
      }
    }
  }

  /// The sums of the wave's band of rows, whose first lanes hold its first row in `run`.
  template <int Abreast, class E, int Length, class Edges>
  WAVETILE_DEVICE static void put_band([[maybe_unused]] const E& e,
                                       [[maybe_unused]] const Vector<Length>& run,
                                       [[maybe_unused]] const Array<float, Length>& by_column,
                                       [[maybe_unused]] const Edges& edges) {
    if constexpr (std::is_same_v<E, SummedResults<Broadcast::per_column>>) {
      const Work& work = edges.work;
      const Index row = work.row + run.row;
      const bool stores =
          Wave::lane() < Abreast && row < work.rows.end && row + summed_band > work.rows.begin;
      WAVETILE_UNROLL
      for (int i = 0; i < Length; ++i) {
        const float sum = Wave::sum(by_column[i], Wave::size, Abreast);
        if (stores && static_cast<int>(run.column) + i < edges.columns)
          DeviceMemory::store(e.partial_sum(work.batch, row, work.column + run.column + i), sum);
      }
    }
  }

  const Problem& problem_;
  Tail<Problem, Op> tail_;
};

}  // namespace wavetile::detail
