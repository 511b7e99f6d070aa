// The loader for operands off the 16-byte grid. A vector is fetched as the dwords that hold it, and
// shifted into place on its way to LDS. What comes along from past the end of a line is cleared
// along K, and along m or n reaches only results that are never stored.
#pragma once

#include <cstdint>
#include <wavetile/gfx9/source/loader.hpp>

namespace wavetile::detail::gfx9 {

WAVETILE_DEVICE unsigned bytes_past_dword(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) % 4;
}

/// The bytes from a panel's start that dwords can reach. One that straddles the end of the matrix
/// might leave its allocation.
template <class Operand>
WAVETILE_DEVICE Index reach_of_dwords(const Panel<Operand>& panel) {
  return panel.room - (bytes_past_dword(panel.start()) + panel.room) % 4;
}

template <class Operand, class Tile, class Map>
class ShiftingLoader {
  using Offsets = VectorOffsets<Operand, Tile, Map>;
  static constexpr int vector_words = Offsets::vector_words;
  static constexpr bool shifts = Offsets::bits < 32;

 public:
  static constexpr int words = vector_words + (shifts ? 1 : 0);
  using Registers = Array<Array<std::uint32_t, words>, Map::vectors>;

  /// How many of the panel's steps, from the first on, it can fetch: none if its lines are too far
  /// apart for 32-bit offsets, and otherwise all but those with the last bytes of the matrix.
  WAVETILE_DEVICE static int reachable_steps(const Panel<Operand>& panel) {
    const Index first_depth = panel.steps == 1 ? panel.last_depth : Tile::depth;
    if (panel.span(panel.rows, first_depth) > masked_offset - 2 * chunk_bytes) return 0;
    const Index reach = reach_of_dwords(panel);
    const Index whole = Index{panel.steps - 1} * Tile::depth;
    if (panel.span(panel.rows, whole + panel.last_depth) <= reach) return panel.steps;
    if (whole == 0 || panel.span(panel.rows, whole) <= reach) return panel.steps - 1;
    // If all lines are the same memory, every step may have those bytes.
    return panel.operand.ld == 0 ? 0 : panel.steps - 2;
  }

  WAVETILE_DEVICE explicit ShiftingLoader(const Panel<Operand>& panel)
      : vectors_{panel},
        skew_(shifts ? bytes_past_dword(panel.start()) : 0),
        next_(reinterpret_cast<const unsigned char*>(panel.start()) - skew_),
        range_(range_of(max(panel.steps - 2, 0))) {
    WAVETILE_UNROLL
    for (int vector = 0; vector < Map::vectors; ++vector)
      offsets_[vector] = (vectors_.in_step(vector) + skew_) & ~3U;
  }

  /// Comes before any `advance`.
  WAVETILE_DEVICE void fetch_last_step(Registers& registers) const {
    const int last = vectors_.panel.steps - 1;
    const auto buffer = descriptor(next_ + last * vectors_.step_bytes(), range_of(last));
    WAVETILE_UNROLL
    for (int vector = 0; vector < Map::vectors; ++vector) {
      load(registers[vector], buffer,
           vectors_.is_in_last_step(vector) ? offsets_[vector] : masked_offset);
    }
  }

  WAVETILE_DEVICE void fetch_vector(Registers& registers, int vector, bool exists) const {
    load(registers[vector], descriptor(next_, exists ? range_ : 0), offsets_[vector]);
  }

  WAVETILE_DEVICE void advance() { next_ += vectors_.step_bytes(); }

  [[nodiscard]] WAVETILE_DEVICE Words<vector_words> vector_of(const Registers& registers,
                                                              int vector, bool is_last_step) const {
    return words_by<vector_words>([&](int i) WAVETILE_INLINE_LAMBDA {
      std::uint32_t word = registers[vector][i];
      if constexpr (shifts)
        word = __builtin_amdgcn_perm(registers[vector][i + 1], word, selector(vector));
      return is_last_step && Offsets::is_k_major ? word & tail_mask(vector, i) : word;
    });
  }

 private:
  /// The bytes that may be read from the start of a step on.
  [[nodiscard]] WAVETILE_DEVICE std::uint32_t range_of(int step) const {
    const Index room = reach_of_dwords(vectors_.panel) + skew_ - step * vectors_.step_bytes();
    return static_cast<std::uint32_t>(min<Index>(room, masked_offset));
  }

  template <class Descriptor>
  WAVETILE_DEVICE static void load(Array<std::uint32_t, words>& to, const Descriptor& buffer,
                                   std::uint32_t offset) {
    constexpr int widest_load = min(words, 4);
    const auto first = buffer_load<widest_load>(buffer, offset);
    repeat<widest_load>([&](int i) WAVETILE_INLINE_LAMBDA { to[i] = first[i]; });
    if constexpr (words > 4) to[4] = buffer_load<1>(buffer, offset + chunk_bytes)[0];
  }

  /// Four neighbouring bytes out of two words. Steps, and vectors within a line, are whole dwords
  /// apart, so only the line matters.
  [[nodiscard]] WAVETILE_REPEATED std::uint32_t selector(int vector) const {
    const unsigned shift = (skew_ + Offsets::line_of(vector) % 4 * vectors_.pitch()) % 4;
    return 0x03020100 + shift * 0x01010101;
  }

  /// The bits of a vector's word that exist in the last step.
  [[nodiscard]] WAVETILE_REPEATED std::uint32_t tail_mask(int vector, int word) const {
    const int elements = vectors_.panel.last_depth - static_cast<int>(Map::place_of(vector).k);
    const int bits = elements * Offsets::bits - 32 * word;
    return bits >= 32 ? ~0U : (1U << max(bits, 0)) - 1;
  }

  Offsets vectors_;
  unsigned skew_;
  const unsigned char* next_;
  /// That of the last step but one, which is enough for all before it.
  std::uint32_t range_;
  Array<std::uint32_t, Map::vectors> offsets_;
};

}  // namespace wavetile::detail::gfx9
