// Widens FP8, FP6 or FP4 weights on their way from shared memory to wgmma's registers.
#pragma once

#include <cstdint>
#include <wavetile/numeric/packed.hpp>
#include <wavetile/sm90/fragment.hpp>
#include <wavetile/sm90/wgmma.hpp>

namespace wavetile::detail::sm90 {

/// The lane's two pairs among 16 codes of one row: those at `lane_column()`, and 8 further on.
template <class Operand, class Tile>
WAVETILE_DEVICE Array<std::uint32_t, 2> lane_pairs(const Tile& tile, int row, int row_step, int k) {
  constexpr int bits = bits_of<typename Operand::Element>;
  Array<std::uint32_t, 2> pairs;
  if constexpr (Operand::major == Major::k) {
    // The four lanes of a row read the same words, which costs no more than one lane's share.
    constexpr int per_read = bits == 6 ? 1 : bits / 2;
    Array<std::uint32_t, bits / 2> words;
    WAVETILE_UNROLL
    for (int i = 0; i < bits / 2; ++i) {
      const int byte = k * bits / 8 + i / per_read * per_read * 4;
      words[i] =
          tile.template at<Packed<std::uint32_t, per_read>>(row, 0, row_step, byte)[i % per_read];
    }
    WAVETILE_UNROLL
    for (int half = 0; half < 2; ++half) {
      std::uint64_t eight = bits_at(words, half * 8 * bits, 32);
      if constexpr (bits > 4)
        eight |= std::uint64_t{bits_at(words, half * 8 * bits + 32, 8 * bits - 32)} << 32;
      pairs[half] = static_cast<std::uint32_t>(eight >> (lane_column() * bits)) % (1U << 2 * bits);
    }
  } else {
    WAVETILE_UNROLL
    for (int half = 0; half < 2; ++half) {
      pairs[half] = code_of(tile.at(lane_column(), row, k + 8 * half, row_step)) |
                    code_of(tile.at(lane_column(), row, k + 8 * half + 1, row_step)) << 8;
    }
  }
  return pairs;
}

/// A warp's 16 x 16 of the tile from (`row`, `k`), times a scale for each of the lane's two rows.
template <class Operand, class Wide, class Tile>
WAVETILE_DEVICE RegistersOfA widen_rows(const Tile& tile, int row, int k, Array<float, 2> scales) {
  RegistersOfA registers;
  WAVETILE_UNROLL
  for (int i = 0; i < 2; ++i) {
    const auto pairs = lane_pairs<Operand>(tile, row + lane_row(), 8 * i, k);
    registers[i] = widen_pair<typename Operand::Element, Wide>(pairs[0], scales[i]);
    registers[i + 2] = widen_pair<typename Operand::Element, Wide>(pairs[1], scales[i]);
  }
  return registers;
}

}  // namespace wavetile::detail::sm90
