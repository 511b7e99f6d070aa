#include <gtest/gtest.h>

#include <array>
#include <bitset>
#include <random>
#include <wavetile/dispatch/overlap.hpp>

namespace wavetile::detail {
namespace {

constexpr int arena_bytes = 1024;

TEST(Overlap, AgreesWithComparingEveryByte) {
  const std::array<char, arena_bytes> arena{};
  std::mt19937 generator(1);
  const auto below = [&](int limit) { return static_cast<Index>(generator() % limit); };
  const auto random_view = [&](std::bitset<arena_bytes>& covered) {
    AnyView view{nullptr, below(2) == 0 ? ElementType::fp16 : ElementType::fp32,
                 below(2) == 0 ? Layout::row_major : Layout::col_major, below(6), below(6)};
    const Index size = size_of(view.type);
    const Index start = below(30) * size;
    view.data = &arena.at(start);
    view.ld = view.line_length() + below(12);
    for (Index line = 0; line < view.lines(); ++line) {
      for (Index byte = 0; byte < view.line_length() * size; ++byte) {
        covered.set(start + line * view.ld * size + byte);
      }
    }
    return view;
  };

  int overlapping = 0;
  constexpr int rounds = 200'000;
  for (int round = 0; round < rounds; ++round) {
    std::bitset<arena_bytes> first_bytes;
    std::bitset<arena_bytes> second_bytes;
    const AnyView first = random_view(first_bytes);
    const AnyView second = random_view(second_bytes);
    const bool expected = (first_bytes & second_bytes).any();
    ASSERT_EQ(share_memory(first, second), expected) << "round " << round;
    overlapping += expected ? 1 : 0;
  }
  EXPECT_GT(overlapping, rounds / 10);
  EXPECT_LT(overlapping, rounds / 2);
}

}  // namespace
}  // namespace wavetile::detail
