// Where Hopper's FP8 unit, which keeps 14 bits, is passed over.
#include <gmock/gmock.h>

#include <vector>
#include <wavetile/wavetile.hpp>

#include "../support/backend.hpp"

namespace wavetile::test {
namespace {

constexpr Index k = 128;

/// Each line is 256, and then ones.
DeviceBuffer<e4m3> lines_of_ones(Index count) {
  std::vector<e4m3> values(count * k, e4m3(1.0F));
  for (Index line = 0; line < count; ++line) values[line * k] = e4m3(256.0F);
  return DeviceBuffer(values);
}

TEST(Fp8Unit, FewRowsOrColumnsOfFloatsKeepEveryBit) {
  if (!backend::arch()) GTEST_SKIP() << "no GPU";
  for (const auto& [m, n] : {std::pair<Index, Index>{1, 1}, {32, 1000}, {1000, 7}}) {
    const auto a = lines_of_ones(m);
    const auto b = lines_of_ones(n);
    DeviceBuffer<float> e(m * n);
    const Status status =
        gemm(row_major(a.data(), m, k), col_major(b.data(), k, n), row_major(e.data(), m, n));
    ASSERT_EQ(status.message(), "");
    EXPECT_THAT(e.to_host(), testing::Each(256.0F * 256 + k - 1)) << m << " x " << n;
  }
}

}  // namespace
}  // namespace wavetile::test
