// How the host has decided to number the tiles, split K and deal the jobs.
#pragma once

#include <cstdint>
#include <wavetile/problem/policy.hpp>
#include <wavetile/tile_order/work.hpp>
#include <wavetile/utility.hpp>

namespace wavetile::detail {

/// A tile's place in the grid of tiles.
struct TileIndex {
  std::uint32_t batch;
  std::uint32_t row;
  std::uint32_t column;
};

/// The workgroups that make one worker. They take neighbouring tiles, and load what those have in
/// common only once. Tile orders and splits count their tiles as one.
struct Team {
  int rows = 1;
  int columns = 1;

  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr int size() const { return rows * columns; }

  [[nodiscard]] constexpr Shape covers(const Shape& tile) const {
    return {tile.m * rows, tile.n * columns, tile.k};
  }
};

/// Numbers the tiles. Results never depend on the numbers; locality does.
struct TileGrid {
  std::uint32_t rows;
  std::uint32_t columns;
  std::uint32_t batches = 1;
  /// Bands of this many tile rows are walked column by column, so that the tiles in flight make a
  /// near-square block and share their operands in L2.
  std::uint32_t band_rows = 8;

  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr std::uint32_t tiles() const {
    return rows * columns * batches;
  }

  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr TileIndex tile(std::uint32_t number) const {
    const std::uint32_t batch = batches == 1 ? 0 : number / (rows * columns);
    const std::uint32_t rank = number - batch * rows * columns;
    if (rows == 1) return {batch, 0, rank};
    const std::uint32_t full_height = min(band_rows, rows);
    const std::uint32_t band = rank / (full_height * columns);
    const std::uint32_t place = rank - band * full_height * columns;
    const std::uint32_t height = min(full_height, rows - band * full_height);
    const std::uint32_t column = place / height;
    // Odd bands run backwards, and so start on the columns that are still in the cache.
    return {batch, band * full_height + place % height,
            band % 2 == 0 ? column : columns - 1 - column};
  }
};

/// The last `tiles` tiles are shared. Each run of `run_tiles` of them is laid end to end along K,
/// and cut into `run_shares` near-equal shares. Runs of one tile are split-K, and a single run is
/// stream-K. A share is at least one unit of K, and at most one tile long.
struct Split {
  std::uint32_t tiles = 0;
  std::uint32_t run_tiles = 1;
  std::uint32_t run_shares = 1;
  std::uint32_t units = 1;  ///< In a tile.
  std::uint32_t unit_k = 1;

  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr std::uint32_t shares() const {
    return run_tiles == 1 ? tiles * run_shares : run_shares;
  }

  /// The first unit of a share, both counted within their run.
  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr std::uint32_t start_of(std::uint32_t share) const {
    const std::uint32_t total = run_tiles * units;
    return share * (total / run_shares) + min(share, total % run_shares);
  }

  /// The reverse.
  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr std::uint32_t share_of(std::uint32_t unit) const {
    const std::uint32_t length = run_tiles * units / run_shares;
    const std::uint32_t longer = run_tiles * units % run_shares;
    return unit < longer * (length + 1) ? unit / (length + 1) : (unit - longer) / length;
  }

  /// A new slot begins wherever a share or a tile does, so a tile's slots are neighbours.
  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr std::uint32_t slots() const {
    return shares() + run_tiles - 1;
  }

  /// Those of a shared tile, in the order of K.
  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr Span slots_of(std::uint32_t tile) const {
    if (run_tiles == 1) return {Index{tile} * run_shares, Index{tile + 1} * run_shares};
    return {share_of(tile * units) + tile, share_of((tile + 1) * units - 1) + tile + 1};
  }
};

/// Whole tiles and then shares are dealt in rounds of `workers`. With one worker for each there is
/// a single round. No worker ever waits for another.
struct JobPlan {
  TileGrid grid;
  std::uint32_t workers;
  std::uint32_t chiplets = 1;
  Split split{};
  /// A group's first tile starts at the multiple of this power of two before it. That keeps loads
  /// aligned, and costs a few results that are not stored.
  int alignment = 1;
  /// What the tile order asked for.
  std::uint32_t jobs = 0;

  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr std::uint32_t whole_tiles() const {
    return grid.tiles() - split.tiles;
  }

  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr std::uint32_t tiles_and_shares() const {
    return whole_tiles() + split.shares();
  }

  /// A share of stream-K may reach into a second tile, which is a job of its own. Those begin here:
  /// one round after the shares, and so with the same workers, unless each job has a worker.
  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr std::uint32_t second_tiles() const {
    return workers >= tiles_and_shares() ? tiles_and_shares()
                                         : whole_tiles() + max(workers, split.shares());
  }

  /// The hardware deals workgroups to chiplets in turn. This gives each chiplet one contiguous run
  /// of a round's whole tiles.
  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr std::uint32_t whole_tile(std::uint32_t job) const {
    if (chiplets == 1) return job;
    const std::uint32_t worker = job % workers;
    const std::uint32_t first = job - worker;
    const std::uint32_t count = min(workers, whole_tiles() - first);
    const std::uint32_t chiplet = worker % chiplets;
    return first + chiplet * (count / chiplets) + min(chiplet, count % chiplets) +
           worker / chiplets;
  }
};

}  // namespace wavetile::detail
