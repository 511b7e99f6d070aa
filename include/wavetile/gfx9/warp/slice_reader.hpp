// How a tile's slices get from LDS into a wave's registers. `read` fetches one beside the
// multiplies of the one before, and `settle` makes it ready for its own, before the next barrier.
#pragma once

#include <type_traits>
#include <wavetile/gfx9/warp/lift.hpp>
#include <wavetile/gfx9/warp/warp_tile.hpp>

namespace wavetile::detail::gfx9 {

template <class C>
class PlainReader {
  using Wave = WarpTile<C>;
  using Slice = typename Wave::Slice;
  using Sums = typename C::Accumulators;

 public:
  static constexpr int ops = Wave::read_ops;

  WAVETILE_DEVICE static Slice read_first(Sums& /*sums*/, Stage stage, bool /*are_zeros*/) {
    return Wave::read(stage, 0, NoInterleave{});
  }

  template <class Interleave>
  WAVETILE_DEVICE static Slice read(Stage stage, int slice, const Interleave& interleave) {
    return Wave::read(stage, slice, interleave);
  }

  WAVETILE_DEVICE static void settle(Sums& /*sums*/, Slice& /*operands*/, Stage /*stage*/,
                                     int /*slice*/, bool /*exists*/) {}
  WAVETILE_DEVICE static void finish(Sums& /*sums*/) {}
  WAVETILE_DEVICE static void keep_order(Stage /*stage*/) {}
};

/// Lifts fp16 as it arrives. A slice that has misfits goes to the fp32 instruction instead, and so
/// does every slice where one row must not change the bits of another.
template <class C>
class LiftingReader {
  using Wave = MatrixWarpTile<C>;
  using Slice = typename Wave::Slice;
  using Sums = typename C::Accumulators;
  using A = typename C::A;
  using B = typename C::B;
  using S = Slicing<C>;
  /// Promoted sums need all of fp32's range.
  static constexpr bool may_lift = !Promotion<C>::is_needed;

  template <class Side>
  static constexpr int words_per_block =
      Side::needs_lifting ? MatrixFragment<C, Side>::word_count : 0;

 public:
  static constexpr int ops =
      Wave::read_ops + C::blocks_m * words_per_block<A> + C::blocks_n * words_per_block<B>;

  /// From here until `finish`, the sums are too large by both factors.
  WAVETILE_DEVICE Slice read_first(Sums& sums, Stage stage, bool are_zeros) {
    Slice operands = Wave::read(stage, 0, NoInterleave{});
    keep_order(stage);
    if constexpr (may_lift) {
      if constexpr (A::needs_lifting) a_.suit(operands.a);
      if constexpr (B::needs_lifting) b_.suit(operands.b);
      if (!are_zeros) scale(sums, a_.factor() * b_.factor());
    }
    lift(operands, NoInterleave{});
    settle(sums, operands, stage, 0, true);
    return operands;
  }

  template <class Interleave>
  WAVETILE_DEVICE Slice read(Stage stage, int slice, const Interleave& interleave) {
    Slice operands = Wave::read(stage, slice, interleave);
    lift(operands, interleave);
    return operands;
  }

  /// Leaves zeros for the multiplies, whose order then stays as it is.
  WAVETILE_DEVICE void settle(Sums& sums, Slice& operands, Stage stage, int slice,
                              bool exists) const {
    if (exists && detail::Wave::ballot(has_misfit_) != 0) [[unlikely]] {
      multiply_as_fp32(sums, operands.promotion, stage, slice);
      operands = {};
    }
    C::hold(sums);
  }

  WAVETILE_DEVICE void finish(Sums& sums) const {
    if constexpr (may_lift) scale(sums, a_.inverse() * b_.inverse());
  }

  /// Comes before the first read.
  WAVETILE_DEVICE void keep_order(Stage stage) {
    (A::needs_lifting ? a_ : b_).fit_nothing(stage.keeps_order);
  }

 private:
  /// In the order in which the fragments arrive.
  template <class Interleave>
  WAVETILE_DEVICE void lift(Slice& operands, const Interleave& interleave) {
    has_misfit_ = lift<B>(operands.b, b_, interleave);
    has_misfit_ |= lift<A>(operands.a, a_, interleave);
  }

  template <class Side, class Fragment, int Count, class Interleave>
  WAVETILE_DEVICE static bool lift(Array<Fragment, Count>& fragments, const Lift& how,
                                   const Interleave& interleave) {
    MagnitudeSearch misfits = how.search_for_misfits();
    repeat<Count * words_per_block<Side>>([&](int i) WAVETILE_INLINE_LAMBDA {
      Fragment& fragment = fragments[i / Fragment::word_count];
      std::uint32_t word = fragment.word(i % Fragment::word_count);
      misfits.look_at(word);
      if constexpr (may_lift) word = how.applied_to(word);
      fragment.set_word(i % Fragment::word_count, word);
      interleave_after(word, interleave);
    });
    return misfits.has_found();
  }

  /// From LDS again, since lifting has spoilt the registers. Each lane gives one k at a time.
  WAVETILE_DEVICE void multiply_as_fp32(Sums& sums, const Promotion<C>& promotion, Stage stage,
                                        int slice) const {
    WAVETILE_NO_UNROLL
    for (unsigned first = 0; first < S::slice_k; first += S::lane_groups) {
      const unsigned k = C::wave_depth() + slice * S::slice_k + first + lane_id() / C::block;
      Array<Words<1>, C::blocks_n> columns;
      WAVETILE_UNROLL
      for (int j = 0; j < C::blocks_n; ++j)
        columns[j] = element<B>(b_of<C>(stage, j), C::wave_column(), C::column_step(j), k, b_);
      WAVETILE_UNROLL
      for (int i = 0; i < C::blocks_m; ++i) {
        const Words<1> row = element<A>(stage.a, C::wave_row(), C::row_step(i), k, a_);
        WAVETILE_UNROLL
        for (int j = 0; j < C::blocks_n; ++j) {
          if constexpr (Promotion<C>::is_needed) {
            const auto product = mfma_f32<C::block, 1>(columns[j], row, typename C::Block{});
            WAVETILE_UNROLL
            for (int sum = 0; sum < C::sums_per_block; ++sum)
              sums[i][j][sum] += promotion.factor(i, j, sum) * product[sum];
          } else {
            sums[i][j] = mfma_f32<C::block, 1>(columns[j], row, sums[i][j]);
          }
        }
      }
    }
  }

  template <class Side>
  WAVETILE_DEVICE static Words<1> element(const unsigned char* lds, unsigned wave_row,
                                          unsigned row_step, unsigned k, const Lift& how) {
    const unsigned offset = LdsTile<C, Side>::offset({wave_row + C::lane_row(), k}, {row_step, 0});
    const float value = fp16::from_bits(lds_load<std::uint16_t>(lds + offset));
    return words_of<1>(value * how.factor());
  }

  WAVETILE_DEVICE static void scale(Sums& sums, float factor) {
    WAVETILE_UNROLL
    for (int block = 0; block < C::blocks_m * C::blocks_n; ++block) {
      WAVETILE_UNROLL
      for (int sum = 0; sum < C::sums_per_block; ++sum)
        sums[block / C::blocks_n][block % C::blocks_n][sum] *= factor;
      C::hold(sums[block / C::blocks_n][block % C::blocks_n]);
    }
  }

  Lift a_;
  Lift b_;
  bool has_misfit_ = false;
};

template <class C>
using SliceReader = std::conditional_t<C::lifts, LiftingReader<C>, PlainReader<C>>;

}  // namespace wavetile::detail::gfx9
