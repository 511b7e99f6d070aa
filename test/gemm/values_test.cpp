// Every kernel, on what a call promises about values.
#include <algorithm>
#include <cmath>

#include "../support/trial.hpp"

namespace wavetile::test {
namespace {

class Semantics : public EachKernel {};

TEST_P(Semantics, NanAndInfinityReachOnlyTheirOwnRowAndColumn) {
  Trial trial(kernel(), {40, 40, 24});
  trial.a_values(3, 5) = NAN;
  trial.b_values(7, 39) = HUGE_VAL;
  trial.store_inputs();
  EXPECT_TRUE(trial.passes());
  EXPECT_EQ(std::isnan(trial.e.load()(3, 0)), !is_packed(kernel().a.type));
}

WAVETILE_FOR_KERNELS(Semantics, true);

class InPlace : public EachKernel {};

TEST_P(InPlace, EMayBeTheSameViewAsAD) {
  for (const Index extent : {136, 67}) {
    Trial trial(kernel(), {extent, extent, 40});
    const int d = d_like_e(kernel());
    trial.e.store(trial.d_values.at(d));
    trial.call.ds.at(d) = trial.call.e;
    EXPECT_TRUE(trial.passes());
  }
}

WAVETILE_FOR_KERNELS(InPlace, d_like_e(kernel) >= 0);

class AbsentVectors : public EachKernel {};

TEST_P(AbsentVectors, ChangeNothing) {
  for (const Index extent : {72, 67}) {
    Trial trial(kernel(), {extent, extent, 40});
    for (std::size_t i = 0; i < kernel().ds.size(); ++i) {
      if (kernel().ds[i].is_full()) continue;
      trial.call.ds.at(i).data = nullptr;
      trial.d_values[i] = Values(1, 1, kernel().functor == "Multiply" ? 1 : 0);
    }
    EXPECT_TRUE(trial.passes());
  }
}

WAVETILE_FOR_KERNELS(AbsentVectors,
                     !std::ranges::all_of(kernel.ds, &DSpec::is_full) && kernel.ds_may_be_absent);

class Blas : public EachKernel {};

TEST_P(Blas, BetaOfZeroDoesNotReadC) {
  Trial trial(kernel(), {72, 72, 40});
  trial.call.beta = 0;
  trial.ds.front().poison();
  EXPECT_TRUE(trial.passes());
  trial.e.poison();
  trial.call.ds.front().data = nullptr;
  EXPECT_TRUE(trial.passes());
}

TEST_P(Blas, AlphaOfZeroDoesNotReadAOrB) {
  Trial trial(kernel(), {72, 72, 40});
  trial.call.alpha = 0;
  trial.a.poison();
  trial.call.b.data = nullptr;
  EXPECT_TRUE(trial.passes());
}

TEST_P(Blas, AlphaAndBetaApplyOnceOverManySteps) {
  EXPECT_TRUE(
      passes(kernel(), {.m = 24, .n = 24, .k = 1000, .data = Data::integers, .split_k = 1}));
}

WAVETILE_FOR_KERNELS(Blas, kernel.functor == "Linear");

}  // namespace
}  // namespace wavetile::test
