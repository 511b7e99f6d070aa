// How a wave multiplies on the matrix unit.
#pragma once

#include <type_traits>
#include <wavetile/gfx9/warp/config.hpp>
#include <wavetile/gfx9/warp/instructions.hpp>
#include <wavetile/gfx9/warp/interleave.hpp>
#include <wavetile/gfx9/warp/promotion.hpp>
#include <wavetile/gfx9/warp/terms.hpp>

namespace wavetile::detail::gfx9 {

/// How the matrix unit takes K. A lane reads as much of it at once as LDS allows, and may spend
/// that on several instructions. That permutes K, but in the same way for A and B.
template <class C>
struct Slicing {
  static constexpr int lane_groups = wave_size / C::block;
  static constexpr int instruction_k = C::instruction_k;
  static constexpr bool is_f8f6f4 = instruction_k == lane_groups * 32;
  static constexpr int longest_read =
      lane_run(C::policy, C::chip, C::Problem::traits, C::route.wider());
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
  static constexpr int operand_words = S::instruction_k / S::lane_groups * bits / 32;
  /// The instruction takes a whole MX block of fp6 from one lane, but fp8 in two halves apart.
  static constexpr int adjacent_reads = bits == 6 ? 2 : C::reads_per_load;
  static constexpr bool has_scales = Side::scale_use == ScaleUse::instruction;

 public:
  using Read = Words<read_words>;

  static constexpr int reads = S::slice_k / S::lane_groups / read_k;
  static constexpr int word_count = reads * read_words;

  /// Where the lane's reads begin in a K step, and how much further on one of them does.
  WAVETILE_DEVICE static unsigned lane_k() {
    return C::wave_depth() + lane_id() / C::block * adjacent_reads * read_k;
  }

  WAVETILE_DEVICE static constexpr unsigned k_step(int read) {
    return (read / adjacent_reads * adjacent_reads * S::lane_groups + read % adjacent_reads) *
           read_k;
  }

  /// Only its scales, if its elements skip LDS.
  WAVETILE_DEVICE void read(const unsigned char* lds, unsigned wave_row, unsigned row_step,
                            int slice) {
    const unsigned row = wave_row + C::lane_row();
    if constexpr (!Side::skips_lds) {
      WAVETILE_UNROLL
      for (int i = 0; i < reads; ++i) {
        WAVETILE_UNROLL
        for (int plane = 0; plane < Tile::planes; ++plane) {
          words_[plane][i] =
              Tile::template read<read_words>(lds + plane * Tile::plane_bytes, {row, lane_k()},
                                              {row_step, k_step(slice * reads + i)});
        }
      }
    }
    if constexpr (has_scales) {
      const unsigned group = lane_id() / C::block;
      WAVETILE_UNROLL
      for (int i = 0; i < S::instructions; ++i) {
        const unsigned k = slice * S::slice_k + i * S::instruction_k;
        scales_[i] = ScaleTile<C, Side>::template read<std::uint8_t>(
            lds + Tile::bytes, {row, C::wave_depth() + group * mx_block}, {row_step, k});
      }
    }
  }

  [[nodiscard]] WAVETILE_DEVICE std::uint32_t word(int i) const {
    return words_[0][i / read_words][i % read_words];
  }

  WAVETILE_DEVICE void set_word(int i, std::uint32_t value) {
    words_[0][i / read_words][i % read_words] = value;
  }

  WAVETILE_DEVICE void set_read(int i, Read words) { words_[0][i] = words; }

  /// In `N` words, of which it may need fewer.
  template <int N = operand_words>
  [[nodiscard]] WAVETILE_DEVICE Words<N> operand(int instruction) const {
    return words_by<N>([&](int i) WAVETILE_INLINE_LAMBDA {
      return i < operand_words ? word(instruction * operand_words + i) : 0;
    });
  }

  /// One term of each float, as bf16.
  [[nodiscard]] WAVETILE_DEVICE auto operand(int instruction, Term term) const {
    constexpr int count = operand_words / 2;
    return words_by<count>([&](int i) WAVETILE_INLINE_LAMBDA {
      return words_[plane_of(term)][(instruction * count + i) / 2][first_word_of(term) + i % 2];
    });
  }

  [[nodiscard]] WAVETILE_DEVICE int scale(int instruction) const {
    constexpr int one = 127;
    // From an SGPR or a constant, which clang 20 and 21 allow, the hardware takes bits 23 to 30.
    return has_scales ? scales_[instruction] : in_vgpr(one);
  }

 private:
  Array<Array<Read, reads>, Tile::planes> words_;
  Array<int, S::instructions> scales_{};
};

template <class C>
class MatrixWarpTile {
  using S = Slicing<C>;
  using FragmentA = MatrixFragment<C, typename C::A>;
  using FragmentB = MatrixFragment<C, typename C::B>;
  using Block = typename C::Block;
  static constexpr int blocks = C::blocks_m * C::blocks_n;
  static constexpr int products = C::is_split ? term_products : 1;
  /// The instructions that one warp tile spends on each of its blocks.
  static constexpr int chain = C::warp_tile.k / S::instruction_k * products;
  /// Two blocks take turns, so that no instruction waits for the one just before it.
  static constexpr int abreast = blocks % 2 == 0 && !Promotion<C>::is_needed ? 2 : 1;

 public:
  static constexpr int slices = C::share_k / S::slice_k;
  static constexpr int read_ops = C::blocks_m + C::blocks_n;
  static constexpr int multiplies = blocks * S::instructions * products;
  static constexpr bool rolls_slices = false;
  static constexpr int slice_registers =
      lds_planes(C::policy) *
      (C::blocks_m * FragmentA::word_count + C::blocks_n * FragmentB::word_count);

  struct Slice {
    Array<FragmentA, C::blocks_m> a;
    Array<FragmentB, C::blocks_n> b;
    Promotion<C> promotion;
  };

  /// Products that await promotion. Each is scaled while the next is multiplied.
  struct Unscaled {
    Block previous;
    Block current;
  };

  /// A comes last, into the registers that the multiplies free row by row.
  template <class Interleave>
  WAVETILE_DEVICE static Slice read(Stage stage, int slice, const Interleave& interleave) {
    Slice operands;
    repeat<C::blocks_n>([&](int j) WAVETILE_INLINE_LAMBDA {
      operands.b[j].read(b_of<C>(stage, j), C::wave_column(), C::column_step(j), slice);
      operands.promotion.read_columns(stage, j, slice * S::slice_k);
      interleave();
    });
    repeat<C::blocks_m>([&](int i) WAVETILE_INLINE_LAMBDA {
      operands.a[i].read(stage.a, C::wave_row(), C::row_step(i), slice);
      operands.promotion.read_row(stage, i, slice * S::slice_k);
      interleave();
    });
    return operands;
  }

  /// The slice's instruction number `index`.
  WAVETILE_DEVICE static void multiply(typename C::Accumulators& sums, const Slice& operands,
                                       Unscaled& unscaled, int index) {
    // Optimised apart, the wide operands of f8f6f4 would be copied for each instruction.
    if constexpr (S::is_f8f6f4) {
      multiply_in_place(sums, operands, unscaled, index);
    } else {
      multiply_optimised_once(sums, operands, unscaled, index);
    }
  }

 private:
  WAVETILE_REPEATED static void multiply_optimised_once(typename C::Accumulators& sums,
                                                        const Slice& operands, Unscaled& unscaled,
                                                        int index) {
    multiply_in_place(sums, operands, unscaled, index);
  }

  WAVETILE_DEVICE static void multiply_in_place(typename C::Accumulators& sums,
                                                const Slice& operands,
                                                [[maybe_unused]] Unscaled& unscaled, int index) {
    const int position = index / (abreast * chain) * abreast + index % abreast;
    const int link = index / abreast % chain;
    const auto [i, j] = block_at<C>(position % blocks);
    const int product = position / blocks * chain + link;
    if constexpr (Promotion<C>::is_needed) {
      if (link == 0) unscaled = {unscaled.current, Block{}};
      unscaled.current = add_product(unscaled.current, operands.a[i], operands.b[j], product);
      // Else the scaling would go first, and wait for the product before.
      __builtin_amdgcn_sched_barrier(0);
      if (position > 0) promote(sums, operands, unscaled.previous, position - 1, link);
      if (index + 1 < multiplies) return;
      WAVETILE_UNROLL
      for (int part = 0; part < chain; ++part)
        promote(sums, operands, unscaled.current, position, part);
    } else {
      sums[i][j] = add_product(sums[i][j], operands.a[i], operands.b[j], product);
    }
  }

  /// A part of the block's sums for each link of a chain. The first link takes as few as it can,
  /// since the product is not ready by then.
  WAVETILE_DEVICE static void promote(typename C::Accumulators& sums, const Slice& operands,
                                      Block product, int position, int link) {
    const auto [i, j] = block_at<C>(position % blocks);
    WAVETILE_UNROLL
    for (int sum = 0; sum < C::sums_per_block; ++sum) {
      if (link != (chain == 1 ? 0 : 1 + sum * (chain - 1) / C::sums_per_block)) continue;
      const float total = sums[i][j][sum] + operands.promotion.factor(i, j, sum) * product[sum];
      // Singly, and now. Clang's packed multiplies take more registers, and stall beside MFMAs.
      sums[i][j][sum] = afresh(total);
    }
  }

  WAVETILE_DEVICE static Block add_product(Block sums, const FragmentA& a, const FragmentB& b,
                                           int product) {
    using Instruction = typename C::Instruction;
    const int index = product / products;
    if constexpr (S::is_f8f6f4) {
      Instruction::multiply(sums, {a.template operand<8>(index), a.scale(index)},
                            {b.template operand<8>(index), b.scale(index)});
    } else if constexpr (C::is_split) {
      const TermPair terms = term_product(product % products);
      Instruction::multiply(sums, {a.operand(index, terms.a)}, {b.operand(index, terms.b)});
    } else {
      Instruction::multiply(sums, {a.operand(index)}, {b.operand(index)});
    }
    return sums;
  }
};

}  // namespace wavetile::detail::gfx9
