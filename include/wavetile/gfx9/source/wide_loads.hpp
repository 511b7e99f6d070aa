// Which operands buffer loads of whole vectors can address. The host picks the kernel by this.
#pragma once

#include <cstdint>
#include <wavetile/gfx9/target/rules.hpp>
#include <wavetile/problem/prepacked.hpp>
#include <wavetile/problem/wrapped_operands.hpp>

namespace wavetile::detail::gfx9 {

/// Offsets from here on are out of every descriptor's range, and load zeros.
inline constexpr std::uint32_t masked_offset = 0x80000000;

/// fp6 and fp4 that are packed along m or n cannot be transposed in bytes, and indexed rows are no
/// neighbours.
template <class Operand>
inline constexpr bool may_load_wide =
    Operand::major == Major::k || (bits_of<typename Operand::Element> >= 8 && !is_indexed<Operand>);

/// Whether WideLoader can fetch `rows` x `k` of this operand in tiles of `tile_rows` x `tile_k`.
template <class Operand>
bool allows_wide_loads(const Operand& operand, Index rows, Index k, int tile_rows, int tile_k) {
  constexpr ElementType type = Operand::traits.type;
  const bool is_k_major = Operand::major == Major::k;
  const Index lines = is_k_major ? min<Index>(rows, tile_rows) : min<Index>(k, tile_k);
  const Index span = bytes_in((lines - 1) * operand.ld + (is_k_major ? tile_k : tile_rows), type);
  // In no more than floats. A tile that starts within a block of rows may end in a further one.
  constexpr Scaling scaling = Operand::scaling;
  const auto span_of = [&](const BlockScales& grid) {
    return 4 * (ceil_div<Index>(min<Index>(rows, tile_rows) - 1, scale_rows(scaling)) *
                    grid.row_stride +
                (min<Index>(k, tile_k) - 1) / scale_depth(scaling) * grid.k_stride + 1);
  };
  Index scale_span = span_of(operand.scales);  // NOLINT(misc-const-correctness): zeros add to it
  if constexpr (has_zeros(scaling)) scale_span = max(scale_span, span_of(operand.zeros));
  return k == 0 ||
         (is_aligned(operand.data, 4) && operand.batch_stride * bit_width(type) % 32 == 0 &&
          operand.ld * bit_width(type) % 32 == 0 &&
          (is_prepacked<Operand> || (is_k_major ? k : rows) % per_chunk(type) == 0) &&
          max(span, scale_span) <= masked_offset);
}

/// A tile may have any rows of the matrix.
template <class Matrix>
bool allows_wide_loads(const Indexed<Matrix>& operand, Index /*rows*/, Index k, int /*tile_rows*/,
                       int tile_k) {
  const Index rows = operand.index.rows;
  return allows_wide_loads(static_cast<const Matrix&>(operand), rows, k, static_cast<int>(rows),
                           tile_k);
}

/// A source has a loader of its own in either kernel.
template <class Source>
bool allows_wide_loads(const Gathered<Source>& /*operand*/, Index /*rows*/, Index /*k*/,
                       int /*tile_rows*/, int /*tile_k*/) {
  return true;
}

template <class Matrix>
inline constexpr bool may_load_wide<Gated<Matrix>> = may_load_wide<Matrix>;

template <class Matrix>
bool allows_wide_loads(const Gated<Matrix>& operand, Index rows, Index k, int tile_rows,
                       int tile_k) {
  return allows_wide_loads(operand.gate, operand.extent(0, rows), k, tile_rows / 2, tile_k) &&
         allows_wide_loads(operand.up, operand.extent(1, rows), k, tile_rows / 2, tile_k);
}

}  // namespace wavetile::detail::gfx9
