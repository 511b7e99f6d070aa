#include <gtest/gtest.h>

#include <array>
#include <wavetile/problem/any_view.hpp>
#include <wavetile/problem/dynamic_view.hpp>

namespace wavetile::detail {
namespace {

TEST(DynamicView, EachLayoutBecomesAConstantAndAllElseStays) {
  const std::array<e4m3, 1> values{};
  std::array<float, 3> floats{};
  for (int bits = 0; bits < 8; ++bits) {
    const auto layout = [&](int bit) {
      return (bits >> bit & 1) == 0 ? Layout::row_major : Layout::col_major;
    };
    const auto a =
        scaled(block_scaled<1, 128>(batched(matrix(values.data(), 2, 3, 4, layout(0)), 5, 6),
                                    matrix(floats.data(), 2, 1, 7, layout(1))),
               &floats[1]);
    const auto e =
        output(transposed(matrix(floats.data(), 8, 9, 10, layout(2))), {.amax = &floats[2]});
    const auto check = [&]<class A, class E>(const A& fixed_a, const E& fixed_e) {
      static_assert(!has_dynamic_layout<A> && !has_dynamic_layout<E>);
      const AnyScaled any = any_scaled(fixed_a, Depth::columns);
      EXPECT_EQ((std::array{any.values.layout, any.blocks.layout, ValuesOf<E>::layout}),
                (std::array{layout(0), layout(1), transposed(layout(2))}));
      EXPECT_EQ((std::array{any.values.rows, any.values.columns, any.values.ld,
                            any.values.batch.count, any.values.batch.stride, any.blocks.ld,
                            fixed_e.values.columns, fixed_e.values.rows}),
                (std::array<Index, 8>{2, 3, 4, 5, 6, 7, 8, 9}));
      EXPECT_EQ(any.factors.data, &floats[1]);
      EXPECT_EQ(fixed_e.scaling.amax, &floats[2]);
      return true;
    };
    EXPECT_TRUE(with_layouts(check, a, e));
  }
}

}  // namespace
}  // namespace wavetile::detail
