// Loaders fetch one operand's K steps from global memory into registers.
//
// The last step, which alone can be partial, is fetched first, so that the loop masks nothing along
// K. Given two steps or more, the pipeline may ask for more than there are, which keeps branches
// out of its loop. It never multiplies those.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/gfx9/config.hpp>
#include <wavetile/gfx9/staging.hpp>

namespace wavetile::detail::gfx9 {

/// What one tile needs of A or B.
template <class Operand>
struct Panel {
  const typename Operand::Element* data;  ///< At the tile's first row, and k = 0.
  Index ld;
  int rows;  ///< Those that exist.
  int steps;
  int last_depth;  ///< The k that exist in the last step.

  [[nodiscard]] WAVETILE_DEVICE Index row_stride() const {
    return Operand::major == Major::k ? ld : 1;
  }
  [[nodiscard]] WAVETILE_DEVICE Index k_stride() const {
    return Operand::major == Major::k ? 1 : ld;
  }
};

/// Offsets from here on are out of every descriptor's range, and load zeros.
inline constexpr std::uint32_t masked_offset = 0x80000000;

/// Whether WideLoader can fetch `rows` x `k` of this operand in tiles of `tile_rows` x `tile_k`.
template <class Operand>
bool allows_wide_loads(const Operand& operand, Index rows, Index k, int tile_rows, int tile_k) {
  constexpr Index size = bytes_of<typename Operand::Element>;
  const bool is_k_major = Operand::major == Major::k;
  const Index line_bytes = (is_k_major ? k : rows) * size;
  const Index lines = is_k_major ? min<Index>(rows, tile_rows) : min<Index>(k, tile_k);
  const Index span = (lines - 1) * operand.ld * size + (is_k_major ? tile_k : tile_rows) * size;
  return k == 0 || (is_aligned(operand.data, 4) && operand.ld * size % 4 == 0 &&
                    line_bytes % chunk_bytes == 0 && span <= masked_offset);
}

/// 16-byte buffer loads. The descriptor's 64-bit base moves with each step, so lane offsets stay
/// small and constant however large the matrix is.
template <class Operand, class Tile, int Threads>
class WideLoader {
 public:
  using Map = Staging<Tile, Threads>;
  static constexpr int loads = Map::pieces;

  WAVETILE_DEVICE explicit WideLoader(const Panel<Operand>& panel)
      : panel_(panel), next_(panel.data) {
    const auto pitch = static_cast<std::uint32_t>(panel.ld * Tile::element_bytes);
    WAVETILE_UNROLL
    for (int piece = 0; piece < Map::pieces; ++piece) {
      const Place place = Map::place_of(piece);
      const std::uint32_t offset =
          Tile::major == Major::k
              ? place.row * pitch + place.byte
              : place.byte / Tile::element_bytes * pitch + place.row * Tile::element_bytes;
      const bool exists = Map::carries(piece) &&
                          (panel.rows == Tile::rows || static_cast<int>(place.row) < panel.rows);
      offsets_[piece] = exists ? offset : masked_offset;
    }
  }

  WAVETILE_DEVICE void fetch_last_step(typename Map::Registers& registers) const {
    const auto buffer = descriptor(panel_.data + (panel_.steps - 1) * step_stride(), true);
    WAVETILE_UNROLL
    for (int piece = 0; piece < Map::pieces; ++piece) {
      const auto k = static_cast<int>(Map::place_of(piece).byte / Tile::element_bytes);
      const bool exists = panel_.last_depth == Tile::depth || k < panel_.last_depth;
      registers[piece] = load(buffer, exists ? offsets_[piece] : masked_offset);
    }
  }

  WAVETILE_DEVICE void fetch_next_step(typename Map::Registers& registers, bool exists) {
    const auto buffer = descriptor(next_, exists);
    WAVETILE_UNROLL
    for (int piece = 0; piece < Map::pieces; ++piece) {
      registers[piece] = load(buffer, offsets_[piece]);
    }
    next_ += step_stride();
  }

 private:
  using Element = typename Operand::Element;

  [[nodiscard]] WAVETILE_DEVICE Index step_stride() const {
    return Tile::depth * panel_.k_stride();
  }

  WAVETILE_DEVICE static auto descriptor(const Element* base, bool exists) {
    constexpr int raw_dwords = 0x00020000;
    return __builtin_amdgcn_make_buffer_rsrc(const_cast<Element*>(base), 0,
                                             exists ? masked_offset : 0, raw_dwords);
  }

  template <class Descriptor>
  WAVETILE_DEVICE static Chunk load(const Descriptor& buffer, std::uint32_t offset) {
    return bit_cast<Chunk>(
        __builtin_amdgcn_raw_buffer_load_b128(buffer, static_cast<int>(offset), 0, 0));
  }

  Panel<Operand> panel_;
  const Element* next_;
  Array<std::uint32_t, Map::pieces> offsets_;
};

/// For operands that WideLoader cannot fetch. A missing row repeats the last one, which affects
/// only results that are never stored; a missing k must become zero.
template <class Operand, class Tile, int Threads>
class ElementLoader {
 public:
  using Map = Staging<Tile, Threads>;
  static constexpr int loads = Map::pieces * Tile::per_chunk;

  WAVETILE_DEVICE explicit ElementLoader(const Panel<Operand>& panel)
      : panel_(panel), next_(panel.data) {}

  WAVETILE_DEVICE void fetch_last_step(typename Map::Registers& registers) const {
    fetch<true>(registers, panel_.data + (panel_.steps - 1) * step_stride());
  }

  WAVETILE_DEVICE void fetch_next_step(typename Map::Registers& registers, bool exists) {
    fetch<false>(registers, exists ? next_ : panel_.data);
    next_ += step_stride();
  }

 private:
  using Element = typename Operand::Element;
  using Bits = std::conditional_t<Tile::element_bytes == 2, std::uint16_t, std::uint32_t>;

  [[nodiscard]] WAVETILE_DEVICE Index step_stride() const {
    return Tile::depth * panel_.k_stride();
  }

  template <bool MayBePartial>
  WAVETILE_DEVICE void fetch(typename Map::Registers& registers, const Element* step) const {
    constexpr int per_word = 4 / Tile::element_bytes;
    constexpr bool is_k_major = Tile::major == Major::k;
    WAVETILE_UNROLL
    for (int piece = 0; piece < Map::pieces; ++piece) {
      const Place place = Map::carries(piece) ? Map::place_of(piece) : Place{0, 0};
      Chunk chunk{};
      WAVETILE_UNROLL
      for (int i = 0; i < Tile::per_chunk; ++i) {
        const unsigned row = min(place.row + (is_k_major ? 0 : i), panel_.rows - 1);
        const unsigned k = place.byte / Tile::element_bytes + (is_k_major ? i : 0);
        const unsigned safe_k = MayBePartial ? min(k, panel_.last_depth - 1) : k;
        const auto bits =
            global_load<Bits>(step + row * panel_.row_stride() + safe_k * panel_.k_stride());
        chunk[i / per_word] |= (k == safe_k ? bits : 0U) << (i % per_word * 16);
      }
      registers[piece] = chunk;
    }
  }

  Panel<Operand> panel_;
  const Element* next_;
};

template <class C, class Operand, class Tile>
using Loader = std::conditional_t<C::access == Access::wide, WideLoader<Operand, Tile, C::threads>,
                                  ElementLoader<Operand, Tile, C::threads>>;

}  // namespace wavetile::detail::gfx9
