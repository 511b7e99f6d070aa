// How a wave multiplies on a chip that has no matrix unit.
#pragma once

#include <type_traits>
#include <wavetile/gfx9/warp/config.hpp>
#include <wavetile/gfx9/warp/instructions.hpp>
#include <wavetile/gfx9/warp/interleave.hpp>
#include <wavetile/gfx9/warp/promotion.hpp>

namespace wavetile::detail::gfx9 {

/// The sums lie as the matrix unit would leave them, so each lane
/// reads its own row of A and all of its columns of B. A slice is a quarter of `warp_tile.k`.
template <class C>
class VectorWarpTile {
  using Held = typename C::A::Held;
  static constexpr int slice_k = C::warp_tile.k / 4;
  static constexpr int slice_words = slice_k * bytes_of<Held> / 4;
  static constexpr int operand_words = Dot<Held>::words;
  static constexpr int read_words = min(slice_words, chunk_bytes / 4);
  static constexpr int reads_per_row = slice_words / read_words;
  static constexpr int columns = C::blocks_n * C::sums_per_block;
  static constexpr int blocks = C::blocks_m * C::blocks_n;
  /// Without promotion, all sums take a word in turn, so that none waits for its own last one.
  static constexpr int words_per_multiply = Promotion<C>::is_needed ? slice_words : operand_words;

  using Fragment = Array<Words<read_words>, reads_per_row>;

 public:
  static constexpr int slices = C::share_k / slice_k;
  static constexpr int read_ops = C::blocks_m + columns;
  /// Each serves one block.
  static constexpr int multiplies = blocks * slice_words / words_per_multiply;
  /// Whether a step's slices are a loop. Those of a large tile would outgrow the instruction cache,
  /// and two of them the registers. A word of bf16 takes two instructions.
  static constexpr bool rolls_slices =
      sum_registers(C::policy, C::route) > 32 &&
      slices * multiplies * C::sums_per_block*(std::is_same_v<Held, bf16> ? 2 : 1) > 1024;

  struct Slice {
    Array<Fragment, C::blocks_m> a;
    Array<Array<Fragment, C::sums_per_block>, C::blocks_n> b;
    Promotion<C> promotion;
  };

  /// Products are scaled at once.
  struct Unscaled {};

  template <class Interleave>
  WAVETILE_DEVICE static Slice read(Stage stage, int slice, const Interleave& interleave) {
    Slice operands;
    repeat<columns>([&](int column) WAVETILE_INLINE_LAMBDA {
      const int j = column / C::sums_per_block;
      const int sum = column % C::sums_per_block;
      operands.b[j][sum] =
          fragment<typename C::B>(b_of<C>(stage, j), C::wave_column() + C::lane_column(),
                                  C::column_step(j) + C::sum_step(sum), slice);
      if (sum == 0) operands.promotion.read_columns(stage, j, slice * slice_k);
      interleave();
    });
    repeat<C::blocks_m>([&](int i) WAVETILE_INLINE_LAMBDA {
      operands.a[i] =
          fragment<typename C::A>(stage.a, C::wave_row() + C::lane_row(), C::row_step(i), slice);
      operands.promotion.read_row(stage, i, slice * slice_k);
      interleave();
    });
    return operands;
  }

  WAVETILE_DEVICE static void multiply(typename C::Accumulators& sums, const Slice& operands,
                                       Unscaled& /*unscaled*/, int number) {
    const auto [i, j] = block_at<C>(number % blocks);
    const int first = number / blocks * words_per_multiply;
    WAVETILE_UNROLL
    for (int index = 0; index < C::sums_per_block; ++index) {
      const typename C::Sum before = sums[i][j][index];
      typename C::Sum sum = Promotion<C>::is_needed ? 0 : before;
      WAVETILE_UNROLL
      for (int word = 0; word < words_per_multiply; word += operand_words) {
        C::Instruction::multiply(sum, operand(operands.a[i], first + word),
                                 operand(operands.b[j][index], first + word));
      }
      if constexpr (Promotion<C>::is_needed)
        sum = before + operands.promotion.factor(i, j, index) * sum;
      // Else clang may sink all of a step's sums past a branch, and spill their operands.
      if (first + words_per_multiply == slice_words) compute_by_now(sum);
      sums[i][j][index] = sum;
    }
  }

 private:
  template <class Side>
  WAVETILE_DEVICE static Fragment fragment(const unsigned char* lds, unsigned row,
                                           unsigned row_step, int slice) {
    Fragment reads;
    WAVETILE_UNROLL
    for (int i = 0; i < reads_per_row; ++i) {
      const unsigned k = slice * slice_k + i * (slice_k / reads_per_row);
      reads[i] =
          LdsTile<C, Side>::template read<read_words>(lds, {row, C::wave_depth()}, {row_step, k});
    }
    return reads;
  }

  WAVETILE_DEVICE static Words<operand_words> operand(const Fragment& reads, int word) {
    return slice_of<operand_words>(reads[word / read_words], word % read_words);
  }
};

}  // namespace wavetile::detail::gfx9
