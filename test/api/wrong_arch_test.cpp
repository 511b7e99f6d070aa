// This file is compiled for plain sm_90, which has no wgmma.
#include <gmock/gmock.h>

#include <wavetile/wavetile.hpp>

namespace wavetile {
namespace {

TEST(Refusal, BinaryWithoutHopperCode) {
  detail::Device device;
  if (!detail::runtime::current_device(device).ok()) GTEST_SKIP() << "no GPU";
  DeviceBuffer<float> memory(std::vector<float>{2, 3, -1});
  const auto one = [&](int index) { return row_major(memory.data() + index, 1, 1); };
  const Status status = gemm<Policy{}>(one(0), one(1), one(2));
  EXPECT_EQ(status.code(), StatusCode::unsupported_device);
  EXPECT_THAT(status.message(), testing::HasSubstr("compute_90a"));
  EXPECT_EQ(memory.to_host().back(), -1);
}

}  // namespace
}  // namespace wavetile
