// Which vectors of a prepacked B each lane loads, where it multiplies just those.
#pragma once

#include <wavetile/gfx9/source/recode.hpp>
#include <wavetile/gfx9/warp/interleave.hpp>
#include <wavetile/gfx9/warp/matrix_tile.hpp>

namespace wavetile::detail::gfx9 {

/// Has the members of a Staging, but writes a step to registers: one block's share after another,
/// each in the order of its slices.
template <class C, class Side>
class FragmentMap {
  using Tile = SkippedTile<C, Side>;
  using Fragment = MatrixFragment<C, Side>;
  using Stored = typename Side::Stored;
  using Held = typename Side::Held;

  static constexpr int vector_length = Tile::vector_length;
  static constexpr int vectors_per_block = C::share_k / Slicing<C>::lane_groups / vector_length;
  static constexpr int held_words = vector_length * bits_of<Held> / 32;
  static constexpr int read_words = held_words / C::reads_per_load;

 public:
  static constexpr int vectors = C::blocks_per_branch * vectors_per_block;
  static constexpr int vectors_per_thread_tile = 1;
  static constexpr int passes = vectors;
  static constexpr int groups_per_thread_tile = ceil_div(vector_length, scale_depth(Tile::scaling));
  static constexpr int groups = vectors * groups_per_thread_tile;
  static constexpr bool converts = !std::is_same_v<Stored, Held>;
  static constexpr int write_ops = converts ? vectors * held_words : 0;

  using Registers = Array<Words<vector_length * bits_of<Stored> / 32>, vectors>;
  /// In whole reads. Single words would have clang's vectoriser move the multiplies.
  using Step = Array<typename Fragment::Read, vectors * C::reads_per_load>;

  WAVETILE_DEVICE static bool carries(int /*vector*/) { return true; }

  WAVETILE_REPEATED static Place place_of(int vector) {
    return {C::wave_column() + C::lane_row() + C::column_step(vector / vectors_per_block),
            Fragment::lane_k() + Fragment::k_step(vector % vectors_per_block * C::reads_per_load)};
  }

  WAVETILE_REPEATED static Place place_of_group(int group) {
    const Place vector = place_of(group / groups_per_thread_tile);
    return {vector.row, vector.k + group % groups_per_thread_tile * scale_depth(Tile::scaling)};
  }

  template <class GroupOf, class Interleave>
  WAVETILE_DEVICE static void write(Step& step, int vector, const Registers& registers,
                                    const GroupOf& group_of, const Interleave& interleave) {
    constexpr int words_per_group = held_words / groups_per_thread_tile;
    repeat<groups_per_thread_tile>([&](int part) WAVETILE_INLINE_LAMBDA {
      const Group group = group_of(vector * groups_per_thread_tile + part);
      repeat<words_per_group>([&](int i) WAVETILE_INLINE_LAMBDA {
        const int index = part * words_per_group + i;
        const std::uint32_t word = recoded_word<Stored, Held, Tile::scaling, Tile::scale_use>(
            registers[vector], index, group);
        if constexpr (converts) interleave_after(word, interleave);
        // The loop visits each slot once, and a slot is loaded again while its step is in use.
        step[vector * C::reads_per_load + index / read_words][index % read_words] =
            !converts && C::staged_steps > 1 ? copied(word) : word;
      });
    });
  }

  /// Fills the fragments of one branch.
  WAVETILE_DEVICE static void read(const Step& step, Fragment* fragments, int slice) {
    repeat<C::blocks_per_branch>([&](int j) WAVETILE_INLINE_LAMBDA {
      WAVETILE_UNROLL
      for (int i = 0; i < Fragment::reads; ++i) {
        fragments[j].set_read(
            i, step[(j * C::share_k / Slicing<C>::slice_k + slice) * Fragment::reads + i]);
      }
    });
  }
};

}  // namespace wavetile::detail::gfx9
