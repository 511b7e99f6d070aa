// The loader of last resort: one element at a time, at any alignment and with 64-bit offsets.
#pragma once

#include <cstdint>
#include <wavetile/gfx9/source/loader.hpp>
#include <wavetile/runtime/memory.hpp>

namespace wavetile::detail::gfx9 {

/// A missing row repeats the last one, which affects only results that are never stored; a missing
/// k must become zero.
template <class Operand, class Tile, class Map>
class ElementLoader {
 public:
  static constexpr int words = Tile::vector_length * bits_of<typename Operand::Element> / 32;
  using Registers = typename Map::Registers;

  WAVETILE_DEVICE explicit ElementLoader(const Panel<Operand>& panel) : panel_(panel) {
    if constexpr (is_indexed<Operand>) {
      WAVETILE_UNROLL
      for (int vector = 0; vector < Map::vectors; ++vector)
        lines_[vector] = panel.line_of(Map::place_of(vector).row);
    }
  }

  WAVETILE_DEVICE void fetch_last_step(Registers& registers) const {
    fetch<true>(registers, panel_.steps - 1);
  }

  /// All vectors come with the last, so that their loads are in flight together.
  WAVETILE_DEVICE void fetch_vector(Registers& registers, int vector, bool exists) const {
    if (exists && vector + 1 == Map::vectors) fetch<false>(registers, next_);
  }

  WAVETILE_DEVICE void advance() { ++next_; }

  WAVETILE_DEVICE static auto vector_of(const Registers& registers, int vector,
                                        bool /*is_last_step*/) {
    return registers[vector];
  }

 private:
  using Element = typename Operand::Element;
  static constexpr int bits = bits_of<Element>;

  template <bool MayBePartial>
  WAVETILE_DEVICE void fetch(Registers& registers, int step) const {
    const Element* first =
        element_address(panel_.start(), Index{step} * Tile::depth * panel_.k_stride());
    if constexpr (is_indexed<Operand> && Operand::major == Major::k && bits != 6) {
      if (has_whole_vectors(first, MayBePartial)) {
        fetch_vectors(registers, first);
        return;
      }
    }
    registers = {};
    // Unrolled, so many loads would take more registers than there are.
    WAVETILE_NO_UNROLL
    for (int i = 0; i < Tile::vector_length; ++i) {
      WAVETILE_UNROLL
      for (int vector = 0; vector < Map::vectors; ++vector) {
        shift_in(registers[vector], code_at<MayBePartial>(first, vector, i));
      }
    }
  }

  /// An indexed matrix may be here only because it is too large for 32-bit offsets.
  [[nodiscard]] WAVETILE_DEVICE bool has_whole_vectors(const Element* first,
                                                       bool may_be_partial) const {
    const auto low_bits = reinterpret_cast<std::uintptr_t>(first) | panel_.operand.ld * bits / 8;
    return low_bits % 16 == 0 && (!may_be_partial || panel_.last_depth == Tile::depth);
  }

  WAVETILE_DEVICE void fetch_vectors(Registers& registers, const Element* first) const {
    WAVETILE_UNROLL
    for (int vector = 0; vector < Map::vectors; ++vector) {
      const Index index = lines_[vector] * panel_.operand.ld + Map::place_of(vector).k;
      const bool exists = Map::carries(vector) && lines_[vector] >= 0;
      registers[vector] = load_or_zeros<words>(exists ? element_address(first, index) : nullptr);
    }
  }

  template <bool MayBePartial>
  [[nodiscard]] WAVETILE_DEVICE CodeOf<Element> code_at(const Element* first, int vector,
                                                        int i) const {
    constexpr bool is_k_major = Tile::major == Major::k;
    const Place place = Map::carries(vector) ? Map::place_of(vector) : Place{0, 0};
    const int line =
        is_indexed<Operand> ? lines_[vector] : panel_.line_of(place.row + (is_k_major ? 0 : i));
    if (is_indexed<Operand> && line < 0) return 0;
    const auto row = static_cast<unsigned>(line);
    const unsigned k = place.k + (is_k_major ? i : 0);
    const unsigned safe_k = MayBePartial ? min(k, panel_.last_depth - 1) : k;
    const Index index = row * panel_.row_stride() + safe_k * panel_.k_stride();
    const CodeOf<Element> code = code_of(load_element<DeviceMemory>(first, index));
    return k == safe_k ? code : 0;
  }

  /// Each code enters at the top, so that the first ends up at the bottom.
  WAVETILE_DEVICE static void shift_in(typename Map::Vector& vector, CodeOf<Element> code) {
    constexpr int step = ceil_div(bits, 32);
    WAVETILE_UNROLL
    for (int i = 0; i < words; ++i) {
      const std::uint32_t above = i + step < words
                                      ? vector[i + step]
                                      : static_cast<std::uint32_t>(code >> 32 * (i + step - words));
      vector[i] = bits >= 32 ? above : vector[i] >> bits % 32 | above << (32 - bits) % 32;
    }
  }

  Panel<Operand> panel_;
  Array<int, is_indexed<Operand> ? Map::vectors : 0> lines_{};
  int next_ = 0;
};

}  // namespace wavetile::detail::gfx9
