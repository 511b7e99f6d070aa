// GEMMs whose sums are no floats: int8 by int8, and doubles.
#include "matrices.hpp"

namespace wavetile::test {
namespace {

template <class T, class E, Layout AL, Layout BL, auto How, Layout EL = by_rows>
struct PlainProducts {
  static void run() {
    constexpr int splits[] = {0, 3, 1, stream_k, 11};
    int round = 0;
    for (const Size size :
         with_large({{5, 64, 2400}, {130, 144, 160}, {3, 21, 263}, {33, 1, 1}, {2, 3, 0}})) {
      for (Setting setting : settings) {
        const auto [m, n, k] = size;
        setting.count = m == 3 ? 2 : 1;
        Matrix<T, AL> a(m, k, setting);
        Matrix<T, BL> b(k, n, setting.with(setting.fill));
        auto e = poisoned<E, EL>(m, n, setting);
        const Status status =
            gemm<How>(a.view(), b.view(), e.view(), {.split_k = splits[round++ % 5]});
        EXPECT_EQ(fault_of(status, a.view(), b.view(), e.view()), "")
            << size << ", padding " << setting.padding;
        EXPECT_TRUE(e.is_padding_intact());
      }
    }
  }
};

/// A float would lose the last bits of these sums.
template <auto How>
struct LargestSums {
  static void run() {
    constexpr Index most = 131071;
    std::vector<int8> values(2 * (most + 1), -128);
    std::fill(values.begin() + most + 1, values.end(), 127);
    const DeviceBuffer both(values);
    DeviceBuffer<std::int32_t> e(4);
    const auto product = [&](Index k, int split_k) {
      const auto a = row_major(both.data(), 2, k, most + 1);
      return gemm<How>(a, transposed(a), row_major(e.data(), 2, 2), {.split_k = split_k});
    };
    for (const int split_k : {1, 7}) {
      ASSERT_EQ(product(most, split_k).message(), "");
      EXPECT_THAT(e.to_host(), testing::ElementsAre(most * 128 * 128, most * -128 * 127,
                                                    most * -128 * 127, most * 127 * 127));
    }
    EXPECT_EQ(
        product(most + 1, 0).message(),
        "A: k = 131072 must be at most 131071 for int8 by int8, whose sums could overflow int32");
  }
};

/// With the scales of a W8A8 layer, an integer bias, and groups.
template <class E, auto How>
struct ScaledIntegers {
  static void run() {
    for (const Size size : with_large({{70, 48, 64}, {9, 21, 263}})) {
      for (const Setting& setting : settings) {
        const auto [m, n, k] = size;
        Scaled<int8, Scales::rows> x(m, k, setting);
        Scaled<int8, Scales::rows, by_rows, fp16> w(n, k, setting.times(2));
        Vectors<std::int32_t> bias(n, setting.times(2));
        auto y = poisoned<E>(m, n, setting);
        const DeviceBuffer sizes(std::vector<Index>{3, m - 3});
        const auto groups = row_groups(sizes.data(), 2);
        const auto fusion = fuse(Linear{0.02, 3}, bias.by_column());
        const Status status = grouped_gemm<How>(groups, x.view(), w.as_b(), y.view(), fusion,
                                                {.split_k = m == 9 ? 2 : 0});
        EXPECT_EQ(fault_of(status, groups, x.view(), w.as_b(), y.view(), fusion), "") << size;
        EXPECT_TRUE(y.is_padding_intact());
      }
    }
  }
};

/// As in BLAS, and in place.
template <auto How>
struct Dgemm {
  static void run() {
    for (const Size size : with_large({{70, 48, 40}, {9, 21, 263}})) {
      for (const Setting& setting : settings) {
        const auto [m, n, k] = size;
        Matrix<double, by_columns> a(m, k, setting);
        Matrix<double, by_columns> b(k, n, setting.times(1));
        Matrix<double, by_columns> before(m, n, setting);
        Matrix<double, by_columns> c(m, n, setting);
        constexpr Linear linear{0.1, -1.0 / 3};
        const Status status = gemm<How>(a.view(), b.view(), c.view(), fuse(linear, c.view()),
                                        {.split_k = m == 9 ? 2 : 0});
        EXPECT_EQ(fault_of(status, a.view(), b.view(), c.view(), fuse(linear, before.view())), "")
            << size;
      }
    }
  }
};

using Integers = OnDevice;

TEST_F(Integers, AreExact) {
  run_case<Share::gfx942, PlainProducts<int8, std::int32_t, by_rows, by_columns, by_default>>();
}
TEST_F(Integers, AreExactInTheOtherLayouts) {
  run_case<Share::gfx950, PlainProducts<int8, std::int32_t, by_columns, by_rows, Policy{}>>();
}
TEST_F(Integers, BecomeFloats) {
  constexpr Policy direct{.tile = {64, 64}, .warp_tile = {32, 32}, .epilogue = Epilogue::direct};
  run_case<Share::gfx908, PlainProducts<int8, float, by_rows, by_rows, direct, by_columns>>();
}
TEST_F(Integers, ReachTheEndsOfInt32) {
  run_case<Share::gfx906, LargestSums<Policy{.tile = {64, 64}}>>();
}
TEST_F(Integers, TakeScalesAndRoundToInt8) {
  run_case<Share::gfx90a, ScaledIntegers<int8, Policy{.tile = {64, 128}}>>();
}
TEST_F(Integers, TakeScalesWithTheLibrarysKernels) {
  run_case<Share::full, ScaledIntegers<bf16, by_default>>();
}
TEST_F(Integers, TakeScalesAndRoundToInt32) {
  run_case<Share::gpu, ScaledIntegers<std::int32_t, Policy{.tile = {64, 128}}>>();
}

TEST_F(Integers, RoundToEvenAndSaturate) {
  using detail::narrowed;
  const float values[] = {0.5F, 1.5F, -2.5F, 126.5F, 1e9F, -INFINITY, NAN};
  const int as_int8[] = {0, 2, -2, 126, 127, -128, 0};
  const float as_int4[] = {0, 2, -2, 7, 7, -8, 0};
  const float as_uint4[] = {0, 2, 0, 15, 15, 0, 0};
  for (int i = 0; i < 7; ++i) {
    EXPECT_EQ(narrowed<int8>(values[i]), as_int8[i]);
    EXPECT_EQ(int4(values[i]), as_int4[i]);
    EXPECT_EQ(uint4(values[i]), as_uint4[i]);
  }
  EXPECT_EQ(narrowed<std::int32_t>(0x1p31F), INT32_MAX);
  EXPECT_EQ(narrowed<std::int32_t>(-1e10F), INT32_MIN);
  EXPECT_EQ(int4(-1.0F).bits(), 15);
}

using Doubles = OnDevice;

TEST_F(Doubles, WithTheLibrarysKernels) {
  run_case<Share::gfx90a, PlainProducts<double, double, by_rows, by_columns, by_default>>();
}
TEST_F(Doubles, InTheOtherLayouts) {
  run_case<Share::gfx908, PlainProducts<double, double, by_columns, by_rows, Policy{}>>();
}
TEST_F(Doubles, AsInBlas) { run_case<Share::gfx950, Dgemm<Policy{}>>(); }

TEST_F(Doubles, HaveFunctorsOfTheirOwnPrecision) {
  using detail::in_double;
  // From mpmath, for 0.7.
  EXPECT_NEAR(in_double(Gelu{}, 0.5, 0.2), 0.53062544344384889, 1e-15);
  EXPECT_NEAR(in_double(FastGelu{}, 0.7), 0.53057013470511675, 1e-15);
  EXPECT_NEAR(in_double(Silu{}, 0.7), 0.46773144051771627, 1e-15);
  EXPECT_NEAR(in_double(GeluGradient{}, 1.0, 0.7), 0.97661410113365987, 1e-15);
  EXPECT_EQ(in_double(Linear{0.1, 0}, 1.0), 0.1);
  EXPECT_EQ(in_double(Gelu{}, -HUGE_VAL), 0);
}

/// `verify` alone: it must see an error of one in an int32, and a float's rounding in a double.
TEST_F(Doubles, AndIntegersAreVerifiedToTheirLastBits) {
  const auto passes = [&]<class T, class E>(T value, Index k, E result) {
    const DeviceBuffer values(std::vector<T>(k, value));
    DeviceBuffer e(std::vector{result});
    return reference::verify(row_major(values.data(), 1, k), col_major(values.data(), k, 1),
                             row_major(e.data(), 1, 1))
        .ok();
  };
  EXPECT_TRUE(passes(int8{127}, 9999, 9999 * 127 * 127));
  EXPECT_FALSE(passes(int8{127}, 9999, 9999 * 127 * 127 + 1));
  EXPECT_TRUE(passes(0.1, 8, 0.08));
  EXPECT_FALSE(passes(0.1, 8, 0.08 + 1e-15));
}

}  // namespace
}  // namespace wavetile::test
