// Several outputs, sums, and results that are quantised as they are stored.
#include "matrices.hpp"

namespace wavetile::test {
namespace {

using testing::HasSubstr;

constexpr Policy square{.tile = {64, 128}};

template <auto How>
struct KeptInput {
  static void run() {
    for (const Size size : with_large({{70, 136, 72}, {3, 13, 520}, {1, 1, 0}})) {
      for (const Setting& setting : settings) {
        const auto [m, n, k] = size;
        Scaled<bf16> x(m, k, setting);
        Scaled<bf16> w(n, k, setting.times(1));
        Vectors<bf16> bias(n, setting);
        auto y = poisoned<bf16>(m, n, setting);
        auto z = poisoned<bf16>(m, n, setting);
        const auto e = outputs(y.view(), z.view());
        const auto fusion = fuse(KeepInput{Gelu{}}, bias.by_column());
        const Status status = gemm<How>(x.view(), w.as_b(), e, fusion, {.split_k = m == 3 ? 9 : 0});
        EXPECT_EQ(fault_of(status, x.view(), w.as_b(), e, fusion), "") << size;
        EXPECT_TRUE(y.is_padding_intact() && z.is_padding_intact());
        EXPECT_EQ(
            reference::verify(x.view(), w.as_b(), z.view(), fuse(Add{}, bias.by_column())).ok(),
            true);
      }
    }
  }
};

using Outputs = OnDevice;

TEST_F(Outputs, KeepTheInputOfAnActivation) { run_case<Share::gfx908, KeptInput<square>>(); }
TEST_F(Outputs, KeepItWithTheLibrarysKernels) { run_case<Share::full, KeptInput<by_default>>(); }

struct Three {
  __host__ __device__ Values<3> operator()(float acc, float d) const { return {acc, acc - d, d}; }
};

template <Policy P>
struct ThreeOfAnyKind {
  static void run() {
    for (const Setting& setting : {Setting{.count = 2}, Setting{Fill::integers, 3, 2}}) {
      constexpr Size size{67, 144, 200};
      const auto [m, n, k] = size;
      Scaled<fp16> x(m, k, setting);
      Scaled<fp16> w(n, k, setting.times(1));
      Matrix<float> before(m, n, setting);
      Matrix<float> in_place(m, n, setting);
      auto narrow = poisoned<e4m3>(m, n, setting);
      auto transposed = poisoned<fp16, Layout::col_major>(m, n, setting);
      DeviceBuffer numbers(std::vector{0.25F, -1.0F});
      const auto e = outputs(output(narrow.view(), {numbers.data(), numbers.data() + 1}),
                             in_place.view(), transposed.view());
      const Status status = gemm<P>(x.view(), w.as_b(), e, fuse(Three{}, in_place.view()),
                                    {.split_k = static_cast<int>(setting.padding)});
      EXPECT_EQ(fault_of(status, x.view(), w.as_b(), e, fuse(Three{}, before.view())), "");
      EXPECT_TRUE(narrow.is_padding_intact() && transposed.is_padding_intact());
      EXPECT_EQ(
          gemm<P>(
              x.view(), w.as_b(), outputs(output(narrow.view()), before.view(), transposed.view()),
              fuse(Three{}, MatrixView<float, Layout::row_major>{before.view().data + 1, m, n, n}))
              .code(),
          StatusCode::overlap);
    }
  }
};

TEST_F(Outputs, MayEachHaveATypeALayoutAndAValue) {
  run_case<Share::gfx906, ThreeOfAnyKind<square>>();
}

template <auto How>
struct BothSums {
  static void run() {
    for (const Size size : with_large({{150, 200, 40}, {3, 1, 300}, {0, 9, 8}, {17, 0, 8}})) {
      for (Setting setting : settings) {
        const auto [m, n, k] = size;
        setting.count = m < 200 ? 2 : 1;
        Scaled<bf16> x(m, k, setting);
        Scaled<bf16> w(n, k, setting.times(1));
        Matrix<bf16> z(m, n, setting);
        auto dz = poisoned<bf16>(m, n, setting);
        Vectors<float> columns(n, setting.with(Fill::poison));
        Vectors<float> rows(m, setting.with(Fill::poison));
        const auto e = outputs(dz.view(), columns.as(column_sums(columns.data())),
                               rows.as(row_sums(rows.data())));
        const auto fusion = fuse(GeluGradient{}, z.view());
        const Status status = gemm<How>(x.view(), w.as_b(), e, fusion, {.split_k = 2});
        EXPECT_EQ(fault_of(status, x.view(), w.as_b(), e, fusion), "") << size;
        EXPECT_TRUE(dz.is_padding_intact() && columns.is_padding_intact() &&
                    rows.is_padding_intact());

        const auto first = columns.codes();
        DeviceBuffer<char> room(workspace_size<How>(x.view(), w.as_b(), e, fusion, {.split_k = 2}));
        backend::simulate({.shuffle_seed = 5});
        EXPECT_TRUE(gemm<How>(x.view(), w.as_b(), e, fusion,
                              {.split_k = 2, .workspace = {room.data(), room.size()}})
                        .ok());
        backend::simulate({});
        EXPECT_EQ(columns.codes(), first) << size;
      }
    }
  }
};

TEST_F(Outputs, SumColumnsAndRowsInAFixedOrder) { run_case<Share::gfx90a, BothSums<square>>(); }
TEST_F(Outputs, SumWithTheLibrarysKernels) { run_case<Share::full, BothSums<by_default>>(); }

template <Policy P>
struct SumsOfGroups {
  static void run() {
    constexpr Size size{150, 40, 24};
    const auto [m, n, k] = size;
    const Setting setting{Fill::integers};
    Scaled<fp16> w(n, k, setting.times(5));
    const DeviceBuffer sizes(std::vector{7, 0, 90, 1, 40});
    const DeviceBuffer ends(std::vector{7, 7, 97, 98, 138});
    const DeviceBuffer wrong(std::vector{7, 0, -1, 1, 40});
    for (const auto& groups : {row_groups(sizes.data(), 5), row_groups(offsets(ends.data()), 5),
                               padded_groups(sizes.data(), 5), row_groups(wrong.data(), 5)}) {
      const Setting own = setting.times(groups.sizes.is_padded ? 5 : 1);
      Scaled<fp16> x(m, k, own);
      Vectors<float> columns(n, setting.times(5).with(Fill::poison));
      Vectors<float> rows(m, own);
      const auto e =
          outputs(columns.as(column_sums(columns.data())), rows.as(row_sums(rows.data())));
      const float last = rows.values().back();
      const Status status = grouped_gemm<P>(groups, x.view(), w.as_b(), e);
      if (groups.sizes.data == wrong.data()) {
        EXPECT_TRUE(status.ok() && are_all_nan(columns.values()) && are_all_nan(rows.values()));
      } else {
        EXPECT_EQ(fault_of(status, groups, x.view(), w.as_b(), e), "");
        EXPECT_EQ(rows.values().back(), last);
      }
    }
  }
};

TEST_F(Outputs, SumEachGroup) { run_case<Share::gfx950, SumsOfGroups<square>>(); }

/// The bits must be those that `quantize` makes of the fp32 results, which a second output keeps.
template <class Quantized, auto How>
struct AsQuantizeWould {
  static void run() {
    int round = 0;
    for (const Size size : with_large({{40, 384, 64}, {67, 150, 200}, {3, 33, 300}})) {
      for (const Setting& setting : settings) check(size, setting, round++);
    }
  }

  static void check(Size size, const Setting& setting, int round) {
    const auto [m, n, k] = size;
    const auto rule = static_cast<ScaleRule>(round % 3);
    Scaled<bf16> x(m, k, setting);
    Scaled<bf16> w(n, k, setting.times(1));
    // Rows of zeros, and rows at both ends of the range and beyond.
    const std::vector<float> ends{1, 0, 0x1p-140F, 0x1p-120F, 0x1p122F, 0x1p123F, INFINITY, NAN, 3};
    std::vector<float> factors(m, 1);
    for (Index i = 0; i < m && round < 2; ++i) factors[i] = ends[i % std::ssize(ends)];
    const DeviceBuffer by_row(factors);
    const auto a = scaled(x.view(), per_row(by_row.data()));
    Quantized fused(m, n, setting.with(Fill::poison));
    Quantized apart(m, n, setting.with(Fill::poison));
    auto wide = poisoned<float>(m, n);
    const auto e = outputs(output(fused.view(), {.rule = rule}), wide.view());
    const Status status = gemm<How>(a, w.as_b(), e, {.split_k = k == 300 ? 10 : k == 200 ? 2 : 0});
    ASSERT_EQ(round < 2 ? status.message() : fault_of(status, a, w.as_b(), e), "") << size;
    ASSERT_EQ(quantize(wide.view(), apart.view(), {.rule = rule}).message(), "");
    EXPECT_TRUE(fused.is_padding_intact());
    EXPECT_EQ(fused.blocks.codes(), apart.blocks.codes()) << size;
    // Under a scale that is NaN, the elements' signs mean nothing.
    const auto values_of = [&](Quantized& matrix) {
      auto restored = poisoned<float>(m, n);
      EXPECT_TRUE(dequantize(matrix.view(), restored.view()).ok());
      return restored.values();
    };
    EXPECT_THAT(values_of(fused),
                testing::Pointwise(testing::NanSensitiveFloatNear(0), values_of(apart)))
        << size;
  }
};

TEST_F(Outputs, QuantizeInBlocksOf128) {
  run_case<Share::gfx942, AsQuantizeWould<Scaled<e4m3, Scales::blocks>, square>>();
}

TEST_F(Outputs, QuantizeWithTheLibrarysKernels) {
  run_case<Share::full,
           AsQuantizeWould<Scaled<e5m2, Scales::blocks, Layout::col_major>, by_default>>();
}

TEST_F(Outputs, QuantizeToMxFp8) {
  run_case<Share::gpu, AsQuantizeWould<Scaled<e4m3, Scales::mx>, square>>();
}

TEST_F(Outputs, QuantizeToMxFp4) {
  run_case<Share::gfx950, AsQuantizeWould<Scaled<e2m1, Scales::mx>, square>>();
}

TEST_F(Outputs, QuantizeToMxFp6) {
  run_case<Share::full, AsQuantizeWould<Scaled<e3m2, Scales::mx>, square>>();
}

TEST_F(Outputs, RefusalsNameTheOutput) {
  const auto a = row_major<fp16>(nullptr, 8, 16);
  const auto b = row_major<fp16>(nullptr, 16, 32);
  const auto e = row_major<float>(nullptr, 8, 32);
  const auto refusal = [&](const auto& results) {
    return kernel_info(a, b, results).status.message();
  };
  EXPECT_THAT(refusal(outputs(e, row_major<float>(nullptr, 8, 31))),
              HasSubstr("E1: extents 8 x 31"));
  EXPECT_THAT(refusal(outputs(batched(e, 2, 256), column_sums(nullptr))),
              HasSubstr("E1: batch count 1 must be 2"));
  const auto quantized = mx(row_major<e4m3>(nullptr, 8, 32), row_major<e8m0>(nullptr, 8, 1));
  EXPECT_THAT(refusal(output(quantized, {.rule = ScaleRule::given})),
              HasSubstr("must not be given"));
}

/// `verify` alone: it must find one wrong number in any output.
TEST_F(Outputs, VerifyLooksAtEachOne) {
  const DeviceBuffer ones(std::vector(64, fp16(1.0F)));
  const auto a = row_major(ones.data(), 2, 2);
  const auto b = row_major(ones.data(), 2, 32);
  const auto message = [&](float code, float scale, float column, float row) {
    std::vector codes(64, e4m3(256.0F));
    codes[40] = e4m3(code);
    DeviceBuffer elements(codes);
    DeviceBuffer scales(std::vector{e8m0(0x1p-7F), e8m0(scale)});
    std::vector sums(34, 4.0F);
    sums[31] = column;
    sums[32] = 64;
    sums[33] = row;
    DeviceBuffer all(sums);
    const auto e = mx(row_major(elements.data(), 2, 32), row_major(scales.data(), 2, 1));
    return reference::verify(a, b, outputs(e, column_sums(all.data()), row_sums(all.data() + 32)))
        .message();
  };
  EXPECT_THAT(message(256, 0x1p-7F, 4, 64), HasSubstr("E2: all 2 elements match"));
  EXPECT_THAT(message(288, 0x1p-7F, 4, 64), HasSubstr("E0(1, 8) is 288"));
  EXPECT_THAT(message(256, 0x1p-5F, 4, 64), HasSubstr("E0's scale of (1, 0)"));
  EXPECT_THAT(message(256, 0x1p-7F, 4.001F, 64), HasSubstr("E1(31) is"));
  EXPECT_THAT(message(256, 0x1p-7F, 4, 63.99F), HasSubstr("E2(1) is"));
}

}  // namespace
}  // namespace wavetile::test
