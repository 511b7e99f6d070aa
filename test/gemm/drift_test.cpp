// Every kernel, on long sums whose errors go one way. The reference must allow for those.
#include <cmath>

#include "../support/trial.hpp"

namespace wavetile::test {
namespace {

class Drift : public EachKernel {
 protected:
  /// `element(k, random)` gives A, and B is its magnitude.
  template <class Element>
  static void expect_to_pass(Element element) {
    if (!is_thorough()) GTEST_SKIP() << "long sums are slow to simulate";
    for (const int split_k : {1, 0}) {
      const Index depth = backend::is_simulator() ? 2048 : 32768;
      Trial trial(kernel(), {.m = 8, .n = 8, .k = depth, .split_k = split_k});
      for (Index k = 0; k < trial.scenario.k; ++k) {
        for (Index i = 0; i < trial.scenario.m; ++i)
          trial.a_values(i, k) = element(k, trial.a_values(i, k));
        for (Index j = 0; j < trial.scenario.n; ++j)
          trial.b_values(k, j) = std::fabs(element(k, trial.b_values(k, j)));
      }
      trial.store_inputs();
      EXPECT_TRUE(trial.passes());
    }
  }
};

TEST_P(Drift, OfRandomOrPositiveData) {
  expect_to_pass([](Index /*k*/, double random) { return random; });
  expect_to_pass([](Index /*k*/, double random) { return std::fabs(random); });
}

TEST_P(Drift, OfConstantDataWithOrWithoutAnOutlier) {
  expect_to_pass([](Index /*k*/, double /*random*/) { return 0.7; });
  expect_to_pass([](Index k, double /*random*/) { return k == 0 ? 128 : 0.043; });
}

TEST_P(Drift, OfSignsThatAlternate) {
  for (const Index run : {1, 16, 64})
    expect_to_pass([=](Index k, double /*random*/) { return k / run % 2 == 0 ? 0.7 : -0.7003; });
}

WAVETILE_FOR_KERNELS(Drift, true);

}  // namespace
}  // namespace wavetile::test
