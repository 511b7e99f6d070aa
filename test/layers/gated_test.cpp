// Gated products: each arrangement of each kind of weights, with biases, splits and groups.
#include "matrices.hpp"

namespace wavetile::test {
namespace {

using testing::HasSubstr;

constexpr SwiGlu clamping{1.702F, 7, 1};

/// A functor of one's own, which also takes a D.
struct Bilinear {
  __host__ __device__ float operator()(float gate, float up, float d) const {
    return gate * d - up;
  }
};

template <class X, class W, auto How, class E = float, Layout EL = Layout::row_major>
struct EachArrangement {
  static void run() {
    for (const Size size : with_large({{5, 64, 160}, {70, 192, 32}, {3, 20, 263}, {33, 1, 1}})) {
      for (const Setting& setting : settings) check(size, setting);
    }
  }

  static void check(Size size, const Setting& setting) {
    const auto [m, n, k] = size;
    X x(m, k, setting);
    W both(2 * n, k, setting.times(1));
    W gate(n, k, setting.times(1));
    W up(n, k, {setting.fill, setting.padding + 16, 1, 9});
    Vectors<bf16> bias(2 * n, setting);
    int split_k = 0;
    for (const auto& b : {gated(both.as_b(), Gate::halves), gated(both.as_b(), Gate::interleaved),
                          gated(gate.as_b(), up.as_b())}) {
      auto e = poisoned<E, EL>(m, n, setting);
      const auto fusion = fuse(clamping, gated(bias.by_column(), b.arrangement));
      const Status status = gemm<How>(x.view(), b, e.view(), fusion, {.split_k = split_k});
      if (status.message().ends_with("pass gated(gate, up)") && n % 64 != 0) continue;
      EXPECT_EQ(fault_of(status, x.view(), b, e.view(), fusion), "")
          << size << ", padding " << setting.padding << ", split_k " << split_k;
      EXPECT_TRUE(e.is_padding_intact());
      split_k = split_k == 0 ? 3 : setting.padding == 0 ? stream_k : 11;
    }
  }
};

using Gated = OnDevice;

TEST_F(Gated, Bf16) {
  run_case<Share::gfx942, EachArrangement<Scaled<bf16>, Scaled<bf16>, by_default, bf16>>();
}

TEST_F(Gated, RowMajorWeights) {
  using W = Scaled<fp16, Scales::none, by_columns>;
  run_case<Share::gfx950, EachArrangement<Scaled<fp16>, W, Policy{.tile = {64, 128}}, fp16>>();
}

TEST_F(Gated, Fp16WithAColumnMajorE) {
  constexpr Policy policy{.tile = {128, 128}, .persistent = true};
  run_case<Share::gfx90a, EachArrangement<Scaled<fp16>, Scaled<fp16>, policy, float, by_columns>>();
}

TEST_F(Gated, Floats) {
  using X = Scaled<float, Scales::one, by_columns>;
  run_case<Share::gfx906, EachArrangement<X, X, Policy{.tile = {64, 128}}>>();
}

TEST_F(Gated, Fp8WithRowScales) {
  using W = Scaled<e4m3, Scales::rows, by_columns>;
  run_case<Share::gfx908, EachArrangement<Scaled<e4m3, Scales::rows>, W, Policy{}, bf16>>();
}

TEST_F(Gated, Fp8WithBlockScales) {
  using X = Scaled<e4m3, Scales::blocks>;
  run_case<Share::gpu,
           EachArrangement<X, Scaled<e4m3, Scales::squares>, Policy{.tile = {64, 128}}, bf16>>();
}

TEST_F(Gated, MxWeights) {
  run_case<Share::full,
           EachArrangement<Scaled<bf16>, Scaled<e2m1, Scales::mx>, by_default, bf16>>();
}

TEST_F(Gated, MxOnBothSides) {
  using W = Scaled<e2m3, Scales::mx, by_columns>;
  run_case<Share::full, EachArrangement<Scaled<e4m3, Scales::mx>, W, Policy{.tile = {64, 128}}>>();
}

template <Policy P>
struct OwnFunctorAndFullDs {
  static void run() {
    constexpr Size size{37, 72, 40};
    const auto [m, n, k] = size;
    const Setting setting{.count = 3};
    Scaled<fp16> x(m, k, setting);
    Scaled<fp16> w(2 * n, k, setting.times(3));
    Scaled<fp16, Scales::one> both(m, 2 * n, setting.times(3));
    Matrix<float> d(m, n, setting.times(1));
    for (const Gate gate : {Gate::halves, Gate::interleaved}) {
      auto e = poisoned<float>(m, n, setting);
      const auto b = gated(w.as_b(), Gate::halves);
      const auto fusion = fuse(Bilinear{}, gated(both.view(), gate), d.view());
      EXPECT_EQ(fault_of(gemm<P>(x.view(), b, e.view(), fusion), x.view(), b, e.view(), fusion),
                "");
    }
  }
};

TEST_F(Gated, TakesAFunctorOfOnesOwnAndFullDsInABatch) {
  run_case<Share::gfx908, OwnFunctorAndFullDs<Policy{.tile = {64, 128}}>>();
}

/// The bits of a plain product of 2n columns are the functor's arguments.
template <Policy P>
struct AgreesWithThePlainProduct {
  static void run() {
    constexpr Size size{19, 40, 96};
    const auto [m, n, k] = size;
    const Setting setting{Fill::integers};
    Scaled<bf16> x(m, k, setting);
    Scaled<bf16> w(2 * n, k, setting.times(1));
    const std::vector<float> left = x.elements.values();
    const std::vector<float> right = w.elements.values();
    const auto product = [&](Index row, Index column) {
      return std::inner_product(&left[row * k], &left[row * k] + k, &right[column * k], 0.0F);
    };
    const DeviceBuffer two(std::vector{2.0F});
    for (const Gate gate : {Gate::halves, Gate::interleaved}) {
      auto e = poisoned<float>(m, n);
      ASSERT_EQ(
          gemm<P>(x.view(), gated(w.as_b(), gate), e.view(), fuse(Bilinear{}, scalar(two.data())))
              .message(),
          "");
      std::vector<float> expected;
      for (Index i = 0; i < m * n; ++i) {
        const Index first = gate == Gate::halves ? i % n : 2 * (i % n);
        expected.push_back(2 * product(i / n, first) -
                           product(i / n, first + (gate == Gate::halves ? n : 1)));
      }
      EXPECT_EQ(e.values(), expected);
    }
  }
};

TEST_F(Gated, PairsTheColumnsThatItsNameSays) {
  run_case<Share::gfx90a, AgreesWithThePlainProduct<Policy{.tile = {64, 128}}>>();
}

template <class T>
struct RecomputesBothBranches {
  static void run() {
    constexpr Size size{5, 70, 64};
    const auto [m, n, k] = size;
    const auto x = normal<bf16>(m * k, 1, 0x1p-120F);
    const auto w = normal<T>(k * 2 * n, 2);
    const DeviceBuffer scales(std::vector(4 * n, e8m0(0x1p120F)));
    const auto a = row_major(x.data(), m, k);
    const auto b = gated(mx(col_major(w.data(), k, 2 * n), col_major(scales.data(), 2, 2 * n)),
                         Gate::interleaved);
    auto e = poisoned<float>(m, n);
    const Status status = gemm<Policy{.tile = {64, 128}}>(a, b, e.view(), fuse(GeGlu{}));
    EXPECT_EQ(fault_of(status, a, b, e.view(), fuse(GeGlu{})), "");
  }
};

TEST_F(Gated, MendsSumsThatLeftTheRangeMidway) {
  run_case<Share::gfx906, RecomputesBothBranches<e4m3>>();
}

TEST_F(Gated, RefusalsNameTheCause) {
  const auto refusal = [](const auto& b, Index n) {
    const auto a = row_major<e4m3>(nullptr, 8, 128);
    return kernel_info(a, b, row_major<float>(nullptr, 8, n), fuse(SwiGlu{})).status.message();
  };
  const auto weights = [](Index n) { return col_major<e4m3>(nullptr, 128, n); };
  EXPECT_THAT(refusal(gated(weights(9), Gate::halves), 4),
              HasSubstr("B: its 9 columns must be even"));
  EXPECT_THAT(refusal(gated(weights(8), Gate::halves), 8),
              HasSubstr("E: extents 8 x 8 must equal those of the results, 8 x 4"));
  EXPECT_THAT(refusal(gated(weights(8), weights(9)), 8),
              HasSubstr("must equal those of up, 128 x 9"));
  EXPECT_THAT(refusal(gated(block_scaled<128, 128>(weights(80), col_major<float>(nullptr, 1, 1)),
                            Gate::halves),
                      40),
              HasSubstr("starts at column 40, which must be a multiple of 64"));
  EXPECT_THAT(refusal(gated(row_major<e2m1>(nullptr, 128, 6), Gate::halves), 3),
              HasSubstr("inside a byte"));
  EXPECT_THAT(refusal(gated(matrix<e4m3>(nullptr, 128, 8, 128, by_columns),
                            matrix<e4m3>(nullptr, 128, 8, 8, Layout::row_major)),
                      8),
              HasSubstr("must have the same layout"));
}

}  // namespace
}  // namespace wavetile::test
