// BlockGemm, inside kernels of a user's own.
#include <algorithm>
#include <wavetile/block_gemm.hpp>

#include "parts.hpp"

namespace wavetile::test {
namespace {

using BlockGemms = OnDevice;

template <class T, Layout L>
using View = MatrixView<const T, L>;

/// E = A B, as the sum of two products over parts of K. The grid has a row of tiles too many.
template <class Block, class A, class B>
// NOLINTNEXTLINE(readability-non-const-parameter): a lambda writes through it
__global__ __launch_bounds__(workgroup_threads) void in_two_parts(A a, B b, Index cut, float* e) {
  auto& stages = workgroup_memory<typename Block::Stages>();
  const Index columns = (b.columns + Block::tile_n - 1) / Block::tile_n;
  const Index rows = (a.rows + Block::tile_m - 1) / Block::tile_m + 1;
  const auto batch = static_cast<std::uint32_t>(blockIdx.x / columns / rows);
  typename Block::Sums sums(blockIdx.x / columns % rows * Block::tile_m,
                            blockIdx.x % columns * Block::tile_n, batch);
  A left = a;
  B right = b;
  left.columns = right.rows = cut;
  for (int part = 0; part < 2; ++part) {
    Block::multiply(stages, left, right, sums);
    left.data += cut * (A::layout == Layout::row_major ? 1 : a.ld);
    right.data += cut * (B::layout == Layout::col_major ? 1 : b.ld);
    left.columns = a.columns - cut;
    right.rows = b.rows - cut;
  }
  sums.for_each([&](Index row, Index column, float sum) {
    e[(batch * a.rows + row) * b.columns + column] = sum;
  });
}

template <Policy P, class T, Layout LA, Layout LB>
void expect_products() {
  using Block = BlockGemm<P, View<T, LA>, View<T, LB>>;
  const auto run = [](const View<T, LA>& a, const View<T, LB>& b, Index cut, float* e) {
    const Index tiles = ((a.rows - 1) / Block::tile_m + 2) * ((b.columns - 1) / Block::tile_n + 1);
    return launch_workgroups<typename Block::Stages>(&in_two_parts<Block, View<T, LA>, View<T, LB>>,
                                                     2 * tiles, nullptr, a, b, cut, e);
  };
  for (const Size size : {Size{1, 1, 1}, {136, 144, 432}, {131, 67, 101}, {3, 5, 0}}) {
    const auto [m, n, k] = size;
    const auto x = normal<T>(2 * m * k, 1, 1e-4F);
    const auto w = normal<T>(k * n, 2);
    const View<T, LA> a{x.data(), m, k, LA == Layout::row_major ? k : m, {2, m * k}};
    View<T, LB> b{w.data(), k, n, LB == Layout::row_major ? n : k};
    auto e = poisoned(2 * m * n);
    EXPECT_EQ(
        fault_of(run(a, b, k / 3, e.data()), a, b, batched(row_major(e.data(), m, n), 2, m * n)),
        "")
        << size;

    if (k < 2) continue;
    --b.rows;
    ASSERT_TRUE(run(a, b, k / 3, e.data()).ok());
    EXPECT_THAT(e.to_host(), testing::Each(testing::IsNan())) << size;
  }
}

TEST_F(BlockGemms, AddUpProductsOfAnyExtentsInEachTypeAndLayout) {
  expect_products<Policy{.tile = {128, 64}}, fp16, Layout::row_major, Layout::row_major>();
  expect_products<Policy{.tile = {64, 128, 32}}, bf16, Layout::col_major, Layout::col_major>();
  expect_products<Policy{.tile = {128, 64, 16}}, float, Layout::row_major, Layout::col_major>();
}

constexpr Policy tall{.tile = {128, 64, 16}, .pipeline = Pipeline::compv3};
using Floats = View<float, Layout::row_major>;
using Middle = SharedMatrix<float, 128, 64>;
using First = BlockGemm<tall, Floats, Floats>;
using Second = BlockGemm<tall, Middle, Floats>;

struct Memory {
  Middle middle;
  union {
    First::Stages first;
    Second::Stages second;
  };
};

/// E = (A B) C for one tile of E, with A B taken a tile at a time.
__global__ __launch_bounds__(workgroup_threads) void chain(Floats a, Floats b, Floats c, float* e) {
  auto& memory = workgroup_memory<Memory>();
  Second::Sums total(0, 0);
  for (Index first = 0; first < b.columns; first += First::tile_n) {
    First::Sums middle(0, first);
    First::multiply(memory.first, a, b, middle);
    middle.store(memory.middle);
    const Index depth = c.rows - first < First::tile_n ? c.rows - first : First::tile_n;
    Second::multiply(memory.second, memory.middle, {c.data + first * c.ld, depth, c.columns, c.ld},
                     total);
  }
  total.for_each([&](Index row, Index column, float sum) { e[row * c.columns + column] = sum; });
}

TEST_F(BlockGemms, ChainThroughLdsTileByTile) {
  constexpr Index m = 77;
  constexpr Index k = 19;
  constexpr Index inner = 149;
  constexpr Index n = 50;
  const auto integers = [](Index count, unsigned seed) {
    std::vector<float> values = normal_values<float>(count, seed, 3);
    for (float& value : values) value = std::round(value);
    return values;
  };
  const std::vector a = integers(m * k, 1);
  const std::vector b = integers(k * inner, 2);
  const std::vector c = integers(inner * n, 3);
  std::vector<double> expected(m * n);
  for (Index i = 0; i < m * inner; ++i) {
    double middle = 0;
    for (Index l = 0; l < k; ++l) middle += a[i / inner * k + l] * b[l * inner + i % inner];
    for (Index j = 0; j < n; ++j) expected[i / inner * n + j] += middle * c[i % inner * n + j];
  }
  const DeviceBuffer on_a(a);
  const DeviceBuffer on_b(b);
  const DeviceBuffer on_c(c);
  auto e = poisoned(m * n);
  const Status status = launch_workgroups<Memory>(chain, 1, nullptr, row_major(on_a.data(), m, k),
                                                  row_major(on_b.data(), k, inner),
                                                  row_major(on_c.data(), inner, n), e.data());
  ASSERT_EQ(status.message(), "");
  EXPECT_TRUE(std::ranges::equal(e.to_host(), expected));
}

}  // namespace
}  // namespace wavetile::test
