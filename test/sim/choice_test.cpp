// The kernels that the library chooses for real workloads on MI300X and MI355X, judged by their
// plans and by the bytes that they ask for.
#if WAVETILE_SIM_TARGET >= 0x942 && WAVETILE_BUILD_BF16 && WAVETILE_BUILD_FP8

#include <array>
#include <wavetile/gemm.hpp>
#include <wavetile/kernel_info.hpp>

#include "../support/useful_work.hpp"
#include "../support/workloads.hpp"
#include "harness.hpp"

namespace wavetile::test {
namespace {

using detail::ceil_div;

constexpr Index compute_units = this_arch == Arch::gfx942 ? 304 : 256;

/// Returns `use(weights, tokens, results)` for a row of llm.csv, with DeepSeek's scales for FP8.
/// All inputs share `memory`.
template <class Use>
auto with_views(const Workload& row, const void* memory, bf16* results, Use use) {
  const auto e = col_major(results, row.m, row.n);
  if (row.dtype == "bf16") {
    return use(row_major<bf16>(memory, row.m, row.k), col_major<bf16>(memory, row.k, row.n), e);
  }
  const Index blocks = row.k / 128;
  return use(block_scaled<128, 128>(row_major<e4m3>(memory, row.m, row.k),
                                    row_major<float>(memory, ceil_div(row.m, 128), blocks)),
             block_scaled<128, 1>(col_major<e4m3>(memory, row.k, row.n),
                                  col_major<float>(memory, blocks, row.n)),
             e);
}

KernelInfo choice_for(const Workload& row) {
  return with_views(row, nullptr, nullptr,
                    [](const auto&... views) { return kernel_info(views...); });
}

Index element_bytes(const Workload& row) { return row.dtype == "bf16" ? 2 : 1; }

class Choice : public Simulator {};

TEST_F(Choice, MostCusHaveWorkOnEveryLargeWeight) {
  int large_rows = 0;
  for (const Workload& row : workloads("llm")) {
    if (row.m * row.k * element_bytes(row) <= 16'000'000) continue;
    ++large_rows;
    EXPECT_GE(5 * choice_for(row).workgroups, 4 * compute_units) << row.name;
  }
  EXPECT_EQ(large_rows, 6 * 17);
}

TEST_F(Choice, MostOfTheMultiplyingIsUsefulForAnyNumberOfTokens) {
  for (const unsigned seed : {11, 12, 13}) {
    bench::Draws draws(seed);
    double sum = 0;
    int count = 0;
    for (int i = 0; i < 400; ++i) {
      const ChoiceForSize choice{draws.projection(64, 16384)};
      if (!choice.is_compute_bound(this_arch)) continue;
      sum += choice.useful_share(compute_units);
      ++count;
    }
    EXPECT_GE(sum / count, 0.85) << "seed " << seed;
  }
}

/// Whole tiles all ask for the same, so one stands for all. Where K is split, everything runs.
Index bytes_requested(const Workload& row, const void* memory) {
  const KernelInfo choice = choice_for(row);
  const bool is_sampled = choice.split_tiles == 0;
  sim::settings() = {};
  if (is_sampled)
    sim::settings().runs_workgroup = [](std::uint64_t index, std::uint64_t) { return index == 0; };
  DeviceBuffer<bf16> results(row.m * row.n);
  const Status status =
      with_views(row, memory, results.data(), [](const auto&... views) { return gemm(views...); });
  EXPECT_TRUE(status.ok()) << status.message();
  const sim::Counters counters = sim::take_counters();
  return static_cast<Index>(counters.global_bytes_read + counters.global_bytes_written) *
         (is_sampled ? choice.workgroups : 1);
}

TEST_F(Choice, OneTokenAsksForLittleMoreThanTheWeights) {
  const DeviceBuffer<std::byte> sparse(std::size_t{2} << 30);
  int rows = 0;
  for (const Workload& row : workloads("llm")) {
    if (row.n != 1) continue;
    ++rows;
    const Index scales = row.dtype == "fp8" ? (ceil_div(row.m, 128) + 1) * row.k / 128 : 0;
    const Index least = (row.m + 1) * row.k * element_bytes(row) + 4 * scales + 2 * row.m;
    const Index requested = bytes_requested(row, sparse.data());
    EXPECT_GE(requested, least) << row.name;
    EXPECT_LE(100 * requested, 115 * least) << row.name;
  }
  EXPECT_EQ(rows, 21);
}

TEST_F(Choice, SkinnyProblemsGetSkinnyTilesEitherWayRound) {
  for (const Index few : {1, 16}) {
    const KernelInfo few_columns =
        choice_for({.name = "", .m = 4096, .n = few, .k = 4096, .dtype = "bf16"});
    const KernelInfo few_rows =
        choice_for({.name = "", .m = few, .n = 4096, .k = 4096, .dtype = "bf16"});
    EXPECT_EQ(few_columns.policy.tile.n, 16);
    EXPECT_EQ(few_rows.policy.tile.m, 16);
    for (const Policy& policy : {few_columns.policy, few_rows.policy}) {
      EXPECT_EQ(policy.pipeline, Pipeline::mem);
      EXPECT_GT(policy.warps.k, 1);
    }
  }
}

// They have only one tile to choose, which is too large to give every CU one.
TEST_F(Choice, UnalignedSkinnyProblemsSplitK) {
  for (const auto [m, n] : {std::array{4096, 1}, {1, 4096}, {3, 8191}}) {
    const KernelInfo choice = choice_for({.name = "", .m = m, .n = n, .k = 4099, .dtype = "bf16"});
    EXPECT_GE(5 * choice.workgroups, 4 * compute_units) << m << " x " << n;
    EXPECT_LE(choice.workgroups, compute_units) << m << " x " << n;
  }
}

}  // namespace
}  // namespace wavetile::test

#endif
