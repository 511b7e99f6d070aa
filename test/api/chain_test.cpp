// On Hopper a call may start while the kernel before the last one still runs, and must wait for it.
#include <gmock/gmock.h>

#include <cstdint>
#include <vector>
#include <wavetile/wavetile.hpp>

namespace wavetile {
namespace {

namespace runtime = detail::runtime;

constexpr Index size = 64;
constexpr Index elements = size * size;
constexpr Policy small{.tile = {64, 64}};

/// Lets the next kernel start at once, and writes only when all that follow have had time to.
__global__ void fill_late(fp16* values, int* group_size) {
  runtime::let_next_kernel_start();
  runtime::wait_for_earlier_kernels();
  for (int i = 0; i < 20; ++i) __nanosleep(1'000'000);
  for (Index i = threadIdx.x; i < elements; i += blockDim.x) values[i] = fp16(1.0F);
  if (threadIdx.x == 0) *group_size = size;
}

/// A user's own dependent launch.
__global__ void copy_early(const float* from, float* to) {
  runtime::wait_for_earlier_kernels();
  for (Index i = threadIdx.x; i < elements; i += blockDim.x) to[i] = from[i];
}

enum class Middle : std::uint8_t { plain, split, repacked, no_work };

class Chain : public testing::TestWithParam<Middle> {
 protected:
  void SetUp() override {
    detail::Device device;
    if (!runtime::current_device(device).ok()) GTEST_SKIP() << "no GPU";
  }
};

TEST_P(Chain, ACallSeesWhatTheKernelBeforeTheLastWrote) {
  constexpr Index depth = 1024;
  const DeviceBuffer<fp16> ones(std::vector(size * (depth + 1), fp16(1.0F)));
  DeviceBuffer<float> unrelated(elements);
  DeviceBuffer<char> workspace(Index{1} << 22);
  const Options options{.split_k = GetParam() == Middle::split ? 16 : 0,
                        .workspace = {workspace.data(), workspace.size()}};
  const Index ld = GetParam() == Middle::repacked ? depth + 1 : depth;
  const auto a = row_major(ones.data(), size, depth, ld);
  const auto b = col_major(ones.data(), depth, size, ld);
  const auto c = row_major(unrelated.data(), size, size);
  const auto weights = col_major(ones.data(), size, size);

  // A kernel's first launch loads it, and may wait for the device.
  for (int round = 0; round < 4; ++round) {
    DeviceBuffer<fp16> late(std::vector(elements, fp16(0.0F)));
    DeviceBuffer<int> sizes(std::vector{0, 0});
    DeviceBuffer<float> product(std::vector(elements, -1.0F));
    DeviceBuffer<float> copy(std::vector(elements, -1.0F));
    const auto x = row_major(late.data(), size, size);
    const auto y = row_major(product.data(), size, size);

    ASSERT_EQ(runtime::launch_early(&fill_late, 1, 32, nullptr, late.data(), sizes.data()),
              cudaSuccess);
    const Status middle =
        GetParam() == Middle::no_work
            ? grouped_gemm<small>(row_groups(sizes.data() + 1, 1), a, batched(b, 1, 0), c, options)
            : gemm<small>(a, b, c, options);
    const Status last = round % 2 == 0 ? gemm<small>(x, weights, y)
                                       : grouped_gemm<small>(row_groups(sizes.data(), 1), x,
                                                             batched(weights, 1, 0), y);
    const float* result = product.data();
    ASSERT_EQ(runtime::launch_early(&copy_early, 1, 32, nullptr, result, copy.data()), cudaSuccess);

    ASSERT_TRUE(middle.ok() && last.ok()) << middle.message() << last.message();
    EXPECT_THAT(copy.to_host(), testing::Each(float{size})) << "round " << round;
  }
}

INSTANTIATE_TEST_SUITE_P(Hopper, Chain,
                         testing::Values(Middle::plain, Middle::split, Middle::repacked,
                                         Middle::no_work));

}  // namespace
}  // namespace wavetile
