// How a consumer multiplies one stage of fp32: with exact FFMA.
#pragma once

#include <wavetile/sm90/warp/config.hpp>
#include <wavetile/sm90/warp/fragment.hpp>

namespace wavetile::detail::sm90 {

/// A warp has the same rows and columns as with wgmma, in strips of 16 x 32. Each lane has 4 x 4
/// of every strip, which needs the fewest reads. At the end the sums move to wgmma's layout, so
/// that the epilogue serves unchanged.
template <class C>
class FfmaTile {
  static constexpr int side = 4;
  static constexpr int strips = C::consumer_n / ffma_strip_columns;
  /// [row or column][k]
  using Square = Array<Packed<float, side>, side>;

 public:
  static constexpr bool releases_late = false;
  static constexpr bool has_plain_reads = true;
  using WarpStrip = SharedTile<float, rows_per_warp, ffma_strip_columns>;
  using Memory = Array<Array<WarpStrip, warps_per_group>, consumer_count>;

  // Lanes 1 or 2 apart read the same 16 bytes of B or of A, which halves the cost of each read.
  WAVETILE_DEVICE FfmaTile(const Stages<C>& stages, const StageScales<C>& /*scales*/,
                           Memory& memory, int consumer, int warp)
      : stages_(stages),
        strip_(memory[consumer][warp]),
        lane_row_(first_of<C::A::major>(lane_id() % 2 + lane_id() / 16 * 2)),
        lane_column_(first_of<C::B::major>(lane_id() / 2 % 8)),
        row_(C::first_row_of(consumer) + warp * rows_per_warp + lane_row_),
        column_(C::first_column_of(consumer) + lane_column_) {}

  template <class Release, class Acquire>
  WAVETILE_DEVICE void multiply(typename C::Accumulators& sums, std::uint32_t slot, Release release,
                                Acquire acquire) const {
#pragma unroll unroll
    for (int k = 0; k < C::tile_k; k += side) {
      Array<Square, C::row_blocks> a;
      WAVETILE_UNROLL
      for (int block = 0; block < C::row_blocks; ++block) {
        a[block] = read<C::A::major, row_spacing>(stages_.a[slot], row_, block * block_rows, k);
      }
      Array<Square, strips> b;
      WAVETILE_UNROLL
      for (int strip = 0; strip < strips; ++strip) {
        b[strip] = read<C::B::major, column_spacing>(stages_.b[slot], column_,
                                                     strip * ffma_strip_columns, k);
      }
      add_products(sums, a, b);
    }
    fence_async_proxy();
    release();
    acquire();
  }

  WAVETILE_DEVICE void finish(typename C::Accumulators& sums) {
    WAVETILE_UNROLL
    for (int index = 0; index < C::row_blocks * strips; ++index) {
      rearrange(&sums[index / strips][index % strips * side * side]);
    }
  }

 private:
  // A lane's rows are neighbours where one read brings them all. Otherwise those of neighbouring
  // lanes are, which the swizzle keeps in different banks.
  static constexpr int row_spacing = C::A::major == Major::k ? rows_per_warp / side : 1;
  static constexpr int column_spacing = C::B::major == Major::k ? ffma_strip_columns / side : 1;
  // Enough work in one iteration of the loop to cover the latency of its first reads.
  // ptxas would hoist all reads of the shallowest step, if no loop were left, and spill.
  static constexpr int unroll =
      C::tile_k == 2 * side ? 1 : max(2048 / (C::row_blocks * C::consumer_n * side), 1);

  template <Major M>
  WAVETILE_DEVICE static int first_of(int lane_group) {
    return M == Major::k ? lane_group : lane_group * side;
  }

  template <Major M, int Spacing, class Tile>
  WAVETILE_DEVICE static Square read(const Tile& tile, int row, int step, int k) {
    Square values;
    WAVETILE_UNROLL
    for (int i = 0; i < side; ++i) {
      if constexpr (M == Major::k) {
        values[i] = tile.template at<Packed<float, side>>(row, k, step + i * Spacing, 0);
      } else {
        const auto across = tile.template at<Packed<float, side>>(k, row, i, step);
        WAVETILE_UNROLL
        for (int j = 0; j < side; ++j) values[j][i] = across[j];
      }
    }
    return values;
  }

  // Each instruction should find one factor in the reuse cache, as the two banks of registers give
  // only one operand each a cycle. This order leaves ptxas the fewest conflicts.
  WAVETILE_DEVICE static void add_products(typename C::Accumulators& sums,
                                           const Array<Square, C::row_blocks>& a,
                                           const Array<Square, strips>& b) {
    constexpr int rows = C::row_blocks * side;
    constexpr int columns = strips * side;
    constexpr bool reuses_a = C::B::major == Major::k;
    constexpr int run = reuses_a ? columns : rows;
    WAVETILE_UNROLL
    for (int k = 0; k < side; ++k) {
      WAVETILE_UNROLL
      for (int index = 0; index < rows * columns; ++index) {
        const int reused = index / run;
        const int other = reused % 2 == 0 ? index % run : run - 1 - index % run;
        const int i = reuses_a ? reused : other;
        const int j = reuses_a ? other : reused;
        float& sum = sums[i / side][(j / side * side + i % side) * side + j % side];
        sum = fmaf(a[i / side][i % side][k], b[j / side][j % side][k], sum);
      }
    }
  }

  WAVETILE_DEVICE void rearrange(float* sums) {
    constexpr int run = column_spacing == 1 ? side : 1;
    // Stored in their own order, the sums would each have to lie in the same bank as B's factor.
    constexpr int swap = run > 1 ? 1 : 0;
    __syncwarp();
    WAVETILE_UNROLL
    for (int i = 0; i < side; ++i) {
      WAVETILE_UNROLL
      for (int j = 0; j < side; j += run) {
        Packed<float, run> values;
        WAVETILE_UNROLL
        for (int next = 0; next < run; ++next) values[next ^ swap] = sums[i * side + j + next];
        strip_.template at<Packed<float, run>>(lane_row_, lane_column_, i * row_spacing,
                                               j * column_spacing) = values;
      }
    }
    __syncwarp();
    WAVETILE_UNROLL
    for (int half = 0; half < ffma_strip_columns / fragment_columns; ++half) {
      const Fragment values = load_fragment<true>(strip_, 0, half * fragment_columns);
      WAVETILE_UNROLL
      for (int i = 0; i < fragment_size; ++i) sums[half * fragment_size + i] = values[i ^ swap];
    }
  }

  const Stages<C>& stages_;
  WarpStrip& strip_;
  int lane_row_;
  int lane_column_;
  int row_;
  int column_;
};

}  // namespace wavetile::detail::sm90
