// Every grouped kernel, on the sizes that a router can give and on those that it should not.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "../support/trial.hpp"

namespace wavetile::test {
namespace {

using Sizes = std::vector<Index>;

class Grouped : public EachKernel {
 protected:
  /// As in a mixture of experts: the groups cut what runs along their axis, and the rest is
  /// batched.
  static Scenario along(Index extent, std::size_t count, Data data = Data::integers) {
    const Axis axis = kernel().group_axis;
    const bool cuts_a = axis != Axis::n;
    const bool cuts_b = axis != Axis::m;
    return {.m = axis == Axis::m ? extent : 40,
            .n = axis == Axis::n ? extent : 72,
            .k = axis == Axis::k               ? extent
                 : kernel().has_block_scales() ? 160
                                               : 48,
            .data = data,
            .simulation = {3, 1},
            .batch = static_cast<Index>(count),
            .shared = {cuts_a, cuts_b, cuts_a, cuts_b, axis != Axis::k}};
  }

  static Scenario covering(const Sizes& sizes, Data data = Data::integers) {
    return along(std::reduce(sizes.begin(), sizes.end()), sizes.size(), data);
  }

  static testing::AssertionResult passes(const Scenario& scenario, const Sizes& sizes,
                                         int bytes_each = 4) {
    Trial trial(kernel(), scenario);
    trial.store_groups(sizes, bytes_each);
    return trial.passes() << " with sizes " << testing::PrintToString(sizes);
  }

  static testing::AssertionResult passes(const Sizes& sizes) {
    return passes(covering(sizes), sizes);
  }

  /// Whether all of E, and amax, are NaN, and nothing else was written.
  static testing::AssertionResult is_loud(const Sizes& entries, bool are_offsets,
                                          int bytes_each = 4) {
    Trial trial(kernel(), along(96, entries.size()));
    Values zeros = trial.e.load();
    std::ranges::fill(zeros, 0);
    trial.e.store(zeros);
    trial.store_groups(entries, bytes_each);
    trial.call.groups.are_offsets = are_offsets;
    const auto is_nan = [](const DeviceMatrix& matrix) {
      Values values = matrix.load();
      return matrix.is_padding_intact() &&
             std::ranges::all_of(values, [](double value) { return std::isnan(value); });
    };
    return testing::AssertionResult(trial.run().ok() && is_nan(trial.e) &&
                                    (!trial.amax.matrix || is_nan(*trial.amax.matrix)))
           << testing::PrintToString(entries);
  }
};

TEST_P(Grouped, EmptyGroupsAnywhere) {
  EXPECT_TRUE(passes({0, 8, 8, 0, 16}));
  EXPECT_TRUE(passes({0, 0, 24, 0, 0}));
  EXPECT_TRUE(passes({0, 0, 0}));
  EXPECT_TRUE(passes(along(32, 3), {0, 0, 0}));
  EXPECT_TRUE(passes(along(32, 0), {}));
}

// The first sum suits the fast loads, and the second does not.
TEST_P(Grouped, OddSizes) {
  for (const Sizes& sizes : {Sizes{1, 3, 67, 130, 2, 5, 80}, Sizes{17, 1, 65}}) {
    EXPECT_TRUE(passes(sizes));
    EXPECT_TRUE(passes(covering(sizes, Data::random), sizes));
  }
}

TEST_P(Grouped, WholeTiles) { EXPECT_TRUE(passes({128, 64, 256})); }

TEST_P(Grouped, ManyGroups) {
  std::mt19937 generator(1);
  Sizes sizes(backend::is_simulator() ? (kernel().group_axis == Axis::k ? 70 : 140) : 600);
  for (Index& size : sizes) size = generator() % 3 != 0 ? 0 : static_cast<Index>(generator() % 12);
  EXPECT_TRUE(passes(
      along(detail::round_up(std::reduce(sizes.begin(), sizes.end()), 16), sizes.size()), sizes));
}

TEST_P(Grouped, ManyTilesInEachGroup) {
  const bool is_small = backend::is_simulator();
  const Sizes sizes = is_small ? Sizes{70, 0, 138} : Sizes{1100, 0, 7, 2400, 333};
  Scenario scenario = covering(sizes, Data::random);
  if (kernel().group_axis != Axis::m) scenario.m = is_small ? 136 : 1160;
  if (kernel().group_axis != Axis::n) scenario.n = is_small ? 136 : 1160;
  if (kernel().group_axis != Axis::k && !is_small) scenario.k = 416;
  EXPECT_TRUE(passes(scenario, sizes));
}

TEST_P(Grouped, MayEndBeforeTheExtent) { EXPECT_TRUE(passes(along(96, 3), {5, 0, 20})); }

TEST_P(Grouped, OffsetsServeAsSizesDo) {
  for (const int bytes_each : {4, 8}) {
    const Sizes sizes{0, 19, 0, 45, bytes_each == 4 ? 32 : 7};
    Trial trial(kernel(), along(96, sizes.size()));
    // The reference keeps the sizes.
    trial.store_groups(sizes, bytes_each);
    Sizes ends(sizes.size());
    std::inclusive_scan(sizes.begin(), sizes.end(), ends.begin());
    Trial source(kernel(), along(0, sizes.size()));
    source.store_groups(ends, bytes_each);
    trial.call.groups = source.call.groups;
    trial.call.groups.are_offsets = true;
    EXPECT_TRUE(trial.passes());
  }
}

TEST_P(Grouped, WrongSizesMakeAllOfENan) {
  constexpr Index most = std::numeric_limits<std::int32_t>::max();
  for (const Sizes& sizes : {Sizes{32, 64, 96}, Sizes{96, 0, 1}, Sizes{9, -4, 30},
                             Sizes{-most - 1, most, most}, Sizes{most, most, 2}}) {
    EXPECT_TRUE(is_loud(sizes, false));
  }
  // More groups than a wave has lanes, and the fault in the last.
  Sizes many(70, 1);
  many.back() = -1;
  EXPECT_TRUE(is_loud(many, false));
  many.back() = 28;
  EXPECT_TRUE(is_loud(many, false));
}

TEST_P(Grouped, WrongOffsetsDoToo) {
  for (const Sizes& ends : {Sizes{32, 16, 96}, Sizes{-1, 16, 96}, Sizes{32, 64, 97}})
    EXPECT_TRUE(is_loud(ends, true));
}

TEST_P(Grouped, SizesOf64Bits) {
  constexpr Index most = std::numeric_limits<Index>::max();
  EXPECT_TRUE(passes(along(96, 3), {33, 0, 63}, 8));
  for (const Sizes& entries :
       {Sizes{8, (Index{1} << 32) + 8, 16}, Sizes{most, most, 2}, Sizes{-most - 1, most, 8}}) {
    EXPECT_TRUE(is_loud(entries, false, 8));
    EXPECT_TRUE(is_loud(entries, true, 8));
  }
}

TEST_P(Grouped, AlphaOfZeroLeavesTheSizesRight) {
  Trial trial(kernel(), along(96, 3));
  trial.store_groups({33, 0, 63});
  trial.call.alpha = 0;
  EXPECT_TRUE(trial.passes());
}

TEST_P(Grouped, AnyInputMayBeBatchedOrShared) {
  const Sizes sizes{19, 0, 45, 32};
  Scenario scenario = covering(sizes);
  for (const bool all : {false, true}) {
    scenario.shared = {all, all, all, all, all, all};
    EXPECT_TRUE(passes(scenario, sizes));
  }
}

TEST_P(Grouped, PaddedOrOffTheirAlignment) {
  const Sizes sizes{19, 0, 45};
  for (const Placement placement : {Placement{8, 8, 8}, Placement{.gap = 1}, Placement{1, 1, 0}}) {
    Scenario scenario = covering(sizes);
    scenario.a = scenario.b = scenario.d = scenario.e = scenario.scales = placement;
    scenario.seed = 2;
    EXPECT_TRUE(passes(scenario, sizes));
  }
}

// A tile reaches into its neighbours' rows, and a step into their K.
TEST_P(Grouped, ANanStaysInItsGroup) {
  const Sizes sizes{19, 2, 43};
  Trial trial(kernel(), covering(sizes));
  const Axis axis = kernel().group_axis;
  for (const Index place : {19, 20}) {
    if (axis != Axis::n)
      (axis == Axis::m ? trial.a_values(place, 0) : trial.a_values(0, place)) = NAN;
    if (axis != Axis::m)
      (axis == Axis::n ? trial.b_values(0, place) : trial.b_values(place, 0)) = NAN;
  }
  trial.store_inputs();
  trial.store_groups(sizes);
  EXPECT_TRUE(trial.passes());
}

TEST_P(Grouped, TheCallersWorkspaceServes) {
  const Sizes sizes{19, 0, 45};
  Trial trial(kernel(), covering(sizes));
  trial.store_groups(sizes);
  trial.call.split_k = 2;
  const DeviceMatrix& space = trial.own_workspace();
  EXPECT_TRUE(trial.passes());
  EXPECT_TRUE(space.is_padding_intact());
}

TEST_P(Grouped, SplitKAsAsked) {
  const Sizes sizes{19, 0, 345, 1, 70};
  for (const int split_k : {2, 5}) {
    Scenario scenario = covering(sizes, split_k == 2 ? Data::integers : Data::random);
    if (kernel().group_axis != Axis::k) scenario.k = 528;
    Trial trial(kernel(), scenario);
    trial.store_groups(sizes);
    trial.call.split_k = split_k;
    EXPECT_TRUE(kernel().group_axis == Axis::k || trial.info().split_tiles > 0);
    EXPECT_TRUE(trial.passes());
  }
}

TEST_P(Grouped, SplitKByThemselvesWhenFewAndSmall) {
  if (kernel().policy) GTEST_SKIP() << "a policy splits only when asked to";
  const Sizes sizes = kernel().group_axis == Axis::k ? Sizes{9000, 7384} : Sizes{3, 5};
  Scenario scenario = covering(sizes, Data::random);
  if (kernel().group_axis != Axis::k) scenario.k = 16384;
  scenario.simulation = {};
  Trial trial(kernel(), scenario);
  trial.store_groups(sizes);
  EXPECT_GT(trial.info().split_k, 1);
  EXPECT_TRUE(trial.passes());
}

TEST_P(Grouped, TakeOneLaunch) {
  if (!backend::is_simulator()) GTEST_SKIP() << "only the simulator counts launches";
  backend::take_launch_count();
  EXPECT_TRUE(passes({19, 0, 77}));
  EXPECT_EQ(backend::take_launch_count(), 1U);
}

TEST_P(Grouped, AGraphReadsTheSizesAtEachReplay) {
  if (backend::is_simulator()) GTEST_SKIP() << "the simulator has no graphs";
  const auto stream = backend::create_stream();
  Trial trial(kernel(), along(400, 4, Data::random));
  trial.call.stream = stream.get();
  trial.store_groups({100, 100, 100, 100});
  const auto graph =
      backend::capture(stream.get(), [&] { EXPECT_EQ(kernel().run(trial.call).message(), ""); });
  for (const Sizes& sizes :
       {Sizes{400, 0, 0, 0}, Sizes{1, 2, 3, 394}, Sizes{0, 129, 7, 0}, Sizes{0, 0, 0, 0}}) {
    trial.e.poison();
    trial.store_groups(sizes);
    ASSERT_EQ(backend::replay(graph.get(), stream.get()).message(), "");
    EXPECT_TRUE(trial.is_right()) << testing::PrintToString(sizes);
  }
}

TEST_P(Grouped, Refusals) {
  const auto expect = [](StatusCode code, const char* message, auto spoil) {
    Trial trial(kernel(), along(64, 3));
    trial.store_groups({16, 16, 32});
    const auto before = trial.e.bytes();
    spoil(trial.call);
    const Status status = trial.run();
    EXPECT_EQ(status.code(), code) << status.message();
    EXPECT_THAT(status.message(), testing::StartsWith(message));
    EXPECT_TRUE(trial.e.bytes() == before);
  };
  expect(StatusCode::invalid_batch, "groups: count -1 must be",
         [](Call& call) { call.groups.count = -1; });
  expect(StatusCode::invalid_pointer, "groups: the pointer to their 3 sizes",
         [](Call& call) { call.groups.data = nullptr; });
  expect(StatusCode::invalid_pointer, "groups: the pointer to their 3 sizes",
         [](Call& call) { call.groups.data = static_cast<const char*>(call.groups.data) + 2; });
  expect(StatusCode::overlap, "E: shares elements with the groups' sizes",
         [](Call& call) { call.groups.data = call.e.data; });
  expect(StatusCode::invalid_batch, "B: batch count 2 must be 3, the number of groups",
         [](Call& call) { call.b.batch = {2, 0}; });
  if (kernel().group_axis == Axis::m && kernel().b.scaling != Scaling::none) {
    expect(StatusCode::invalid_batch, "B's scales: they are not batched",
           [](Call& call) { call.b_blocks.batch = {}; });
  }
  expect(StatusCode::invalid_batch, "E: batch count 2 must be ", [](Call& call) {
    call.e.batch.count = 2;
    // It might lie where the second matrix would, which is a refusal of its own.
    call.scaling.amax = nullptr;
  });
  expect(StatusCode::invalid_option,
         "split_k: -1 must be 0 (automatic) or a number of parts for groups",
         [](Call& call) { call.split_k = stream_k; });
}

std::vector<const Instance*> grouped_kernels() {
  std::vector<const Instance*> all;
  for (const Instance& kernel : grouped_instances()) all.push_back(&kernel);
  return all;
}

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Grouped);
INSTANTIATE_TEST_SUITE_P(Gemm, Grouped, testing::ValuesIn(grouped_kernels()),
                         [](const auto& parameter) { return parameter.param->name; });

}  // namespace
}  // namespace wavetile::test
