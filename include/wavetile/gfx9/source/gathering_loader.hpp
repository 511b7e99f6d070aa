// The loader for a source that gives the address of each vector.
#pragma once

#include <wavetile/gfx9/source/loader.hpp>

namespace wavetile::detail::gfx9 {

/// A missing row repeats the last one, which affects only results that are never stored. The source
/// is never asked about a row or a k that does not exist.
template <class Operand, class Tile, class Map>
class GatheringLoader {
  using Element = typename Operand::Element;

 public:
  static constexpr int words = Tile::vector_length * bits_of<Element> / 32;
  using Registers = typename Map::Registers;

  WAVETILE_DEVICE explicit GatheringLoader(const Panel<Operand>& panel) : panel_(panel) {
    WAVETILE_UNROLL
    for (int vector = 0; vector < Map::vectors; ++vector) {
      rows_[vector] =
          panel.operand.row(panel.first_row + min(Map::place_of(vector).row, panel.rows - 1));
    }
  }

  WAVETILE_DEVICE void fetch_last_step(Registers& registers) const {
    WAVETILE_UNROLL
    for (int vector = 0; vector < Map::vectors; ++vector) {
      const bool exists = static_cast<int>(Map::place_of(vector).k) < panel_.last_depth;
      registers[vector] = load(vector, panel_.steps - 1, exists);
    }
  }

  WAVETILE_DEVICE void fetch_vector(Registers& registers, int vector, bool exists) const {
    registers[vector] = load(vector, next_, exists);
  }

  WAVETILE_DEVICE void advance() { ++next_; }

  WAVETILE_DEVICE static typename Map::Vector vector_of(const Registers& registers, int vector,
                                                        bool /*is_last_step*/) {
    return registers[vector];
  }

 private:
  [[nodiscard]] WAVETILE_DEVICE Words<words> load(int vector, int step, bool exists) const {
    const unsigned k = Map::place_of(vector).k;
    const unsigned within = k % Operand::per_vector;
    const auto depth = panel_.operand.depth(exists ? Index{step} * Tile::depth + (k - within) : 0);
    const Element* const address = panel_.operand.source.address(rows_[vector], depth);
    if constexpr (lies_in_lds<typename Operand::Source>) {
      const auto* const bytes = reinterpret_cast<const unsigned char*>(address + within);
      return exists ? lds_load<Words<words>>(bytes) : Words<words>{};
    } else {
      return load_or_zeros<words>(exists && address != nullptr ? address + within : nullptr);
    }
  }

  Panel<Operand> panel_;
  Array<typename Operand::Row, Map::vectors> rows_;
  int next_ = 0;
};

}  // namespace wavetile::detail::gfx9
