// Every kernel, on strided batches.
#include "../support/trial.hpp"

namespace wavetile::test {
namespace {

class Batches : public EachKernel {
 protected:
  static Scenario placed(Placement all, Data data) {
    return {.m = 24,
            .n = 40,
            .k = 40,
            .data = data,
            .a = all,
            .b = all,
            .d = all,
            .e = all,
            .scales = all,
            .batch = 3};
  }
};

TEST_P(Batches, OfSeveralTilesEach) {
  const Shape tile = tile_of(kernel());
  // Few CUs make a persistent workgroup pass from one matrix to the next.
  EXPECT_TRUE(passes(
      kernel(), {.m = tile.m + 8, .n = 24, .k = tile.k + 8, .simulation = {4, 1}, .batch = 3}));
  if (!is_thorough()) return;
  EXPECT_TRUE(passes(kernel(), {.m = 136,
                                .n = 264,
                                .k = 136,
                                .data = Data::integers,
                                .seed = 2,
                                .batch = backend::is_simulator() ? 2 : 41}));
}

TEST_P(Batches, ShareWhatIsNotBatched) {
  for (const Shared shared : {Shared{.a = true, .b_scales = true, .full_ds = true},
                              Shared{.b = true, .a_scales = true, .vector_ds = true}}) {
    Scenario scenario = placed({}, Data::integers);
    scenario.shared = shared;
    Trial trial(kernel(), scenario);
    EXPECT_TRUE(trial.passes());

    // A stride of 0 means the same.
    trial.e.poison();
    (shared.a ? trial.call.a : trial.call.b).batch = {scenario.batch, 0};
    EXPECT_TRUE(trial.passes());
  }
}

TEST_P(Batches, WithGapsOrInterleaved) {
  EXPECT_TRUE(passes(kernel(), placed({.padding = 8, .gap = 24}, Data::random)));
  EXPECT_TRUE(passes(kernel(), placed({.gap = 8, .is_interleaved = true}, Data::integers)));
  if (!is_thorough()) return;
  EXPECT_TRUE(passes(kernel(), placed({.is_interleaved = true}, Data::random)));
  EXPECT_TRUE(passes(kernel(), placed({1, 2, 3, true}, Data::integers)));
}

// The first matrix is aligned, and only the stride tells that the others are not.
TEST_P(Batches, EachStrideOffItsAlignment) {
  for (Placement Scenario::* const operand :
       {&Scenario::a, &Scenario::b, &Scenario::d, &Scenario::e, &Scenario::scales}) {
    if (operand == &Scenario::d && kernel().ds.empty()) continue;
    if (operand == &Scenario::scales && !kernel().has_narrow_input()) continue;
    for (Index gap = 1; gap <= (is_thorough() ? 4 : 1); gap *= 2) {
      Scenario scenario = placed({}, Data::integers);
      scenario.batch = 2;
      scenario.*operand = {.gap = gap};
      EXPECT_TRUE(passes(kernel(), scenario));
    }
  }
}

TEST_P(Batches, OfNoneDoNothing) {
  Trial trial(kernel(), {40, 40, 32});
  const auto before = trial.e.bytes();
  trial.call.e.batch.count = 0;
  EXPECT_EQ(trial.run().message(), "");
  EXPECT_TRUE(trial.e.bytes() == before);
  EXPECT_TRUE(passes(kernel(), {.m = 40, .n = 40, .k = 32, .batch = 0}));
}

WAVETILE_FOR_KERNELS(Batches, true);

class LongBatches : public EachKernel {};

// Hopper has a kernel for these alone.
TEST_P(LongBatches, OfSmallMatrices) {
  constexpr Placement odd{1, 2, 3};
  EXPECT_TRUE(passes(kernel(), {.m = 16, .n = 16, .k = 16, .batch = 1025}));
  EXPECT_TRUE(passes(kernel(), {.m = 1, .n = 17, .k = 0, .batch = 1024}));
  EXPECT_TRUE(passes(kernel(), {.m = 32, .n = 9, .k = 64, .batch = 1027, .shared = {.b = true}}));
  EXPECT_TRUE(passes(kernel(), {23, 27, 33, Data::integers, odd, odd, odd, odd, 1, {}, odd, 1026}));
}

WAVETILE_FOR_KERNELS(LongBatches, !backend::is_simulator() && !kernel.policy &&
                                      size_of(kernel.a.type) == 2 && !kernel.has_narrow_input());

}  // namespace
}  // namespace wavetile::test
