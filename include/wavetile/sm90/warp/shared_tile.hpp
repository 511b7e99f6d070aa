// The one layout of shared memory, which TMA writes and wgmma reads.
#pragma once

#include <wavetile/problem/problem.hpp>
#include <wavetile/utility.hpp>

namespace wavetile::detail::sm90 {

inline constexpr int chunk_bytes = 16;

/// `Lines` runs of `Length` elements that are contiguous in global memory. They are cut into panels
/// up to 128 bytes wide, in which the 16-byte chunks of each line are swizzled. With more
/// `PanelLines`, this is a part of a larger tile.
template <class T, int Lines, int Length, int PanelLines = Lines>
struct alignas(1024) SharedTile {
  using Element = T;
  static constexpr int lines = Lines;
  static constexpr int length = Length;
  static constexpr int panel_width = power_of_two_in(Length * bytes_of<T>, 128);  // in bytes
  static constexpr int panel_length = panel_width / bytes_of<T>;
  static constexpr int panel_bytes = Lines * panel_width;
  static constexpr int panel_stride = PanelLines * panel_width;
  static constexpr int panels = Length / panel_length;
  static constexpr int bytes = panels * panel_bytes;

  unsigned char storage[(panels - 1) * panel_stride + panel_bytes];

  /// The offset before swizzling. wgmma and TMA swizzle addresses themselves.
  WAVETILE_HOST_DEVICE static constexpr unsigned plain_offset(unsigned line, unsigned element) {
    return element / panel_length * panel_stride + line * panel_width +
           element % panel_length * bytes_of<T>;
  }

  WAVETILE_HOST_DEVICE static constexpr unsigned swizzled(unsigned plain) {
    return plain ^ ((plain >> 3) & (panel_width - chunk_bytes));
  }

  /// The swizzle repeats every 8 lines and in every panel. Constant steps are split along those
  /// periods, so that most of each becomes an immediate offset, and addresses need few registers.
  WAVETILE_HOST_DEVICE static constexpr unsigned offset(unsigned line, unsigned element,
                                                        unsigned line_step = 0,
                                                        unsigned element_step = 0) {
    const unsigned near = plain_offset(line + line_step % 8, element + element_step % panel_length);
    return swizzled(near) + line_step / 8 * 8 * panel_width +
           element_step / panel_length * panel_stride;
  }

  /// A whole chunk of a tile of one panel, `eights` times 8 lines past `line`. Each further chunk
  /// of a line costs one instruction.
  template <class V>
  [[nodiscard]] WAVETILE_DEVICE const V& chunk_at(unsigned line, unsigned chunk,
                                                  unsigned eights) const {
    static_assert(panels == 1 && sizeof(V) == chunk_bytes);
    return *reinterpret_cast<const V*>(storage + (offset(line, 0) ^ chunk * chunk_bytes) +
                                       eights * 8 * panel_width);
  }

  template <class V = T, class... Place>
  WAVETILE_DEVICE V& at(Place... place) {
    return *reinterpret_cast<V*>(storage + offset(place...));
  }

  template <class V = T, class... Place>
  [[nodiscard]] WAVETILE_DEVICE const V& at(Place... place) const {
    return *reinterpret_cast<const V*>(storage + offset(place...));
  }
};

/// TMA and shared tiles take packed elements as the bytes that hold them.
template <class T>
using Unit = std::conditional_t<(bits_of<T> < 8), std::uint8_t, T>;

template <class T, class Count>
WAVETILE_HOST_DEVICE constexpr Count units_in(Count elements) {
  return bits_of<T> < 8 ? bytes_in(elements, element_type_of<T>) : elements;
}

/// One K step of `Rows` rows of A, or columns of B, laid out as it is in global memory.
template <class Operand, int Rows, int Depth, class T = typename Operand::Element>
using OperandTile = SharedTile<Unit<T>, Operand::major == Major::k ? Rows : Depth,
                               units_in<T>(Operand::major == Major::k ? Depth : Rows)>;

/// One branch's part of such a tile: the first or the second half of its rows.
template <class Tile, Major M, int Branches>
using BranchTile = SharedTile<typename Tile::Element, Tile::lines / (M == Major::k ? Branches : 1),
                              Tile::length / (M == Major::k ? 1 : Branches), Tile::lines>;

/// `N` elements that move in one instruction.
template <class T, int N>
struct alignas(N * sizeof(T)) Packed : Array<T, N> {};

}  // namespace wavetile::detail::sm90
