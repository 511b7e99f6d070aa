// One real HIP binary for gfx90a, gfx942 and gfx950 picks by the device's architecture. No GPU is
// needed: this file defines the runtime's calls itself, and records the launch.
#include <gmock/gmock.h>

#include <cstdio>
#include <string>
#include <vector>
#include <wavetile/wavetile.hpp>

namespace {

struct FakeRuntime {
  int ordinal = 0;
  std::string arch;
  int compute_units = 0;
  hipError_t launch_result = hipSuccess;
  std::vector<std::pair<unsigned, unsigned>> grids_and_blocks;
  hipError_t lookup_result = hipSuccess;
  int launch_bound = 1024;
} fake;

}  // namespace

extern "C" {

hipError_t hipGetDeviceCount(int* count) {
  *count = fake.ordinal + 1;
  return hipSuccess;
}

hipError_t hipGetDevice(int* ordinal) {
  *ordinal = fake.ordinal;
  return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t /*attribute*/, int /*ordinal*/) {
  *value = fake.compute_units;
  return hipSuccess;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int /*ordinal*/) {
  std::snprintf(properties->gcnArchName, sizeof properties->gcnArchName, "%s", fake.arch.c_str());
  return hipSuccess;
}

hipError_t hipFuncGetAttributes(hipFuncAttributes* attributes, const void* /*kernel*/) {
  attributes->maxThreadsPerBlock = fake.launch_bound;
  return fake.lookup_result;
}

hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int* count, const void* /*kernel*/,
                                                        int /*threads*/, std::size_t /*lds*/) {
  *count = 2;
  return fake.lookup_result == hipSuccess ? hipSuccess : hipErrorInvalidValue;
}

hipError_t hipLaunchKernel(const void* /*kernel*/, dim3 grid, dim3 block, void** /*arguments*/,
                           std::size_t /*lds*/, hipStream_t /*stream*/) {
  fake.grids_and_blocks.emplace_back(grid.x, block.x);
  return fake.launch_result;
}

}  // extern "C"

namespace wavetile {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

void plug_in(const char* arch, int compute_units) {
  fake = {fake.ordinal + 1, arch, compute_units, hipSuccess, {}};
}

template <Policy P>
Status multiply(Index m, Index n) {
  // Nothing runs, so the addresses need only be apart.
  static fp16 memory[256];
  return gemm<P>(row_major(memory, m, 0), col_major(memory, 0, n), row_major(memory + 128, m, n));
}

// 128 KiB of LDS, which only gfx950 has.
constexpr Policy deep{.tile = {256, 256, 64}, .warps = {2, 4, 1}};
constexpr Policy persistent{.tile = {64, 64, 32}, .warps = {2, 1, 1}, .persistent = true};

TEST(Architecture, APolicyRunsOnlyWhereItIsValid) {
  plug_in("gfx950:sramecc+:xnack-", 256);
  EXPECT_TRUE(multiply<deep>(512, 768).ok());
  EXPECT_THAT(fake.grids_and_blocks, ElementsAre(Pair(6, 512)));

  for (const std::string arch : {"gfx90a", "gfx942"}) {
    plug_in((arch + ":sramecc+:xnack-").c_str(), 104);
    const Status status = multiply<deep>(512, 768);
    EXPECT_EQ(status.code(), StatusCode::unsupported_policy);
    EXPECT_THAT(status.message(), HasSubstr(arch + ": policy.tile: compv4's two buffers"));
    EXPECT_THAT(fake.grids_and_blocks, IsEmpty());
  }
}

TEST(Architecture, APersistentGridFillsEachDevice) {
  for (const auto& [arch, units] : {std::pair{"gfx90a", 104}, {"gfx942", 304}, {"gfx950", 256}}) {
    plug_in(arch, units);
    EXPECT_TRUE(multiply<persistent>(4096, 4096).ok());
    EXPECT_THAT(fake.grids_and_blocks, ElementsAre(Pair(2 * units, 128)));
  }
}

TEST(Architecture, DevicesWithoutCodeAreRefused) {
  for (const char* arch : {"gfx908", "gfx1100"}) {
    plug_in(arch, 120);
    const Status status = multiply<persistent>(64, 64);
    EXPECT_EQ(status.code(), StatusCode::unsupported_device);
    EXPECT_THAT(status.message(), HasSubstr(arch));
    EXPECT_THAT(fake.grids_and_blocks, IsEmpty());
  }
}

Status quantize_a_row() {
  static float values[4];
  static e4m3 codes[4];
  static float scale;
  return quantize(row_major(values, 1, 4), scaled(row_major(codes, 1, 4), &scale));
}

// ROCm 7.1.1 and 7.2.0 would crash in the launch.
TEST(Architecture, AKernelThatTheRuntimeCannotFindIsNeverLaunched) {
  for (const hipError_t error : {hipErrorInvalidKernelFile, hipErrorInvalidImage,
                                 hipErrorInvalidDeviceFunction, hipErrorNoBinaryForGpu}) {
    plug_in("gfx950", 256);
    fake.lookup_result = error;
    for (const Status& status : {multiply<deep>(64, 64), multiply<deep>(64, 64),
                                 multiply<persistent>(64, 64), quantize_a_row()}) {
      EXPECT_EQ(status.code(), StatusCode::unsupported_device);
      EXPECT_THAT(status.message(), HasSubstr("--offload-arch"));
    }
    EXPECT_THAT(fake.grids_and_blocks, IsEmpty());
  }
}

TEST(Architecture, TheStandInOfAGenericTargetIsNeverLaunched) {
  plug_in("gfx950", 256);
  fake.launch_bound = 1;
  for (const Status& status : {multiply<deep>(64, 64), multiply<persistent>(64, 64)}) {
    EXPECT_EQ(status.code(), StatusCode::unsupported_device);
    EXPECT_THAT(status.message(), HasSubstr("generic"));
  }
  EXPECT_THAT(fake.grids_and_blocks, IsEmpty());
}

TEST(Architecture, RuntimeErrorsComeBackAsAStatus) {
  plug_in("gfx942", 304);
  fake.launch_result = hipErrorInvalidDeviceFunction;
  EXPECT_EQ(multiply<persistent>(64, 64).code(), StatusCode::unsupported_device);
  fake.launch_result = hipErrorLaunchOutOfResources;
  EXPECT_EQ(multiply<persistent>(64, 64).code(), StatusCode::runtime_error);
}

}  // namespace
}  // namespace wavetile
