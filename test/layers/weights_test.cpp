// Weights with group scales and zeros, and block scales in the types that checkpoints have.
#include "matrices.hpp"

namespace wavetile::test {
namespace {

constexpr Policy modest{.tile = {64, 128}};

/// K is no multiple of any group in some, and n is odd.
template <class X, class W, auto How, class E = float>
struct AnySize {
  static void run() {
    int round = 0;
    for (const Size size :
         with_large({{5, 64, 544}, {70, 136, 160}, {3, 21, 263}, {33, 1, 1}, {2, 3, 0}})) {
      for (Setting setting : settings) {
        const auto [m, n, k] = size;
        setting.count = m == 3 ? 2 : 1;
        X x(m, k, setting);
        W w(n, k, setting.with(setting.fill));
        auto y = poisoned<E>(m, n, setting);
        const int split_k = round++ % 3 == 1 ? 3 : 0;
        const Status status = gemm<How>(x.view(), w.as_b(), y.view(), {.split_k = split_k});
        EXPECT_EQ(fault_of(status, x.view(), w.as_b(), y.view()), "")
            << size << ", padding " << setting.padding;
        EXPECT_TRUE(y.is_padding_intact());
      }
    }
  }
};

/// Times the identity, E is the weights themselves: each code less each zero, rounded once.
template <class X, class T, class Scale, auto How>
struct EveryCode {
  static void run() {
    constexpr Index k = 256;
    constexpr Index n = 256;
    std::vector<X> identity(k * k, X(0.0F));
    std::vector<T> codes(n * k);
    std::vector<T> zeros(n * 2);
    std::vector<Scale> scales(n * 2);
    for (Index i = 0; i < k; ++i) identity[i * k + i] = X(1.0F);
    for (Index i = 0; i < n * k; ++i) codes[i] = detail::from_code<T>(i + i / 16);
    for (Index i = 0; i < n * 2; ++i) {
      zeros[i] = detail::from_code<T>(i / 2);
      // Subnormal weights too, and scales that no other type holds.
      scales[i] = Scale(
          std::ldexp(1 + static_cast<float>(i * 37 % 1024) / 1024, static_cast<int>(i % 23) - 20));
    }
    const DeviceBuffer x(identity);
    const DeviceBuffer elements(codes);
    const DeviceBuffer own_zeros(zeros);
    const DeviceBuffer own_scales(scales);
    DeviceBuffer<float> y = poisoned(k * n);
    const auto w =
        group_scaled<128>(col_major(elements.data(), k, n), col_major(own_scales.data(), 2, n),
                          col_major(own_zeros.data(), 2, n));
    ASSERT_EQ(gemm<How>(row_major(x.data(), k, k), w, col_major(y.data(), k, n)).message(), "");
    std::vector<float> expected(n * k);
    for (Index i = 0; i < n * k; ++i) {
      expected[i] =
          X((static_cast<float>(codes[i]) - static_cast<float>(zeros[i / 128])) * scales[i / 128]);
    }
    EXPECT_EQ(y.to_host(), expected);
  }
};

/// The same for each code of an e4m3 scale, -0 and the NaNs too.
struct EveryScale {
  static void run() {
    constexpr Index k = 16;
    constexpr Index n = 256;
    std::vector<bf16> identity(k * k, bf16(0.0F));
    std::vector<e2m1> codes(n * k);
    std::vector<e4m3> scales(n);
    for (Index i = 0; i < k; ++i) identity[i * k + i] = bf16(1.0F);
    for (Index i = 0; i < n * k; ++i) codes[i] = detail::from_code<e2m1>(i);
    for (Index i = 0; i < n; ++i) scales[i] = detail::from_code<e4m3>(i);
    const DeviceBuffer x(identity);
    const DeviceBuffer elements(codes);
    const DeviceBuffer own_scales(scales);
    DeviceBuffer<float> y = poisoned(k * n);
    const auto w =
        group_scaled<16>(col_major(elements.data(), k, n), row_major(own_scales.data(), 1, n));
    ASSERT_EQ(gemm<modest>(row_major(x.data(), k, k), w, col_major(y.data(), k, n)).message(), "");
    std::vector<float> expected(n * k);
    for (Index i = 0; i < n * k; ++i)
      expected[i] = static_cast<float>(codes[i]) * static_cast<float>(scales[i / k]);
    EXPECT_THAT(y.to_host(), testing::Pointwise(testing::NanSensitiveFloatNear(0), expected));
  }
};

template <class X, class W, auto How>
struct GatedGroups {
  static void run() {
    for (const Size size : {Size{40, 64, 288}, Size{7, 21, 96}}) {
      const auto [m, n, k] = size;
      const Setting setting{Fill::normal};
      X x(m, k, setting);
      W both(2 * n, k, setting.times(3));
      const DeviceBuffer sizes(std::vector<Index>{2, 0, m - 2});
      for (const Gate gate : {Gate::halves, Gate::interleaved}) {
        auto y = poisoned<bf16>(m, n);
        const auto groups = row_groups(sizes.data(), 3);
        const auto w = gated(both.as_b(), gate);
        const Status status = grouped_gemm<How>(groups, x.view(), w, y.view(), fuse(SwiGlu{}));
        EXPECT_EQ(fault_of(status, groups, x.view(), w, y.view(), fuse(SwiGlu{})), "") << size;
      }
    }
  }
};

using Weights = OnDevice;

TEST_F(Weights, Uint4WithZerosBesideFp16) {
  run_case<Share::gfx942,
           AnySize<Scaled<fp16>, Grouped<uint4, 128, fp16, uint4>, by_default, fp16>>();
}

TEST_F(Weights, Int4BesideBf16) {
  run_case<Share::gfx950, AnySize<Scaled<bf16>, Grouped<int4, 32, bf16>, modest, bf16>>();
}

TEST_F(Weights, Int4WithTheLibrarysKernels) {
  run_case<Share::full, AnySize<Scaled<bf16>, Grouped<int4, 256, fp16, void, by_rows, by_columns>,
                                by_default>>();
}

TEST_F(Weights, NvFp4BesideBf16) { run_case<Share::gpu, AnySize<Scaled<bf16>, NvFp4, modest>>(); }
TEST_F(Weights, EveryScaleOfNvFp4) { run_case<Share::gfx942, EveryScale>(); }
TEST_F(Weights, NvFp4BesideFp16) {
  run_case<Share::gfx90a, AnySize<Scaled<fp16>, NvFp4, modest>>();
}

TEST_F(Weights, FloatScalesMultiplyTheSums) {
  run_case<Share::gfx908,
           AnySize<Scaled<bf16>, Grouped<uint4, 16, float, uint4, by_rows, by_columns>, modest>>();
}

TEST_F(Weights, BesideFp8) {
  run_case<Share::full,
           AnySize<Scaled<e4m3, Scales::rows>, Grouped<int4, 64, bf16>, by_default, bf16>>();
}

TEST_F(Weights, OnHoppersFp8Unit) {
  run_case<Share::gpu,
           AnySize<Scaled<e4m3, Scales::rows>, Grouped<int4, 128, bf16>, by_default, bf16>>();
}

TEST_F(Weights, OnThatUnitAfterAPrePass) {
  run_case<Share::full, AnySize<Scaled<e5m2, Scales::blocks>, Grouped<int4, 256, float>, modest>>();
}

TEST_F(Weights, OnThatUnitInGatedGroups) {
  run_case<Share::full,
           GatedGroups<Scaled<e5m2, Scales::blocks>, Grouped<uint4, 0, fp16>, by_default>>();
}

TEST_F(Weights, BesideInt8) {
  run_case<Share::gfx906, AnySize<Scaled<int8, Scales::rows>,
                                  Grouped<uint8, 0, fp16, uint8, by_columns>, modest>>();
}

TEST_F(Weights, ZerosOfTheScalesType) {
  run_case<Share::full,
           AnySize<Scaled<bf16>, Grouped<uint4, 64, bf16, bf16, by_columns>, modest>>();
}

TEST_F(Weights, FloatZeros) {
  run_case<Share::full, AnySize<Scaled<fp16>, Grouped<int8, 32, float, float>, Policy{}>>();
}

TEST_F(Weights, Int8WithAScaleForEachColumn) {
  run_case<Share::full, AnySize<Scaled<bf16>, Scaled<int8, Scales::rows, by_rows, bf16>, modest>>();
}

TEST_F(Weights, BlockScalesOfOtherTypes) {
  run_case<Share::gfx942, AnySize<Scaled<e4m3, Scales::blocks, by_rows, e8m0>,
                                  Scaled<e4m3, Scales::squares, by_rows, bf16>, modest>>();
}

TEST_F(Weights, EveryUint4BesideFp16) {
  run_case<Share::gfx90a, EveryCode<fp16, uint4, fp16, modest>>();
}
TEST_F(Weights, EveryInt4BesideBf16) {
  run_case<Share::gfx942, EveryCode<bf16, int4, fp16, modest>>();
}
TEST_F(Weights, EveryInt8) { run_case<Share::gfx908, EveryCode<fp16, int8, bf16, modest>>(); }
TEST_F(Weights, EveryUint8) { run_case<Share::full, EveryCode<bf16, uint8, bf16, modest>>(); }
TEST_F(Weights, EveryFp4) { run_case<Share::gfx950, EveryCode<bf16, e2m1, bf16, modest>>(); }

TEST_F(Weights, InGatedGroups) {
  using W = Grouped<uint4, 32, bf16, uint4, by_rows, by_columns>;
  run_case<Share::full, GatedGroups<Scaled<bf16>, W, by_default>>();
}

TEST_F(Weights, RefusalsNameTheScalesOrTheZeros) {
  DeviceBuffer<fp16> memory(1 << 14);
  const auto x = row_major(memory.data(), 2, 200);
  const auto q = col_major<uint4>(static_cast<void*>(memory.data()), 200, 8);
  const auto y = row_major(memory.data() + 9000, 2, 8);
  const auto scales = col_major(memory.data(), 2, 8);
  const auto refusal = [&](const auto& w, const auto& e) {
    return reference::verify(x, w, e).message();
  };
  EXPECT_EQ(
      refusal(group_scaled<128>(q, col_major(memory.data(), 1, 8)), y),
      "B's scales: extents 1 x 8 must be 2 x 8, one for each 128 x 1 of its 200 x 8 elements");
  EXPECT_EQ(
      refusal(group_scaled<0>(q, scales), y),
      "B's scales: extents 2 x 8 must be 1 x 8, one for each 200 x 1 of its 200 x 8 elements");
  EXPECT_THAT(refusal(group_scaled<128>(q, scales, col_major(memory.data(), 2, 7)), y),
              testing::StartsWith("B's zeros: extents 2 x 7 must be 2 x 8"));
  EXPECT_THAT(refusal(group_scaled<128>(q, scales, col_major(y.data, 2, 8)), y),
              testing::StartsWith("E: shares elements with B's zeros"));
  EXPECT_THAT(refusal(group_scaled<128>(batched(q, 2, 1600), batched(scales, 2, 16), scales),
                      batched(y, 2, 16)),
              testing::StartsWith("B's zeros: they are not batched"));
}

/// `verify` alone: a weight may be rounded once, but only where its scale has 16 bits.
TEST_F(Weights, VerifyAllowsOneRounding) {
  const DeviceBuffer x(std::vector{bf16(1.0F)});
  const DeviceBuffer q(std::vector{int4(7.0F)});
  const auto passes = [&]<class Scale>(Scale scale, float result) {
    const DeviceBuffer scales(std::vector{scale});
    DeviceBuffer y(std::vector{result});
    const auto w = group_scaled<16>(col_major(q.data(), 1, 1), col_major(scales.data(), 1, 1));
    return reference::verify(row_major(x.data(), 1, 1), w, row_major(y.data(), 1, 1)).ok();
  };
  constexpr float scale = 0x1.02p0F;
  EXPECT_TRUE(passes(bf16(scale), 7 * scale) && passes(bf16(scale), bf16(7 * scale)));
  EXPECT_FALSE(passes(bf16(scale), bf16(7 * scale) + 0x1p-5F));
  EXPECT_TRUE(passes(scale, 7 * scale));
  EXPECT_FALSE(passes(scale, bf16(7 * scale)));
}

}  // namespace
}  // namespace wavetile::test
