// How a consumer multiplies one stage of doubles. wgmma has none, so each warp takes its rows with
// mma.sync, which leaves the sums in the same layout.
#pragma once

#include <wavetile/sm90/warp/config.hpp>
#include <wavetile/sm90/warp/fragment.hpp>

namespace wavetile::detail::sm90 {

template <class C>
class DmmaTile {
  /// A lane's two neighbours along K, of one row.
  using Pair = Packed<double, 2>;

 public:
  static constexpr bool releases_late = false;
  static constexpr bool has_plain_reads = true;
  struct Memory {};

  // The four lanes of a row take the pairs 0, 2, 5 and 7 of each eight, and then the others. In
  // either layout the swizzle then keeps all reads in different banks.
  WAVETILE_DEVICE DmmaTile(const Stages<C>& stages, const StageScales<C>& /*scales*/,
                           Memory& /*memory*/, int consumer, int warp)
      : stages_(stages),
        row_(C::first_row_of(consumer) + warp * rows_per_warp + lane_row()),
        column_(C::first_column_of(consumer) + lane_row()),
        k_(2 * (0x7520 >> lane_id() % 4 * 4 & 7)) {}

  template <class Release, class Acquire>
  WAVETILE_DEVICE void multiply(typename C::Accumulators& sums, std::uint32_t slot, Release release,
                                Acquire acquire) const {
    WAVETILE_UNROLL
    for (int half = 0; half < C::tile_k / 8; ++half) {
      const int k = k_ ^ half % 2 * 2;
      Array<Pair, 2 * C::row_blocks> a;
      WAVETILE_UNROLL
      for (int i = 0; i < 2 * C::row_blocks; ++i) {
        a[i] = read<C::A::major>(stages_.a[slot], row_, i / 2 * block_rows + i % 2 * 8, k,
                                 half / 2 * 16);
      }
      WAVETILE_UNROLL
      for (int column = 0; column < C::consumer_n; column += 8) {
        const Pair b = read<C::B::major>(stages_.b[slot], column_, column, k, half / 2 * 16);
        WAVETILE_UNROLL
        for (int block = 0; block < C::row_blocks; ++block)
          add_product(&sums[block][column / 2], a[2 * block], a[2 * block + 1], b);
      }
    }
    fence_async_proxy();
    release();
    acquire();
  }

  WAVETILE_DEVICE static void finish(typename C::Accumulators& /*sums*/) {}

 private:
  template <Major M, class Tile>
  WAVETILE_DEVICE static Pair read(const Tile& tile, int row, int row_step, int k, int k_step) {
    if constexpr (M == Major::k) {
      return tile.template at<Pair>(row, k, row_step, k_step);
    } else {
      return {{{tile.at(k, row, k_step, row_step), tile.at(k + 1, row, k_step, row_step)}}};
    }
  }

  /// 16 x 8 x 8.
  // NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes them
  WAVETILE_DEVICE static void add_product(double* sums, const Pair& upper, const Pair& lower,
                                          const Pair& b) {
    asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
        "{%8, %9}, {%0, %1, %2, %3};"
        : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
        : "d"(upper[0]), "d"(lower[0]), "d"(upper[1]), "d"(lower[1]), "d"(b[0]), "d"(b[1]));
  }

  const Stages<C>& stages_;
  int row_;
  int column_;
  int k_;
};

}  // namespace wavetile::detail::sm90
