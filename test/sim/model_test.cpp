// What the simulator models and counts.
#include <algorithm>
#include <numeric>

#include "harness.hpp"

namespace wavetile::test {
namespace {

using testing::ElementsAre;

class Model : public Simulator {};

__global__ void crosses_the_range(unsigned* data, Vec<unsigned, 4>* loaded) {
  const auto buffer = buffer_of(data, 10);
  *loaded = __builtin_amdgcn_raw_buffer_load_b128(buffer, 0, 0, 0);
  __builtin_amdgcn_raw_buffer_store_b128(Vec<unsigned, 4>{9, 9, 9, 9}, buffer, 4, 0, 0);
}

TEST_F(Model, BuffersCheckTheirRangeDwordByDword) {
  DeviceBuffer<unsigned> data(std::vector{1U, 2U, 3U, 4U, 5U});
  DeviceBuffer<Vec<unsigned, 4>> loaded(1);
  ASSERT_EQ(launch(crosses_the_range, 1, 1, data.data(), loaded.data()), "");
  EXPECT_THAT(loaded.to_host().front().items, ElementsAre(1, 2, 0, 0));
  EXPECT_THAT(data.to_host(), ElementsAre(1, 9, 3, 4, 5));
  const sim::Counters counters = sim::take_counters();
  EXPECT_EQ(counters.global_bytes_read, 8U);
  EXPECT_EQ(counters.global_bytes_written, 4U);
}

__global__ void reverses_through_lds(int* data) {
  unsigned char* lds = lds_allocate<256>();
  __builtin_amdgcn_raw_ptr_buffer_load_lds(buffer_of(data, 252), lds, 4,
                                           static_cast<int>(4 * threadIdx.x), 0, 0, 0);
  __syncthreads();
  const int first = __builtin_amdgcn_readfirstlane(static_cast<int>(threadIdx.x) + 100);
  data[threadIdx.x] = first + lds_load<int>(dword(lds, 63 - threadIdx.x));
}

TEST_F(Model, DirectToLdsLoadsPlaceLanesInOrderAndZeroThoseOutOfRange) {
  std::vector<int> values(64);
  std::iota(values.begin(), values.end(), 0);
  DeviceBuffer<int> data(values);
  ASSERT_EQ(launch(reverses_through_lds, 1, 64, data.data()), "");
  values = data.to_host();
  EXPECT_EQ(values[0], 100);
  EXPECT_EQ(values[1], 162);
  EXPECT_EQ(values[62], 101);
}

__global__ void records_its_turn(unsigned* clock, unsigned* turns) {
  turns[blockIdx.x] = atomicAdd(clock, 1);
}

std::vector<unsigned> turns_of_workgroups() {
  DeviceBuffer<unsigned> clock(std::vector{0U});
  DeviceBuffer<unsigned> turns(std::vector(20, 99U));
  EXPECT_EQ(launch(records_its_turn, 20, 1, clock.data(), turns.data()), "");
  return turns.to_host();
}

TEST_F(Model, WorkgroupsCanBeShuffledAndSampled) {
  sim::settings().compute_units = 1;
  const auto plain = turns_of_workgroups();
  EXPECT_TRUE(std::ranges::is_sorted(plain));

  sim::settings().shuffle_seed = 7;
  const auto shuffled = turns_of_workgroups();
  EXPECT_NE(shuffled, plain);
  EXPECT_TRUE(std::ranges::is_permutation(shuffled, plain));
  EXPECT_EQ(turns_of_workgroups(), shuffled);

  sim::settings().runs_workgroup = [](std::uint64_t index, std::uint64_t count) {
    return index + 1 == count;
  };
  const auto sampled = turns_of_workgroups();
  EXPECT_EQ(std::ranges::count(sampled, 99U), 19);
  EXPECT_EQ(sampled.back(), 0U);
}

/// Reads a matrix operand from rows of 128 bytes, whose chunks are XORed with `row / divisor % 8`.
__global__ void reads_an_operand(unsigned width, unsigned divisor) {
  using Chunk = Vec<int, 4>;
  unsigned char* lds = lds_allocate<4096>();
  for (unsigned i = threadIdx.x; i < 256; i += 64) lds_store(dword(lds, 4 * i), Chunk{});
  __syncthreads();
  const unsigned row = threadIdx.x % width;
  lds_load<Chunk>(dword(lds, 32 * row + 4 * ((threadIdx.x / width) ^ (row / divisor % 8))));
}

// The degrees follow from the phases that AMD gives for gfx942, and HipKittens for gfx950.
TEST_F(Model, BankConflictsMatchThePublishedPhases) {
  const auto degree = [](unsigned width, unsigned divisor) {
    EXPECT_EQ(launch(reads_an_operand, 1, 64, width, divisor), "");
    const sim::Counters counters = sim::take_counters();
    EXPECT_EQ(counters.lds_instructions, 5U);
    return 1 + counters.lds_bank_conflicts / (this_arch == Arch::gfx950 ? 4 : 8);
  };
  constexpr unsigned unswizzled = 64;
  EXPECT_EQ(degree(16, unswizzled), 4U);
  EXPECT_EQ(degree(32, unswizzled), 8U);
  EXPECT_EQ(degree(16, 1), 1U);
  EXPECT_EQ(degree(32, 1), this_arch == Arch::gfx950 ? 2U : 1U);
  EXPECT_EQ(degree(32, 2), this_arch == Arch::gfx950 ? 1U : 2U);
}

__global__ void multiplies_subnormals(float* result) {
  const std::uint64_t tiny = 0x0001'0001'0001'0001;
  const std::uint64_t ones = 0x3c00'3c00'3c00'3c00;
  result[threadIdx.x] =
      __builtin_amdgcn_mfma_f32_16x16x16f16(tiny, ones, Vec<float, 4>{}, 0, 0, 0)[0];
}

TEST_F(Model, OnlyGfx90aFlushesFp16Subnormals) {
  if (this_arch == Arch::gfx906) GTEST_SKIP() << "gfx906 has no matrix unit";
  DeviceBuffer<float> result(64);
  ASSERT_EQ(launch(multiplies_subnormals, 1, 64, result.data()), "");
  EXPECT_EQ(result.to_host().front(), this_arch == Arch::gfx90a ? 0 : 0x1p-20F);
}

}  // namespace
}  // namespace wavetile::test
