// Every kernel with narrow types or scales, on what those promise.
#include <gmock/gmock.h>

#include <cmath>

#include "../support/trial.hpp"

namespace wavetile::test {
namespace {

class Codes : public EachKernel {
 protected:
  /// Line i of one operand holds code i and else zeros, so each result shows one code alone.
  static void check_all(bool is_b, Placement placement) {
    Trial trial(kernel(),
                {is_b ? 16 : 256, is_b ? 256 : 16, 64, Data::integers, placement, placement});
    Values& codes = is_b ? trial.b_values : trial.a_values;
    for (double& code : codes) code = 0;
    const auto at = [&](int code) -> double& {
      return is_b ? codes(code % 61, code) : codes(code, code % 61);
    };
    for (int code = 0; code < 256; ++code) at(code) = code;
    (is_b ? trial.b : trial.a).store_codes(codes);
    EXPECT_TRUE(trial.passes());

    // The three codes that other libraries confused.
    const ElementType type = (is_b ? kernel().b : kernel().a).type;
    if (type != ElementType::e4m3 && type != ElementType::e4m3_fnuz) return;
    EXPECT_EQ(at(0x40), is_fnuz(type) ? 1 : 2);
    EXPECT_THAT(at(0x80), testing::NanSensitiveDoubleEq(is_fnuz(type) ? NAN : -0.0));
    EXPECT_THAT(at(0x7f), testing::NanSensitiveDoubleEq(is_fnuz(type) ? 240 : NAN));
  }
};

TEST_P(Codes, AllAreMultipliedExactly) {
  for (const Placement placement : {Placement{}, Placement{1, 0}}) {
    if (is_narrow(kernel().a.type)) check_all(false, placement);
    if (is_narrow(kernel().b.type)) check_all(true, placement);
  }
}

WAVETILE_FOR_KERNELS(Codes, kernel.has_narrow_input());

class BlockScales : public EachKernel {};

TEST_P(BlockScales, ANanReachesItsOwnRowsEvenOverZeros) {
  Trial trial(kernel(), {136, 136, 288});
  const bool is_a = kernel().a.scaling != Scaling::none;
  (is_a ? trial.a_blocks : trial.b_blocks).values(1, 1) = NAN;
  for (Index k = 0; k < trial.scenario.k; ++k)
    (is_a ? trial.a_values(1, k) : trial.b_values(k, 1)) = 0;
  trial.store_inputs();
  EXPECT_TRUE(trial.passes());
  EXPECT_FALSE(std::isnan(trial.e.load()(0, 0)));
}

TEST_P(BlockScales, InEitherLayoutAndWithAShortLastBlock) {
  for (const Index k : {32, 80, 161, 416}) {
    for (const unsigned seed : {1, 2}) {
      EXPECT_TRUE(passes(kernel(), {.m = 136,
                                    .n = 144,
                                    .k = k,
                                    .data = Data::integers,
                                    .seed = seed,
                                    .scales = {1, 3},
                                    .split_k = 1}));
    }
  }
}

WAVETILE_FOR_KERNELS(BlockScales, kernel.has_block_scales());

class MxRange : public EachKernel {};

TEST_P(MxRange, FarApartScalesCancelAndZeroBlocksMayHaveTheLeast) {
  Trial trial(kernel(), {40, 40, 64, Data::integers});
  for (double& scale : trial.a_blocks.values) scale *= 0x1p120;
  for (double& scale : trial.b_blocks.values) scale *= 0x1p-120;
  trial.a_blocks.values(2, 0) = 0x1p-127;
  for (Index k = 0; k < 32; ++k) trial.a_values(2, k) = 0;
  trial.store_inputs();
  EXPECT_TRUE(trial.passes());
}

WAVETILE_FOR_KERNELS(MxRange, kernel.a.scaling == Scaling::mx && kernel.b.scaling == Scaling::mx);

class OptionalScales : public EachKernel {};

TEST_P(OptionalScales, AreOneWhenNull) {
  Trial trial(kernel(), {72, 67, 40, Data::integers});
  trial.call.a_factors = trial.call.b_factors = {};
  trial.call.d_factors = {};
  trial.call.scaling = {};
  trial.a_factors = trial.b_factors = trial.e_scale = {};
  for (Scales& scales : trial.d_factors) scales = {};
  EXPECT_TRUE(trial.passes());
}

WAVETILE_FOR_KERNELS(OptionalScales,
                     kernel.has_output_scaling || kernel.b_factors != Factors::none);

class OutputScales : public EachKernel {};

TEST_P(OutputScales, SaturatesFp8AndLeavesAmaxUnscaled) {
  Trial trial(kernel(), {40, 40, 40});
  trial.e_scale.values(0, 0) = 1e6;
  trial.store_inputs();
  EXPECT_TRUE(trial.passes());
}

TEST_P(OutputScales, AmaxIsZeroForAnEmptyProblem) {
  const Trial trial(kernel(), {0, 40, 32});
  ASSERT_TRUE(trial.run().ok());
  EXPECT_THAT(trial.amax.matrix,
              testing::Optional(testing::ResultOf(
                  [](const DeviceMatrix& amax) { return amax.load()(0, 0); }, 0)));
}

WAVETILE_FOR_KERNELS(OutputScales, kernel.has_output_scaling);

class Weights : public EachKernel {};

// A pre-pass over the weights would need at least their size in workspace.
TEST_P(Weights, CrossMemoryOnceForFewRows) {
  const Trial trial(kernel(), {.m = 16, .n = 1024, .k = 256, .split_k = 1});
  EXPECT_LT(kernel().workspace_size(trial.call), bytes_in(1024U * 256, kernel().b.type));
  EXPECT_TRUE(trial.passes());
}

TEST_P(Weights, ServeSeveralTilesOfRows) {
  if (!is_thorough()) GTEST_SKIP() << "only in the full tests";
  for (const auto& [m, split_k] : {std::pair{33, 3}, {200, 1}, {512, 2}}) {
    EXPECT_TRUE(passes(kernel(), {.m = m, .n = 520, .k = 416, .split_k = split_k}));
  }
}

// Scales that lie along K are copied eight, four or one at a time, as the depth allows.
TEST_P(Weights, ServeUpTo16RowsAtAnyDepth) {
  if (!is_thorough()) GTEST_SKIP() << "only in the full tests";
  for (const auto& [m, k, split_k] :
       {std::array{16, 2560, 1}, {1, 1024, 2}, {9, 896, 3}, {16, 416, 1}, {16, 32, 1}}) {
    for (const unsigned seed : {1, 2}) {
      EXPECT_TRUE(passes(kernel(), {.m = m, .n = 264, .k = k, .seed = seed, .split_k = split_k}));
    }
  }
}

WAVETILE_FOR_KERNELS(Weights, is_narrow(kernel.b.type) && !kernel.policy);

}  // namespace
}  // namespace wavetile::test
