// How a consumer multiplies one stage: on the tensor cores, or for fp32 with exact FFMA.
#pragma once

#include <type_traits>
#include <wavetile/sm90/config.hpp>
#include <wavetile/sm90/wgmma.hpp>

namespace wavetile::detail::sm90 {

template <class C>
class WgmmaTile {
 public:
  /// Stages that may still be read after `multiply` and `wait_for_earlier` return.
  static constexpr int stages_in_flight = 1;
  /// Lanes of a warp that say when a stage is free.
  static constexpr int releasing_lanes = 1;

  WAVETILE_DEVICE WgmmaTile(int consumer, int /*warp*/)
      : row_(C::first_row_of(consumer)), column_(C::first_column_of(consumer)) {}

  WAVETILE_DEVICE void multiply(typename C::Accumulators& sums, const typename C::TileA& tile_a,
                                const typename C::TileB& tile_b) const {
    const Descriptor<C::A::major, typename C::TileA> a(tile_a, row_);
    const Descriptor<C::B::major, typename C::TileB> b(tile_b, column_);
    pin_all(sums);
    wgmma_fence();
    WAVETILE_UNROLL
    for (int k = 0; k < C::tile_k; k += wgmma_k) {
      WAVETILE_UNROLL
      for (int block = 0; block < C::row_blocks; ++block) {
        wgmma<C::consumer_n, typename C::Problem::Input, C::A::major, C::B::major>(
            sums[block], a.at(block * block_rows, k), b.at(0, k));
      }
    }
    wgmma_commit();
  }

  WAVETILE_DEVICE static void wait_for_earlier() { wgmma_wait<stages_in_flight>(); }

  WAVETILE_DEVICE static void finish(typename C::Accumulators& sums) {
    wgmma_wait<0>();
    pin_all(sums);
  }

 private:
  WAVETILE_DEVICE static void pin_all(typename C::Accumulators& sums) {
    WAVETILE_UNROLL
    for (int block = 0; block < C::row_blocks; ++block) pin(sums[block]);
  }

  int row_;
  int column_;
};

/// Leaves its sums in wgmma's layout, so that the ring and the epilogue serve it unchanged. Until
/// then lanes that read the same part of B are neighbours, which halves the cost of those reads.
template <class C>
class FfmaTile {
 public:
  static constexpr int stages_in_flight = 0;
  static constexpr int releasing_lanes = warp_size;

  WAVETILE_DEVICE FfmaTile(int consumer, int warp)
      : row_(C::first_row_of(consumer) + warp * rows_per_warp + lane_id() % 8),
        column_(C::first_column_of(consumer) + lane_id() / 8 * 2) {}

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

template <class C>
using WarpTile = std::conditional_t<std::is_same_v<typename C::Problem::Input, float>, FfmaTile<C>,
                                    WgmmaTile<C>>;

}  // namespace wavetile::detail::sm90
