// Every kernel, on values and scales at the ends of their types' ranges.
#include <algorithm>
#include <cmath>

#include "../support/trial.hpp"

namespace wavetile::test {
namespace {

/// Multiplies what lies at each k of A by 2^exponent_at(k), and of B by the inverse of that.
template <class ExponentAt>
void tilt(Values& a, Values& b, ExponentAt exponent_at) {
  for (Index k = 0; k < a.columns(); ++k) {
    for (Index row = 0; row < a.rows(); ++row) a(row, k) = std::ldexp(a(row, k), exponent_at(k));
    for (Index column = 0; column < b.columns(); ++column)
      b(k, column) = std::ldexp(b(k, column), -exponent_at(k));
  }
}

class Subnormals : public EachKernel {};

// fp16 computed as bf16 would lose the low bits of these, and flushing all of them.
TEST_P(Subnormals, OfFp16AreExactUnlessTheModeFlushesThem) {
  Trial trial(kernel(), {16, 16, 16, Data::integers});
  for (double& value : trial.a_values) value = 0x3ffp-24;
  for (double& value : trial.b_values) value = 1024;
  trial.store_inputs();
  const bool flushes = backend::arch() == Arch::gfx90a && kernel().math == Math::flush_subnormals;
  EXPECT_EQ(trial.product()(0, 0).value, flushes ? 0 : 0x3ffp-14 * trial.scenario.k);
  EXPECT_TRUE(trial.passes());
}

// Each subnormal meets a huge value, so that losing one shows in the result.
TEST_P(Subnormals, CountBesideHugeValuesInAnyStep) {
  std::mt19937 generator(1);
  for (const Index k : {40, 264, 1184, 133}) {
    for (const int usual : {0, -14, 14}) {
      Trial trial(kernel(), {.m = 24, .n = 24, .k = k, .data = Data::integers, .split_k = 1});
      for (double& value : trial.a_values) value /= 4;
      for (double& value : trial.b_values) value /= 4;
      std::vector<int> exponents(trial.scenario.k, usual);
      for (int& exponent : exponents) {
        if (generator() % 40 == 0) exponent = generator() % 2 == 0 ? 16 : -16;
      }
      tilt(trial.a_values, trial.b_values, [&](Index at) { return exponents[at]; });
      trial.store_inputs();
      EXPECT_TRUE(trial.passes()) << "A is mostly times 2^" << usual;
    }
  }
}

TEST_P(Subnormals, TimesInfinityAreInfinite) {
  Trial trial(kernel(), {16, 16, 32});
  trial.a_values(3, 5) = 0x1p-24;
  trial.b_values(5, 7) = HUGE_VAL;
  trial.store_inputs();
  EXPECT_TRUE(trial.passes());
}

WAVETILE_FOR_KERNELS(Subnormals, kernel.has_type(ElementType::fp16));

class SubnormalsByNarrow : public EachKernel {};

TEST_P(SubnormalsByNarrow, AreExact) {
  for (const Index k : {160, 67}) {
    Trial trial(kernel(), {24, 24, k, Data::integers});
    const bool is_a = kernel().a.type == ElementType::fp16;
    for (double& value : is_a ? trial.a_values : trial.b_values) value *= 0x1p-20;
    Scales& blocks = is_a ? trial.b_blocks : trial.a_blocks;
    if (blocks.matrix) {
      for (double& scale : blocks.values) scale *= 0x1p20;
    }
    trial.store_inputs();
    EXPECT_TRUE(trial.passes());
  }
}

WAVETILE_FOR_KERNELS(SubnormalsByNarrow,
                     kernel.has_narrow_input() && (kernel.a.type == ElementType::fp16 ||
                                                   kernel.b.type == ElementType::fp16));

class Floats : public EachKernel {};

TEST_P(Floats, KeepEveryNanAndTheLargestValue) {
  constexpr std::array specials{0x7f800001U, 0xff801000U, 0x7fffffffU, 0xffffffffU, 0x7f7fffffU};
  for (const Placement placement : {Placement{}, Placement{1, 1}}) {
    for (const bool is_b : {false, true}) {
      Trial trial(kernel(), {24, 24, 32, Data::random, placement, placement});
      for (double& value : is_b ? trial.a_values : trial.b_values) value *= 0x1p-8;
      trial.store_inputs();
      Values& codes = is_b ? trial.b_values : trial.a_values;
      for (double& code : codes) code = detail::code_of(static_cast<float>(code));
      for (Index i = 0; i < std::ssize(specials); ++i) codes(2 * i, 3 * i) = specials.at(i);
      (is_b ? trial.b : trial.a).store_codes(codes);
      EXPECT_TRUE(trial.passes());
    }
  }
}

WAVETILE_FOR_KERNELS(Floats, kernel.has_type(ElementType::fp32));

class TwoFactors : public EachKernel {};

TEST_P(TwoFactors, CancelInEitherOrder) {
  for (const int exponent : {122, -122}) {
    for (const int split_k : {1, 2}) {
      Trial trial(kernel(),
                  {.m = 24, .n = 24, .k = 512, .data = Data::integers, .split_k = split_k});
      // The sums are then large enough to overflow, or small enough to lose bits.
      for (double& value : trial.a_values) value *= exponent > 0 ? 8 : 0x1p-9;
      for (double& value : trial.b_values) value *= exponent > 0 ? 1 : 0x1p-9;
      for (double& scale : trial.a_factors.values) scale = std::ldexp(scale * 1.01, exponent);
      for (double& scale : trial.b_factors.values) scale = std::ldexp(scale, -exponent);
      trial.store_inputs();
      EXPECT_TRUE(trial.passes());
    }
  }
}

WAVETILE_FOR_KERNELS(TwoFactors,
                     kernel.a_factors != Factors::none && kernel.b_factors != Factors::none);

class BlockRange : public EachKernel {
 public:
  static bool has_range(const detail::OperandTraits& operand) {
    return operand.scaling != Scaling::none || operand.type == ElementType::bf16;
  }

 protected:
  /// Gives each 128 of an operand's K the magnitude 2^exponent_at(k), or as much as bf16 holds.
  template <class ExponentAt>
  static void set_magnitudes(Trial& trial, bool is_b, ExponentAt exponent_at) {
    const Scaling scaling = (is_b ? kernel().b : kernel().a).scaling;
    const bool has_scales = scaling != Scaling::none;
    Values& values = has_scales ? (is_b ? trial.b_blocks : trial.a_blocks).values
                                : (is_b ? trial.b_values : trial.a_values);
    for (Index row = 0; row < values.rows(); ++row) {
      for (Index column = 0; column < values.columns(); ++column) {
        const int exponent =
            exponent_at((is_b ? row : column) * (has_scales ? scale_depth(scaling) : 1));
        double& value = values(row, column);
        value = has_scales ? std::ldexp(1, exponent)
                           : std::ldexp(value, std::clamp(exponent, -125, 125));
      }
    }
  }
};

// No one factor for a row would bring all of its blocks into range.
TEST_P(BlockRange, TheLeastAndGreatestScalesCancelBlockByBlock) {
  for (const auto [m, k, split_k, first] :
       {std::array{16, 128, 1, 127}, {24, 128, 1, -127}, {9, 300, 1, 127}, {40, 512, 2, -127}}) {
    Trial trial(kernel(), {.m = m, .n = 24, .k = k, .data = Data::integers, .split_k = split_k});
    const auto exponent_at = [&](Index at) { return at / 128 % 2 == 0 ? first : -first; };
    set_magnitudes(trial, false, exponent_at);
    set_magnitudes(trial, true, [&](Index at) { return -exponent_at(at); });
    trial.store_inputs();
    EXPECT_TRUE(trial.passes());
  }
}

TEST_P(BlockRange, TheSmallestElementsSurviveSmallScales) {
  for (const bool is_b : {false, true}) {
    const ElementType type = (is_b ? kernel().b : kernel().a).type;
    if (!is_narrow(type)) continue;
    const int smallest = std::ilogb(detail::bit_cast<float>(float_bits_of(1, type)));
    for (const int exponent : {-127, -118, -100}) {
      Trial trial(kernel(), {16, 16, 64, Data::integers});
      for (double& value : is_b ? trial.b_values : trial.a_values)
        value = std::ldexp(value, smallest);
      set_magnitudes(trial, is_b, [&](Index) { return exponent; });
      set_magnitudes(trial, !is_b, [&](Index) { return std::min(-exponent - smallest, 126); });
      trial.store_inputs();
      EXPECT_TRUE(trial.passes()) << "a scale of 2^" << exponent;
    }
  }
}

TEST_P(BlockRange, HugeScalesOverZerosGiveZero) {
  Trial trial(kernel(), {16, 16, 256, Data::integers});
  for (const bool is_b : {false, true})
    set_magnitudes(trial, is_b, [](Index at) { return at < 128 ? 120 : 0; });
  for (Index row = 0; row < trial.scenario.m; ++row) {
    for (Index k = 0; k < 128; ++k) trial.a_values(row, k) = 0;
  }
  trial.store_inputs();
  EXPECT_TRUE(trial.passes());
}

WAVETILE_FOR_KERNELS(BlockRange, kernel.has_block_scales() && BlockRange::has_range(kernel.a) &&
                                     BlockRange::has_range(kernel.b));

}  // namespace
}  // namespace wavetile::test
