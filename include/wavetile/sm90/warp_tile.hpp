// How a consumer multiplies one stage: on the tensor cores, unless it is exact fp32.
#pragma once

#include <type_traits>
#include <wavetile/sm90/config.hpp>
#include <wavetile/sm90/ffma_tile.hpp>
#include <wavetile/sm90/step_scales.hpp>
#include <wavetile/sm90/wgmma.hpp>
#include <wavetile/sm90/widen.hpp>

namespace wavetile::detail::sm90 {

/// wgmma adds straight to the sums.
template <class C>
class WgmmaTile {
  using A = typename C::A;
  using B = typename C::B;

 public:
  /// Stages that may still be read after `multiply` and `wait_for_earlier` return.
  static constexpr int stages_in_flight = 1;
  /// Lanes of a warp that say when a stage is free.
  static constexpr int releasing_lanes = 1;
  /// What each warp needs of shared memory.
  struct WarpMemory {};

  WAVETILE_DEVICE WgmmaTile(const ParametersOf<C>& /*parameters*/, WarpMemory& /*memory*/,
                            int consumer, int /*warp*/)
      : row_(C::first_row_of(consumer)), column_(C::first_column_of(consumer)) {}

  WAVETILE_DEVICE static void begin(const Work& /*work*/, Origin /*part*/) {}
  WAVETILE_DEVICE static void begin_step() {}

  WAVETILE_DEVICE void multiply(typename C::Accumulators& sums, const typename C::TileA& tile_a,
                                const typename C::TileB& tile_b) const {
    const Descriptor<A::major, typename C::TileA> a(tile_a, row_);
    const Descriptor<B::major, typename C::TileB> b(tile_b, column_);
    pin_all(sums);
    wgmma_fence();
    WAVETILE_UNROLL
    for (int k = 0; k < C::tile_k; k += wgmma_k<typename A::Element>) {
      WAVETILE_UNROLL
      for (int block = 0; block < C::row_blocks; ++block) {
        wgmma<C::consumer_n, true, typename A::Element, typename B::Element, A::major, B::major>(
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

/// wgmma sums a short run of K into scratch registers, which the consumer then scales and adds up
/// in fp32. That applies block scales, and rescues the sums from the 14 bits of the FP8 unit.
template <class C>
class PromotingTile {
  using A = typename C::A;
  using B = typename C::B;
  using TB = typename B::Element;
  using TA = std::conditional_t<C::widens_a, TB, typename A::Element>;

  static constexpr bool scales_rows = A::scaling != Scaling::none && !C::folds_a_scales;
  static constexpr bool scales_columns = B::scaling != Scaling::none;
  static constexpr int run_k =
      C::tile_k <= C::promotion_depth ? C::tile_k : power_of_two_in(C::tile_k, C::promotion_depth);
  /// The scratch registers and a consumer's sums together are at most 192.
  static constexpr int width = C::consumer_n == 192 && !scales_columns ? 192
                               : C::consumer_n % 128 == 0              ? 128
                                                                       : 64;

  static constexpr int instructions = run_k / wgmma_k<TB>;
  /// The weights of one batch are widened while the previous one is multiplied.
  static constexpr int batch = C::widens_a ? power_of_two_in(instructions, 4) : instructions;

  using OperandA = std::conditional_t<C::widens_a, RegistersOfA, std::uint64_t>;
  using Scratch = Array<float, width / 2>;
  using Rows = RowScales<C>;
  using Columns = ColumnScales<C, width>;

 public:
  static constexpr int stages_in_flight = 0;
  static constexpr int releasing_lanes = C::widens_a ? warp_size : 1;
  struct WarpMemory {};

  WAVETILE_DEVICE PromotingTile(const ParametersOf<C>& parameters, WarpMemory& /*memory*/,
                                int consumer, int warp)
      : rows_(parameters.a_scales, warp),
        columns_(parameters.b_scales),
        row_(C::first_row_of(consumer) + (C::widens_a ? warp * rows_per_warp : 0)),
        column_(C::first_column_of(consumer)) {}

  WAVETILE_DEVICE void begin(const Work& work, Origin part) {
    rows_.begin(work, part.row);
    columns_.begin(work, part.column);
  }

  /// Before the wait for the stage, past which ptxas cannot put off the loads.
  WAVETILE_DEVICE void begin_step() {
    rows_.advance();
    columns_.advance();
  }

  WAVETILE_DEVICE void multiply(typename C::Accumulators& sums, const typename C::TileA& tile_a,
                                const typename C::TileB& tile_b) {
    constexpr int parts = C::consumer_n / width;
    WAVETILE_UNROLL
    for (int k = 0; k < C::tile_k; k += run_k) {
      WAVETILE_UNROLL
      for (int index = 0; index < C::row_blocks * parts; ++index) {
        const int block = index / parts;
        const int first = index % parts * width;
        start_run(tile_a, tile_b, block, first, k);
        promote(&sums[block][first / 2], block, first, k);
      }
    }
  }

  WAVETILE_DEVICE static void wait_for_earlier() {}
  WAVETILE_DEVICE static void finish(typename C::Accumulators& /*sums*/) {}

 private:
  WAVETILE_DEVICE void start_run(const typename C::TileA& tile_a, const typename C::TileB& tile_b,
                                 int block, int first_column, int first_k) {
    const Descriptor<B::major, typename C::TileB> b(tile_b, column_);
    pin(scratch_);
    static_for<instructions / batch>([&](auto turn) {
      constexpr int first = decltype(turn)::value * batch;
      Array<OperandA, batch> a;
      WAVETILE_UNROLL
      for (int i = 0; i < batch; ++i)
        a[i] = operand_a(tile_a, block, first_k + (first + i) * wgmma_k<TB>);
      if constexpr (C::widens_a) {
        WAVETILE_UNROLL
        for (int i = 0; i < batch; ++i) pin(a[i]);
      }
      wgmma_fence();
      static_for<batch>([&](auto i) {
        constexpr int index = first + decltype(i)::value;
        wgmma<width, (index > 0), TA, TB, A::major, B::major>(
            scratch_, a[i.value], b.at(first_column, first_k + index * wgmma_k<TB>));
      });
    });
    wgmma_commit();
  }

  [[nodiscard]] WAVETILE_DEVICE OperandA operand_a(const typename C::TileA& tile, int block,
                                                   int k) const {
    if constexpr (C::widens_a) {
      const Array<float, 2> scales = C::folds_a_scales ? rows_.at(block, k) : Array<float, 2>{1, 1};
      return widen_rows<A, TB>(tile, row_ + block * block_rows, k, scales);
    } else {
      return Descriptor<A::major, typename C::TileA>(tile, row_).at(block * block_rows, k);
    }
  }

  WAVETILE_DEVICE void promote(float* sums, int block, int first_column, int k) {
    constexpr bool varies_by_column = scales_columns && scale_rows(B::scaling) == 1;
    Array<float, 2> factors = scales_rows ? rows_.at(block, k) : Array<float, 2>{1, 1};
    if constexpr (!varies_by_column) {
      const float common = columns_.at(first_column, k);
      factors = {factors[0] * common, factors[1] * common};
    }
    wgmma_wait<0>();
    pin(scratch_);
    WAVETILE_UNROLL
    for (int i = 0; i < width / 2; i += 4) {
      WAVETILE_UNROLL
      for (int odd = 0; odd < 2; ++odd) {
        const float own = varies_by_column ? columns_.at(first_column + 2 * i + odd, k) : 1.0F;
        sums[i + odd] += factors[0] * own * scratch_[i + odd];
        sums[i + odd + 2] += factors[1] * own * scratch_[i + odd + 2];
      }
    }
  }

  Scratch scratch_{};
  Rows rows_;
  Columns columns_;
  int row_;
  int column_;
};

template <class C>
using WarpTile =
    std::conditional_t<C::uses_ffma, FfmaTile<C>,
                       std::conditional_t<C::has_promotion, PromotingTile<C>, WgmmaTile<C>>>;

}  // namespace wavetile::detail::sm90
