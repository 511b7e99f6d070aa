// Which tiles, and which part of K, each worker computes, as a pure function.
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

/// The workgroups that make one worker. Two take neighbouring tiles, and load the operand that
/// those have in common only once. Tile orders and splits count their tiles as one.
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
  /// near-square patch and share their operands in L2.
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
struct TileOrder {
  TileGrid grid;
  std::uint32_t workers;
  std::uint32_t chiplets = 1;
  Split split{};

  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr std::uint32_t whole_tiles() const {
    return grid.tiles() - split.tiles;
  }

  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr std::uint32_t jobs() const {
    return whole_tiles() + split.shares();
  }

  /// The hardware deals workgroups to chiplets in turn. This gives each chiplet one contiguous run
  /// of a round's whole tiles.
  [[nodiscard]] WAVETILE_HOST_DEVICE constexpr std::uint32_t whole_tile(std::uint32_t worker,
                                                                        std::uint32_t job) const {
    if (chiplets == 1) return job;
    const std::uint32_t first = job - worker;
    const std::uint32_t count = min(workers, whole_tiles() - first);
    const std::uint32_t chiplet = worker % chiplets;
    return first + chiplet * (count / chiplets) + min(chiplet, count % chiplets) +
           worker / chiplets;
  }
};

/// The extents of a problem.
struct Extents {
  Index m;
  Index n;
  Index k;
};

/// One worker's way through an order, with tiles of `TileM` x `TileN`.
template <int TileM, int TileN>
class TileWalk {
 public:
  WAVETILE_HOST_DEVICE constexpr TileWalk(const TileOrder& order, const Extents& extents,
                                          std::uint32_t worker)
      : order_(order), extents_(extents), worker_(worker), job_(worker) {}

  /// False when nothing is left.
  WAVETILE_HOST_DEVICE constexpr bool next(Work& work) {
    if (job_ >= order_.jobs()) return false;
    work.rows = {0, extents_.m};
    work.columns = {0, extents_.n};
    work.depth = {0, extents_.k};
    work.slot = Work::no_slot;
    const std::uint32_t whole = order_.whole_tiles();
    const TileIndex tile = order_.grid.tile(job_ < whole ? order_.whole_tile(worker_, job_)
                                                         : whole + take_share(job_ - whole, work));
    work.batch = tile.batch;
    work.row = Index{tile.row} * TileM;
    work.column = Index{tile.column} * TileN;
    if (!is_in_second_tile_) job_ += order_.workers;
    return true;
  }

 private:
  /// Returns the number among the shared tiles.
  WAVETILE_HOST_DEVICE constexpr std::uint32_t take_share(std::uint32_t share, Work& work) {
    const Split& split = order_.split;
    const std::uint32_t run = share / split.run_shares;
    const std::uint32_t begin = split.start_of(share % split.run_shares);
    const std::uint32_t end = split.start_of(share % split.run_shares + 1);
    const std::uint32_t tile = begin / split.units + (is_in_second_tile_ ? 1 : 0);
    const std::uint32_t first = tile * split.units;
    work.depth = {Index{max(begin, first) - first} * split.unit_k,
                  min(Index{end - first} * split.unit_k, extents_.k)};
    work.slot = share + tile;
    is_in_second_tile_ = end - first > split.units;
    return run + tile;
  }

  const TileOrder& order_;
  const Extents& extents_;
  std::uint32_t worker_;
  std::uint32_t job_;
  bool is_in_second_tile_ = false;
};

}  // namespace wavetile::detail
