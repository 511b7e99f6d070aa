// A prepacked B serves wherever the B that it was made of does.
#include "matrices.hpp"

namespace wavetile::test {
namespace {

/// Against the original, so that a fault in the copy cannot hide in its inverse.
template <class X, class W, auto How, Layout L = by_rows, class E = float>
struct PrepackedSizes {
  static void run() {
    int round = 0;
    for (const Size size :
         with_large({{5, 80, 1056}, {130, 264, 416}, {40, 37, 136}, {3, 21, 263}, {2, 3, 0}})) {
      const auto [m, n, k] = size;
      Setting setting = settings[m < 5 ? 1 : 0];
      setting.count = m == 40 ? 2 : 1;
      X x(m, k, setting);
      W w(n, k, setting.with(setting.fill));
      const auto packed = prepack(w.as_b());
      auto y = poisoned<E, L>(m, n, setting);
      const Options options{.split_k = round++ % 3 == 0 ? 2 : 0};
      const Status status = gemm<How>(x.view(), packed, y.view(), options);
      EXPECT_EQ(fault_of(status, x.view(), w.as_b(), y.view()), "") << size;
      EXPECT_EQ(fault_of(status, x.view(), packed, y.view()), "") << size;
      EXPECT_TRUE(y.is_padding_intact());
      EXPECT_EQ(kernel_info<How>(x.view(), packed, y.view(), options).status.message(), "");
    }
  }
};

/// Halves that end inside a band, and inside a byte of zeros.
template <class X, class W, auto How, Index N = 141>
struct PrepackedGates {
  static void run() {
    for (const auto [m, n, k] : {Size{40, N, 288}, Size{7, 64, 97}}) {
      const Setting setting{Fill::normal};
      X x(m, k, setting);
      W both(2 * n, k, setting.times(3));
      const DeviceBuffer sizes(std::vector<Index>{2, 0, m - 2});
      const auto groups = row_groups(sizes.data(), 3);
      for (const Gate gate : {Gate::halves, Gate::interleaved}) {
        auto y = poisoned<bf16>(m, n);
        const auto w = gated(both.as_b(), gate);
        const auto packed = prepack(w);
        const Status status = grouped_gemm<How>(groups, x.view(), packed, y.view(), fuse(SwiGlu{}));
        EXPECT_EQ(fault_of(status, groups, x.view(), w, y.view(), fuse(SwiGlu{})), "") << n;
        EXPECT_EQ(fault_of(status, groups, x.view(), packed, y.view(), fuse(SwiGlu{})), "") << n;
      }
    }
  }
};

template <auto How>
struct PrepackedColumnsAndLists {
  static void run() {
    const Setting setting{Fill::normal};
    Matrix<bf16> x(20, 96, setting.times(3));
    Matrix<bf16> w(96, 150, setting);
    const auto packed = prepack(w.view());
    const DeviceBuffer sizes(std::vector<Index>{21, 90, 39});
    const auto groups = column_groups(sizes.data(), 3);
    auto y = poisoned<float>(20, 150);
    EXPECT_EQ(fault_of(grouped_gemm<How>(groups, x.view(), packed, y.view()), groups, x.view(),
                       w.view(), y.view()),
              "");

    Matrix<bf16> single(20, 96, setting);
    auto z = poisoned<float>(20, 150);
    const std::vector problems{listed(single.view(), packed, z.view())};
    EXPECT_EQ(fault_of(gemm_list<How>(problems), single.view(), w.view(), z.view()), "");
  }
};

constexpr Policy deep{.tile = {64, 128, 128},
                      .pipeline = WAVETILE_CUDA != 0 ? Pipeline::automatic : Pipeline::compv3};
constexpr Policy usual{.tile = {64, 128}};

using Prepack = OnDevice;

TEST_F(Prepack, Bf16) {
  run_case<Share::gfx90a,
           PrepackedSizes<Scaled<bf16>, Scaled<bf16, Scales::none, by_columns>, usual>>();
}

TEST_F(Prepack, Fp16WithTheLibrarysKernels) {
  run_case<Share::full, PrepackedSizes<Scaled<fp16>, Scaled<fp16>, by_default>>();
}

TEST_F(Prepack, Uint4WithZeros) {
  using W = Grouped<uint4, 32, fp16, uint4, by_columns>;
  run_case<Share::gfx942, PrepackedSizes<Scaled<fp16>, W, deep>>();
}

TEST_F(Prepack, NvFp4WithTheLibrarysKernels) {
  run_case<Share::full, PrepackedSizes<Scaled<bf16>, NvFp4, by_default>>();
}

TEST_F(Prepack, FloatScales) {
  run_case<Share::full, PrepackedSizes<Scaled<bf16>, Grouped<int4, 64, float>, deep>>();
}

TEST_F(Prepack, MxOnBothSides) {
  run_case<Share::gfx950,
           PrepackedSizes<Scaled<e4m3, Scales::mx>, Scaled<e2m3, Scales::mx>, usual>>();
}

TEST_F(Prepack, Int8) {
  run_case<Share::gfx908, PrepackedSizes<Scaled<int8>, Scaled<int8, Scales::rows>, usual>>();
}

TEST_F(Prepack, Doubles) {
  run_case<Share::full,
           PrepackedSizes<Scaled<double>, Scaled<double>, Policy{}, by_rows, double>>();
}

TEST_F(Prepack, BesideAColumnMajorE) {
  run_case<Share::gfx906,
           PrepackedSizes<Scaled<fp16>, Scaled<e2m1, Scales::mx>, Policy{}, by_columns>>();
}

TEST_F(Prepack, GatedWithZeros) {
  run_case<Share::gpu,
           PrepackedGates<Scaled<bf16>, Grouped<uint4, 32, bf16, uint4, by_rows, by_columns>,
                          Policy{}>>();
}

TEST_F(Prepack, GatedWithSquareBlocks) {
  run_case<Share::full, PrepackedGates<Scaled<e4m3, Scales::blocks>, Scaled<e4m3, Scales::squares>,
                                       by_default, 192>>();
}

TEST_F(Prepack, InGroupsOfColumnsAndInLists) {
  run_case<Share::full, PrepackedColumnsAndLists<usual>>();
}

TEST_F(Prepack, OwnsItsCopy) {
  auto w = std::make_unique<NvFp4>(21, 72, Setting{.count = 2});
  auto expected = poisoned<float>(72, 21, {.count = 2});
  auto actual = poisoned<float>(72, 21, {.count = 2});
  ASSERT_EQ(dequantize(w->as_b(), expected.view()).message(), "");
  auto packed = std::make_unique<decltype(prepack(w->as_b()))>(prepack(w->as_b()));
  const auto copy = *packed;
  w.reset();
  packed.reset();
  ASSERT_EQ(dequantize(copy, actual.view()).message(), "");
  EXPECT_EQ(actual.values(), expected.values());
}

TEST_F(Prepack, RefusesWrongViews) {
  using testing::HasSubstr;
  DeviceBuffer<fp16> memory(1 << 10);
  const auto refusal_of = [](const auto& b) -> std::string {
    try {
      static_cast<void>(prepack(b));
    } catch (const std::invalid_argument& error) {
      return error.what();
    }
    return "";
  };
  const auto q = col_major<uint4>(static_cast<void*>(memory.data()), 200, 8);
  EXPECT_THAT(refusal_of(col_major<fp16>(nullptr, 8, 8)),
              HasSubstr("prepack: B: the pointer is null"));
  EXPECT_THAT(refusal_of(col_major(memory.data(), -1, 8)), HasSubstr("must not be negative"));
  EXPECT_THAT(refusal_of(group_scaled<128>(q, col_major(memory.data(), 1, 8))),
              HasSubstr("scales: extents 1 x 8 must be 2 x 8"));
  EXPECT_THAT(refusal_of(gated(col_major(memory.data(), 8, 7), Gate::halves)),
              HasSubstr("7 columns must be an even number"));
  EXPECT_THAT(refusal_of(row_major(memory.data(), Index{1} << 21, 1, 0)),
              HasSubstr("more than 2 MiB"));
}

}  // namespace
}  // namespace wavetile::test
