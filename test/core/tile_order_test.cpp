#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <vector>
#include <wavetile/problem/problem.hpp>
#include <wavetile/reference/parts.hpp>
#include <wavetile/tile_order/all_tiles.hpp>
#include <wavetile/tile_order/group_order.hpp>

namespace wavetile::detail {
namespace {

constexpr int tile_m = 4;
constexpr int tile_n = 8;

template <class Order>
Tiling tiling_of(const Order& order, const JobPlan& plan, const Extents& extents) {
  Tiling tiling{extents.m, extents.n, extents.k, {tile_m, tile_n, 1}, plan};
  tiling.plan.jobs = static_cast<std::uint32_t>(order.jobs(tiling));
  return tiling;
}

template <class Order>
std::vector<Work> work_of_all(const Order& order, const JobPlan& plan, const Extents& extents) {
  const Tiling tiling = tiling_of(order, plan, extents);
  std::vector<Work> all;
  for (unsigned worker = 0; worker < plan.workers; ++worker) {
    walk<tile_m, tile_n>(order, tiling, worker, [&](const Work& work) { all.push_back(work); });
  }
  return all;
}

/// Whether each tile's shares follow each other through all of K, in the slots that the second
/// kernel adds up for it, and no slot serves twice.
testing::AssertionResult covers_each_unit_once(const JobPlan& order) {
  const Split& split = order.split;
  const Extents extents{Index{order.grid.rows} * tile_m - 1, Index{order.grid.columns} * tile_n - 1,
                        Index{split.units} * split.unit_k - split.unit_k / 2};
  std::map<std::array<Index, 3>, std::vector<Work>> by_tile;
  for (const Work& work : work_of_all(AllTiles{}, order, extents)) {
    if (work.batch >= order.grid.batches || work.row >= extents.m || work.column >= extents.n) {
      return testing::AssertionFailure() << "a tile lies outside E";
    }
    by_tile[{work.batch, work.row, work.column}].push_back(work);
  }
  if (by_tile.size() != order.grid.tiles())
    return testing::AssertionFailure() << "tiles are missing";

  std::set<std::uint32_t> used;
  for (std::uint32_t number = 0; number < order.grid.tiles(); ++number) {
    const auto [batch, row, column] = order.grid.tile(number);
    auto& shares = by_tile.at({batch, Index{row} * tile_m, Index{column} * tile_n});
    std::ranges::sort(shares, {}, &Work::slot);
    const bool is_shared = number >= order.whole_tiles();
    const Span slots = is_shared ? split.slots_of(number - order.whole_tiles())
                                 : Span{Work::no_slot, Index{Work::no_slot} + 1};
    Index slot = slots.begin;
    Index k = 0;
    for (const Work& share : shares) {
      const bool follows = share.slot == slot++ && share.depth.begin == k &&
                           k % split.unit_k == 0 && share.depth.length() > 0;
      const bool has_own_slot =
          !is_shared || (share.slot < split.slots() && used.insert(share.slot).second);
      if (!follows || !has_own_slot)
        return testing::AssertionFailure() << "tile " << number << " goes wrong at k = " << k;
      k = share.depth.end;
    }
    if (slot != slots.end || k != extents.k)
      return testing::AssertionFailure() << "tile " << number << " ends at k = " << k;
  }
  return testing::AssertionSuccess();
}

TEST(TileOrder, VisitsEachTileOnce) {
  for (unsigned rows = 1; rows <= 26; ++rows) {
    for (const unsigned columns : {1U, 2U, 7U, 19U}) {
      const TileGrid grid{rows, columns, 1 + rows % 3};
      for (const unsigned workers : {1U, 7U, 132U, 304U, grid.tiles()}) {
        for (const unsigned chiplets : {1U, 6U, 8U}) {
          ASSERT_TRUE(covers_each_unit_once({grid, min(workers, grid.tiles()), chiplets}))
              << rows << " x " << columns << ", " << workers << " workers, " << chiplets;
        }
      }
    }
  }
}

testing::AssertionResult covers_with_any_workers(const Split& split) {
  for (const TileGrid grid : {TileGrid{1, split.tiles}, TileGrid{3, 2, 3}}) {
    JobPlan order{grid, 0, 8, split};
    for (const unsigned workers : {1U, 5U, order.tiles_and_shares()}) {
      order.workers = min(workers, order.tiles_and_shares());
      if (auto result = covers_each_unit_once(order); !result) {
        return result << ", with " << split.tiles << " tiles of " << split.units << " units, "
                      << split.run_shares << " shares and " << workers << " workers";
      }
    }
  }
  return testing::AssertionSuccess();
}

TEST(TileOrder, SplitKCoversEachUnitOnce) {
  for (unsigned tiles = 1; tiles <= 5; ++tiles) {
    for (unsigned units = 2; units <= 20; ++units) {
      for (unsigned parts = 2; parts <= units; ++parts) {
        ASSERT_TRUE(covers_with_any_workers({tiles, 1, parts, units, 32}));
      }
    }
  }
}

TEST(TileOrder, StreamKCoversEachUnitOnce) {
  for (unsigned tiles = 2; tiles <= 9; ++tiles) {
    for (unsigned units = 2; units <= 9; ++units) {
      for (unsigned shares = tiles + 1; shares <= tiles * units; ++shares) {
        ASSERT_TRUE(covers_with_any_workers({tiles, tiles, shares, units, 32}));
      }
    }
  }
}

// Dealt in turn without the remap, a chiplet's 38 tiles would touch 39 panels of A and B.
TEST(TileOrder, GivesEachChipletANearSquareBlock) {
  const JobPlan order{.grid = {64, 64}, .workers = 304, .chiplets = 8};
  for (unsigned chiplet = 0; chiplet < 8; ++chiplet) {
    std::set<unsigned> rows;
    std::set<unsigned> columns;
    for (unsigned worker = chiplet; worker < order.workers; worker += 8) {
      const TileIndex tile = order.grid.tile(order.whole_tile(worker));
      rows.insert(tile.row);
      columns.insert(tile.column);
    }
    EXPECT_LE(rows.size() + columns.size(), 14U);
  }
}

TEST(TileOrder, ReachesTheLastOfTwoBillionTiles) {
  constexpr unsigned count = 0x7fffffff;
  const auto last_of = [](const TileGrid& grid) {
    const JobPlan order{grid, count};
    const Extents extents{Index{grid.rows} * tile_m, Index{grid.columns} * tile_n, 1};
    const Tiling tiling = tiling_of(AllTiles{}, order, extents);
    std::vector<Work> last;
    walk<tile_m, tile_n>(AllTiles{}, tiling, count - 1,
                         [&](const Work& work) { last.push_back(work); });
    EXPECT_EQ(last.size(), 1U);
    return last.at(0);
  };
  EXPECT_EQ(last_of({1, count}).column, Index{count - 1} * tile_n);
  EXPECT_EQ(last_of({count, 1}).row, Index{count - 1} * tile_m);
  EXPECT_EQ(last_of({1, 1, count}).batch, count - 1);
}

/// The order's arithmetic alone. The GEMM suites give it whole waves.
struct WaveOfOne : PlainMemory {
  static constexpr unsigned size = 1;

  static unsigned lane() { return 0; }
  static std::uint64_t ballot(bool condition) { return condition ? 1 : 0; }
  static auto from_lane(auto value, unsigned /*source*/) { return value; }
  static auto uniform(auto value) { return value; }
  static auto running_sum(auto value) { return value; }
};

/// For each group, row and column that is written: how often, and from where to where in K.
using Coverage = std::map<std::array<Index, 3>, std::array<Index, 3>>;

void cover(Coverage& coverage, const reference::detail::Part& part) {
  for (Index row = part.rows.begin; row < part.rows.end; ++row) {
    for (Index column = part.columns.begin; column < part.columns.end; ++column) {
      auto& entry = coverage[{part.matrix, row, column}];
      entry = {entry[0] + 1, part.depth.begin, part.depth.end};
    }
  }
}

template <Axis A>
void expect_groups_to_be_covered_once() {
  std::mt19937 generator(1);
  const auto below = [&](int limit) { return static_cast<Index>(generator() % limit); };
  for (int round = 0; round < 500; ++round) {
    const Extents extents{1 + below(40), 1 + below(40), below(40)};
    std::vector<Index> sizes(1 + below(7));
    for (Index& size : sizes) size = below(3) == 0 ? -below(2) : below(16);
    const auto count = static_cast<Index>(sizes.size());
    const GroupOrder<A, WaveOfOne> groups({sizes.data(), count, sizeof(Index)}, 0);
    const int alignment = 1 << below(3);
    const Index most = most_tiles({extents, count}, A, {tile_m, tile_n, 1});
    const JobPlan order{{static_cast<unsigned>(ceil_div(extents.m, tile_m)),
                         static_cast<unsigned>(ceil_div(extents.n, tile_n))},
                        static_cast<unsigned>(round % 2 == 0 ? most : 1 + below(9)),
                        1,
                        {},
                        alignment};

    const auto all = work_of_all(groups, order, extents);
    ASSERT_LE(static_cast<Index>(all.size()), most) << "round " << round;
    Coverage found;
    for (const Work& work : all) {
      ASSERT_EQ((work.row | work.column) % alignment, 0) << "round " << round;
      cover(found,
            {work.batch,
             {max(work.row, work.rows.begin), min(work.row + tile_m, work.rows.end)},
             {max(work.column, work.columns.begin), min(work.column + tile_n, work.columns.end)},
             work.depth});
    }
    // The walk stays inside the extent even where the sizes do not.
    Index left = A == Axis::m ? extents.m : A == Axis::n ? extents.n : extents.k;
    for (Index& size : sizes) {
      size = min(max<Index>(size, 0), left);
      left -= size;
    }
    Coverage expected;
    for (const auto& part : reference::detail::parts_of_groups(extents, A, sizes))
      cover(expected, part);
    ASSERT_TRUE(found == expected) << "round " << round;
  }
}

TEST(GroupOrder, CoversEachGroupOnceWithNoMoreTilesThanTheHostExpects) {
  expect_groups_to_be_covered_once<Axis::m>();
  expect_groups_to_be_covered_once<Axis::n>();
  expect_groups_to_be_covered_once<Axis::k>();
}

}  // namespace
}  // namespace wavetile::detail
