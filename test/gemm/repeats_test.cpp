// Results repeat bit for bit: from run to run, among threads, and in replays of a graph.
#include <latch>
#include <thread>

#include "../support/trial.hpp"

namespace wavetile::test {
namespace {

// Hopper adds up to 8 parts inside a cluster, and more in a workspace.
constexpr int few_parts = 4;
constexpr int many_parts = 16;

class Repeats : public EachKernel {
 protected:
  /// The order of a sum of random data shows in its last bits. Stream-K needs a last wave, which
  /// two of these matrices would not leave on 132 SMs.
  static Scenario split_into(int split_k) {
    const bool is_small = backend::is_simulator();
    const Scenario scenario{.m = is_small ? 24 : 136,
                            .n = is_small ? 24 : 264,
                            .batch = split_k == stream_k ? 3 : 1,
                            .split_k = split_k};
    return with_units(kernel(), scenario, std::max(split_k, 3) * (is_small ? 1 : 3));
  }

  static std::vector<std::byte> outputs_of(const Trial& trial) {
    std::vector<std::byte> bytes = trial.e.bytes();
    if (!trial.amax.matrix) return bytes;
    const std::vector<std::byte> amax = trial.amax.matrix->bytes();
    bytes.insert(bytes.end(), amax.begin(), amax.end());
    return bytes;
  }

  static std::vector<std::byte> checked_outputs_of(const Trial& trial) {
    if (trial.call.split_k != 1) {
      EXPECT_TRUE(splits(trial));
    }
    EXPECT_TRUE(trial.passes());
    return outputs_of(trial);
  }
};

TEST_P(Repeats, FromRunToRun) {
  const int runs = !backend::is_simulator() ? 20 : is_full_run() ? 3 : 2;
  for (const int split_k : {1, few_parts, 8, many_parts, stream_k}) {
    const bool is_simulated = split_k == few_parts || (is_full_run() && split_k < few_parts);
    if (backend::is_simulator() && !is_simulated) continue;
    Trial trial(kernel(), split_into(split_k));
    const auto first = checked_outputs_of(trial);
    for (int run = 1; run < runs; ++run) {
      trial.e.poison();
      // With one CU, no other workgroup is resident. Stream-K's shares depend on the CUs.
      const int compute_units = run == 1 && split_k != stream_k && kernel().policy ? 1 : 0;
      backend::simulate({compute_units, static_cast<unsigned>(run)});
      ASSERT_EQ(kernel().run(trial.call).message(), "");
      ASSERT_EQ(backend::synchronize(nullptr).message(), "");
      ASSERT_TRUE(outputs_of(trial) == first) << "split_k " << split_k << ", run " << run;
    }
  }
}

WAVETILE_FOR_KERNELS(Repeats, true);

class Concurrency : public Repeats {};

TEST_P(Concurrency, EightThreadsOnTheirOwnStreams) {
  constexpr int thread_count = 8;
  for (const int split_k : {few_parts, many_parts}) {
    if (split_k == many_parts && backend::is_simulator()) continue;
    // Neighbours differ, so that sums which stray into another's workspace show.
    std::array scenarios{split_into(split_k), split_into(split_k)};
    scenarios[1].seed = 2;
    const std::array expected{checked_outputs_of({kernel(), scenarios[0]}),
                              checked_outputs_of({kernel(), scenarios[1]})};
    std::latch start(thread_count);
    std::vector<std::jthread> threads;
    threads.reserve(thread_count);
    for (int thread = 0; thread < thread_count; ++thread) {
      threads.emplace_back([&, thread] {
        const auto stream = backend::create_stream();
        Trial trial(kernel(), scenarios.at(thread % 2));
        trial.call.stream = stream.get();
        start.arrive_and_wait();
        for (int run = 0; run < (backend::is_simulator() ? 1 : 10); ++run) {
          trial.e.poison();
          EXPECT_EQ(trial.run().message(), "");
          EXPECT_TRUE(outputs_of(trial) == expected.at(thread % 2)) << "split_k " << split_k;
        }
      });
    }
  }
}

TEST_P(Concurrency, AHundredReplaysOfAGraph) {
  if (backend::is_simulator()) GTEST_SKIP() << "the simulator has no graphs";
  const auto stream = backend::create_stream();
  for (const int split_k : {few_parts, many_parts}) {
    for (const bool has_own_workspace : {true, false}) {
      Trial trial(kernel(), split_into(split_k));
      trial.call.stream = stream.get();
      if (has_own_workspace) trial.own_workspace();
      const auto expected = checked_outputs_of(trial);
      const auto graph = backend::capture(
          stream.get(), [&] { EXPECT_EQ(kernel().run(trial.call).message(), ""); });
      for (int replay = 0; replay < 100; ++replay) {
        trial.e.poison();
        if (trial.amax.matrix) trial.amax.matrix->poison();
        ASSERT_EQ(backend::replay(graph.get(), stream.get()).message(), "");
        ASSERT_TRUE(outputs_of(trial) == expected) << "split_k " << split_k << ", replay " << replay
                                                   << (has_own_workspace ? ", own workspace" : "");
      }
    }
  }
}

// The host code is the same for every simulated kernel.
WAVETILE_FOR_KERNELS(Concurrency, !backend::is_simulator() ||
                                      (!kernel.policy && kernel.has_type(ElementType::fp16)));

}  // namespace
}  // namespace wavetile::test
