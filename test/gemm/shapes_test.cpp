// Every kernel, on the kinds of shape and memory placement that GEMM libraries get wrong.
#include <array>
#include <random>

#include "../support/trial.hpp"

namespace wavetile::test {
namespace {

class Shapes : public EachKernel {};

TEST_P(Shapes, WholeTiles) {
  const Shape tile = tile_of(kernel());
  for (const Data data : {Data::random, Data::integers}) {
    EXPECT_TRUE(passes(
        kernel(),
        {.m = tile.m, .n = Index{2} * tile.n, .k = Index{4} * tile.k, .data = data, .split_k = 1}));
  }
}

// Multiples of 8 keep the 16-byte paths, and other extents leave them.
TEST_P(Shapes, EdgeTiles) {
  const Shape tile = tile_of(kernel());
  for (const Index extra : {8, 1, -1}) {
    EXPECT_TRUE(passes(kernel(), {tile.m + extra, tile.n + extra, tile.k + extra, Data::integers}));
  }
}

TEST_P(Shapes, KTails) {
  for (const Index k : {1, 3, 133, 136}) {
    EXPECT_TRUE(
        passes(kernel(), {.m = 128, .n = 128, .k = k, .data = Data::integers, .split_k = 1}));
    // Aligned rows whose padding is NaN tempt a kernel to load past K.
    const Placement aligned{.padding = detail::round_up(k, 8) - k + 8};
    const Placement a = kernel().a_layout == Layout::row_major ? aligned : Placement{};
    const Placement b = kernel().b_layout == Layout::col_major ? aligned : Placement{};
    EXPECT_TRUE(passes(kernel(), {.m = 40, .n = 24, .k = k, .a = a, .b = b}));
  }
}

TEST_P(Shapes, ShortLoops) {
  for (Index steps = 1; steps <= 9; ++steps) {
    EXPECT_TRUE(passes(kernel(), {.m = 32,
                                  .n = 48,
                                  .k = steps * tile_of(kernel()).k,
                                  .data = Data::integers,
                                  .split_k = 1}));
  }
}

TEST_P(Shapes, Tiny) {
  for (const auto [m, n, k] : {std::array{2, 4, 3}, {1, 1, 1}, {1, 70, 16}, {70, 1, 16}}) {
    EXPECT_TRUE(passes(kernel(), {m, n, k, Data::integers}));
  }
}

TEST_P(Shapes, EmptyKAppliesTheFunctorToZero) {
  EXPECT_TRUE(passes(kernel(), {70, 40, 0}));
  Trial trial(kernel(), {64, 64, 0});
  trial.call.a.data = trial.call.b.data = nullptr;
  EXPECT_TRUE(trial.passes());
}

TEST_P(Shapes, EmptyResultDoesNothing) {
  EXPECT_TRUE(passes(kernel(), {0, 40, 16}));
  EXPECT_TRUE(passes(kernel(), {40, 0, 16}));
}

TEST_P(Shapes, EachOperandOffItsAlignment) {
  for (Placement Scenario::* const operand :
       {&Scenario::a, &Scenario::b, &Scenario::d, &Scenario::e, &Scenario::scales}) {
    if (operand == &Scenario::scales && !kernel().has_block_scales()) continue;
    for (const Placement placement : {Placement{1, 0}, Placement{0, 1}, Placement{2, 2}}) {
      Scenario scenario{40, 48, 40};
      scenario.*operand = placement;
      EXPECT_TRUE(passes(kernel(), scenario));
    }
  }
}

// Enough tiles for several rounds, bands and chiplets, and for each size of default kernel.
TEST_P(Shapes, ManyTiles) {
  if (!backend::is_simulator()) {
    // 4200 rows are an odd number of tiles, so that on Hopper half of a cluster falls outside E.
    for (const auto [m, n] : {std::array{1400, 1496}, {4088, 2040}, {4200, 1224}, {2043, 2041}}) {
      EXPECT_TRUE(passes(kernel(), {m, n, 328}));
    }
    return;
  }
  EXPECT_TRUE(passes(kernel(), {.m = 504, .n = 248, .k = 72, .simulation = {1}}));
  EXPECT_TRUE(passes(kernel(), {.m = 120, .n = 120, .k = 136, .simulation = {1}}));
  EXPECT_TRUE(passes(kernel(), {.m = 1160, .n = 264, .k = 8, .simulation = {76, 5}}));
}

TEST_P(Shapes, Seeded) {
  // Running with --gtest_shuffle tries other seeds.
  const int run_seed =
      testing::GTEST_FLAG(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 0;
  std::seed_seq name(kernel().name.begin(), kernel().name.end());
  std::mt19937 generator(std::mt19937(name)() + run_seed);
  const auto below = [&](Index limit) { return static_cast<Index>(generator() % limit); };

  const int rounds = !backend::is_simulator() ? 30 : is_full_run() ? 10 : 4;
  for (int round = 0; round < rounds; ++round) {
    const Index unit = std::array<Index, 4>{1, 2, 8, 8}.at(below(4));
    const auto extent = [&](Index limit) { return (1 + below(limit / unit)) * unit; };
    const auto placement = [&] {
      return Placement{below(3) * unit, below(3) * unit, below(3) * unit, below(4) == 0};
    };
    const auto is_shared = [&] { return below(4) == 0; };
    const Index batch = 1 + below(2) * below(3);
    EXPECT_TRUE(passes(
        kernel(), {extent(300),
                   extent(300 / batch),
                   extent(200),
                   below(2) == 0 ? Data::random : Data::integers,
                   placement(),
                   placement(),
                   placement(),
                   placement(),
                   static_cast<unsigned>(generator()),
                   {static_cast<int>(below(4)), static_cast<unsigned>(below(3))},
                   {below(3), below(3), below(3)},
                   batch,
                   {is_shared(), is_shared(), is_shared(), is_shared(), is_shared(), is_shared()},
                   std::array{0, 0, 1, 2, 3, stream_k}.at(below(6))}));
  }
}

WAVETILE_FOR_KERNELS(Shapes, true);

}  // namespace
}  // namespace wavetile::test
