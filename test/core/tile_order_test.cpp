#include <gtest/gtest.h>

#include <algorithm>
#include <set>
#include <vector>
#include <wavetile/core/tile_order.hpp>

namespace wavetile::detail {
namespace {

bool visits_each_tile_once(const TileOrder& order) {
  std::vector<int> visits(order.tiles());
  for (unsigned worker = 0; worker < order.workers; ++worker) {
    for (unsigned round = 0; round < order.rounds_of(worker); ++round) {
      const auto [row, column] = order.tile(worker, round);
      if (row >= order.tile_rows || column >= order.tile_columns) return false;
      ++visits[row * order.tile_columns + column];
    }
  }
  return std::ranges::all_of(visits, [](int count) { return count == 1; });
}

TEST(TileOrder, VisitsEachTileOnce) {
  for (unsigned rows = 1; rows <= 26; ++rows) {
    for (unsigned columns = 1; columns <= 19; ++columns) {
      for (const unsigned workers : {1U, 7U, 132U, 304U, rows * columns}) {
        for (const unsigned chiplets : {1U, 6U, 8U}) {
          ASSERT_TRUE(
              visits_each_tile_once({rows, columns, min(workers, rows * columns), chiplets}))
              << rows << " x " << columns << ", " << workers << " workers, " << chiplets;
        }
      }
    }
  }
}

// Dealt in turn without the remap, a chiplet's 38 tiles would touch 39 panels of A and B.
TEST(TileOrder, GivesEachChipletANearSquarePatch) {
  const TileOrder order{.tile_rows = 64, .tile_columns = 64, .workers = 304, .chiplets = 8};
  for (unsigned chiplet = 0; chiplet < 8; ++chiplet) {
    std::set<unsigned> rows;
    std::set<unsigned> columns;
    for (unsigned worker = chiplet; worker < order.workers; worker += 8) {
      rows.insert(order.tile(worker, 0).row);
      columns.insert(order.tile(worker, 0).column);
    }
    EXPECT_LE(rows.size() + columns.size(), 14U);
  }
}

TEST(TileOrder, ReachesTheLastOfTwoBillionTiles) {
  constexpr unsigned count = 0x7fffffff;
  EXPECT_EQ((TileOrder{1, count, count}.tile(count - 1, 0).column), count - 1);
  EXPECT_EQ((TileOrder{count, 1, count}.tile(count - 1, 0).row), count - 1);
  EXPECT_EQ((TileOrder{1, count, count}.rounds_of(0)), 1U);
}

}  // namespace
}  // namespace wavetile::detail
