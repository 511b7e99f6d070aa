// How a consumer multiplies one stage of fp32: with exact FFMA.
#pragma once

#include <wavetile/sm90/config.hpp>

namespace wavetile::detail::sm90 {

/// Leaves its sums in wgmma's layout, so that the ring and the epilogue serve it unchanged. Until
/// then lanes that read the same part of B are neighbours, which halves the cost of those reads.
template <class C>
class FfmaTile {
 public:
  static constexpr int stages_in_flight = 0;
  static constexpr int releasing_lanes = warp_size;

  WAVETILE_DEVICE FfmaTile(const ParametersOf<C>& /*parameters*/, int consumer, int warp)
      : row_(C::first_row_of(consumer) + warp * rows_per_warp + lane_id() % 8),
        column_(C::first_column_of(consumer) + lane_id() / 8 * 2) {}

  WAVETILE_DEVICE static void begin(Origin /*part*/) {}
  WAVETILE_DEVICE static void begin_step() {}

  WAVETILE_DEVICE void multiply(typename C::Accumulators& sums, const typename C::TileA& tile_a,
                                const typename C::TileB& tile_b) const {
#pragma unroll unrolled_turns
    for (int k = 0; k < C::tile_k; k += depth) {
      Array<Depthwise, 2 * C::row_blocks> a;
      WAVETILE_UNROLL
      for (int i = 0; i < 2 * C::row_blocks; ++i) {
        a[i] = read<C::A::major, 1>(tile_a, row_, i / 2 * block_rows + i % 2 * 8, k)[0];
      }
      WAVETILE_UNROLL
      for (int pair = 0; pair < C::consumer_n / 8; ++pair) {
        add_products(sums, pair, a, read<C::B::major, 2>(tile_b, column_, pair * 8, k));
      }
    }
  }

  WAVETILE_DEVICE static void wait_for_earlier() {}

  WAVETILE_DEVICE static void finish(typename C::Accumulators& sums) {
    const int source = lane_id() % 4 * 8 + lane_id() / 4;
    WAVETILE_UNROLL
    for (int i = 0; i < sum_count; ++i) {
      float& sum = sums[i / (C::consumer_n / 2)][i % (C::consumer_n / 2)];
      sum = __shfl_sync(0xffffffff, sum, source);
    }
  }

 private:
  static constexpr int depth = chunk_bytes / bytes_of<float>;
  static constexpr int sum_count = C::row_blocks * C::consumer_n / 2;
  // Enough work in one turn of the loop to cover the latency of its reads.
  static constexpr int unrolled_turns = 1024 / (sum_count * depth);
  using Depthwise = Packed<float, depth>;

  /// `Count` neighbouring rows from `row + step`, each `depth` deep, read along the tile's lines.
  template <Major M, int Count, class Tile>
  WAVETILE_DEVICE static Array<Depthwise, Count> read(const Tile& tile, int row, int step, int k) {
    Array<Depthwise, Count> values;
    if constexpr (M == Major::k) {
      WAVETILE_UNROLL
      for (int i = 0; i < Count; ++i) values[i] = tile.template at<Depthwise>(row, k, step + i, 0);
    } else {
      WAVETILE_UNROLL
      for (int d = 0; d < depth; ++d) {
        const auto across = tile.template at<Packed<float, Count>>(k, row, d, step);
        WAVETILE_UNROLL
        for (int i = 0; i < Count; ++i) values[i][d] = across[i];
      }
    }
    return values;
  }

  WAVETILE_DEVICE static void add_products(typename C::Accumulators& sums, int pair,
                                           const Array<Depthwise, 2 * C::row_blocks>& a,
                                           const Array<Depthwise, 2>& b) {
    WAVETILE_UNROLL
    for (int d = 0; d < depth; ++d) {
      WAVETILE_UNROLL
      for (int i = 0; i < 4 * C::row_blocks; ++i) {
        float& sum = sums[i / 4][4 * pair + i % 4];
        sum = fmaf(a[i / 2][d], b[i % 2][d], sum);
      }
    }
  }

  int row_;
  int column_;
};

}  // namespace wavetile::detail::sm90
