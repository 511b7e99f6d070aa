// The checker must be able to fail.
#include <gtest/gtest.h>

#include <cmath>
#include <utility>
#include <vector>
#include <wavetile/reference/output_check.hpp>

namespace wavetile::reference {
namespace {

/// Hopper's FP8 unit as Microsoft's MMA-Sim describes it, restarted every `run` groups.
double truncating_sum(const std::vector<double>& products, std::size_t run) {
  const auto cut = [](double value, double largest) {
    const double unit = std::ldexp(1.0, std::ilogb(largest) - 13);
    return largest == 0 ? 0 : std::trunc(value / unit) * unit;
  };
  double total = 0;
  double running = 0;
  for (std::size_t first = 0; first < products.size(); first += 32) {
    if (first / 32 % run == 0) total += std::exchange(running, 0);
    double largest = std::fabs(running);
    for (std::size_t i = first; i < first + 32; ++i)
      largest = std::fmax(largest, std::fabs(products[i]));
    running = cut(running, largest);
    for (std::size_t i = first; i < first + 32; ++i) running += cut(products[i], largest);
    running = cut(running, std::fabs(running));
  }
  return total + running;
}

TEST(Reference, TheBoundOfEachMathCoversItsOwnLoss) {
  // All terms lose in the same direction, which is the worst case.
  const std::vector<double> products(4096, 1 - 0x1p-12);
  const auto bound = [&](Math math) {
    Fp8UnitLoss loss(math);
    for (std::size_t first = 0; first < products.size(); first += 32)
      loss.add_group(32 * products[0], products[0]);
    return loss.error();
  };
  const auto loss = [&](std::size_t run) {
    return 4096 * products[0] - truncating_sum(products, run);
  };
  EXPECT_LT(loss(4), bound(Math::precise));
  EXPECT_GT(loss(128), bound(Math::precise));
  EXPECT_LT(loss(128), bound(Math::fast_accumulate));
}

TEST(Reference, AcceptsOnlyWhatTheIntervalRoundsTo) {
  const Estimate near_one{1.0002, 1e-4};
  EXPECT_TRUE(accepts(near_one, fp16(1.0F)));
  EXPECT_FALSE(accepts(near_one, fp16(1.001F)));
  EXPECT_FALSE(accepts(near_one, 1.0F));
  EXPECT_TRUE(accepts({1.0005, 1e-4}, fp16(1.0F)));
  EXPECT_TRUE(accepts({1.0005, 1e-4}, fp16(1.001F)));
}

TEST(Reference, NanAndInfinityMatchOnlyThemselves) {
  EXPECT_FALSE(accepts({1, 1e30}, NAN));
  EXPECT_FALSE(accepts({NAN, NAN}, 0.0F));
  EXPECT_TRUE(accepts({NAN, NAN}, NAN));
  EXPECT_FALSE(accepts({INFINITY, INFINITY}, 1.0F));
  EXPECT_TRUE(accepts({INFINITY, INFINITY}, INFINITY));
  EXPECT_TRUE(accepts({70000, 1}, fp16(INFINITY)));
}

TEST(Reference, TellsTheTwoGelusApart) {
  const Estimate product = dot_product(2.7, 10, 64);
  EXPECT_TRUE(accepts(estimate(Gelu{}, product), Gelu{}(2.7F)));
  EXPECT_FALSE(accepts(estimate(Gelu{}, product), FastGelu{}(2.7F)));
  EXPECT_FALSE(accepts(estimate(FastGelu{}, product), Gelu{}(2.7F)));
}

TEST(Reference, GeluGradientIsTheSlopeOfGelu) {
  const auto gelu = [](double z) { return estimate(Gelu{}, {z}).value; };
  for (const float z : {-5.0F, -0.75F, 0.0F, 0.3F, 2.7F}) {
    const Estimate expected = estimate(GeluGradient{}, {2}, z);
    EXPECT_NEAR(expected.value, (gelu(z + 1e-5) - gelu(z - 1e-5)) / 1e-5, 1e-9) << z;
    EXPECT_TRUE(accepts(expected, GeluGradient{}(2, z))) << z;
    EXPECT_FALSE(accepts(expected, GeluGradient{}(2, z) + 1e-5F)) << z;
  }
}

TEST(Reference, CatchesAProductThatWasRoundedBeforeTheEpilogue) {
  const float product = 1000.3F;
  const Estimate expected = estimate(Add{}, dot_product(product, product, 16), -1000.0);
  EXPECT_TRUE(accepts(expected, fp16(product - 1000)));
  EXPECT_FALSE(accepts(expected, fp16(fp16(product) - 1000)));
}

TEST(Reference, NamesTheFirstWrongElement) {
  const detail::Part whole = detail::parts_of_batch({2, 2, 3}, 1).front();
  const detail::HostOperand a{{2, 3, 1.0}};
  const detail::HostOperand b{{3, 2, 2.0}};
  const auto arithmetic = detail::arithmetic_of({}, detail::Arch::gfx942, Math::precise);
  const detail::ExpectedPart expected({{multiply(a, b, whole, arithmetic), &b}}, a, whole,
                                      arithmetic, [](auto sums, Index, Index) { return sums[0]; });
  detail::HostMatrix<double> actual(2, 2, 6.0);
  const auto compare = [&] {
    detail::OutputCheck output({{actual}}, detail::ElementType::fp32, 1);
    output.check(expected);
    return output.verdict();
  };
  EXPECT_TRUE(compare().ok());
  actual(1, 0) = 6.001;
  EXPECT_FALSE(compare().ok());
  EXPECT_TRUE(compare().message().starts_with("1 of 4 elements are wrong; E(1, 0) is 6.001"));
}

TEST(Reference, ScalesThatCancelLoseNothingInBetween) {
  const Estimate product = scaled(dot_product(0x1p-60, 0x1p-60, 1), 0x1p-104, 0x1p104);
  EXPECT_TRUE(accepts(product, 0x1p-60F));
  EXPECT_FALSE(accepts(product, 0.0F));
}

TEST(Reference, OnlyGfx90aFlushesFp16AndOnlyWhenAsked) {
  using detail::Arch;
  const auto read = [](detail::ElementType type, Arch arch, Math math) {
    return detail::arithmetic_of({{type}, {detail::ElementType::fp16}}, arch, math)
        .a.value_of(0x1p-16);
  };
  EXPECT_EQ(read(detail::ElementType::fp16, Arch::gfx90a, Math::flush_subnormals), 0);
  EXPECT_EQ(read(detail::ElementType::fp16, Arch::gfx90a, Math::precise), 0x1p-16);
  EXPECT_EQ(read(detail::ElementType::fp16, Arch::gfx942, Math::flush_subnormals), 0x1p-16);
  EXPECT_EQ(read(detail::ElementType::e5m2, Arch::gfx90a, Math::flush_subnormals), 0x1p-16);
}

}  // namespace
}  // namespace wavetile::reference
