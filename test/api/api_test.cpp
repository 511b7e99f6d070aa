// The front door as a user's program meets it. Compiled by each back end's own compiler.
#include <gmock/gmock.h>

#include <cmath>
#include <cstdint>
#include <numeric>
#include <wavetile/reference/verify.hpp>
#include <wavetile/wavetile.hpp>

#include "../support/backend.hpp"

namespace wavetile::test {

// The first type that the build has kernels for.
using T = std::conditional_t<WAVETILE_BUILD_FP16 != 0, fp16,
                             std::conditional_t<WAVETILE_BUILD_BF16 != 0, bf16, float>>;

constexpr Policy small{.tile = {64, 64, 32}};

// nvcc allows no device lambda in a test's body, so this one has a function of its own.
// NOLINTNEXTLINE(misc-use-anonymous-namespace)
static Status scale_and_add(MatrixView<const T, Layout::row_major> x,
                            MatrixView<T, Layout::row_major> e, const float* bias, float factor) {
  const auto lambda = [factor] __device__(float acc, float d) { return factor * acc + d; };
  return gemm<small>(x, x, e, fuse(lambda, per_column(bias)));
}

namespace {

using testing::HasSubstr;

std::vector<T> small_integers(std::size_t count) {
  std::vector<T> values(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = T(static_cast<float>(i * i % 5) - 2);
  return values;
}

class Api : public testing::Test {
 protected:
  void SetUp() override {
    if (!backend::arch()) GTEST_SKIP() << "no GPU";
  }
};

TEST_F(Api, DeviceBufferOwnsCopiesAndMoves) {
  DeviceBuffer<int> first(std::vector{1, 2, 3});
  const int* data = first.data();
  DeviceBuffer<int> second(7);
  EXPECT_EQ(second.size(), 7U);
  second = std::move(first);
  EXPECT_EQ(second.data(), data);
  EXPECT_EQ(second.to_host(), (std::vector{1, 2, 3}));
  EXPECT_TRUE(DeviceBuffer<int>(0).to_host().empty());
}

TEST_F(Api, DeviceBufferThrowsWhereItCannotAllocate) {
  EXPECT_THAT([] { const DeviceBuffer<char> buffer(std::size_t{1} << 60); },
              testing::ThrowsMessage<std::runtime_error>(
                  HasSubstr("allocating 1152921504606846976 bytes")));
  EXPECT_THROW(DeviceBuffer<float>(SIZE_MAX / 2), std::runtime_error);
  EXPECT_TRUE(synchronize().ok());
}

TEST_F(Api, FusesALambdaWithCaptures) {
  const DeviceBuffer<T> x(std::vector{T(1.0F), T(2.0F), T(3.0F), T(4.0F)});
  const DeviceBuffer<float> bias(std::vector{100.0F, 200.0F});
  DeviceBuffer<T> y(4);
  const Status status =
      scale_and_add(row_major(x.data(), 2, 2), row_major(y.data(), 2, 2), bias.data(), 2);
  ASSERT_TRUE(status.ok()) << status.message();
  const std::vector<T> result = y.to_host();
  EXPECT_THAT(std::vector<float>(result.begin(), result.end()),
              testing::ElementsAre(114, 220, 130, 244));
}

TEST_F(Api, ViewsMayBeInterleavedSlicesOfOneUntypedBuffer) {
  constexpr Index size = 40;
  DeviceBuffer<T> buffer(small_integers(3 * size * size));
  const auto slice = [&](Index index) {
    return row_major<T>(static_cast<void*>(buffer.data() + index * size), size, size, 3 * size);
  };
  const auto stream = backend::create_stream();
  const Status status = gemm<small>(slice(0), transposed(slice(2)), slice(1),
                                    {.stream = static_cast<Stream>(stream.get())});
  ASSERT_TRUE(status.ok()) << status.message();
  ASSERT_TRUE(synchronize(static_cast<Stream>(stream.get())).ok());
  const auto verdict = reference::verify(slice(0), transposed(slice(2)), slice(1));
  EXPECT_TRUE(verdict.ok()) << verdict.message();

  // The checker can fail, and says where.
  const auto wrong =
      reference::verify(slice(0), transposed(slice(2)), slice(1), fuse(Linear{.alpha = 2}));
  EXPECT_THAT(wrong.message(), HasSubstr("elements are wrong; E(0, 0)"));
  EXPECT_FALSE(wrong.ok());
  EXPECT_THAT(reference::verify(slice(0), slice(1), slice(1)).message(),
              HasSubstr("shares elements"));
}

#if WAVETILE_CUDA
TEST_F(Api, OneKernelRunsInOneContextAfterAnother) {
  const auto multiply_twice = [] {
    const DeviceBuffer<T> x(small_integers(64 * 64));
    const auto a = row_major(x.data(), 64, 64);
    for (int turn = 0; turn < 2; ++turn) {
      DeviceBuffer<T> y(std::vector<T>(64 * 64, T(NAN)));
      const auto e = row_major(y.data(), 64, 64);
      ASSERT_EQ(gemm<small>(a, transposed(a), e).message(), "");
      EXPECT_TRUE(reference::verify(a, transposed(a), e).ok());
    }
  };
  using detail::runtime::driver_function;
  const auto create = driver_function<PFN_cuCtxCreate_v11040>("cuCtxCreate");
  const auto destroy = driver_function<PFN_cuCtxDestroy_v4000>("cuCtxDestroy");
  multiply_twice();
  for (int turn = 0; turn < 2; ++turn) {
    CUcontext context = nullptr;
    ASSERT_EQ(create(&context, nullptr, 0, 0, 0), CUDA_SUCCESS);
    multiply_twice();
    ASSERT_EQ(destroy(context), CUDA_SUCCESS);
  }
  multiply_twice();
}
#endif

TEST_F(Api, ABatchWhoseResultHasALayoutKnownAtRunTime) {
  constexpr Index m = 24;
  constexpr Index n = 40;
  const DeviceBuffer<T> x(small_integers(3 * m * n + 1));
  const auto a = batched(row_major(x.data(), m, m), 3, m * m + 8);
  const auto b = col_major(x.data() + 1, m, n);
  for (const Layout layout : {Layout::row_major, Layout::col_major}) {
    DeviceBuffer<T> y(std::vector<T>(3 * n * n, T(NAN)));
    const auto e = batched(matrix(y.data(), m, n, n, layout), 3, n * n);
    ASSERT_EQ(gemm<small>(a, b, e).message(), "");
    EXPECT_EQ(reference::verify(a, b, e).message(), "all 2880 elements match the fp64 reference");
  }
}

TEST_F(Api, KernelInfoNeedsNoMemoryAndSpeaksInTheCallersAxes) {
  const auto a = row_major<T>(nullptr, 100, 4096);
  const auto b = col_major<T>(nullptr, 4096, 200);
  constexpr Policy tall{.tile = {128, 64, 32}, .persistent = false};
  for (const Layout layout : {Layout::row_major, Layout::col_major}) {
    const auto e = matrix<T>(nullptr, 100, 200, 200, layout);
    const KernelInfo info = kernel_info<tall>(a, b, e, {.split_k = 16});
    ASSERT_EQ(info.status.message(), "");
    EXPECT_TRUE(info.policy.tile == tall.tile);
    EXPECT_EQ(info.split_k, 16);
    EXPECT_EQ(info.split_tiles, 4);
    EXPECT_EQ(info.workgroups, 64);
    EXPECT_GE(info.workspace_bytes, sizeof(float) * 16 * 100 * 200);
    EXPECT_EQ(workspace_size<tall>(a, b, e, {.split_k = 16}), info.workspace_bytes);
    EXPECT_EQ(workspace_size<tall>(a, b, e), 0U);
  }
  EXPECT_EQ(kernel_info(a, a, row_major<T>(nullptr, 100, 200)).status.code(),
            StatusCode::invalid_extent);
}

TEST_F(Api, ADenseOutputOver2GiBWithEdgeTiles) {
  constexpr Index m = 40'001;
  constexpr Index n = 30'008;
  constexpr Index k = 8;
  if (backend::is_simulator())
    GTEST_SKIP() << "the simulator samples such outputs, in its own suite";
  if (!backend::has_room_for(2 * m * n * sizeof(T))) GTEST_SKIP() << "too little device memory";
  const std::vector<T> values = small_integers(m * k);
  const DeviceBuffer<T> x(values);
  DeviceBuffer<T> y(std::vector<T>(m * n, T(NAN)));
  const Status status =
      gemm<small>(row_major(x.data(), m, k), col_major(x.data(), k, n), row_major(y.data(), m, n));
  ASSERT_TRUE(status.ok()) << status.message();

  // The rows of A and the columns of B repeat in fives, and so does the product.
  T expected[5][5];
  for (Index i = 0; i < 25; ++i) {
    const T* row = &values[i / 5 * k];
    expected[i / 5][i % 5] = T(std::inner_product(row, row + k, &values[i % 5 * k], 0.0F));
  }
  const std::vector<T> result = y.to_host();
  Index wrong = 0;
  for (Index i = 0; i < m; ++i) {
    for (Index j = 0; j < n; ++j) wrong += result[i * n + j] == expected[i % 5][j % 5] ? 0 : 1;
  }
  EXPECT_EQ(wrong, 0);
}

template <class Narrow>
__global__ void round_trip(float* values) {
  float& value = values[blockIdx.x * blockDim.x + threadIdx.x];
  value = Narrow(value);
}

template <class Narrow>
void expect_the_device_to_round_as_the_host() {
  // Every exponent, with fractions on and around the ties of both formats.
  std::vector<float> values(1U << 20);
  for (std::uint32_t high = 0; high < values.size(); ++high) {
    values[high] = detail::bit_cast<float>((high << 12) + high % 3 - 1);
  }
  DeviceBuffer<float> buffer(values);
#ifdef WAVETILE_SIMULATOR
  hipLaunchKernelGGL(round_trip<Narrow>, values.size() / 256, 256, 0, nullptr, buffer.data());
#else
  round_trip<Narrow><<<values.size() / 256, 256>>>(buffer.data());
#endif
  const std::vector<float> results = buffer.to_host();
  for (std::size_t i = 0; i < values.size(); ++i) {
    ASSERT_THAT(results[i], testing::NanSensitiveFloatEq(Narrow(values[i]))) << values[i];
  }
}

TEST_F(Api, TypesMeanTheSameOnHostAndDevice) {
  expect_the_device_to_round_as_the_host<fp16>();
  expect_the_device_to_round_as_the_host<bf16>();
}

TEST(Refusal, NoDevice) {
  if (backend::arch()) GTEST_SKIP() << "this machine has a device";
  std::vector<T> memory(3);
  const auto one = [&](int index) { return row_major(&memory.at(index), 1, 1); };
  const Status status = gemm<small>(one(0), transposed(one(1)), one(2));
  EXPECT_EQ(status.code(), StatusCode::no_device);
  EXPECT_THAT(status.message(), HasSubstr("no GPU found"));
  EXPECT_THROW(DeviceBuffer<T>(1), std::runtime_error);
}

}  // namespace
}  // namespace wavetile::test
