// quantize and dequantize, against the rules written out in fp64.
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <wavetile/reference/verify.hpp>
#include <wavetile/wavetile.hpp>

#include "../kernels/operands.hpp"
#include "../support/backend.hpp"
#include "../support/device_matrix.hpp"

namespace wavetile::test {
namespace {

using detail::element_type_of;
using testing::StartsWith;

class Quantize : public testing::Test {
 protected:
  void SetUp() override {
    if (!backend::arch()) GTEST_SKIP() << "no GPU";
  }
};

template <class T>
double largest() {
  return static_cast<float>(T(HUGE_VALF));
}

template <class T, class Scale>
double expected_scale(double amax, ScaleRule rule) {
  if (!std::isfinite(amax)) return NAN;
  if (std::is_same_v<Scale, float> && rule == ScaleRule::automatic) {
    return amax == 0 ? 1 : static_cast<float>(amax / largest<T>());
  }
  const double exponent = rule == ScaleRule::round_up ? std::ceil(std::log2(amax / largest<T>()))
                                                      : std::logb(amax) - std::logb(largest<T>());
  return std::exp2(std::fmax(exponent, -127));
}

/// Rows of very different sizes, with zeros, an infinity and a NaN where there is room.
Values random_values(Index rows, Index columns, bool has_specials) {
  std::mt19937 generator(rows);
  std::normal_distribution<double> normal;
  Values values(rows, columns);
  for (Index i = 0; i < rows * columns; ++i) {
    const bool is_zero = i / columns < 32 && i % columns < 32;
    values(i / columns, i % columns) =
        is_zero ? 0 : std::ldexp(normal(generator), static_cast<int>(i / columns % 9));
  }
  if (has_specials) {
    values(rows - 1, 40) = HUGE_VAL;
    values(40, columns - 1) = NAN;
  }
  return values;
}

/// Groups of `group_rows` x `group_columns` share a scale. `attach(values, scales)` makes the view.
template <class Wide, Layout WideLayout, class T, Layout L, class Scale>
struct RoundTrip {
  Index rows;
  Index columns;
  Index group_rows;
  Index group_columns;

  template <class Attach>
  void check(ScaleRule rule, Attach attach) const {
    for (const Placement placement : {Placement{}, Placement{4, 1}}) {
      const Index scale_rows = detail::ceil_div(rows, group_rows);
      const Index scale_columns = detail::ceil_div(columns, group_columns);
      DeviceMatrix source({nullptr, element_type_of<Wide>, WideLayout, rows, columns}, placement,
                          false);
      const DeviceMatrix target({nullptr, element_type_of<T>, L, rows, columns}, placement, true);
      const DeviceMatrix scales(
          {nullptr, element_type_of<Scale>, Layout::row_major, scale_rows, scale_columns}, {},
          true);
      Values values = random_values(rows, columns, scale_rows * scale_columns > 4);
      source.store(values);

      const auto view = attach(matrix_of<T, L>(target.view()),
                               matrix_of<Scale, Layout::row_major>(scales.view()));
      ASSERT_EQ(quantize(matrix_of<const Wide, WideLayout>(source.view()), view, {.rule = rule})
                    .message(),
                "");
      const DeviceMatrix back(source.view(), placement, true);
      ASSERT_EQ(dequantize(view, matrix_of<Wide, WideLayout>(back.view())).message(), "");
      ASSERT_TRUE(synchronize().ok());
      compare(values, rule, scales.load(), target.load(), back.load());
      EXPECT_TRUE(target.is_padding_intact() && scales.is_padding_intact() &&
                  back.is_padding_intact());
    }
  }

  void compare(const Values& values, ScaleRule rule, const Values& scales, const Values& elements,
               const Values& back) const {
    Values amax(scales.rows(), scales.columns());
    for (Index i = 0; i < rows * columns; ++i) {
      double& most = amax(i / columns / group_rows, i % columns / group_columns);
      const double value = values(i / columns, i % columns);
      most = std::fmax(most, std::isnan(value) ? HUGE_VAL : std::fabs(value));
    }
    const auto is_same = [](double x, double y) {
      return x == y || (std::isnan(x) && std::isnan(y));
    };
    for (Index i = 0; i < rows * columns; ++i) {
      const Index row = i / columns;
      const Index column = i % columns;
      const double scale = scales(row / group_rows, column / group_columns);
      ASSERT_PRED2(is_same, scale,
                   (expected_scale<T, Scale>(amax(row / group_rows, column / group_columns), rule)))
          << i;
      const double element = elements(row, column);
      ASSERT_PRED2(is_same, element,
                   static_cast<float>(T(static_cast<float>(values(row, column) / scale))))
          << i;
      ASSERT_PRED2(is_same, back(row, column),
                   static_cast<float>(Wide(static_cast<float>(element * scale))))
          << i;
    }
  }
};

TEST_F(Quantize, MxFollowsBothRulesAlongRowsAndColumns) {
  const auto attach = [](auto values, auto scales) { return mx(values, scales); };
  for (const ScaleRule rule : {ScaleRule::automatic, ScaleRule::ocp, ScaleRule::round_up}) {
    RoundTrip<float, Layout::row_major, e4m3, Layout::row_major, e8m0>{45, 96, 1, 32}.check(rule,
                                                                                            attach);
    RoundTrip<bf16, Layout::col_major, e2m1, Layout::col_major, e8m0>{64, 43, 32, 1}.check(rule,
                                                                                           attach);
    RoundTrip<bf16, Layout::row_major, e2m1, Layout::col_major, e8m0>{43, 64, 1, 32}.check(rule,
                                                                                           attach);
    RoundTrip<fp16, Layout::row_major, e3m2, Layout::row_major, e8m0>{64, 56, 32, 1}.check(rule,
                                                                                           attach);
    RoundTrip<fp16, Layout::col_major, e3m2, Layout::row_major, e8m0>{64, 41, 32, 1}.check(rule,
                                                                                           attach);
  }
}

TEST_F(Quantize, Fp8TakesAScaleForEachTensorRowColumnOrBlock) {
  using Trip = RoundTrip<fp16, Layout::row_major, e4m3_fnuz, Layout::row_major, float>;
  using Turned = RoundTrip<float, Layout::col_major, e5m2, Layout::col_major, float>;
  for (const ScaleRule rule : {ScaleRule::automatic, ScaleRule::round_up}) {
    Trip{70, 72, 70, 72}.check(rule, [](auto x, auto scales) { return scaled(x, scales.data); });
    Trip{70, 75, 1, 75}.check(rule,
                              [](auto x, auto scales) { return scaled(x, per_row(scales.data)); });
    Trip{70, 72, 70, 1}.check(
        rule, [](auto x, auto scales) { return scaled(x, per_column(scales.data)); });
    Trip{45, 200, 1, 128}.check(
        rule, [](auto x, auto scales) { return block_scaled<1, 128>(x, scales); });
    Turned{200, 45, 128, 1}.check(
        rule, [](auto x, auto scales) { return block_scaled<128, 1>(x, scales); });
    Turned{136, 261, 128, 128}.check(
        rule, [](auto x, auto scales) { return block_scaled<128, 128>(x, scales); });
  }
}

/// Lines with ties and zeros of both signs. Later ones are huge or tiny, and the last has a NaN.
template <class Wide>
std::vector<Wide> awkward_values(Index count, Index line) {
  std::mt19937 generator(count);
  std::vector<Wide> values;
  for (Index i = 0; i < count; ++i) {
    const Index kind = i / line % 16;
    const float sign = generator() % 2 == 0 ? 1 : -1;
    const float exact = static_cast<float>(generator() % 225) / 32;
    const float normal = std::normal_distribution<float>()(generator);
    const int exponents[] = {0, 0, 5, -9, 13, -22, -45, 70, -130, 124};
    const int exponent = i > count / 3 ? exponents[i / line / 2 % 10] : 0;
    const float value = kind == 3 ? 0 : kind % 2 == 0 ? exact : normal;
    values.push_back(static_cast<Wide>(std::ldexp(sign * value, exponent)));
  }
  values[count - 1] = static_cast<Wide>(NAN);
  return values;
}

/// The device, which quantises a batch in one pass, gives the same bits as the host does for each
/// matrix alone. Returns the launches that the simulator counted.
template <class Wide, class T, class Scale, class Attach>
std::size_t expect_as_on_the_host(Index batch, Index rows, Index columns, Index scale_rows,
                                  Index scale_columns, Attach attach) {
  const Index each = rows * columns;
  const Index scales_each = scale_rows * scale_columns;
  const std::vector<Wide> values = awkward_values<Wide>(batch * each, columns);
  const auto bytes_each = detail::bytes_in(each, element_type_of<T>);
  std::vector<std::uint8_t> codes(batch * bytes_each, 0x5a);
  std::vector<std::uint8_t> scales(batch * scales_each * sizeof(Scale), 0x5a);
  const DeviceBuffer source(values);
  DeviceBuffer device_codes(codes);
  DeviceBuffer device_scales(scales);
  const auto target = [&](void* its_codes, void* its_scales, Index count) {
    return attach(
        batched(row_major<T>(its_codes, rows, columns), count, each),
        batched(row_major<Scale>(its_scales, scale_rows, scale_columns), count, scales_each));
  };
  backend::take_launch_count();
  const auto on_device = target(device_codes.data(), device_scales.data(), batch);
  EXPECT_EQ(
      quantize(batched(row_major(source.data(), rows, columns), batch, each), on_device).message(),
      "");
  const std::size_t launches = backend::take_launch_count();
  DeviceBuffer<float> device_back(batch * each);
  EXPECT_EQ(
      dequantize(on_device, batched(row_major(device_back.data(), rows, columns), batch, each))
          .message(),
      "");

  std::vector<float> back(batch * each);
  for (Index i = 0; i < batch; ++i) {
    const auto one = target(&codes[i * bytes_each], &scales[i * scales_each * sizeof(Scale)], 1);
    EXPECT_TRUE(host::quantize(row_major(&values[i * each], rows, columns), one).ok());
    EXPECT_TRUE(host::dequantize(one, row_major(&back[i * each], rows, columns)).ok());
  }
  // NaNs may differ in their bits, so those of the last matrix are compared by value alone.
  const auto agree = [&](const auto& x, const auto& y) {
    return std::equal(x.begin(), x.end() - static_cast<Index>(x.size()) / batch, y.begin());
  };
  EXPECT_TRUE(agree(codes, device_codes.to_host()));
  EXPECT_TRUE(agree(scales, device_scales.to_host()));
  EXPECT_THAT(device_back.to_host(), testing::Pointwise(testing::NanSensitiveFloatEq(), back));
  return launches;
}

TEST_F(Quantize, ABatchTakesOneLaunchAndGivesTheBitsOfTheHost) {
  const std::size_t one = backend::is_simulator() ? 1 : 0;
  const auto in_mx = [](auto x, auto scales) { return mx(x, scales); };
  EXPECT_EQ((expect_as_on_the_host<bf16, e2m1, e8m0>(4, 41, 168, 41, 6, in_mx)), one);
  EXPECT_EQ((expect_as_on_the_host<bf16, e2m1, e8m0>(4, 70, 72, 3, 72, in_mx)), one);
  EXPECT_EQ((expect_as_on_the_host<float, e2m3, e8m0>(4, 41, 168, 41, 6, in_mx)), one);
  EXPECT_EQ((expect_as_on_the_host<fp16, e3m2, e8m0>(4, 41, 168, 41, 6, in_mx)), one);
  EXPECT_EQ(
      (expect_as_on_the_host<fp16, e4m3_fnuz, float>(
          4, 41, 264, 41, 3, [](auto x, auto scales) { return block_scaled<1, 128>(x, scales); })),
      one);
  EXPECT_EQ((expect_as_on_the_host<bf16, e4m3, float>(
                3, 130, 136, 2, 2,
                [](auto x, auto scales) { return block_scaled<128, 128>(x, scales); })),
            one);
  const auto by_row = [](auto x, auto scales) {
    return scaled(x, batched(per_row(scales.data), scales.batch.count, scales.batch.stride));
  };
  // A row takes a part of a wave, a workgroup, or several rounds of one.
  for (const auto& [rows, columns] : {std::pair<Index, Index>{50, 200}, {7, 2504}, {2, 17000}}) {
    EXPECT_EQ((expect_as_on_the_host<float, e4m3, float>(3, rows, columns, rows, 1, by_row)), one);
  }
  expect_as_on_the_host<float, e4m3, float>(3, 9, 40, 1, 1, [](auto x, auto scales) {
    return scaled(x, batched(scalar(scales.data), scales.batch.count, 1));
  });
}

TEST(QuantizeOnHost, AScaleThatABatchSharesSuitsAllOfIt) {
  const std::vector<float> values{1, 896};
  std::vector<e4m3> codes(2);
  float scale = 0;
  ASSERT_EQ(host::quantize(batched(row_major(values.data(), 1, 1), 2, 1),
                           scaled(batched(row_major(codes.data(), 1, 1), 2, 1), &scale))
                .message(),
            "");
  EXPECT_EQ(scale, 2);
  EXPECT_THAT(codes, testing::ElementsAre(0.5F, 448.0F));
}

/// The scale's code for a block whose largest value is `amax`, and what that value becomes.
template <class T>
std::pair<int, float> on_host(float amax, ScaleRule rule) {
  std::array<float, 32> values{amax};
  std::array<std::uint8_t, 32> bytes{};
  e8m0 scale{};
  const auto wide = row_major(values.data(), 1, 32);
  const auto narrow = mx(row_major<T>(bytes.data(), 1, 32), row_major(&scale, 1, 1));
  EXPECT_TRUE(host::quantize(wide, narrow, {.rule = rule}).ok());
  EXPECT_TRUE(host::dequantize(narrow, wide).ok());
  return {scale.bits(), values[0]};
}

TEST(QuantizeOnHost, GivesThePublishedExamples) {
  EXPECT_EQ(on_host<e2m1>(6, ScaleRule::ocp), std::pair(127, 6.0F));
  EXPECT_EQ(on_host<e2m1>(6, ScaleRule::round_up), std::pair(127, 6.0F));
  EXPECT_EQ(on_host<e2m1>(7, ScaleRule::ocp), std::pair(127, 6.0F));
  EXPECT_EQ(on_host<e2m1>(7, ScaleRule::round_up), std::pair(128, 8.0F));
  EXPECT_EQ(on_host<e4m3>(500, ScaleRule::ocp), std::pair(127, 448.0F));
  EXPECT_EQ(on_host<e4m3>(500, ScaleRule::round_up), std::pair(128, 512.0F));
  EXPECT_EQ(on_host<e4m3>(std::nextafter(512.0F, 0.0F), ScaleRule::ocp), std::pair(127, 448.0F));
  EXPECT_EQ(on_host<e4m3>(0, ScaleRule::ocp), std::pair(0, 0.0F));
  EXPECT_EQ(on_host<e4m3>(0x1p-130F, ScaleRule::ocp), std::pair(0, 0x1p-130F));
}

TEST(QuantizeOnHost, UsesGivenScalesAndRefusesBadViews) {
  std::vector<float> values(64, 3);
  std::vector<e4m3> codes(64);
  std::vector<e8m0> scales(2);
  const float half = 0.5F;
  const auto wide = row_major(values.data(), 1, 64);
  const auto narrow = row_major(codes.data(), 1, 64);
  ASSERT_TRUE(host::quantize(wide, scaled(narrow, &half), {.rule = ScaleRule::given}).ok());

  EXPECT_THAT(host::quantize(wide, scaled(narrow, &half)).message(),
              StartsWith("target's scales: they are const"));
  EXPECT_THAT(host::quantize(wide, transposed(narrow)).message(),
              StartsWith("target: extents 64 x 1 must equal"));
  EXPECT_THAT(host::quantize(wide, mx(narrow, row_major(scales.data(), 1, 1))).message(),
              StartsWith("target's scales: extents 1 x 1 must be 1 x 2"));
  EXPECT_THAT(
      host::quantize(wide, row_major<e4m3>(static_cast<void*>(values.data()), 1, 64)).message(),
      StartsWith("target: shares elements with source"));
  EXPECT_THAT(host::dequantize(mx(narrow, row_major<e8m0>(nullptr, 1, 2)), wide).message(),
              StartsWith("source's scales: the pointer is null"));
  EXPECT_THAT(host::quantize(batched(wide, 2, 0), narrow).message(),
              StartsWith("source: batch count 2 must be 1, that of the target"));
  EXPECT_THAT(host::quantize(wide, batched(narrow, 2, 32)).message(),
              StartsWith("target: batch stride 32 makes its 2 matrices share elements"));
  const auto halves = batched(row_major(codes.data(), 1, 32), 2, 32);
  const auto half_wide = row_major(values.data(), 1, 32);
  const auto one_scale = row_major(scales.data(), 1, 1);
  EXPECT_THAT(host::quantize(half_wide, mx(halves, one_scale)).message(),
              StartsWith("target's scales: they are not batched"));
  EXPECT_THAT(host::quantize(half_wide, mx(halves, batched(one_scale, 2, 0))).message(),
              StartsWith("target's scales: batch stride 0 makes"));
  EXPECT_THAT(host::dequantize(scaled(narrow, batched(scalar(&half), 2, 0)), wide).message(),
              StartsWith("source's scales: batch count 2 must be 1"));
  EXPECT_THAT(codes, testing::Each(6.0F));
}

/// The largest Wide and some below it, each alone in a row and with alternating signs, go there and
/// back.
template <class Wide, class T>
void expect_the_largest_to_stay_finite() {
  constexpr Index count = 48;
  constexpr std::uint32_t most = largest_code(element_type_of<Wide>);
  constexpr std::uint32_t binade = 1U << format_of(element_type_of<Wide>).fraction_bits;
  std::vector<Wide> values;
  std::vector<float> given;
  for (std::uint32_t i = 0; i < count; ++i) {
    const std::uint32_t code = most - (i < 16 ? i : (i - 15) * (binade / 32));
    const auto value = static_cast<float>(detail::from_code<Wide>(code));
    values.push_back(static_cast<Wide>(i % 2 == 0 ? value : -value));
    given.push_back(value / (1.3F + 0.09F * static_cast<float>(i)));
  }
  const DeviceBuffer source(values);
  DeviceBuffer<Wide> result(count);
  DeviceBuffer<T> codes(4 * count);
  std::vector<std::uint8_t> bytes(4 * count);
  const auto expect = [&](ScaleRule rule, auto scales, auto attach) {
    DeviceBuffer device_scales(scales);
    const auto on_device = attach(row_major(codes.data(), count, 1, 4), device_scales.data());
    ASSERT_TRUE(quantize(row_major(source.data(), count, 1), on_device, {.rule = rule}).ok());
    ASSERT_TRUE(dequantize(on_device, row_major(result.data(), count, 1)).ok());
    const auto on_host = attach(row_major<T>(bytes.data(), count, 1, 4), scales.data());
    std::vector<Wide> back(count);
    ASSERT_TRUE(host::quantize(row_major(values.data(), count, 1), on_host, {.rule = rule}).ok());
    ASSERT_TRUE(host::dequantize(on_host, row_major(back.data(), count, 1)).ok());
    EXPECT_TRUE(back == result.to_host());
    // The OCP rule may saturate, which loses up to two steps.
    const bool may_saturate = rule == ScaleRule::ocp;
    const double step =
        std::ldexp(may_saturate ? 2 : 1, -format_of(element_type_of<T>).fraction_bits);
    for (Index i = 0; i < count; ++i) {
      EXPECT_NEAR(static_cast<double>(back[i]) / static_cast<float>(values[i]), 1, step)
          << name_of(element_type_of<T>) << " by rule " << static_cast<int>(rule) << " of "
          << static_cast<float>(values[i]);
    }
  };
  const auto by_row = [](auto view, float* scales) { return scaled(view, per_row(scales)); };
  for (const ScaleRule rule :
       {ScaleRule::automatic, ScaleRule::ocp, ScaleRule::round_up, ScaleRule::given})
    expect(rule, given, by_row);
  for (const ScaleRule rule : {ScaleRule::ocp, ScaleRule::round_up}) {
    expect(rule, std::vector<e8m0>(count),
           [](auto view, e8m0* scales) { return mx(view, row_major(scales, view.rows, 1)); });
  }
}

TEST_F(Quantize, TheLargestFiniteValuesComeBackFinite) {
  expect_the_largest_to_stay_finite<fp16, e4m3_fnuz>();
  expect_the_largest_to_stay_finite<float, e4m3>();
  expect_the_largest_to_stay_finite<bf16, e2m1>();
}

TEST(QuantizeOnHost, ReadsOverlappingLinesAndEndsInAPartialBlock) {
  std::vector<float> values(37, 3);
  std::fill(values.begin() + 32, values.end(), 48);
  std::vector<std::uint8_t> bytes(2 * 18);
  std::vector<e8m0> scales(4);
  const auto narrow = mx(row_major<e2m1>(bytes.data(), 2, 35, 36), row_major(scales.data(), 2, 2));
  ASSERT_EQ(host::quantize(row_major(values.data(), 2, 35, 0), narrow).message(), "");
  EXPECT_THAT(scales, testing::ElementsAre(0.5F, 8.0F, 0.5F, 8.0F));
  ASSERT_EQ(host::quantize(row_major(values.data(), 2, 35, 2), narrow).message(), "");
  EXPECT_THAT(scales, testing::ElementsAre(0.5F, 8.0F, 8.0F, 8.0F));

  for (const Index ld : {0, 1}) {
    std::vector<float> back(35);
    const auto row =
        mx(row_major<e2m1>(bytes.data(), 1, 35, ld), row_major(scales.data(), 1, 2, ld));
    ASSERT_EQ(host::dequantize(row, row_major(back.data(), 1, 35, ld)).message(), "");
    EXPECT_EQ(back, std::vector(values.begin(), values.begin() + 35));
  }

  // Blocks that run down a single row hold one element each.
  const auto down = mx(row_major<e2m1>(bytes.data(), 1, 4), row_major(scales.data(), 1, 4));
  ASSERT_EQ(host::quantize(row_major(values.data() + 30, 1, 4), down).message(), "");
  EXPECT_THAT(scales, testing::ElementsAre(0.5F, 0.5F, 8.0F, 8.0F));

  const auto expanded = row_major(values.data(), 2, 35, 0);
  EXPECT_THAT(host::dequantize(narrow, expanded).message(),
              StartsWith("target: leading dimension 0"));
  EXPECT_THAT(
      host::quantize(expanded, mx(narrow.values, row_major(scales.data(), 2, 2, 1))).message(),
      StartsWith("target's scales: leading dimension 1"));
}

/// Largest where the product is zero, as it is past the edges of E.
struct Complement {
  __host__ __device__ float operator()(float acc) const { return 100 - acc; }
};

TEST_F(Quantize, AmaxOfAGemmSeesOnlyRealElements) {
  constexpr Index k = 96;
  const DeviceBuffer<e4m3> ones(std::vector(70 * k, e4m3(1.0F)));
  DeviceBuffer<e4m3> results(70 * 3);
  DeviceBuffer<float> amax(std::vector{1e9F});
  const DeviceBuffer<float> half(std::vector{0.5F});
  const auto a = row_major(ones.data(), 70, k);
  const auto b = col_major(ones.data(), k, 3);
  const auto e =
      output(row_major(results.data(), 70, 3), {.scale = half.data(), .amax = amax.data()});
  constexpr Policy policy{.tile = {64, 64}};
  ASSERT_TRUE(gemm<policy>(a, b, e, fuse(Complement{})).ok());
  EXPECT_THAT(amax.to_host(), testing::ElementsAre(4));
  EXPECT_THAT(results.to_host(), testing::Each(2.0F));
  EXPECT_TRUE(reference::verify(a, b, e, fuse(Complement{})).ok());

  // The checker must notice a wrong amax.
  EXPECT_THAT(
      reference::verify(a, b,
                        output(e.values, {.scale = half.data(),
                                          .amax = DeviceBuffer(std::vector{100.0F}).data()}),
                        fuse(Complement{}))
          .message(),
      StartsWith("amax is 100"));
}

}  // namespace
}  // namespace wavetile::test
