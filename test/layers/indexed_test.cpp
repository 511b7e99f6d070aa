// Gathered and scattered rows, padded groups, and `route`.
#include "matrices.hpp"

namespace wavetile::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr Policy indexed_policy{.tile = {64, 128}};

template <class X, class W, auto How, class Integer = std::int32_t>
struct GatherAndScatter {
  static void run() {
    for (const Size size : with_large({{90, 72, 288}, {5, 9, 131}})) {
      for (const Setting& setting : settings) check(size, setting);
    }
  }

  static void check(Size size, const Setting& setting) {
    const auto [m, n, k] = size;
    const Index tokens = m + 200;
    X x(tokens, k, setting);
    W w(n, k, setting.times(1));
    std::vector<Integer> from = distinct_rows<Integer>(m, 3 * tokens, 1);
    std::vector<Integer> to = distinct_rows<Integer>(m, m + 9, 2);
    std::ranges::reverse(to);
    // Whether all of E is NaN, and else what is wrong with it.
    const auto outcome = [&](int split_k) {
      const DeviceBuffer sources(from);
      const DeviceBuffer targets(to);
      Matrix<bf16> results(m + 9, n, setting);
      const std::vector<float> before = results.values();
      const auto a = gathered(x.view(), sources.data(), m, 3);
      const auto e = scattered(results.view(), targets.data(), m);
      const Status status = gemm<How>(a, w.as_b(), e, {.split_k = split_k});
      const std::vector<float> after = results.values();
      if (!results.is_padding_intact()) return std::string("padding");
      if (status.ok() && are_all_nan(after)) return std::string("NaN");
      for (Index i = 0; i < std::ssize(after); ++i) {
        if (i % n == 0 && after[i] != before[i] && std::ranges::count(to, i / n) == 0)
          return std::string("a row that no index names");
      }
      return fault_of(status, a, w.as_b(), e);
    };
    EXPECT_EQ(outcome(0), "") << size << ", padding " << setting.padding;
    EXPECT_EQ(outcome(2), "") << size << ", padding " << setting.padding;
    if (m > 5) return;
    for (const Integer wrong :
         {Integer{-2}, static_cast<Integer>(3 * tokens), std::numeric_limits<Integer>::min()}) {
      const Integer right = std::exchange(from.back(), wrong);
      EXPECT_EQ(outcome(0), "NaN") << wrong;
      from.back() = right;
    }
    to.front() = static_cast<Integer>(m + 9);
    EXPECT_EQ(outcome(0), "NaN");
  }
};

using Indexed = OnDevice;

TEST_F(Indexed, Bf16) {
  run_case<Share::gfx950,
           GatherAndScatter<Scaled<bf16>, Scaled<bf16>, indexed_policy, std::int64_t>>();
}

TEST_F(Indexed, WithTheLibrarysKernels) {
  run_case<Share::full,
           GatherAndScatter<Scaled<fp16, Scales::rows>, Scaled<e2m1, Scales::mx>, by_default>>();
}

TEST_F(Indexed, AColumnMajorMatrixWithRowScales) {
  using X = Scaled<fp16, Scales::rows, Layout::col_major>;
  run_case<Share::gfx906, GatherAndScatter<X, Scaled<fp16>, indexed_policy>>();
}

TEST_F(Indexed, SquareBlocksOfScales) {
  using X = Scaled<e4m3, Scales::squares>;
  run_case<Share::gfx942, GatherAndScatter<X, X, indexed_policy>>();
}

TEST_F(Indexed, MxScales) {
  using X = Scaled<e4m3, Scales::mx>;
  run_case<Share::gfx908, GatherAndScatter<X, Scaled<fp16>, indexed_policy>>();
}

template <class T>
struct FarApart {
  static void run() {
    if (!backend::has_room_for(std::size_t{20} << 30)) GTEST_SKIP() << "needs 20 GiB on the device";
    constexpr Index k = 72;
    constexpr Index n = 24;
    constexpr Index rows = 5;
    constexpr Index ld = (Index{1} << 29) + 64;
    DeviceBuffer<T> x((rows - 1) * ld + k);
    DeviceBuffer<T> y((rows - 1) * ld + n);
    const std::vector<T> values = normal_values<T>(rows * k, 1);
    for (Index row = 0; row < rows; ++row)
      backend::upload(x.data() + row * ld, &values[row * k], k * sizeof(T));
    const auto w = normal<T>(k * n, 2);
    const DeviceBuffer index(std::vector<std::int64_t>{4, -1, 0, 3});
    const auto a = gathered(row_major(x.data(), rows, k, ld), index.data(), 4);
    const auto b = col_major(w.data(), k, n);
    const auto e = scattered(row_major(y.data(), rows, n, ld), index.data(), 4);
    EXPECT_EQ(fault_of(gemm<indexed_policy>(a, b, e), a, b, e), "");
  }
};

TEST_F(Indexed, RowsPast32Bits) { run_case<Share::gfx950, FarApart<bf16>>(); }

template <auto How>
struct PaddedGroups {
  static void run() {
    constexpr Size size{70, 40, 264};
    const auto [m, n, k] = size;
    const Setting setting{.count = 4};
    Scaled<fp16> x(m, k, setting);
    Scaled<fp16> w(n, k, setting.times(4));
    for (const std::vector<int>& counts :
         {std::vector{70, 0, 1, 65}, {3, 71, 0, 0}, {3, -1, 0, 0}}) {
      for (const int split_k : {1, 3}) {
        const DeviceBuffer sizes(counts);
        const auto groups = padded_groups(sizes.data(), 4);
        Matrix<fp16> e(m, n, setting);
        const std::vector<float> before = e.values();
        const Status status =
            grouped_gemm<How>(groups, x.view(), w.as_b(), e.view(), {.split_k = split_k});
        const std::vector<float> after = e.values();
        if (counts[0] == 3) {
          EXPECT_TRUE(status.ok() && are_all_nan(after));
          continue;
        }
        EXPECT_EQ(fault_of(status, groups, x.view(), w.as_b(), e.view()), "");
        for (Index i = 0; i < std::ssize(after); ++i)
          ASSERT_TRUE(i / n % m < counts[i / n / m] || after[i] == before[i]) << i;
      }
    }
  }
};

TEST_F(Indexed, PaddedGroupsLeaveTheirOtherRows) {
  run_case<Share::gfx90a, PaddedGroups<indexed_policy>>();
}

/// `sizes` and then `order`.
template <class Integer>
std::vector<int> routed(const std::vector<Integer>& ids, Index tokens, Index top_k, Index experts) {
  const DeviceBuffer given(ids);
  DeviceBuffer all(std::vector(experts + tokens * top_k + 1, -7));
  const Index ld = tokens == 0 ? top_k : std::ssize(ids) / tokens;
  EXPECT_EQ(
      route(row_major(given.data(), tokens, top_k, ld), experts, all.data(), all.data() + experts)
          .message(),
      "");
  std::vector<int> found = all.to_host();
  EXPECT_EQ(found.back(), -7);
  found.pop_back();
  return found;
}

using Route = OnDevice;

TEST_F(Route, SortsStablyAndLeavesOutOtherRanks) {
  EXPECT_THAT(routed<int>({2, 0, -1, 2, 2, 2}, 3, 2, 3), ElementsAre(1, 0, 4, 1, 0, 3, 4, 5, -1));
  EXPECT_THAT(routed<std::int64_t>({1, 99, 0, 99}, 2, 1, 2), ElementsAre(1, 1, 1, 0));
  EXPECT_THAT(routed<int>({}, 0, 2, 2), ElementsAre(0, 0));
}

TEST_F(Route, AgreesWithAStableSort) {
  std::mt19937 generator(1);
  for (const auto& [tokens, experts] :
       {std::pair{100, 512}, {backend::is_simulator() ? 3001 : 70001, 5}}) {
    std::vector<int> ids(3 * tokens);
    for (int& id : ids) id = static_cast<int>(generator() % (experts + 1)) - 1;
    std::vector<int> expected(experts);
    for (int expert = 0; expert < experts; ++expert) {
      for (int slot = 0; slot < std::ssize(ids); ++slot) {
        if (ids[slot] != expert) continue;
        ++expected[expert];
        expected.push_back(slot);
      }
    }
    expected.resize(experts + ids.size(), -1);
    EXPECT_EQ(routed(ids, tokens, 3, experts), expected);
  }
}

TEST_F(Route, MakesAllSizesWrongIfOneIdIs) {
  for (const std::int64_t wrong : {std::int64_t{-2}, std::int64_t{2}, std::int64_t{1} << 32})
    EXPECT_THAT(routed<std::int64_t>({0, wrong, 1}, 3, 1, 2), testing::Each(-1));
}

TEST_F(Route, RefusalsNameTheCause) {
  DeviceBuffer<int> all(16);
  const auto ids = row_major(all.data(), 2, 2);
  EXPECT_THAT(route(ids, 0, all.data() + 4, all.data() + 8).message(),
              HasSubstr("count 0 must be from 1"));
  EXPECT_THAT(route(ids, 4, nullptr, all.data() + 8).message(),
              HasSubstr("sizes: the pointer is null"));
  EXPECT_THAT(route(ids, 4, all.data() + 4, all.data()).message(),
              HasSubstr("order: shares elements with ids"));
}

}  // namespace
}  // namespace wavetile::test
