// The layout of one K step of A or B in LDS.
#pragma once

#include <wavetile/core/gfx9_rules.hpp>
#include <wavetile/core/problem.hpp>

namespace wavetile::detail::gfx9 {

/// A row of A (or column of B), and a byte along K.
struct Place {
  unsigned row;
  unsigned byte;
};

/// 16-byte chunks along K, stored [chunk][row] whatever the layout in global memory. Lanes that
/// read a matrix operand then touch neighbouring chunks, which is free of bank conflicts on every
/// target. The rows are permuted within eights, so that the writes are as well.
template <class Operand, int Rows, int Depth>
struct LdsTile {
  static constexpr Major major = Operand::major;
  static constexpr int rows = Rows;
  static constexpr int depth = Depth;
  static constexpr int element_bytes = bytes_of<typename Operand::Element>;
  static constexpr int per_chunk = chunk_bytes / element_bytes;
  static constexpr int chunks = Depth / per_chunk;
  static constexpr int bytes = Rows * chunks * chunk_bytes;

  /// The offset of `lane + step`. Whole periods of the constant step stay out of the swizzle, and
  /// so become the instruction's immediate offset instead of costing a register.
  WAVETILE_HOST_DEVICE static constexpr unsigned offset(Place lane, Place step) {
    const Place near{lane.row + step.row % row_period, lane.byte + step.byte % byte_period};
    const Place far{step.row / row_period * row_period, step.byte / byte_period * byte_period};
    return plain_offset({near.row ^ swizzle(near), near.byte}) + plain_offset(far);
  }

 private:
  // Eight lanes write together. From a K-major operand they hold few rows of many chunks; from an
  // MN-major one, the same chunk of rows that lie a whole load apart.
  static constexpr unsigned chunk_period = power_of_two_in(chunks, 8);
  static constexpr unsigned row_period = major == Major::k ? 8 : 8 * per_chunk;
  static constexpr unsigned byte_period = (major == Major::k ? chunk_period : 1) * chunk_bytes;

  WAVETILE_HOST_DEVICE static constexpr unsigned swizzle(Place place) {
    if (major == Major::k) return place.byte / chunk_bytes % chunk_period * (8 / chunk_period);
    return place.row / 8 % per_chunk;
  }

  WAVETILE_HOST_DEVICE static constexpr unsigned plain_offset(Place place) {
    return (place.byte / chunk_bytes * Rows + place.row) * chunk_bytes + place.byte % chunk_bytes;
  }
};

template <class C>
using LdsTileA = LdsTile<typename C::Problem::A, C::tile.m, C::tile.k>;

template <class C>
using LdsTileB = LdsTile<typename C::Problem::B, C::tile.n, C::tile.k>;

}  // namespace wavetile::detail::gfx9
