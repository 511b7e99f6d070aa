// Block scales ride in the ring with their K step.
#pragma once

#include <cstdint>
#include <wavetile/sm90/target/rules.hpp>
#include <wavetile/sm90/warp/shared_tile.hpp>

namespace wavetile::detail::sm90 {

/// The scales of `Rows` rows of an operand, for one K step. They are copied in whole words, so a
/// shallow step's MX scales come with those of its neighbours, and so does any scale that is
/// smaller than a word.
template <Scaling S, int Rows, int TileK>
struct StepScales {
  using Scale = ScaleOf<S>;
  static constexpr int depth = scale_depth(S);
  static constexpr int blocks = ceil_div(TileK, depth);
  static constexpr int per_word = packs_scales(S) ? 4 : 1;
  static constexpr bool shares_words = blocks < per_word;
  /// Whether each lies somewhere in a word of its own.
  static constexpr bool is_shifted = !packs_scales(S) && bits_of<Scale> < 32;
  static constexpr int spacing = scale_spacing(S);
  static constexpr int line_count = ceil_div(Rows, spacing);
  static constexpr int widest_copy = widest_scale_copy(TileK, S);

  struct alignas(widest_copy) PlainLine : Array<Scale, round_up(blocks, per_word)> {};
  struct ShiftedLine : Array<std::uint32_t, blocks> {
    Array<std::uint8_t, round_up(blocks, 4)> shifts;
  };
  using Line = std::conditional_t<is_shifted, ShiftedLine, PlainLine>;

  Array<Line, line_count> lines;
  /// Blocks of an earlier step, with which each line begins.
  int skipped;

  /// `step` is a constant, which adds to the address for free.
  [[nodiscard]] WAVETILE_DEVICE Scale at(unsigned row, unsigned step, int k) const {
    const Line& line = lines[static_cast<int>(row / spacing + step / spacing)];
    if constexpr (is_shifted) {
      return from_code<Scale>(line[k / depth] >> line.shifts[k / depth]);
    } else {
      return line[k / depth + (shares_words ? skipped : 0)];
    }
  }

  /// The four of a row's MX scales among which is that of `k`.
  [[nodiscard]] WAVETILE_DEVICE std::uint32_t word_at(unsigned row, unsigned step, int k) const {
    static_assert(per_word == 4 && blocks % 4 == 0);
    const Line& line = lines[static_cast<int>(row + step)];
    return reinterpret_cast<const std::uint32_t*>(&line)[k / depth / per_word];
  }
};

template <int Rows, int TileK>
struct StepScales<Scaling::none, Rows, TileK> {
  WAVETILE_DEVICE static float at(unsigned /*row*/, unsigned /*step*/, int /*k*/) { return 1; }
};

/// The same for prepacked weights, where the rows of each block lie side by side. That never takes
/// more room.
template <Scaling S, int Rows, int TileK>
struct PrepackedScales {
  using Scale = ScaleOf<S>;
  static constexpr int depth = scale_depth(S);
  static constexpr int blocks = ceil_div(TileK, depth);
  static constexpr int block_bytes = Rows * bits_of<Scale> / 8;

  alignas(chunk_bytes) Array<Array<Unit<Scale>, units_in<Scale>(Rows)>, blocks> rows;

  [[nodiscard]] WAVETILE_DEVICE Scale at(unsigned row, unsigned step, int k) const {
    if constexpr (bits_of<Scale> == 4) {
      return from_code<Scale>(rows[k / depth].items[row / 2 + step / 2] >> row % 2 * 4);
    } else {
      return rows[k / depth].items[row + step];
    }
  }
};

}  // namespace wavetile::detail::sm90
