// How a consumer multiplies one stage whose sums cannot stay in the tensor cores.
#pragma once

#include <type_traits>
#include <wavetile/sm90/warp/config.hpp>
#include <wavetile/sm90/warp/wgmma.hpp>
#include <wavetile/sm90/warp/widen.hpp>

namespace wavetile::detail::sm90 {

/// wgmma sums a short run of K into scratch registers, which the consumer then scales and adds up
/// in fp32. That applies block scales, and rescues the sums from the 14 bits of the FP8 unit.
template <class C>
class PromotingTile {
  using A = typename C::A;
  using B = typename C::B;
  using TB = typename B::Element;
  using TA = std::conditional_t<C::widens_a, std::conditional_t<bytes_of<TB> == 1, e4m3, TB>,
                                typename A::Element>;

  static constexpr bool has_scales = A::scaling != Scaling::none || B::scaling != Scaling::none;
  static constexpr bool varies_by_column =
      B::scaling != Scaling::none && scale_rows(B::scaling) == 1;
  static constexpr int run_k =
      C::tile_k <= C::promotion_depth ? C::tile_k : power_of_two_in(C::tile_k, C::promotion_depth);
  /// The scratch registers and a consumer's sums together are at most 192.
  static constexpr int width = C::consumer_n <= 192 && !varies_by_column
                                   ? C::consumer_n
                                   : power_of_two_in(C::consumer_n, 128);
  /// The columns that are sure to lie in one square block of scales.
  static constexpr int span = power_of_two_in(width, 128 / C::branches_b);

  static constexpr int instructions = run_k / wgmma_k<TB>;
  static constexpr bool widens_to_fp8 = C::widens_a && bytes_of<TB> == 1;
  /// The weights of one batch are widened while the previous one is multiplied.
  static constexpr int batch = widens_to_fp8 && width >= 64 ? 1
                               : C::widens_a                ? power_of_two_in(instructions, 4)
                                                            : instructions;

  using OperandA = std::conditional_t<C::widens_a, RegistersOfA, std::uint64_t>;
  using Instruction = Wgmma<width, TA, TB, A::major, B::major, OperandA>;
  /// For each span, and each of the lane's two rows.
  using Factors = Array<Array<float, 2>, width / span>;

  /// The first row, column and k of one run, within the consumer's part of a stage.
  struct Interval {
    std::uint32_t slot;
    int row;
    int column;
    int k;
  };

 public:
  static constexpr bool releases_late = true;
  static constexpr bool has_plain_reads = C::widens_a || has_scales;
  struct Memory {};

  WAVETILE_DEVICE PromotingTile(const Stages<C>& stages, const StageScales<C>& scales,
                                Memory& /*memory*/, int consumer, int warp)
      : stages_(stages),
        scales_(scales),
        a_(stages.a, C::first_row_of(consumer)),
        b_(stages.b, C::first_column_of(consumer)),
        row_(C::first_row_of(consumer) + warp * rows_per_warp),
        column_(C::first_column_of(consumer)) {}

  /// The other consumer's run hides only what little lies between one run and the next. All else
  /// is done while this consumer's own is under way.
  template <class Release, class Acquire>
  WAVETILE_DEVICE void multiply(typename C::Accumulators& sums, std::uint32_t slot, Release release,
                                Acquire acquire) {
    constexpr int parts = C::consumer_n / width;
    constexpr int runs = C::tile_k / run_k * C::row_blocks * parts;
    WAVETILE_UNROLL
    for (int index = 0; index < runs; ++index) {
      const int block = index / parts % C::row_blocks;
      const Interval run{slot, block * C::block_step, index % parts * width,
                         index / parts / C::row_blocks * run_k};
      start(run);
      if (index == 0) release();
      if (index == runs - 1) acquire();
      // Only now, or ptxas would read the scales between two wgmmas, and wait for them there.
      promote(&sums[block][run.column / 2], factors_of(run), run);
    }
  }

  WAVETILE_DEVICE static void finish(typename C::Accumulators& /*sums*/) {}

 private:
  WAVETILE_DEVICE void start(const Interval& run) {
    [[maybe_unused]] Array<NibbleRows<A>, instructions> nibbles;
    if constexpr (widens_to_fp8) {
      WAVETILE_UNROLL
      for (int i = 0; i < instructions; ++i)
        nibbles[i] = {stages_.a[run.slot], row_ + run.row, run.k + i * wgmma_k<TB>};
    }
    pin(scratch_);
    static_for<instructions / batch>([&](auto number) {
      constexpr int first = decltype(number)::value * batch;
      Array<OperandA, batch> a;
      WAVETILE_UNROLL
      for (int i = 0; i < batch; ++i)
        a[i] = operand_a(run, run.k + (first + i) * wgmma_k<TB>, nibbles[first + i]);
      if constexpr (C::widens_a) {
        WAVETILE_UNROLL
        for (int i = 0; i < batch; ++i) pin(a[i]);
      }
      wgmma_fence();
      static_for<batch>([&](auto i) {
        constexpr int index = first + decltype(i)::value;
        Instruction::template multiply<(index > 0)>(
            scratch_, a[i.value], b_.at(run.slot, run.column, run.k + index * wgmma_k<TB>));
      });
    });
    wgmma_commit();
  }

  [[nodiscard]] WAVETILE_DEVICE OperandA
  operand_a([[maybe_unused]] const Interval& run, [[maybe_unused]] int k,
            [[maybe_unused]] const NibbleRows<A>& nibbles) const {
    if constexpr (widens_to_fp8) {
      return nibbles.widened();
    } else if constexpr (C::widens_a) {
      return NarrowRows<C>(stages_.a[run.slot], scales_, run.slot, row_ + run.row, k).widened();
    } else {
      return a_.at(run.slot, run.row, k);
    }
  }

  /// Of the column that is `step` past the lane's first.
  [[nodiscard]] WAVETILE_DEVICE float column_scale(const Interval& run, int step) const {
    return static_cast<float>(scales_.b[run.slot].at(
        column_ + (varies_by_column ? lane_column() : 0), run.column + step, run.k));
  }

  [[nodiscard]] WAVETILE_DEVICE Factors factors_of(const Interval& run) const {
    Factors factors;
    WAVETILE_UNROLL
    for (int half = 0; half < 2; ++half) {
      const float by_row = C::folds_a_scales ? 1.0F
                                             : static_cast<float>(scales_.a[run.slot].at(
                                                   row_ + lane_row(), run.row + 8 * half, run.k));
      WAVETILE_UNROLL
      for (int i = 0; i < width / span; ++i) {
        factors[i][half] = by_row * (varies_by_column ? 1.0F : column_scale(run, i * span));
      }
    }
    return factors;
  }

  WAVETILE_DEVICE void promote(float* sums, const Factors& by_span, const Interval& run) {
    wgmma_wait<0>();
    pin(scratch_);
    WAVETILE_UNROLL
    for (int i = 0; i < width / 2; i += 4) {
      const Array<float, 2>& factors = by_span[2 * i / span];
      WAVETILE_UNROLL
      for (int odd = 0; odd < 2; ++odd) {
        const float own = varies_by_column ? column_scale(run, 2 * i + odd) : 1.0F;
        sums[i + odd] += factors[0] * own * scratch_[i + odd];
        sums[i + odd + 2] += factors[1] * own * scratch_[i + odd + 2];
      }
    }
  }

  const Stages<C>& stages_;
  const StageScales<C>& scales_;
  Descriptor<A::major, typename C::TileA> a_;
  Descriptor<B::major, typename C::TileB> b_;
  Array<float, width / 2> scratch_{};
  int row_;
  int column_;
};

}  // namespace wavetile::detail::sm90
