// The caller's workspace, and the one that a call allocates.
#include <gmock/gmock.h>

#include "../support/trial.hpp"

namespace wavetile::test {
namespace {

class Workspaces : public EachKernel {
 protected:
  /// Returns how many bytes the scenario needs.
  static std::size_t expect_exactly_enough(const Scenario& scenario) {
    Trial trial(kernel(), scenario);
    const DeviceMatrix& space = trial.own_workspace();
    const std::size_t bytes = trial.call.workspace.bytes;
    EXPECT_EQ(trial.info().workspace_bytes, bytes);
    if (bytes > 0) {
      const auto before = trial.e.bytes();
      --trial.call.workspace.bytes;
      const Status status = trial.run();
      EXPECT_EQ(status.code(), StatusCode::workspace_too_small);
      EXPECT_EQ(status.message(),
                detail::concat("workspace: its ", bytes - 1, " bytes are fewer than the ", bytes,
                               " that this problem needs"));
      EXPECT_TRUE(trial.e.bytes() == before);
      ++trial.call.workspace.bytes;
    }
    EXPECT_TRUE(trial.passes());
    EXPECT_TRUE(space.is_padding_intact());
    if (bytes == 0 || !is_thorough()) return bytes;

    // Now the workspace holds no NaNs, but another problem's sums.
    for (double& value : trial.a_values) value = -value;
    trial.store_inputs();
    trial.e.poison();
    EXPECT_TRUE(trial.passes());
    return bytes;
  }
};

TEST_P(Workspaces, TheCallersServesDirtyAndUnalignedIfItIsLargeEnough) {
  // Hopper needs none for a few parts.
  const int parts = backend::is_simulator() ? 2 : 16;
  EXPECT_GT(expect_exactly_enough(with_units(kernel(), {.m = 9, .n = 21, .split_k = parts}, parts)),
            0U);
  if (is_thorough()) {
    EXPECT_GT(expect_exactly_enough(
                  with_units(kernel(), {.m = 8, .n = 16, .batch = 3, .split_k = stream_k}, 3)),
              0U);
  }
  // Only Hopper has pre-passes.
  if (backend::arch() != Arch::sm90) {
    EXPECT_EQ(Trial(kernel(), {.m = 9, .n = 21, .k = 96, .split_k = 1}).info().workspace_bytes, 0U);
    return;
  }
  expect_exactly_enough({200, 264, 96});
  expect_exactly_enough({.m = 521, .n = 519, .k = 517, .a = {1, 0}, .b = {0, 2}, .batch = 2});
}

WAVETILE_FOR_KERNELS(Workspaces, true);

class Allocations : public EachKernel {};

TEST_P(Allocations, ThatFailGiveAStatusAndTouchNothing) {
  constexpr std::size_t limit = std::size_t{64} << 20;
  const Trial trial(kernel(), {.m = 64,
                               .n = 64,
                               .k = 8192,
                               .batch = 1100,
                               .shared = {true, true, true, true, true, true},
                               .split_k = 1000});
  // More than the library's own pool holds.
  ASSERT_GT(trial.info().workspace_bytes, std::size_t{1} << 30);
  const auto before = trial.e.bytes();
  Status status;
  {
    const auto guard = backend::limit_allocations(limit);
    if (!guard) GTEST_SKIP() << "this runtime cannot limit allocations";
    status = trial.run();
  }
  EXPECT_EQ(status.code(), StatusCode::runtime_error);
  EXPECT_EQ(status.message(), "workspace: out of memory");
  EXPECT_TRUE(trial.e.bytes() == before);
  if (trial.amax.matrix) {
    EXPECT_EQ(trial.amax.matrix->load()(0, 0), trial.amax.values(0, 0));
  }
  EXPECT_TRUE(passes(kernel(), with_units(kernel(), {.m = 8, .n = 8, .split_k = 9}, 9)));
}

WAVETILE_FOR_KERNELS(Allocations, !kernel.policy && (kernel.has_output_scaling ||
                                                     kernel.has_type(ElementType::fp16)));

}  // namespace
}  // namespace wavetile::test
