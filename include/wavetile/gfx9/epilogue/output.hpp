// Where a tile's sums go once a lane has them as vectors: to the epilogue, or to the workspace.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/epilogue/epilogue.hpp>
#include <wavetile/epilogue/recompute.hpp>
#include <wavetile/gfx9/epilogue/parameters.hpp>
#include <wavetile/gfx9/epilogue/tile_edges.hpp>

namespace wavetile::detail::gfx9 {

/// Hands an epilogue of the caller's own each batch of vectors, which lie in one row.
template <class C, class Own>
class FragmentWriter {
 public:
  WAVETILE_DEVICE FragmentWriter(const typename C::Problem& /*problem*/, const Own& own)
      : own_(own) {}

  template <int Abreast, int Length, int Count>
  WAVETILE_DEVICE void write(const Array<SumVector<Length, 1, typename C::Sum>, Count>& runs,
                             const TileEdges<C>& edges) const {
    if (!edges.exists(runs[0])) return;
    const Work& work = edges.work;
    RowFragment<Count * Length> fragment{
        work.batch, work.row + runs[0].row, work.column, edges.columns, {}, {}};
    WAVETILE_UNROLL
    for (int i = 0; i < Count * Length; ++i) {
      fragment.offsets[i] = static_cast<int>(runs[i / Length].column) + i % Length;
      fragment.sums[i] = static_cast<float>(runs[i / Length].sums[i % Length]);
    }
    own_.write(fragment);
  }

  WAVETILE_DEVICE static void finish() {}

 private:
  const Own& own_;
};

/// One tile of results.
template <class C, class Op>
class Output {
  using Problem = typename C::Problem;
  using Sum = typename C::Sum;
  template <int Length, int Count>
  using Runs = Array<SumVector<Length, C::branches, Sum>, Count>;

 public:
  static constexpr bool may_recompute =
      may_need_recomputing(Problem::traits, C::route, C::policy.math);

  WAVETILE_DEVICE Output(const Problem& problem, const Parameters<Problem>& parameters,
                         const Op& op, const Work& work, int rows, int columns)
      : problem_(problem),
        partial_sums_(parameters.partial_sums),
        edges_(work, rows, columns, parameters.is_output_aligned || work.is_partial()),
        epilogue_(problem, op) {}

  [[nodiscard]] WAVETILE_DEVICE bool has_wide_runs() const { return !edges_.wide.is_empty(); }
  [[nodiscard]] WAVETILE_DEVICE Columns loose_columns() const { return edges_.loose_columns(); }

  /// Whether the branches of a gated tile are its even and its odd columns.
  [[nodiscard]] WAVETILE_DEVICE bool pairs_neighbours() const {
    constexpr bool is_possible = may_pair_neighbours(Problem::traits.b);
    return is_possible && branching_of(problem_.b).pairs_neighbours;
  }

  /// Takes vectors, or single elements. `Abreast` is as for VectorStore.
  template <int Abreast = 1, int Length, int Count>
  WAVETILE_DEVICE void write(Runs<Length, Count> runs) {
    if constexpr (std::is_same_v<Sum, float>) correct(runs);
    if (Problem::can_split && edges_.work.is_partial()) {
      write_partial_sums(runs);
    } else {
      epilogue_.template write<Abreast>(runs, edges_);
    }
  }

  /// Called by all lanes, after the last `write`.
  WAVETILE_DEVICE void finish() const { epilogue_.finish(); }

 private:
  static constexpr float lost_factor =
      C::A::lost_factor * C::B::lost_factor * power_of_two(-C::route.excess_exponent());

  /// Makes up for what the route to the multiplier did to the sums.
  template <int Length, int Count>
  WAVETILE_DEVICE void correct(Runs<Length, Count>& runs) const {
    constexpr int per_run = Length * C::branches;
    const auto sum = [&](int i) WAVETILE_INLINE_LAMBDA -> float& {
      return runs[i / per_run].sums[i % per_run];
    };
    WAVETILE_UNROLL
    for (int i = 0; i < Count * per_run; ++i) sum(i) *= lost_factor;
    if constexpr (may_recompute) {
      const auto exists = [&](int i) WAVETILE_INLINE_LAMBDA {
        return edges_.holds(runs[i / per_run], i % Length);
      };
      const auto term = [&](int i, Index k) WAVETILE_INLINE_LAMBDA {
        unsigned row = 0;
        unsigned column = 0;
        WAVETILE_UNROLL
        for (int run = 0; run < Count; ++run) {
          row |= run == i / per_run ? runs[run].row : 0;
          column |= run == i / per_run ? runs[run].column + i % Length : 0;
        }
        return exact_term<DeviceMemory>(problem_.a, problem_.b, edges_.work.batch,
                                        i % per_run / Length, edges_.work.row + row,
                                        edges_.work.column + column, k);
      };
      recompute_non_finite<Count * per_run>(sum, exists, term, edges_.work.depth);
    }
  }

  template <int Length, int Count>
  WAVETILE_DEVICE void write_partial_sums(const Runs<Length, Count>& runs) const {
    Sum* const slot = partial_sums_.slot<Sum>(edges_.work.slot);
    WAVETILE_UNROLL
    for (int run = 0; run < Count; ++run) {
      if (!edges_.exists(runs[run])) continue;
      const auto sums = bit_cast<Array<Array<Sum, Length>, C::branches>>(runs[run].sums);
      const unsigned offset = runs[run].row * partial_sums_.columns + runs[run].column;
      WAVETILE_UNROLL
      for (int branch = 0; branch < C::branches; ++branch)
        global_store(slot + (branch * partial_sums_.branch_size() + offset), sums[branch]);
    }
  }

  const Problem& problem_;
  const PartialSums& partial_sums_;
  TileEdges<C> edges_;
  std::conditional_t<Problem::stores, VectorStore<Problem, Op>, FragmentWriter<C, Op>> epilogue_;
};

}  // namespace wavetile::detail::gfx9
