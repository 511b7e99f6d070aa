// What only the simulator can tell about the GEMM kernels.
#include <cmath>
#include <limits>
#include <set>
#include <thread>
#include <wavetile/gemm.hpp>

#include "../support/trial.hpp"
#include "harness.hpp"

namespace wavetile::test {
namespace {

sim::Counters counters_of(const Instance& kernel, const Scenario& scenario) {
  const Trial trial(kernel, scenario);
  sim::take_counters();
  EXPECT_TRUE(trial.passes());
  return sim::take_counters();
}

class DefaultKernels : public EachKernel {};

/// Returns the policy that ran. `m` and `n` are the kernel's, which turns a column-major E.
Policy expect_no_conflicts(const Instance& kernel, Scenario scenario) {
  if (kernel.e_layout == Layout::col_major) std::swap(scenario.m, scenario.n);
  EXPECT_EQ(counters_of(kernel, scenario).lds_bank_conflicts, 0U)
      << scenario.m << " x " << scenario.n;
  return Trial(kernel, scenario).info().policy;
}

// The tile wins that covers the problem most closely, with one for each CU. So these reach all.
TEST_P(DefaultKernels, HaveNoBankConflicts) {
  const auto run = [](Index rows, Index columns, int compute_units) {
    return expect_no_conflicts(
        kernel(), {.m = rows, .n = columns, .k = 512, .simulation = {compute_units}, .split_k = 1});
  };
  std::set<int> tile_areas;
  for (const auto [rows, columns, units] :
       {std::array{256, 256, 1}, {128, 128, 1}, {128, 128, 2}, {64, 128, 1}, {64, 64, 1}}) {
    const Shape tile = run(rows, columns, units).tile;
    tile_areas.insert(tile.m * tile.n);
  }
  EXPECT_GE(tile_areas.size(), this_arch == Arch::gfx906 ? 2U : 3U);

  // Beside fp6, a trial rounds contiguous extents up to 64.
  const bool has_fp6 = bit_width(kernel().a.type) == 6 || bit_width(kernel().b.type) == 6;
  EXPECT_TRUE(run(16, 64, 64).pipeline == Pipeline::mem ||
              (has_fp6 && kernel().traits.a.major == detail::Major::mn));
  EXPECT_TRUE(run(64, 16, 64).pipeline == Pipeline::mem ||
              (has_fp6 && kernel().traits.b.major == detail::Major::mn));

  const Scenario unaligned{.m = 63, .n = 63, .k = 129, .a = {1, 0}};
  EXPECT_EQ(expect_no_conflicts(kernel(), unaligned).pipeline, Pipeline::compv3);
}

TEST_P(DefaultKernels, OnASingleTileReadEachOperandOnce) {
  const sim::Counters counters =
      counters_of(kernel(), {.m = 64, .n = 64, .k = 512, .simulation = {1}});
  const auto read = static_cast<Index>(
      counters.global_bytes_read -
      counters_of(kernel(), {.m = 64, .n = 64, .k = 256, .simulation = {1}}).global_bytes_read);
  const Index elements = 64 * (bytes_in(256, kernel().a.type) + bytes_in(256, kernel().b.type));
  // Threads may read the same scale, from the cache.
  EXPECT_GE(read, elements);
  EXPECT_LE(read, kernel().has_block_scales() ? elements + 8 * 256 * 2 * 4 : elements);
  const Index amax = kernel().has_output_scaling ? 4 * 4 : 0;
  EXPECT_EQ(static_cast<Index>(counters.global_bytes_written),
            64 * bytes_in(64, kernel().output) + amax);
}

// Lines that start at every byte of a dword, and matrices that end at every byte, in the first few
// of a K step or later. Their allocations end there too.
TEST_P(DefaultKernels, ReadNothingPastTheEndOfAnUnalignedOperand) {
  for (const Index k : {1, 2, 129, 130}) {
    for (const Index offset : {0, 1, 2, 3}) {
      const Placement placement{offset, offset / 2};
      EXPECT_TRUE(
          passes(kernel(), {1 + offset, 5 - offset, k, Data::integers, placement, placement}));
    }
  }
}

TEST_P(DefaultKernels, LoadUnalignedOperandsManyElementsAtATime) {
  const auto is_gathered = [](const detail::OperandTraits& operand) {
    return is_packed(operand.type) && operand.major == detail::Major::mn;
  };
  if (is_gathered(kernel().traits.a) || is_gathered(kernel().traits.b))
    GTEST_SKIP() << "fp6 and fp4 are packed along m or n";
  const auto loads = [](Index k) {
    return counters_of(kernel(),
                       {.m = 49, .n = 49, .k = k, .a = {1, 1}, .b = {1, 1}, .simulation = {1}})
        .global_loads;
  };
  // Each thread may also load a scale for each operand and 32 of k.
  const std::uint64_t scales = kernel().has_block_scales() ? 2 * 256 * 256 / 32 : 0;
  EXPECT_LE(loads(261 + 256) - loads(261), 2 * 49 * 256 / 3 + scales);
}

// 196 halves are a whole number of dwords, but not of 16 bytes.
TEST_P(DefaultKernels, StoreTheWholeRunsOfARaggedTileAtOnce) {
  const bool is_transposing = kernel().e_layout == Layout::col_major;
  const sim::Counters counters = counters_of(
      kernel(),
      {.m = is_transposing ? 196 : 64, .n = is_transposing ? 64 : 196, .k = 32, .simulation = {1}});
  const std::uint64_t run = 16 / size_of(kernel().output);
  EXPECT_EQ(counters.global_stores, 64 * (196 / run + 196 % run));
}

WAVETILE_FOR_KERNELS(DefaultKernels, !kernel.policy);

class ExplicitKernels : public EachKernel {};

TEST_P(ExplicitKernels, TakeTwoBarriersForEachKStepButCompv4One) {
  const Shape tile = tile_of(kernel());
  const auto barriers = [&](Index steps) {
    return counters_of(kernel(), {tile.m, tile.n, steps * tile.k}).barriers;
  };
  const Pipeline pipeline = Trial(kernel(), {1, 1, 1}).info().policy.pipeline;
  EXPECT_EQ(barriers(18) - barriers(2), pipeline == Pipeline::compv4 ? 16U : 32U);
}

TEST_P(ExplicitKernels, HaveAWorkgroupForEachTileUnlessPersistent) {
  const Shape tile = tile_of(kernel());
  const sim::Counters counters =
      counters_of(kernel(), {.m = Index{5} * tile.m, .n = tile.n, .k = tile.k, .simulation = {2}});
  EXPECT_EQ(counters.workgroups, kernel().policy.value_or(Policy{}).persistent ? 2U : 5U);
}

TEST_P(ExplicitKernels, UseLdsInTheEpilogueToShuffleOrToAddAlongK) {
  const Policy policy = kernel().policy.value_or(Policy{});
  EXPECT_EQ(counters_of(kernel(), {64, 64, 0}).lds_instructions > 0,
            policy.epilogue != Epilogue::direct || policy.warps.k > 1);
}

WAVETILE_FOR_KERNELS(ExplicitKernels, kernel.policy.has_value());

class Fp16Kernels : public EachKernel {};

TEST_P(Fp16Kernels, LeaveTheFp16InstructionOnlyForStepsWithBothExtremes) {
  const auto instructions = [](double a_factor, double b_factor, bool has_extremes = false) {
    Trial trial(kernel(), {.m = 64, .n = 64, .k = 512, .simulation = {1}, .split_k = 1});
    for (double& value : trial.a_values) value *= a_factor;
    for (double& value : trial.b_values) value *= b_factor;
    if (has_extremes) {
      trial.a_values(3, 100) = 0x1p-24;
      trial.a_values(3, 101) = 60000;
    }
    trial.store_inputs();
    sim::take_counters();
    EXPECT_TRUE(trial.passes());
    return sim::take_counters().matrix_instructions;
  };
  const std::uint64_t usual = instructions(0, 0);
  EXPECT_EQ(instructions(1, 1), usual);
  EXPECT_EQ(instructions(1e-5, 1e-3), usual);
  EXPECT_EQ(instructions(5000, 1e-3), usual);
  const std::uint64_t with_extremes = instructions(1, 1, true);
  EXPECT_EQ(with_extremes > usual, this_arch == Arch::gfx90a && kernel().math == Math::precise);
  EXPECT_LE(with_extremes, usual + usual / 4);
}

WAVETILE_FOR_KERNELS(Fp16Kernels, kernel.has_type(ElementType::fp16) && this_arch == Arch::gfx90a);

class MxKernels : public EachKernel {};

// Quantising gives such blocks the least scale, and padding and ReLU make many of them.
TEST_P(MxKernels, ComputeNothingAgainForBlocksOfZeros) {
  const auto loads = [](double scale) {
    Trial trial(kernel(), {.m = 32, .n = 32, .k = 128, .split_k = 1});
    const bool is_a = kernel().a.scaling == Scaling::mx;
    for (double& value : is_a ? trial.a_values : trial.b_values) value = std::copysign(0.0, value);
    for (double& value : (is_a ? trial.a_blocks : trial.b_blocks).values) value = scale;
    trial.store_inputs();
    sim::take_counters();
    EXPECT_TRUE(trial.passes());
    return sim::take_counters().global_loads;
  };
  EXPECT_EQ(loads(0x1p-127), loads(1));
}

WAVETILE_FOR_KERNELS(MxKernels, kernel.has_scaling(Scaling::mx));

class SplitKernels : public EachKernel {};

TEST_P(SplitKernels, TreatTheEndsOfTheRangeAsFp32Does) {
  using Limits = std::numeric_limits<float>;
  // Those whose smaller terms are zero, or of the other sign, would make NaN beside an infinity.
  const std::array factors{0.5F, 0x1.fffffp-2F,        -0x1.00001p-2F,
                           0.0F, Limits::denorm_min(), -0x1.8p-130F};
  const std::array extremes{Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN(),
                            Limits::max() / 2, Limits::max()};
  for (const bool is_a_extreme : {true, false}) {
    Trial trial(kernel(), {8, 8, 1});
    for (Index i = 0; i < 8; ++i) {
      const float extreme = extremes.at(i % extremes.size());
      const float factor = factors.at(i % factors.size());
      trial.a_values(i, 0) = is_a_extreme ? extreme : factor;
      trial.b_values(0, i) = is_a_extreme ? factor : extreme;
    }
    trial.store_inputs();
    EXPECT_TRUE(trial.passes());
  }
}

WAVETILE_FOR_KERNELS(SplitKernels,
                     kernel.math == Math::split_bf16 && kernel.output == ElementType::fp32);

#if WAVETILE_BUILD_FP32
// Four million tiles, and 4 GiB of E in sparse memory. The first and last workgroups of each launch
// run.
TEST_F(Simulator, AGridTooLargeForOneLaunchTakesSeveral) {
  constexpr Index extent = Index{2048} * 16 - 3;
  const DeviceBuffer<float> twos(std::vector<float>(extent, 2));
  DeviceBuffer<float> e(extent * extent);
  backend::simulate({.samples_workgroups = true});
  constexpr Policy policy{.tile = {16, 16, 8}};
  const Status status =
      gemm<policy>(row_major(twos.data(), extent, 1), row_major(twos.data(), 1, extent),
                   row_major(e.data(), extent, extent));
  ASSERT_TRUE(status.ok()) << status.message();
  EXPECT_EQ(sim::take_counters().launches, 2U);
  // The last band of tiles runs backwards, so the order ends in the first column.
  EXPECT_EQ(e.data()[0], 4);
  EXPECT_EQ(e.data()[(extent - 1) * extent], 4);
}
#endif

TEST(Refusal, DevicesThatAreMissingOrHaveNoCode) {
  const auto kernels = instances([](const Instance& kernel) { return !kernel.policy; });
  if (kernels.empty()) GTEST_SKIP() << "no kernels";
  const Trial trial(*kernels.front(), {8, 8, 8});
  const auto before = trial.e.bytes();
  const auto expect = [&](const char* device_name, StatusCode code, const char* message) {
    // A thread remembers its device's architecture.
    std::jthread([&] {
      sim::settings().device_name = device_name;
      const Status status = trial.instance.run(trial.call);
      EXPECT_EQ(status.code(), code);
      EXPECT_THAT(status.message(), testing::HasSubstr(message));
    }).join();
    EXPECT_TRUE(trial.e.bytes() == before);
  };
  expect("", StatusCode::no_device, "no GPU found");
  expect("gfx1030", StatusCode::unsupported_device, "gfx1030 is not one of gfx906");
  expect(this_arch == Arch::gfx942 ? "gfx90a" : "gfx942", StatusCode::unsupported_device,
         "this binary has no code for gfx9");
}

TEST(Refusal, AFaultComesBackAsAStatus) {
  const auto kernels = instances([](const Instance& kernel) { return !kernel.policy; });
  if (kernels.empty()) GTEST_SKIP() << "no kernels";
  Trial trial(*kernels.front(), {8, 8, 8});
  const DeviceBuffer<float> too_small(1);
  trial.call.a.data = too_small.data();
  const Status status = trial.run();
  EXPECT_EQ(status.code(), StatusCode::runtime_error);
  EXPECT_THAT(status.message(),
              testing::ContainsRegex("access outside an allocation.* in kernel .*gemm_kernel"));
}

}  // namespace
}  // namespace wavetile::test
