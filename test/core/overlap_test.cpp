#include <gtest/gtest.h>

#include <array>
#include <bitset>
#include <random>
#include <wavetile/problem/overlap.hpp>

namespace wavetile::detail {
namespace {

constexpr int arena_bytes = 2048;
constexpr int rounds = 100'000;
using Bytes = std::bitset<arena_bytes>;

class Overlap : public testing::Test {
 protected:
  Index below(int limit) { return static_cast<Index>(generator_() % limit); }

  AnyView random_view(bool is_batched) {
    AnyView view{nullptr, below(2) == 0 ? ElementType::fp16 : ElementType::fp32,
                 below(2) == 0 ? Layout::row_major : Layout::col_major, below(6), below(6)};
    view.data = &arena_.at(below(is_batched ? 90 : 30) * size_of(view.type));
    view.ld = view.line_length() + below(12);
    // Equal strides take a path of their own.
    if (is_batched) view.batch = {below(5), below(2) == 0 ? 12 * below(3) : below(70)};
    return view;
  }

  [[nodiscard]] Bytes bytes_of(const AnyView& view) const {
    Bytes covered;
    const Index size = size_of(view.type);
    const Index start = static_cast<const char*>(view.data) - arena_.data();
    for (Index matrix = 0; matrix < view.batch.count; ++matrix) {
      for (Index line = 0; line < view.lines(); ++line) {
        for (Index byte = 0; byte < view.line_length() * size; ++byte) {
          covered.set(start + (matrix * view.batch.stride + line * view.ld) * size + byte);
        }
      }
    }
    return covered;
  }

  static void expect_both_outcomes(int overlapping) {
    EXPECT_GT(overlapping, rounds / 20);
    EXPECT_LT(overlapping, rounds / 2);
  }

 private:
  std::array<char, arena_bytes> arena_{};
  std::mt19937 generator_{1};
};

TEST_F(Overlap, AgreesWithComparingEveryByte) {
  for (const bool is_batched : {false, true}) {
    int overlapping = 0;
    for (int round = 0; round < rounds; ++round) {
      AnyView first = random_view(is_batched);
      // The lines of an input may overlap.
      if (round % 4 == 0) first.ld = below(6);
      const AnyView second = random_view(is_batched);
      const bool expected = (bytes_of(first) & bytes_of(second)).any();
      ASSERT_EQ(share_memory(first, second), expected) << "round " << round;
      overlapping += expected ? 1 : 0;
    }
    expect_both_outcomes(overlapping);
  }
}

TEST_F(Overlap, WithinABatchAgreesWithCountingItsBytes) {
  int overlapping = 0;
  for (int round = 0; round < rounds; ++round) {
    const AnyView view = random_view(true);
    const Index apart = view.batch.count * view.rows * view.columns * size_of(view.type);
    const bool expected = static_cast<Index>(bytes_of(view).count()) < apart;
    ASSERT_EQ(overlaps_itself(view), expected) << "round " << round;
    overlapping += expected ? 1 : 0;
  }
  expect_both_outcomes(overlapping);
}

}  // namespace
}  // namespace wavetile::detail
