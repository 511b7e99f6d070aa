// Which tile each worker computes, as a pure function. Results never depend on it; locality does.
#pragma once

#include <cstdint>
#include <wavetile/utility.hpp>

namespace wavetile::detail {

/// A tile's place in the grid of tiles.
struct TileIndex {
  std::uint32_t row;
  std::uint32_t column;
};

/// Tiles are dealt in rounds of `workers`. With one worker for each tile there is a single round.
struct TileOrder {
  std::uint32_t tile_rows;
  std::uint32_t tile_columns;
  std::uint32_t workers;
  std::uint32_t chiplets = 1;
  /// Bands of this many tile rows are walked column by column, so that the tiles in flight make a
  /// near-square patch and share their operands in L2.
  std::uint32_t band_rows = 8;

  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr std::uint32_t tiles() const {
    return tile_rows * tile_columns;
  }

  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr std::uint32_t rounds_of(std::uint32_t worker) const {
    return ceil_div(tiles() - worker, workers);
  }

  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr TileIndex tile(std::uint32_t worker,
                                                              std::uint32_t round) const {
    const std::uint32_t first = round * workers;
    return in_bands(first + rank_in_round(worker, min(workers, tiles() - first)));
  }

 private:
  // The hardware deals workgroups to chiplets in turn. This gives each chiplet one contiguous run.
  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr std::uint32_t rank_in_round(
      std::uint32_t worker, std::uint32_t count) const {
    if (chiplets == 1) return worker;
    const std::uint32_t chiplet = worker % chiplets;
    return chiplet * (count / chiplets) + min(chiplet, count % chiplets) + worker / chiplets;
  }

  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr TileIndex in_bands(std::uint32_t rank) const {
    const std::uint32_t full_height = min(band_rows, tile_rows);
    const std::uint32_t band = rank / (full_height * tile_columns);
    const std::uint32_t place = rank - band * full_height * tile_columns;
    const std::uint32_t height = min(full_height, tile_rows - band * full_height);
    const std::uint32_t column = place / height;
    // Odd bands run backwards, and so start on the columns that are still in the cache.
    return {band * full_height + place % height,
            band % 2 == 0 ? column : tile_columns - 1 - column};
  }
};

}  // namespace wavetile::detail
