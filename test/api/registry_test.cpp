// Instances, and the registry's choice among them.
#include <gmock/gmock.h>

#include <wavetile/instance.hpp>
#include <wavetile/reference/verify.hpp>
#include <wavetile/registry.hpp>
#include <wavetile/wavetile.hpp>

#include "../support/backend.hpp"

namespace wavetile::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr char padded[] =
    "gemm_fp16_rcrn_auto_auto_auto_True_True_True_auto_64x128x32_0x0x0_0x0x0_multid_Linear_d1";
constexpr char whole[] =
    "gemm_fp16_rcrn_auto_auto_auto_False_False_False_auto_64x64x32_0x0x0_0x0x0_multid_Linear_d1";
constexpr char unbuilt[] = "gemm_fp16_rcrn_default_multid_Linear_d1";

DeviceBuffer<fp16> small_integers(Index count) {
  std::vector<fp16> values(count);
  for (Index i = 0; i < count; ++i) values[i] = fp16(static_cast<float>(i * i % 7 - 3));
  return DeviceBuffer<fp16>(values);
}

struct Problem {
  Index m, n, k;
  DeviceBuffer<fp16> x = small_integers(m * k);
  DeviceBuffer<fp16> w = small_integers(k * n);
  DeviceBuffer<fp16> bias = small_integers(n);
  DeviceBuffer<fp16> y{std::vector<fp16>(m * n, fp16(NAN))};

  auto a() { return row_major(x.data(), m, k); }
  auto b() { return col_major(w.data(), k, n); }
  auto e() { return row_major(y.data(), m, n); }
  auto fusion() { return fuse(Linear{0.5F, 2}, per_column(bias.data())); }
  GemmCall call(const Options& options = {}) { return {a(), b(), e(), fusion(), options}; }
  bool is_right() { return synchronize().ok() && reference::verify(a(), b(), e(), fusion()).ok(); }
};

class Registered : public testing::Test {
 protected:
  void SetUp() override {
    if (!backend::arch()) GTEST_SKIP() << "no GPU";
    ASSERT_TRUE(detail::find_device(device).ok());
  }

  void tune(Index m, Index n, Index k, const char* name, int split_k = 1,
            const std::string& on = "another") {
    TuningTable table;
    ASSERT_EQ(table.put({name_of(device.arch), on, m, n, k, 1, name, split_k}).message(), "");
    registry.add_table(table);
  }

  /// Needs no memory.
  [[nodiscard]] Selection select(Index m, Index n, Index k) const {
    return registry.select({row_major<fp16>(nullptr, m, k), col_major<fp16>(nullptr, k, n),
                            row_major<fp16>(nullptr, m, n),
                            fuse(Linear{1, 1}, per_column<fp16>(nullptr))});
  }

  detail::Device device;
  Registry registry{instance<padded>(), instance<whole>(), instance<padded>()};
};

TEST_F(Registered, InstancesAreListedAndFoundByName) {
  ASSERT_EQ(registry.instances().size(), 2U);
  EXPECT_EQ(registry.instances()[1].name(), whole);
  EXPECT_EQ(registry.find(detail::lowercase(padded)), &registry.instances().front());
  EXPECT_EQ(registry.find(padded)->policy().tile, (Shape{64, 128, 32}));
  EXPECT_EQ(registry.find(unbuilt), nullptr);
  EXPECT_EQ(registry.find("fastest"), nullptr);
}

TEST_F(Registered, AnInstanceRunsWhatItSupportsAndSaysWhyNot) {
  Problem problem{70, 64, 96};
  const Status refusal = registry.find(whole)->supports(problem.call());
  EXPECT_THAT(refusal.message(), HasSubstr("m = 70 is not a multiple of policy.tile.m = 64"));
  EXPECT_EQ(registry.find(whole)->run(problem.call()).message(), refusal.message());

  const Instance& instance = *registry.find(padded);
  EXPECT_THAT(instance.supports({problem.a(), problem.b(), problem.e()}).message(),
              HasSubstr("the call is fp16_rcr, but the instance is fp16_rcrn_multid_Linear_d1"));
  EXPECT_EQ(instance
                .supports({problem.a(), problem.b(), row_major(problem.x.data(), 70, 64),
                           problem.fusion()})
                .code(),
            StatusCode::overlap);
  DeviceBuffer<char> little(16);
  Problem deep{70, 64, 960};
  const GemmCall cramped = deep.call({.split_k = 30, .workspace = {little.data(), little.size()}});
  EXPECT_EQ(instance.supports(cramped).code(), StatusCode::workspace_too_small);
  EXPECT_TRUE(instance.supports(problem.call()).ok());
  EXPECT_FALSE(problem.is_right()) << "something ran already";
  EXPECT_TRUE(instance.run(problem.call()).ok());
  EXPECT_TRUE(problem.is_right());
}

TEST_F(Registered, TheTransposedProductIsServedToo) {
  Problem problem{70, 40, 96};
  const GemmCall turned(matrix(problem.w.data(), 40, 96, 96, Layout::row_major),
                        transposed(problem.a()), transposed(problem.e()),
                        fuse(Linear{0.5F, 2}, per_row(problem.bias.data())));
  EXPECT_EQ(registry.find(padded)->kernel_info(turned).policy.tile, (Shape{128, 64, 32}));
  tune(70, 40, 96, padded, 3);
  EXPECT_EQ(registry.select(turned).chosen_by, ChosenBy::exact_size);
  EXPECT_TRUE(registry.run(turned).ok());
  EXPECT_TRUE(problem.is_right());
}

TEST_F(Registered, PicksByExactSizeThenNearestThenTheCostModel) {
  EXPECT_EQ(select(64, 64, 64).chosen_by, ChosenBy::cost_model);
  EXPECT_EQ(select(64, 64, 64).instance->name(), whole);
  EXPECT_EQ(select(8192, 8192, 64).instance->name(), padded);

  tune(64, 64, 256, padded, 2);
  tune(4096, 4096, 4096, whole);
  const Selection exact = select(64, 64, 256);
  EXPECT_EQ(std::tuple(exact.chosen_by, exact.instance->name(), exact.split_k),
            std::tuple(ChosenBy::exact_size, padded, 2));
  const Selection near = select(128, 64, 256);
  EXPECT_EQ(std::tuple(near.chosen_by, near.instance->name(), near.split_k),
            std::tuple(ChosenBy::nearest_size, padded, 0));
  EXPECT_EQ(select(2048, 4096, 1024).instance->name(), whole);
}

TEST_F(Registered, NeverPicksAnInstanceThatCannotRunTheCall) {
  tune(65, 64, 64, whole);
  tune(66, 64, 64, unbuilt);
  EXPECT_THAT(registry.missing_instances(), ElementsAre(unbuilt));
  EXPECT_EQ(select(65, 64, 64).chosen_by, ChosenBy::cost_model);
  tune(4096, 4096, 4096, padded);
  EXPECT_EQ(select(65, 64, 64).chosen_by, ChosenBy::nearest_size);
  Problem problem{66, 64, 64};
  EXPECT_TRUE(registry.run(problem.call()).ok());
  EXPECT_TRUE(problem.is_right());

  EXPECT_THAT(Registry{instance<whole>()}.run(problem.call()).message(),
              HasSubstr("policy.pad.m is false"));
  GemmCall inexact = problem.call();
  inexact.math = Math::tf32;
  EXPECT_EQ(registry.run(inexact).code(), StatusCode::no_instance);
}

TEST_F(Registered, PrefersThisDevicesEntryAndIgnoresOtherArchitectures) {
  TuningTable foreign;
  ASSERT_TRUE(
      foreign.put({WAVETILE_CUDA != 0 ? "gfx942" : "sm_90a", "x", 64, 64, 64, 1, padded}).ok());
  registry.add_table(foreign);
  EXPECT_EQ(select(64, 64, 64).chosen_by, ChosenBy::cost_model);
  tune(64, 64, 64, whole, 1, "before");
  tune(64, 64, 64, padded, 1, detail::device_name_from(device.name.items));
  tune(64, 64, 64, whole, 1, "after");
  EXPECT_EQ(select(64, 64, 64).instance->name(), padded);
}

TEST_F(Registered, ServesGatedGroupsByTheirOwnEntries) {
  static constexpr char experts[] =
      "gemm_fp16_rcrn_auto_auto_auto_True_True_True_auto_64x128x32_0x0x0_0x0x0_multid_SwiGlu_d1_"
      "grouped_rows";
  registry.add(instance<experts>());
  tune(70, 48, 40, experts);
  Problem gate{70, 48, 40};
  const auto weights = small_integers(Index{3} * 40 * 96);
  const DeviceBuffer sizes(std::vector<int>{30, 0, 40});
  const auto groups = row_groups(sizes.data(), 3);
  const auto b =
      gated(batched(col_major(weights.data(), 40, 96), 3, Index{40} * 96), Gate::interleaved);
  const auto fusion =
      fuse(SwiGlu{1.702F, 7, 1}, gated(per_column(gate.bias.data()), per_column(gate.w.data())));
  const GemmCall call(groups, gate.a(), b, gate.e(), fusion);
  EXPECT_EQ(registry.select(call).chosen_by, ChosenBy::nearest_size);
  ASSERT_EQ(registry.run(call).message(), "");
  EXPECT_TRUE(reference::verify(groups, gate.a(), b, gate.e(), fusion).ok());
  EXPECT_EQ(registry.run({gate.a(), b, gate.e(), fusion}).message(),
            "the registry has no instance for fp16_rcrn_multid_SwiGlu_d1");
  EXPECT_STREQ(detail::read_name("gemm_fp16_rcc_default_grouped_rows").fault,
               "a gated, grouped or prepacked instance's E must be row-major");
}

TEST_F(Registered, ProfilingNeedsARealDevice) {
  Problem problem{128, 128, 4096};
  const Timing timing = registry.find(padded)->profile(problem.call({.split_k = 32}));
  if (backend::is_simulator()) {
    EXPECT_THAT(timing.status.message(), HasSubstr("the simulator has no clock"));
    EXPECT_EQ(timing.microseconds, 0);
  } else {
    EXPECT_EQ(timing.status.message(), "");
    EXPECT_GT(timing.microseconds, 0);
    EXPECT_TRUE(problem.is_right());
  }
}

TEST_F(Registered, CallsNameTheirGroupsAndTheirPrepacking) {
  const DeviceBuffer<uint4> codes(std::vector<uint4>(64 * 16));
  const DeviceBuffer<fp16> halves = small_integers(Index{64} * 16);
  const auto x = row_major(halves.data(), 2, 64);
  const auto y = row_major<fp16>(nullptr, 2, 16);
  const auto name_of = [&](const auto& w) { return registry.select({x, w, y}).status.message(); };
  const auto q = col_major(codes.data(), 64, 16);
  const auto scales = row_major(halves.data(), 2, 16);
  EXPECT_THAT(name_of(group_scaled<32>(q, scales, scales)),
              testing::EndsWith("fp16-g32uint4xfp16zs-fp16_rcr"));
  EXPECT_THAT(name_of(prepack(group_scaled<32>(q, scales, row_major(codes.data(), 2, 16)))),
              testing::EndsWith("fp16-g32uint4xfp16z-fp16_rpr"));
  EXPECT_THAT(name_of(scaled(group_scaled<16>(col_major<e2m1>(nullptr, 64, 16),
                                              col_major<e4m3>(nullptr, 4, 16)),
                             nullptr)),
              testing::EndsWith("fp16-nvfp4-fp16_rcr"));
}

}  // namespace
}  // namespace wavetile::test
