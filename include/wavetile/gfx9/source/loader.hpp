// Loaders fetch one operand's K steps from global memory.
//
// The last step, which alone can be partial, is fetched first, so that the loop masks nothing along
// K. The others follow in order: `fetch_vector` for each vector, and then `advance`. The pipeline
// may ask for more steps than there are, which keeps branches out of its loop. It never multiplies
// those.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/gfx9/source/wide_loads.hpp>
#include <wavetile/gfx9/warp/config.hpp>
#include <wavetile/gfx9/warp/lds_tile.hpp>
#include <wavetile/tile_order/work.hpp>

namespace wavetile::detail::gfx9 {

/// What one tile needs of A or B.
template <class Operand>
struct Panel {
  Operand operand;
  Index first_row;
  int rows;  ///< Those that exist.
  int steps;
  int last_depth;  ///< The k that exist in the last step.
  Index room;      ///< The bytes from `start` to the end of the matrix.

  [[nodiscard]] WAVETILE_DEVICE Index row_stride() const {
    return Operand::major == Major::k ? operand.ld : 1;
  }
  [[nodiscard]] WAVETILE_DEVICE Index k_stride() const {
    return Operand::major == Major::k ? 1 : operand.ld;
  }

  /// Of a prepacked operand, which `start`s with a band.
  [[nodiscard]] WAVETILE_DEVICE unsigned row_in_band() const {
    return static_cast<unsigned>(first_row) % prepacked_band;
  }

  /// Tiles and steps start on whole bytes of every type.
  [[nodiscard]] WAVETILE_DEVICE const typename Operand::Element* start() const {
    if constexpr (is_prepacked<Operand>)
      return element_address(operand.data, (first_row - row_in_band()) * operand.ld);
    return element_address(operand.data, is_indexed<Operand> ? 0 : first_row * row_stride());
  }

  /// Which row from `start` on a row of the tile is, or for a row of zeros `RowIndex::none`. One
  /// that does not exist repeats the last.
  [[nodiscard]] WAVETILE_DEVICE int line_of(unsigned row) const {
    row = min(row, rows - 1);
    if constexpr (is_indexed<Operand>)
      return operand.index.template at<DeviceMemory>(first_row + row);
    return static_cast<int>(row);
  }

  /// The bytes from `start` to the end of the first `row_count` x `k` elements.
  [[nodiscard]] WAVETILE_DEVICE Index span(Index row_count, Index k) const {
    return bytes_in((row_count - 1) * row_stride() + (k - 1) * k_stride() + 1,
                    Operand::traits.type);
  }

  WAVETILE_DEVICE void end_after(int count, int depth) {
    steps = count;
    last_depth = depth;
  }
};

/// How much of a tile that starts at `first` exists. Without padding, the compiler knows.
template <int TileExtent, bool IsPadded>
WAVETILE_DEVICE int existing(Index extent, Index first) {
  return IsPadded ? static_cast<int>(min<Index>(extent - first, TileExtent)) : TileExtent;
}

/// The whole operand is `all_rows` x `all_k`.
template <class C, class Operand>
WAVETILE_DEVICE Panel<Operand> panel_of(const Operand& operand, [[maybe_unused]] Index all_rows,
                                        [[maybe_unused]] Index all_k, Index first_row, int rows,
                                        const Work& work) {
  const Index k = work.depth.length();
  const auto steps = static_cast<int>(ceil_div<std::uint64_t>(k, C::tile.k));
  const int last_depth = existing<C::tile.k, C::policy.pad.k>(k, Index{steps - 1} * C::tile.k);
  // NOLINTNEXTLINE(misc-const-correctness): most have their room set below
  Panel<Operand> panel{
      operand.from(work.batch, work.depth.begin), first_row, rows, steps, last_depth, 0};
  if constexpr (!is_gathered<Operand>)
    panel.room = panel.span(all_rows - first_row, all_k - work.depth.begin);
  return panel;
}

WAVETILE_DEVICE auto descriptor(const void* base, std::uint32_t bytes) {
  constexpr int raw_dwords = 0x00020000;
  return __builtin_amdgcn_make_buffer_rsrc(const_cast<void*>(base), 0, bytes, raw_dwords);
}

template <int N, class Descriptor>
WAVETILE_DEVICE Words<N> buffer_load(const Descriptor& buffer, std::uint32_t offset) {
  const auto at = static_cast<int>(offset);
  if constexpr (N == 1) return words_of<1>(__builtin_amdgcn_raw_buffer_load_b32(buffer, at, 0, 0));
  if constexpr (N == 2) return words_of<2>(__builtin_amdgcn_raw_buffer_load_b64(buffer, at, 0, 0));
  if constexpr (N == 3) return words_of<3>(__builtin_amdgcn_raw_buffer_load_b96(buffer, at, 0, 0));
  if constexpr (N == 4) return words_of<4>(__builtin_amdgcn_raw_buffer_load_b128(buffer, at, 0, 0));
}

/// Where a thread's vectors lie in global memory. A descriptor's 64-bit base moves with each step,
/// so lane offsets stay small and constant however large the matrix is.
template <class Operand, class Tile, class Map>
struct VectorOffsets {
  static constexpr int bits = bits_of<typename Operand::Element>;
  static constexpr int vector_words = Tile::vector_length * bits / 32;
  static constexpr bool is_k_major = Tile::major == Major::k;

  Panel<Operand> panel;

  WAVETILE_DEVICE static unsigned line_of(int vector) {
    return is_k_major ? Map::place_of(vector).row : Map::place_of(vector).k;
  }

  [[nodiscard]] WAVETILE_DEVICE std::uint32_t pitch() const {
    return static_cast<std::uint32_t>(panel.operand.ld * bits / 8);
  }

  [[nodiscard]] WAVETILE_DEVICE Index step_bytes() const {
    return Tile::depth * bits / 8 * (is_prepacked<Operand> ? prepacked_band : panel.k_stride());
  }

  /// From the first byte of a whole step.
  [[nodiscard]] WAVETILE_REPEATED std::uint32_t in_step(int vector) const {
    const Place place = Map::place_of(vector);
    const bool exists = Map::carries(vector) &&
                        (panel.rows == Tile::rows || static_cast<int>(place.row) < panel.rows);
    if constexpr (is_prepacked<Operand>) {
      const auto offset =
          index_in_bands<std::uint32_t>(panel.row_in_band() + place.row, place.k * bits / 8,
                                        pitch(), prepacked_vector(bits) * bits / 8);
      return exists ? offset : masked_offset;
    } else if constexpr (is_indexed<Operand>) {
      const int line = panel.line_of(place.row);
      return exists && line >= 0 ? line * pitch() + place.k * bits / 8 : masked_offset;
    }
    return exists ? line_of(vector) * pitch() + (is_k_major ? place.k : place.row) * bits / 8
                  : masked_offset;
  }

  [[nodiscard]] WAVETILE_DEVICE bool is_in_last_step(int vector) const {
    return panel.last_depth == Tile::depth ||
           static_cast<int>(Map::place_of(vector).k) < panel.last_depth;
  }
};

/// One buffer load for each vector.
template <class Operand, class Tile, class Map>
class WideLoader {
  using Offsets = VectorOffsets<Operand, Tile, Map>;

 public:
  /// The registers of one vector.
  static constexpr int words = Offsets::vector_words;
  using Registers = typename Map::Registers;

  WAVETILE_DEVICE explicit WideLoader(const Panel<Operand>& panel)
      : vectors_{panel}, next_(reinterpret_cast<const unsigned char*>(panel.start())) {
    WAVETILE_UNROLL
    for (int vector = 0; vector < Map::vectors; ++vector)
      offsets_[vector] = vectors_.in_step(vector);
  }

  /// Comes before any `advance`.
  template <class Destination>
  WAVETILE_DEVICE void fetch_last_step(Destination& destination) const {
    const auto buffer =
        descriptor(next_ + (vectors_.panel.steps - 1) * vectors_.step_bytes(), masked_offset);
    WAVETILE_UNROLL
    for (int vector = 0; vector < Map::vectors; ++vector) {
      load(destination, vector, buffer,
           vectors_.is_in_last_step(vector) ? offsets_[vector] : masked_offset);
    }
  }

  template <class Destination>
  WAVETILE_DEVICE void fetch_vector(Destination& destination, int vector, bool exists) const {
    load(destination, vector, descriptor(next_, exists ? masked_offset : 0), offset_of(vector));
  }

  WAVETILE_DEVICE void advance() {
    next_ += vectors_.step_bytes();
    if constexpr (derives_offsets) {
      WAVETILE_UNROLL
      for (int vector = 0; vector < Map::vectors; vector += Map::vectors_per_thread_tile)
        offsets_[vector] = afresh(offsets_[vector]);
    }
  }

  WAVETILE_DEVICE static auto vector_of(const Registers& registers, int vector,
                                        bool /*is_last_step*/) {
    return registers[vector];
  }

 private:
  /// The vectors of a thread tile lie in neighbouring lines, and are masked together. So the
  /// offsets of all but the first can be derived anew in each step.
  static constexpr bool derives_offsets =
      Tile::is_short_of_registers && Map::vectors_per_thread_tile > 1;

  [[nodiscard]] WAVETILE_DEVICE std::uint32_t offset_of(int vector) const {
    const int line = vector % Map::vectors_per_thread_tile;
    return derives_offsets ? offsets_[vector - line] + line * vectors_.pitch() : offsets_[vector];
  }

  template <class Descriptor>
  WAVETILE_DEVICE static void load(Registers& registers, int vector, const Descriptor& buffer,
                                   std::uint32_t offset) {
    registers[vector] = buffer_load<Offsets::vector_words>(buffer, offset);
  }

  /// Into LDS, where `first` is the chunk of the wave's first lane for its first vector.
  template <class Descriptor>
  WAVETILE_DEVICE static void load([[maybe_unused]] unsigned char* first,
                                   [[maybe_unused]] int vector,
                                   [[maybe_unused]] const Descriptor& buffer,
                                   [[maybe_unused]] std::uint32_t offset) {
#if defined(__gfx950__)
    if (!Map::carries(vector)) return;
    buffer_load_to_lds<Offsets::vector_words>(buffer, first + vector * Map::threads * chunk_bytes,
                                              static_cast<int>(offset));
#endif
  }

  Offsets vectors_;
  const unsigned char* next_;
  Array<std::uint32_t, Map::vectors> offsets_;
};

}  // namespace wavetile::detail::gfx9
