// Loaders fetch one operand's K steps from global memory.
//
// The last step, which alone can be partial, is fetched first, so that the loop masks nothing along
// K. The pipeline may ask for more than there are, which keeps branches
// out of its loop. It never multiplies those.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/gfx9/config.hpp>
#include <wavetile/gfx9/global_memory.hpp>
#include <wavetile/gfx9/lds_tile.hpp>

namespace wavetile::detail::gfx9 {

/// What one tile needs of A or B.
template <class Operand>
struct Panel {
  Operand operand;
  Index first_row;
  int rows;  ///< Those that exist.
  int steps;
  int last_depth;  ///< The k that exist in the last step.

  [[nodiscard]] WAVETILE_DEVICE Index row_stride() const {
    return Operand::major == Major::k ? operand.ld : 1;
  }
  [[nodiscard]] WAVETILE_DEVICE Index k_stride() const {
    return Operand::major == Major::k ? 1 : operand.ld;
  }

  /// Tiles and steps start on whole bytes of every type.
  [[nodiscard]] WAVETILE_DEVICE const typename Operand::Element* start() const {
    return element_address(operand.data, first_row * row_stride());
  }
};

/// Offsets from here on are out of every descriptor's range, and load zeros.
inline constexpr std::uint32_t masked_offset = 0x80000000;

/// fp6 and fp4 that are packed along m or n cannot be transposed in bytes.
template <class Operand>
inline constexpr bool may_load_wide =
    Operand::major == Major::k || bits_of<typename Operand::Element> >= 8;

/// Whether WideLoader can fetch `rows` x `k` of this operand in tiles of `tile_rows` x `tile_k`.
template <class Operand>
bool allows_wide_loads(const Operand& operand, Index rows, Index k, int tile_rows, int tile_k) {
  constexpr ElementType type = Operand::traits.type;
  const bool is_k_major = Operand::major == Major::k;
  const Index lines = is_k_major ? min<Index>(rows, tile_rows) : min<Index>(k, tile_k);
  const Index span = bytes_in((lines - 1) * operand.ld + (is_k_major ? tile_k : tile_rows), type);
  return k == 0 || (is_aligned(operand.data, 4) && operand.ld * bit_width(type) % 32 == 0 &&
                    (is_k_major ? k : rows) % per_chunk(type) == 0 && span <= masked_offset);
}

/// One buffer load for each piece. The descriptor's 64-bit base moves with each step, so lane
/// offsets stay small and constant however large the matrix is.
template <class Operand, class Tile, class Map>
class WideLoader {
  using Element = typename Operand::Element;

 public:
  static constexpr int loads = Map::pieces;

  WAVETILE_DEVICE explicit WideLoader(const Panel<Operand>& panel)
      : panel_(panel), next_(panel.start()) {
    constexpr bool is_k_major = Tile::major == Major::k;
    const auto pitch = static_cast<std::uint32_t>(panel.operand.ld * bits_of<Element> / 8);
    WAVETILE_UNROLL
    for (int piece = 0; piece < Map::pieces; ++piece) {
      const Place place = Map::place_of(piece);
      const std::uint32_t offset = (is_k_major ? place.row : place.k) * pitch +
                                   (is_k_major ? place.k : place.row) * bits_of<Element> / 8;
      const bool exists = Map::carries(piece) &&
                          (panel.rows == Tile::rows || static_cast<int>(place.row) < panel.rows);
      offsets_[piece] = exists ? offset : masked_offset;
    }
  }

  template <class Destination>
  WAVETILE_DEVICE void fetch_last_step(Destination& destination) const {
    const auto buffer = descriptor(panel_.start() + (panel_.steps - 1) * step_stride(), true);
    WAVETILE_UNROLL
    for (int piece = 0; piece < Map::pieces; ++piece) {
      const auto k = static_cast<int>(Map::place_of(piece).k);
      const bool exists = panel_.last_depth == Tile::depth || k < panel_.last_depth;
      load(destination, piece, buffer, exists ? offsets_[piece] : masked_offset);
    }
  }

  template <class Destination>
  WAVETILE_DEVICE void fetch_next_step(Destination& destination, bool exists) {
    const auto buffer = descriptor(next_, exists);
    WAVETILE_UNROLL
    for (int piece = 0; piece < Map::pieces; ++piece)
      load(destination, piece, buffer, offsets_[piece]);
    next_ += step_stride();
  }

 private:
  static constexpr int piece_bytes = Tile::piece_length * bits_of<Element> / 8;

  /// In units of the pointer's type.
  [[nodiscard]] WAVETILE_DEVICE Index step_stride() const {
    return Tile::depth * bits_of<Element> / (8 * bytes_of<Element>)*panel_.k_stride();
  }

  WAVETILE_DEVICE static auto descriptor(const Element* base, bool exists) {
    constexpr int raw_dwords = 0x00020000;
    return __builtin_amdgcn_make_buffer_rsrc(const_cast<Element*>(base), 0,
                                             exists ? masked_offset : 0, raw_dwords);
  }

  /// Into registers.
  template <class Piece, class Descriptor>
  WAVETILE_DEVICE static void load(Array<Piece, Map::pieces>& registers, int piece,
                                   const Descriptor& buffer, std::uint32_t offset) {
    const auto at = static_cast<int>(offset);
    Piece& words = registers[piece];
    if constexpr (piece_bytes == 4)
      words = words_of<1>(__builtin_amdgcn_raw_buffer_load_b32(buffer, at, 0, 0));
    if constexpr (piece_bytes == 8)
      words = words_of<2>(__builtin_amdgcn_raw_buffer_load_b64(buffer, at, 0, 0));
    if constexpr (piece_bytes == 12)
      words = words_of<3>(__builtin_amdgcn_raw_buffer_load_b96(buffer, at, 0, 0));
    if constexpr (piece_bytes == 16)
      words = words_of<4>(__builtin_amdgcn_raw_buffer_load_b128(buffer, at, 0, 0));
  }

  /// Into LDS, where `first` is the chunk of the wave's first lane for its first piece.
  template <class Descriptor>
  WAVETILE_DEVICE static void load([[maybe_unused]] unsigned char* first,
                                   [[maybe_unused]] int piece,
                                   [[maybe_unused]] const Descriptor& buffer,
                                   [[maybe_unused]] std::uint32_t offset) {
#if defined(__gfx950__)
    if (!Map::carries(piece)) return;
    const auto to = as_lds<void>(first + piece * Map::threads * chunk_bytes);
    const auto at = static_cast<int>(offset);
    if constexpr (piece_bytes == 12)
      __builtin_amdgcn_raw_ptr_buffer_load_lds(buffer, to, 12, at, 0, 0, 0);
    if constexpr (piece_bytes == 16)
      __builtin_amdgcn_raw_ptr_buffer_load_lds(buffer, to, 16, at, 0, 0, 0);
#endif
  }

  Panel<Operand> panel_;
  const Element* next_;
  Array<std::uint32_t, Map::pieces> offsets_;
};

/// For operands that WideLoader cannot fetch. A missing row repeats the last one, which affects
/// only results that are never stored; a missing k must become zero.
template <class Operand, class Tile, class Map>
class ElementLoader {
 public:
  static constexpr int loads = Map::pieces * Tile::piece_length;

  WAVETILE_DEVICE explicit ElementLoader(const Panel<Operand>& panel) : panel_(panel) {}

  WAVETILE_DEVICE void fetch_last_step(typename Map::Registers& registers) const {
    fetch<true>(registers, panel_.steps - 1);
  }

  WAVETILE_DEVICE void fetch_next_step(typename Map::Registers& registers, bool exists) {
    if (exists) fetch<false>(registers, next_);
    ++next_;
  }

 private:
  using Element = typename Operand::Element;
  static constexpr int bits = bits_of<Element>;
  static constexpr int words = Tile::piece_length * bits / 32;

  template <bool MayBePartial>
  WAVETILE_DEVICE void fetch(typename Map::Registers& registers, int step) const {
    const Element* first =
        element_address(panel_.start(), Index{step} * Tile::depth * panel_.k_stride());
    const auto append = [&](int i) WAVETILE_INLINE_LAMBDA {
      WAVETILE_UNROLL
      for (int piece = 0; piece < Map::pieces; ++piece) {
        shift_in(registers[piece], code_at<MayBePartial>(first, piece, i));
      }
    };
    registers = {};
    if constexpr (bits > 8) {
      WAVETILE_UNROLL
      for (int i = 0; i < Tile::piece_length; ++i) append(i);
    } else {
      // Unrolled, so many loads would take more registers than there are.
      WAVETILE_NO_UNROLL
      for (int i = 0; i < Tile::piece_length; ++i) append(i);
    }
  }

  template <bool MayBePartial>
  [[nodiscard]] WAVETILE_DEVICE std::uint32_t code_at(const Element* first, int piece,
                                                      int i) const {
    constexpr bool is_k_major = Tile::major == Major::k;
    const Place place = Map::carries(piece) ? Map::place_of(piece) : Place{0, 0};
    const unsigned row = min(place.row + (is_k_major ? 0 : i), panel_.rows - 1);
    const unsigned k = place.k + (is_k_major ? i : 0);
    const unsigned safe_k = MayBePartial ? min(k, panel_.last_depth - 1) : k;
    const Index index = row * panel_.row_stride() + safe_k * panel_.k_stride();
    const std::uint32_t code = code_of(load_element<GlobalMemory>(first, index));
    return k == safe_k ? code : 0;
  }

  /// Each code enters at the top, so that the first ends up at the bottom.
  WAVETILE_DEVICE static void shift_in(typename Map::Piece& piece, std::uint32_t code) {
    WAVETILE_UNROLL
    for (int i = 0; i < words; ++i) {
      const std::uint32_t above = i + 1 < words ? piece[i + 1] : code;
      piece[i] = bits == 32 ? above : piece[i] >> bits % 32 | above << (32 - bits);
    }
  }

  Panel<Operand> panel_;
  int next_ = 0;
};

}  // namespace wavetile::detail::gfx9
