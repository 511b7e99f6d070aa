// The epilogue for an E of doubles. Each lane hands its pairs of neighbours to the store
// that gfx9 and the reduction of a split use.
#pragma once

#include <wavetile/epilogue/store.hpp>
#include <wavetile/sm90/epilogue/branches.hpp>
#include <wavetile/sm90/epilogue/d_subtiles.hpp>
#include <wavetile/sm90/epilogue/store.hpp>

namespace wavetile::detail::sm90 {

template <class C, class Op>
class VectorEpilogue {
  using Problem = typename C::Operands;
  using Pair = SumVector<2, C::branches, typename C::Sum>;
  /// The pairs whose Ds are loaded together.
  static constexpr int at_once = Problem::d_count > 1 ? 2 : 4;

  /// Pairs are stored whole where E is aligned, and no D has to be.
  struct Edges : RaggedEdges {
    static constexpr bool may_be_whole = Problem::d_count == 0;

    bool has_whole_pairs;

    [[nodiscard]] WAVETILE_DEVICE bool is_whole() const { return has_whole_pairs; }
  };

 public:
  WAVETILE_DEVICE VectorEpilogue(const ParametersOf<C>& parameters, const Op& op,
                                 DSubtiles<C>& /*subtiles*/, Ring<C::d_slots>& /*ring*/,
                                 typename Stores<C>::Buffers& /*buffers*/, int /*consumer*/,
                                 int warp)
      : problem_(parameters.given),
        store_(parameters.given, op),
        row_(warp * rows_per_warp + lane_row()) {}

  WAVETILE_DEVICE void write(const typename C::Accumulators& sums, const Work& work, Origin part) {
    const Edges edges = edges_of(work);
    // A team may leave a block with no tile.
    if (edges.rows <= 0 || edges.columns <= 0) return;
    const auto row = static_cast<unsigned>(part.row - work.row) + row_;
    const auto column = static_cast<unsigned>(part.column - work.column) + lane_column();
    WAVETILE_UNROLL
    for (int half = 0; half < 2 * C::result_blocks; ++half) {
      WAVETILE_UNROLL
      for (int first = 0; first < C::consumer_result_n / 8; first += at_once) {
        Array<Pair, at_once> pairs;
        WAVETILE_UNROLL
        for (int i = 0; i < at_once; ++i) {
          pairs[i].row = row + half / 2 * block_rows + half % 2 * 8;
          pairs[i].column = column + 8 * (first + i);
          WAVETILE_UNROLL
          for (int sum = 0; sum < 2 * C::branches; ++sum) {
            pairs[i].sums[sum] =
                sums_of<C>(sums, half / 2, sum / 2)[4 * (first + i) + half % 2 * 2 + sum % 2];
          }
        }
        store_.write(pairs, edges);
      }
    }
    __syncwarp();
  }

  WAVETILE_DEVICE static void flush() {}
  WAVETILE_DEVICE static void discard_ds() {}
  WAVETILE_DEVICE void drain() const { store_.finish(); }

 private:
  [[nodiscard]] WAVETILE_DEVICE Edges edges_of(const Work& work) const {
    const auto& e = get<0>(problem_.outputs);
    const auto low_bits = reinterpret_cast<std::uintptr_t>(e.data) / sizeof(*e.data) | e.ld |
                          e.batch_stride | work.columns.begin | work.columns.end;
    return {
        {work, static_cast<int>(min<Index>(max<Index>(work.rows.end - work.row, 0), C::result_m)),
         static_cast<int>(min<Index>(max<Index>(work.columns.end - work.column, 0), C::result_n))},
        low_bits % 2 == 0};
  }

  const Problem& problem_;
  VectorStore<Problem, Op> store_;
  unsigned row_;
};

}  // namespace wavetile::detail::sm90
