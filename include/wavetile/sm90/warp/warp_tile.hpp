// How a consumer multiplies one stage: on the tensor cores, unless it is exact fp32.
#pragma once

#include <type_traits>
#include <wavetile/sm90/warp/config.hpp>
#include <wavetile/sm90/warp/dmma_tile.hpp>
#include <wavetile/sm90/warp/ffma_tile.hpp>
#include <wavetile/sm90/warp/narrowing_tile.hpp>
#include <wavetile/sm90/warp/promoting_tile.hpp>
#include <wavetile/sm90/warp/wgmma.hpp>
#include <wavetile/sm90/warp/widen.hpp>

namespace wavetile::detail::sm90 {

template <class Sum, int Blocks, int Count>
WAVETILE_DEVICE void pin_all(Array<Array<Sum, Count>, Blocks>& sums) {
  WAVETILE_UNROLL
  for (int block = 0; block < Blocks; ++block) pin(sums[block]);
}

/// wgmma adds straight to the sums.
template <class C>
class WgmmaTile {
  using A = typename C::A;
  using B = typename C::B;
  using Instruction =
      Wgmma<C::consumer_n, typename A::Element, typename B::Element, A::major, B::major>;
  static_assert(concepts::Instruction<Instruction>);

 public:
  /// Whether `release` in `multiply` stands for the step before, and not for this one.
  static constexpr bool releases_late = true;
  /// Whether lanes read a stage themselves, and not only through wgmma.
  static constexpr bool has_plain_reads = false;
  /// What the consumers need of shared memory for themselves.
  struct Memory {};

  WAVETILE_DEVICE WgmmaTile(const Stages<C>& stages, const StageScales<C>& /*scales*/,
                            Memory& /*memory*/, int consumer, int /*warp*/)
      : a_(stages.a, C::first_row_of(consumer)), b_(stages.b, C::first_column_of(consumer)) {}

  /// Calls `release` for a stage that it has read, and then `acquire` for the next.
  template <class Release, class Acquire>
  WAVETILE_DEVICE void multiply(typename C::Accumulators& sums, std::uint32_t slot, Release release,
                                Acquire acquire) const {
    pin_all(sums);
    wgmma_fence();
    WAVETILE_UNROLL
    for (int k = 0; k < C::tile_k; k += Instruction::k) {
      WAVETILE_UNROLL
      for (int block = 0; block < C::row_blocks; ++block) {
        Instruction::multiply(sums[block], a_.at(slot, block * block_rows, k), b_.at(slot, 0, k));
      }
    }
    wgmma_commit();
    wgmma_wait<1>();
    release();
    acquire();
  }

  WAVETILE_DEVICE static void finish(typename C::Accumulators& sums) {
    wgmma_wait<0>();
    pin_all(sums);
  }

 private:
  Descriptor<A::major, typename C::TileA> a_;
  Descriptor<B::major, typename C::TileB> b_;
};

/// The same for narrow weights. Some are widened while those before them are multiplied.
template <class C>
class WideningTile {
  using B = typename C::B;
  using Wide = typename B::Element;
  using Instruction = Wgmma<C::consumer_n, Wide, Wide, Major::k, B::major, RegistersOfA>;
  /// The blocks take turns, so that no wgmma waits for the sums of the one before.
  static constexpr int blocks = C::row_blocks;
  static constexpr int instructions = blocks * C::tile_k / Instruction::k;
  static constexpr int half = instructions / 2;
  /// Wide ones are spread among the widening. Narrow ones take less time than their fences.
  static constexpr int batch = C::consumer_n >= 128              ? 1
                               : C::consumer_n == 64 && half > 4 ? 2
                                                                 : min(half, 8);
  /// A gated step of 256 with its MX scales is more than the registers hold, and is read by halves.
  static constexpr int read_at_once =
      C::use_of_a_scales == ScaleUse::folded && instructions > 16 ? half : instructions;
  static_assert(C::result_blocks == 1 && C::consumer_n == C::tile_n);

 public:
  static constexpr bool releases_late = true;
  static constexpr bool has_plain_reads = true;
  using Memory = PairTableOf<C>;

  WAVETILE_DEVICE WideningTile(const Stages<C>& stages, const StageScales<C>& scales, Memory& table,
                               int consumer, int warp)
      : stages_(stages),
        scales_(scales),
        table_(table),
        b_(stages.b, 0),
        row_(C::first_row_of(consumer) + warp * rows_per_warp) {}

  template <class Release, class Acquire>
  WAVETILE_DEVICE void multiply(typename C::Accumulators& sums, std::uint32_t slot, Release release,
                                Acquire acquire) const {
    Array<NarrowRows<C>, instructions> narrow;
    const auto read_from = [&](int first) {
      WAVETILE_UNROLL
      for (int i = first; i < first + read_at_once; ++i) {
        narrow[i] = {stages_.a[slot],
                     scales_,
                     slot,
                     row_ + i % blocks * C::block_step,
                     i / blocks * Instruction::k,
                     table_};
      }
    };
    read_from(0);
    WAVETILE_UNROLL
    for (int first = 0; first < instructions; first += batch) {
      if (read_at_once < instructions && first == half) read_from(half);
      Array<RegistersOfA, batch> a;
      WAVETILE_UNROLL
      for (int i = 0; i < batch; ++i) a[i] = narrow[first + i].widened();
      WAVETILE_UNROLL
      for (int i = 0; i < batch; ++i) pin(a[i]);
      pin_all(sums);
      wgmma_fence();
      WAVETILE_UNROLL
      for (int i = 0; i < batch; ++i) {
        Instruction::multiply(sums[(first + i) % blocks], a[i],
                              b_.at(slot, 0, (first + i) / blocks * Instruction::k));
      }
      // With more than two groups in one iteration of the loop, ptxas would serialise them.
      if ((first + batch) % half != 0) continue;
      wgmma_commit();
      wgmma_wait<1>();
      if (first < half) release();
    }
    acquire();
  }

  WAVETILE_DEVICE static void finish(typename C::Accumulators& sums) {
    wgmma_wait<0>();
    pin_all(sums);
  }

 private:
  const Stages<C>& stages_;
  const StageScales<C>& scales_;
  const Memory& table_;
  Descriptor<B::major, typename C::TileB> b_;
  int row_;
};

template <class C>
using WarpTile = std::conditional_t<
    C::uses_ffma || C::uses_dmma, std::conditional_t<C::uses_dmma, DmmaTile<C>, FfmaTile<C>>,
    std::conditional_t<
        C::has_promotion, PromotingTile<C>,
        std::conditional_t<
            C::widens_a, std::conditional_t<C::narrows, NarrowingWideningTile<C>, WideningTile<C>>,
            std::conditional_t<C::narrows, NarrowingTile<C>, WgmmaTile<C>>>>>;

}  // namespace wavetile::detail::sm90
