#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <numbers>
#include <wavetile/problem/functors.hpp>

namespace wavetile {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float nan = std::numeric_limits<float>::quiet_NaN();

double erf_form(double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }

double tanh_form(double x) {
  return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
}

double slope_of_erf_form(double x) {
  return std::erfc(-x / std::numbers::sqrt2) / 2 +
         x * std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi);
}

TEST(Functors, ComputeTheirFormulas) {
  EXPECT_EQ(Add{}(1.0F, 2.0F, 4.0F), 7);
  EXPECT_EQ(MultiDAdd{}(3.0F), 3);
  EXPECT_EQ(MultiDMultiply{}(2.0F, 3.0F, -4.0F), -24);
  EXPECT_EQ(Relu{}(-1.0F, 3.0F), 2);
  EXPECT_EQ(Relu{}(1.0F, -3.0F), 0);
  EXPECT_EQ((Linear{2, 3}(5, 7)), 31);
  EXPECT_EQ(Linear{.alpha = 2}(5), 10);
  EXPECT_EQ(Gelu{}(0.5F, 0.25F, 0.25F), Gelu{}(1.0F));
  EXPECT_EQ(Silu{}(0.5F, 0.25F, 0.25F), Silu{}(1.0F));
  EXPECT_EQ(GeluGradient{}(-6, 0), -3);
}

TEST(Functors, AProductIsInRangeWheneverItsResultIs) {
  for (int x = -125; x <= 125; x += 10) {
    for (int s = -125; s <= 125; s += 5) {
      for (int t = -125; t <= 125; t += 5) {
        if (std::abs(x + s + t) > 124) continue;
        ASSERT_EQ(
            MultiDMultiply{}(std::ldexp(1.25F, x), std::ldexp(-1.5F, s), std::ldexp(1.75F, t)),
            std::ldexp(-3.28125F, x + s + t))
            << x << ' ' << s << ' ' << t;
      }
    }
  }
}

// The documented bound is twice this, which leaves room for the GPUs' approximate exp2.
TEST(Functors, ActivationsMeetTheirBound) {
  for (int step = 0; step < 550'000; ++step) {
    const float magnitude = std::exp2(-20 + 5e-5F * static_cast<float>(step));
    for (const float x : {magnitude, -magnitude}) {
      ASSERT_NEAR(Gelu{}(x), erf_form(x), 0x1p-22 * magnitude) << x;
      ASSERT_NEAR(FastGelu{}(x), tanh_form(x), 0x1p-22 * magnitude) << x;
      ASSERT_NEAR(Silu{}(x), x / (1 + std::exp(-double{x})), 0x1p-22 * magnitude) << x;
      ASSERT_NEAR(GeluGradient{}(1, x), slope_of_erf_form(x), 0x1p-22) << x;
    }
  }
}

TEST(Functors, TheTwoGelusDiffer) { EXPECT_NEAR(FastGelu{}(2.7F) - Gelu{}(2.7F), 4.7e-4, 1e-5); }

TEST(Functors, ActivationsKeepNanAndHandleInfinity) {
  const auto check = [](auto activation) {
    EXPECT_TRUE(std::isnan(activation(nan)));
    EXPECT_EQ(activation(infinity), infinity);
    EXPECT_EQ(activation(3e38F), 3e38F);
    EXPECT_EQ(activation(-infinity), 0);
    EXPECT_EQ(activation(-3e38F), 0);
  };
  check(Relu{});
  check(Gelu{});
  check(FastGelu{});
  check(Silu{});
}

TEST(Functors, GeluGradientKeepsNanAndHandlesInfinity) {
  EXPECT_TRUE(std::isnan(GeluGradient{}(1, nan)));
  EXPECT_TRUE(std::isnan(GeluGradient{}(nan, 1)));
  EXPECT_EQ(GeluGradient{}(3, infinity), 3);
  EXPECT_EQ(GeluGradient{}(3, -infinity), 0);
}

}  // namespace
}  // namespace wavetile
