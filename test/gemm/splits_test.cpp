// Every kernel, with K split among workgroups.
#include <numeric>

#include "../support/trial.hpp"

namespace wavetile::test {
namespace {

testing::AssertionResult splits_and_passes(const Trial& trial) {
  const testing::AssertionResult is_split = splits(trial);
  return is_split ? trial.passes() : is_split;
}

class Splits : public EachKernel {
 protected:
  static Trial over(Index units, const Scenario& scenario, Index short_by = 0) {
    return {kernel(), with_units(kernel(), scenario, units, short_by)};
  }
};

/// The full tests deal the other pairs out among the kernels.
bool is_sampled(int parts, int steps, const Instance& kernel) {
  if ((parts == 2 && steps == 3) || (parts == 9 && steps == 1)) return true;
  const int turn = std::accumulate(kernel.name.begin(), kernel.name.end(), 0);
  return is_full_run() && (9 * parts + steps + turn) % 35 == 0;
}

TEST_P(Splits, IntoTwoToNinePartsOfOneToNineSteps) {
  for (int parts = 2; parts <= 9; ++parts) {
    for (int steps = 1; steps <= 9; ++steps) {
      if (backend::is_simulator() && !is_sampled(parts, steps, kernel())) continue;
      EXPECT_TRUE(splits_and_passes(over(
          Index{parts} * steps, {.m = 24, .n = 40, .data = Data::integers, .split_k = parts})));
    }
  }
}

TEST_P(Splits, OfUnequalPartsWithEdgesAndAKTail) {
  const Shape tile = tile_of(kernel());
  EXPECT_TRUE(splits_and_passes(over(4, {.m = tile.m + 1, .n = 7, .split_k = 3}, 5)));
  if (!is_thorough()) return;
  EXPECT_TRUE(splits_and_passes(over(7, {.m = tile.m + 8, .n = tile.n + 8, .split_k = 3}, 8)));
  EXPECT_TRUE(
      splits_and_passes(over(13, {.m = 1, .n = tile.n + 3, .e = {1, 1}, .split_k = 11}, 8)));
}

TEST_P(Splits, IntoMorePartsThanThereAreStepsGiveEachOneStep) {
  const Trial trial = over(3, {.m = 8, .n = 24, .data = Data::integers, .split_k = 1000});
  const Info info = trial.info();
  EXPECT_EQ(info.split_k,
            detail::ceil_div(trial.scenario.k, split_unit(kernel(), info.policy.tile.k)));
  EXPECT_GE(info.split_k, 3);
  EXPECT_TRUE(trial.passes());
}

TEST_P(Splits, OfABatch) {
  for (const int parts : {2, 9}) {
    if (parts > 2 && !is_thorough()) continue;
    EXPECT_TRUE(splits_and_passes(
        over(parts, {.m = 24, .n = 16, .e = {.gap = 8}, .batch = 3, .split_k = parts})));
  }
}

// Each matrix is one tile, whichever kernel it gets. Shares end inside tiles, and follow whole
// ones.
TEST_P(Splits, StreamKOnAnyNumberOfCus) {
  struct Case {
    int compute_units;
    Index tiles;
    Index units;
  };
  const std::vector<Case> simulated{{3, 5, 3}, {4, 3, 5}, {7, 9, 3}, {0, 2, 7}};
  const std::vector<Case> real{{0, 2, 7}, {0, 5, 40}, {0, 101, 5}, {0, 307, 3}};
  for (const auto [compute_units, tiles, units] : backend::is_simulator() ? simulated : real) {
    EXPECT_TRUE(splits_and_passes(over(units,
                                       {.m = 8,
                                        .n = 16,
                                        .data = Data::integers,
                                        .simulation = {compute_units, 3},
                                        .batch = tiles,
                                        .split_k = stream_k},
                                       8)));
    if (!is_thorough()) return;
  }
  const Shape tile = tile_of(kernel());
  const Index across = backend::is_simulator() ? 1 : 4;
  const Scenario edges = with_units(
      kernel(),
      {.m = across * tile.m + 8, .n = across * tile.n + 1, .simulation = {11}, .split_k = stream_k},
      backend::is_simulator() ? 3 : 11);
  // On Hopper the library may cut its tiles to fill whole waves, which leaves nothing to share.
  const bool must_split = backend::is_simulator() || kernel().policy;
  EXPECT_TRUE(must_split ? splits_and_passes({kernel(), edges}) : passes(kernel(), edges));
}

TEST_P(Splits, OfAnEmptyKApplyTheFunctorToZero) {
  for (const int split_k : {4, stream_k}) {
    EXPECT_TRUE(passes(kernel(), {.m = 24, .n = 16, .k = 0, .batch = 2, .split_k = split_k}));
  }
}

WAVETILE_FOR_KERNELS(Splits, true);

class StepsOf32 : public EachKernel {};

TEST_P(StepsOf32, ThreeInEachOfTwoParts) {
  EXPECT_TRUE(splits_and_passes(
      {kernel(), {.m = 128, .n = 128, .k = 192, .data = Data::integers, .split_k = 2}}));
}

// The second kernel loads a fixed number of parts at a time.
TEST_P(StepsOf32, OneInEachOf37Parts) {
  EXPECT_TRUE(splits_and_passes(
      {kernel(),
       with_units(kernel(), {.m = 8, .n = 16, .data = Data::integers, .split_k = 37}, 37)}));
}

WAVETILE_FOR_KERNELS(StepsOf32, kernel.policy.value_or(Policy{}).tile.k == 32);

class Pairs : public EachKernel {};

// At these sizes the cost model pairs the workgroups. With 7 tiles across, some lie outside E.
TEST_P(Pairs, SplitKInAClusterOrThroughTheWorkspace) {
  if (backend::arch() != Arch::sm90) GTEST_SKIP() << "only Hopper pairs its workgroups";
  const Shape tile = tile_of(kernel());
  for (const auto& [across, split_k] : {std::pair<Index, int>{7, 2}, {4, 8}, {6, stream_k}}) {
    const Trial trial(
        kernel(),
        {.m = across * tile.m - 8, .n = across * tile.n - 8, .k = 6152, .split_k = split_k});
    EXPECT_TRUE(splits_and_passes(trial));
  }
}

// Wide tiles share B, and tall ones A.
WAVETILE_FOR_KERNELS(Pairs, kernel.policy&& size_of(kernel.a.type) == 2 &&
                                !kernel.has_narrow_input() &&
                                kernel.policy->tile.m * kernel.policy->tile.n == 128 * 256);

class SplitsInPlace : public Splits {};

TEST_P(SplitsInPlace, ReadTheDBeforeAnyPartOverwritesIt) {
  for (const int split_k : {3, 9, stream_k}) {
    if (split_k == 9 && !is_thorough()) continue;
    Trial trial = over(std::max(split_k, 3), {.m = 24, .n = 19, .batch = 2, .split_k = split_k});
    const int d = d_like_e(kernel());
    trial.e.store(trial.d_values.at(d));
    trial.call.ds.at(d) = trial.call.e;
    EXPECT_TRUE(splits_and_passes(trial));
  }
}

WAVETILE_FOR_KERNELS(SplitsInPlace, d_like_e(kernel) >= 0);

class BlasSplits : public Splits {};

TEST_P(BlasSplits, ApplyAlphaAndBetaOnceAndReadOnlyWhatTheyNeed) {
  for (const int parts : {2, 9}) {
    Trial trial = over(parts, {.m = 24, .n = 24, .data = Data::integers, .split_k = parts});
    EXPECT_TRUE(splits_and_passes(trial));

    trial.e.poison();
    trial.call.alpha = 0;
    trial.a.poison();
    EXPECT_TRUE(trial.passes());

    trial.e.poison();
    trial.store_inputs();
    trial.call.alpha = 2;
    trial.call.beta = 0;
    trial.ds.front().poison();
    EXPECT_TRUE(splits_and_passes(trial));
  }
}

WAVETILE_FOR_KERNELS(BlasSplits, kernel.functor == "Linear");

class ScaledSplits : public EachKernel {};

TEST_P(ScaledSplits, OfFewRowsOverAHundredBlocks) {
  EXPECT_TRUE(splits_and_passes({kernel(), {.m = 8, .n = 40, .k = 12800, .split_k = 8}}));
  if (!is_thorough()) return;
  EXPECT_TRUE(passes(kernel(), {.m = 8, .n = 40, .k = 12800, .split_k = 1}));
}

WAVETILE_FOR_KERNELS(ScaledSplits, kernel.has_block_scales());

class AutomaticSplits : public EachKernel {};

TEST_P(AutomaticSplits, ServeALongKUnlessThereIsAPolicy) {
  const Trial trial(kernel(), {16, 16, kernel().policy ? 4096 : 32768});
  EXPECT_EQ(trial.info().split_tiles > 0, !kernel().policy);
  if (!kernel().policy && is_thorough()) {
    EXPECT_TRUE(trial.passes());
  }
}

WAVETILE_FOR_KERNELS(AutomaticSplits, true);

}  // namespace
}  // namespace wavetile::test
