// The checker on batches, groups and run-time layouts. The results here are worked out by hand.
#include <gmock/gmock.h>

#include <cmath>
#include <cstdint>
#include <wavetile/reference/verify.hpp>
#include <wavetile/wavetile.hpp>

#include "../support/backend.hpp"

namespace wavetile::test {
namespace {

using Floats = std::vector<float>;

class Verify : public testing::Test {
 protected:
  void SetUp() override {
    if (!backend::arch()) GTEST_SKIP() << "no GPU";
  }
};

/// Expects `check(pointer to E)` to accept `right`, and to notice a change to any number in it.
/// Its NaNs lie outside the results.
template <class Check>
void expect_to_accept_only(const Floats& right, Check check) {
  const auto verdict_on = [&](const Floats& values) { return check(DeviceBuffer(values).data()); };
  const reference::Verdict verdict = verdict_on(right);
  EXPECT_TRUE(verdict.ok()) << verdict.message();
  for (std::size_t i = 0; i < right.size(); ++i) {
    Floats changed = right;
    changed[i] = 1000;
    EXPECT_EQ(verdict_on(changed).ok(), std::isnan(right[i])) << "at " << i;
  }
}

TEST_F(Verify, EveryMatrixOfABatch) {
  const DeviceBuffer x(Floats{1, 2, NAN, 3, 4});
  const DeviceBuffer w(Floats{1, 10, 2, 20});
  const DeviceBuffer scales(Floats{1, 2});
  const DeviceBuffer bias(Floats{100, 200, 300, 400});
  const auto a =
      batched(scaled(row_major(x.data(), 1, 2), batched(scalar(scales.data()), 2, 1)), 2, 3);
  const auto epilogue = fuse(Add{}, batched(per_column(bias.data()), 2, 2));
  for (const auto& b : {col_major(w.data(), 2, 2), batched(col_major(w.data(), 2, 2), 2, 0)}) {
    expect_to_accept_only({121, 242, NAN, 386, 572}, [&](float* e) {
      return reference::verify(a, b, batched(row_major(e, 1, 2), 2, 3), epilogue);
    });
  }

  DeviceBuffer y(Floats{121, 242, 386, 0});
  const auto e = batched(row_major(y.data(), 1, 2), 2, 2);
  const reference::Expectation expectation(a, col_major(w.data(), 2, 2), e, epilogue);
  EXPECT_THAT(expectation.check(e).message(),
              testing::StartsWith("1 of 4 elements are wrong; E(0, 1) of matrix 1 is 0"));
  EXPECT_EQ(expectation.check(row_major(y.data(), 1, 2)).message(), "E: batch count 1 must be 2");
}

TEST_F(Verify, OneAmaxForAWholeBatch) {
  const DeviceBuffer x(Floats{2, -5, 3});
  const auto one_by_one = batched(row_major(x.data(), 1, 1), 3, 1);
  expect_to_accept_only({4, 25, 9, 25}, [&](float* e) {
    return reference::verify(one_by_one, one_by_one,
                             batched(output(row_major(e, 1, 1), {.amax = e + 3}), 3, 1));
  });
}

TEST_F(Verify, PackedBatchesWithTheirOwnBlockScales) {
  std::vector<e2m1> codes(96, e2m1(1.0F));
  std::fill(codes.begin() + 64, codes.end(), e2m1(-0.5F));
  const DeviceBuffer x(codes);
  const DeviceBuffer scales(std::vector{e8m0(2.0F), e8m0(8.0F)});
  const auto a = mx(batched(row_major(x.data(), 1, 32), 2, 64),
                    batched(matrix(scales.data(), 1, 1, 1, Layout::col_major), 2, 1));
  expect_to_accept_only({64, -128}, [&](float* e) {
    return reference::verify(a, col_major(x.data(), 32, 1), batched(row_major(e, 1, 1), 2, 1));
  });
}

TEST_F(Verify, LayoutsKnownAtRunTime) {
  const DeviceBuffer x(Floats{1, 2, 3, 4});
  const auto square = [](auto* data, Layout layout) { return matrix(data, 2, 2, 2, layout); };
  const auto rows = square(x.data(), Layout::row_major);
  const auto columns = square(x.data(), Layout::col_major);
  expect_to_accept_only({5, 11, 11, 25}, [&](float* e) {
    return reference::verify(rows, columns, square(e, Layout::row_major));
  });
  expect_to_accept_only({8, 17, 13, 26}, [&](float* e) {
    return reference::verify(rows, rows, square(e, Layout::col_major), fuse(Add{}, columns));
  });
}

TEST_F(Verify, GroupsAlongEachAxis) {
  const DeviceBuffer x(Floats{1, 2, 3, 4});
  const DeviceBuffer w(Floats{10, NAN, 100});
  const DeviceBuffer sizes(std::vector<std::int32_t>{1, 0, 2});
  const auto tokens = row_major(x.data(), 4, 1);
  const auto weights = batched(row_major(w.data(), 1, 1), 3, 1);
  expect_to_accept_only({10, 200, 300, NAN}, [&](float* e) {
    return reference::verify(row_groups(sizes.data(), 3), tokens, weights, row_major(e, 4, 1));
  });
  expect_to_accept_only({10, 200, 300, NAN}, [&](float* e) {
    return reference::verify(column_groups(sizes.data(), 3), weights, transposed(tokens),
                             row_major(e, 1, 4));
  });

  const DeviceBuffer depths(std::vector<std::int64_t>{2, 0, 2});
  expect_to_accept_only({10, 0, 50}, [&](float* e) {
    return reference::verify(depth_groups(depths.data(), 3), transposed(tokens), tokens,
                             batched(row_major(e, 1, 1), 3, 1), fuse(Linear{.alpha = 2}));
  });
}

TEST_F(Verify, OffsetsAreWhereGroupsEndAndWrongEntriesAreNamed) {
  const DeviceBuffer x(Floats{1, 2, 3, 4});
  const DeviceBuffer w(Floats{10, NAN, 100});
  DeviceBuffer y(Floats{10, 200, 300, NAN});
  const auto message = [&](const std::vector<int>& entries, bool are_offsets) {
    const DeviceBuffer at(entries);
    return reference::verify(
               are_offsets ? row_groups(offsets(at.data()), 3) : row_groups(at.data(), 3),
               row_major(x.data(), 4, 1), batched(row_major(w.data(), 1, 1), 3, 1),
               row_major(y.data(), 4, 1))
        .message();
  };
  using testing::StartsWith;
  EXPECT_THAT(message({1, 1, 3}, true), StartsWith("all 3 elements match"));
  EXPECT_THAT(message({1, 1, 3}, false), StartsWith("groups: size 2 is 3, but only 2 of"));
  EXPECT_THAT(message({1, -1, 2}, false), StartsWith("groups: size 1 is -1, but must not be neg"));
  EXPECT_THAT(message({1, 0, 2}, true), StartsWith("groups: offset 1 is 0, but must not be less"));
  EXPECT_THAT(message({1, 1, 5}, true), StartsWith("groups: offset 2 is 5, but must not exceed"));
}

TEST_F(Verify, InputsWhoseLinesOverlap) {
  const DeviceBuffer x(Floats{1, 2, 3});
  const DeviceBuffer d(Floats{100, 200});
  const auto windows = row_major(x.data(), 2, 2, 1);
  expect_to_accept_only({105, 208, 108, 213}, [&](float* e) {
    return reference::verify(windows, windows, row_major(e, 2, 2),
                             fuse(Add{}, row_major(d.data(), 2, 2, 0)));
  });
  for (const Index ld : {0, 1, 1000}) {
    expect_to_accept_only({5, 8, 8, 13}, [&](float* e) {
      return reference::verify(batched(row_major(x.data(), 1, 2, ld), 2, 1), windows,
                               batched(row_major(e, 1, 2, ld), 2, 2));
    });
  }
}

TEST_F(Verify, APartialMxBlockInExpandedRows) {
  const DeviceBuffer x(std::vector(35, e2m3(1.0F)));
  const DeviceBuffer scales(std::vector{e8m0(2.0F), e8m0(8.0F)});
  const auto a = mx(row_major(x.data(), 2, 35, 0), row_major(scales.data(), 2, 2, 0));
  expect_to_accept_only({88, 88}, [&](float* e) {
    return reference::verify(a, col_major(x.data(), 35, 1), row_major(e, 2, 1));
  });
}

}  // namespace
}  // namespace wavetile::test
