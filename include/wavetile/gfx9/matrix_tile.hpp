// How a wave multiplies on the matrix unit.
#pragma once

#include <type_traits>
#include <wavetile/gfx9/config.hpp>
#include <wavetile/gfx9/instructions.hpp>
#include <wavetile/gfx9/promotion.hpp>
#include <wavetile/gfx9/split.hpp>

namespace wavetile::detail::gfx9 {

/// How the matrix unit takes K. A lane reads as much of it at once as LDS allows, and may spend
/// that on several instructions. That permutes K, but in the same way for A and B.
template <class C>
struct Slicing {
  static constexpr int lane_groups = wave_size / C::block;
  static constexpr int instruction_k = gfx9::instruction_k(C::arch, C::route, C::policy);
  static constexpr bool is_f8f6f4 = instruction_k == lane_groups * deep_lane_k;
  static constexpr int longest_read =
      power_of_two_in(C::share_k / lane_groups, per_chunk(C::route.wider()));
  static constexpr int slice_k = max(C::warp_tile.k, lane_groups* longest_read);
  static constexpr int instructions = slice_k / instruction_k;
};

/// A lane's share of one slice, for one block's rows of A or columns of B.
template <class C, class Side>
class MatrixFragment {
  using Tile = LdsTile<C, Side>;
  using S = Slicing<C>;
  static constexpr int bits = bits_of<typename Side::Held>;
  static constexpr int read_k = S::is_f8f6f4 ? Tile::per_chunk : S::longest_read;
  static constexpr int read_words = read_k * bits / 32;
  static constexpr int reads = S::slice_k / S::lane_groups / read_k;
  static constexpr int operand_words = S::instruction_k / S::lane_groups * bits / 32;
  /// The instruction takes a whole MX block of fp6 from one lane, but fp8 in two halves apart.
  static constexpr int adjacent_reads = bits == 6 ? 2 : 1;
  static constexpr bool has_scales = Side::scale_use == ScaleUse::instruction;

 public:
  static constexpr int lds_reads = Tile::planes * reads * Tile::instructions_to_read(read_words) +
                                   (has_scales ? S::instructions : 0);

  WAVETILE_DEVICE void read(const unsigned char* lds, unsigned wave_row, unsigned row_step,
                            int slice) {
    const unsigned row = wave_row + C::lane_row();
    const unsigned group = lane_id() / C::block;
    WAVETILE_UNROLL
    for (int i = 0; i < reads; ++i) {
      const unsigned k =
          slice * S::slice_k +
          (i / adjacent_reads * adjacent_reads * S::lane_groups + i % adjacent_reads) * read_k;
      WAVETILE_UNROLL
      for (int plane = 0; plane < Tile::planes; ++plane) {
        words_[plane][i] = Tile::template read<read_words>(
            lds + plane * Tile::plane_bytes,
            {row, C::wave_depth() + group * adjacent_reads * read_k}, {row_step, k});
      }
    }
    if constexpr (has_scales) {
      WAVETILE_UNROLL
      for (int i = 0; i < S::instructions; ++i) {
        const unsigned k = slice * S::slice_k + i * S::instruction_k;
        scales_[i] = ScaleTile<C, Side>::template read<std::uint8_t>(
            lds + Tile::bytes, {row, C::wave_depth() + group * mx_block}, {row_step, k});
      }
    }
  }

  /// In `N` words, of which it may need fewer.
  template <int N = operand_words>
  [[nodiscard]] WAVETILE_DEVICE Words<N> operand(int instruction) const {
    Words<N> result{};
    WAVETILE_UNROLL
    for (int i = 0; i < operand_words; ++i) {
      const int word = instruction * operand_words + i;
      result[i] = words_[0][word / read_words][word % read_words];
    }
    return result;
  }

  /// One piece of each float, as bf16.
  [[nodiscard]] WAVETILE_DEVICE auto operand(int instruction, Piece piece) const {
    constexpr int count = operand_words / 2;
    Words<count> result;
    WAVETILE_UNROLL
    for (int i = 0; i < count; ++i) {
      const int read = (instruction * count + i) / 2;
      result[i] = words_[plane_of(piece)][read][first_word_of(piece) + i % 2];
    }
    return result;
  }

  [[nodiscard]] WAVETILE_DEVICE int scale(int instruction) const {
    constexpr int one = 127;
    return has_scales ? scales_[instruction] : one;
  }

 private:
  Array<Array<Words<read_words>, reads>, Tile::planes> words_;
  Array<int, S::instructions> scales_{};
};

template <class C>
class MatrixWarpTile {
  using S = Slicing<C>;
  using FragmentA = MatrixFragment<C, typename C::A>;
  using FragmentB = MatrixFragment<C, typename C::B>;
  using Block = typename C::Block;
  static constexpr int per_warp_tile = C::warp_tile.k / S::instruction_k;

 public:
  static constexpr bool uses_mfma = true;
  static constexpr int slices = C::share_k / S::slice_k;
  static constexpr int lds_reads = C::blocks_m * FragmentA::lds_reads +
                                   C::blocks_n * FragmentB::lds_reads + Promotion<C>::lds_reads;
  static constexpr int multiplies =
      C::blocks_m * C::blocks_n * S::instructions * (C::is_split ? piece_products : 1);

  struct Slice {
    Array<FragmentA, C::blocks_m> a;
    Array<FragmentB, C::blocks_n> b;
    Promotion<C> promotion;
  };

  WAVETILE_DEVICE static Slice read(Stage stage, int slice) {
    Slice operands;
    WAVETILE_UNROLL
    for (int i = 0; i < C::blocks_m; ++i)
      operands.a[i].read(stage.a, C::wave_row(), C::row_step(i), slice);
    WAVETILE_UNROLL
    for (int j = 0; j < C::blocks_n; ++j)
      operands.b[j].read(stage.b, C::wave_column(), C::column_step(j), slice);
    operands.promotion.read(stage, slice * S::slice_k);
    return operands;
  }

  WAVETILE_DEVICE static void multiply(typename C::Accumulators& sums, const Slice& operands) {
    WAVETILE_UNROLL
    for (int first = 0; first < S::instructions; first += per_warp_tile) {
      for_each_block<C>([&](int i, int j) WAVETILE_INLINE_LAMBDA {
        Block block = Promotion<C>::is_needed ? Block{} : sums[i][j];
        WAVETILE_UNROLL
        for (int index = first; index < first + per_warp_tile; ++index) {
          block = add_product(block, operands.a[i], operands.b[j], index);
        }
        if constexpr (Promotion<C>::is_needed) {
          WAVETILE_UNROLL
          for (int sum = 0; sum < C::sums_per_block; ++sum) {
            sums[i][j][sum] += operands.promotion.factor(i, j, sum) * block[sum];
          }
        } else {
          sums[i][j] = block;
        }
      });
    }
  }

 private:
  // B goes first, which transposes the block and gives each lane neighbours in a row of E.
  WAVETILE_DEVICE static Block add_product(Block sums, const FragmentA& a, const FragmentB& b,
                                           int index) {
    using TA = typename C::A::Held;
    using TB = typename C::B::Held;
    if constexpr (S::is_f8f6f4) {
      return mfma_f8f6f4<TB, TA, C::block, C::route.has(ScaleUse::instruction)>(
          b.template operand<8>(index), a.template operand<8>(index), sums, b.scale(index),
          a.scale(index));
    } else if constexpr (C::is_split) {
      WAVETILE_UNROLL
      for (int i = 0; i < piece_products; ++i) {
        const PiecePair pieces = piece_product(i);
        sums = mfma_bf16<C::block, S::instruction_k / S::lane_groups / 2>(
            b.operand(index, pieces.b), a.operand(index, pieces.a), sums);
      }
      return sums;
    } else {
      constexpr int words = S::instruction_k / S::lane_groups * bits_of<TA> / 32;
      return mfma<TB, TA, C::block, words>(b.operand(index), a.operand(index), sums);
    }
  }
};

}  // namespace wavetile::detail::gfx9
