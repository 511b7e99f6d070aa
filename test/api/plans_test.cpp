// Every width of Hopper's narrowing kernel, and every team. The cost model gives most of them only
// to problems that are too large to check, so these tests make the plans themselves.
#include <gtest/gtest.h>

#include <random>
#include <wavetile/reference/verify.hpp>
#include <wavetile/wavetile.hpp>

#include "../kernels/operands.hpp"
#include "../support/backend.hpp"
#include "../support/device_matrix.hpp"

namespace wavetile::test {
namespace {

using detail::Team;

constexpr Team all_teams[] = {{1, 1}, {2, 1}, {1, 2}, {3, 1}, {1, 3}, {2, 2}, {4, 1}, {1, 4}};

struct Wish {
  int width;
  Team team;
  int split_k;
};

template <class Problem>
using NarrowingFor = detail::sm90::Narrowing<is_quantized(Problem::traits.b.type)>;

struct AsWished {
  static inline Wish wish{};

  template <class Problem, class Use>
  static Status pick(const Problem& problem, const detail::Device& device, int /*split_k*/,
                     Use use) {
    using Narrowing = NarrowingFor<Problem>;
    const detail::KernelFacts& facts = detail::sm90::facts_of<Narrowing>(problem, device);
    const detail::Workload load = detail::workload_of(problem, device).transposed();
    const detail::Rates rates = Narrowing::template rates_at<Problem>(wish.width);
    detail::Plan plan =
        detail::Planner({128, wish.width, 64}, wish.team, rates, load).plan(wish.split_k);
    plan.width = wish.width;
    return use(Narrowing{}, facts, plan);
  }
};

/// For groups, which have no narrowing kernel.
template <Shape Tile>
struct InWishedTeam {
  template <class Problem, class Use>
  static Status pick(const Problem& problem, const detail::Device& device, int /*split_k*/,
                     Use use) {
    using Choice = detail::Explicit<Policy{.tile = Tile}, Layout::row_major>;
    return use(Choice{}, detail::sm90::facts_of<Choice>(problem, device),
               detail::Plan{.team = AsWished::wish.team});
  }
};

class Plans : public testing::Test {
 protected:
  void SetUp() override {
    if (!backend::arch()) GTEST_SKIP() << "no GPU";
  }

  /// With padding, and random values unless it `is_result`.
  template <class T>
  DeviceMatrix matrix(Layout layout, Index rows, Index columns, Index batch,
                      bool is_result = false) {
    AnyView shape{nullptr, detail::element_type_of<T>, layout, rows, columns};
    shape.batch.count = batch;
    DeviceMatrix made(shape, {.padding = 16 - shape.line_length() % 8}, is_result);
    if (is_result) return made;
    Values values(rows, columns, 0, batch);
    for (double& value : values) value = std::normal_distribution<double>()(generator_);
    made.store(values);
    return made;
  }

  Index below(Index limit) { return static_cast<Index>(generator_() % limit); }

  /// Calls `check(m, n, k, batch)` for each width, with each team and kind of split in turn.
  template <class Check>
  void for_each_width(int step, Check check) {
    constexpr int splits[] = {1, 2, 1, 3, stream_k, 1, 9};
    for (int width = step, turn = 0; width <= detail::sm90::Narrowing<false>::most; width += step) {
      for (int round = 0; round < 3; ++round, ++turn) {
        const Wish wish{width, all_teams[turn % 8], splits[turn % 7]};
        AsWished::wish = wish;
        const Index m = 1 + below(Index{3} * width);
        const Index n = 8 * (1 + below(40));
        const Index k = 1 + below(wish.split_k == 1 ? 1200 : 700);
        // Long batches give a workgroup several tiles.
        const Index batch = turn % 11 == 0 && k < 200 ? 70 : 1 + below(2);
        SCOPED_TRACE(detail::concat("width ", width, ", turn ", turn));
        check(m, n, k, batch);
      }
    }
  }

  template <class A, class B, class E, class Op, class... Ds>
  static void expect_right(const A& a, const B& b, const E& e, Op op, const Ds&... ds) {
    const auto problem = detail::with_bands<detail::is_prepacked_view<B>, Layout::row_major>(
        detail::make_problem(detail::Reads{}, AllTiles{}, detail::as_scaled(a),
                             detail::as_scaled(detail::as_stored(b)), e, detail::as_scaled(ds)...));
    ASSERT_TRUE(NarrowingFor<decltype(problem)>::suits(problem));
    const Options options;
    ASSERT_EQ(detail::Launch{options}.go<AsWished>(problem, op, detail::Turn::first).message(), "");
    const reference::Verdict verdict = reference::verify(a, b, e, fuse(op, ds...));
    EXPECT_TRUE(verdict.ok()) << verdict.message();
  }

  template <Layout ALayout, Layout BLayout>
  void expect_plain_products(int step) {
    for_each_width(step, [&](Index m, Index n, Index k, Index batch) {
      const DeviceMatrix a = matrix<bf16>(ALayout, m, k, batch);
      const DeviceMatrix b = matrix<bf16>(BLayout, k, n, batch);
      const DeviceMatrix e = matrix<bf16>(Layout::row_major, m, n, batch, true);
      expect_right(matrix_of<const bf16, ALayout>(a.view()),
                   matrix_of<const bf16, BLayout>(b.view()),
                   matrix_of<bf16, Layout::row_major>(e.view()), MultiDAdd{});
      EXPECT_TRUE(e.is_padding_intact());
    });
  }

  /// With a full D, a bias and amax, which must see no column of a neighbouring tile.
  template <Layout ALayout, Layout BLayout>
  void expect_fused_products(int step) {
    DeviceBuffer<float> amax(1);
    for_each_width(step, [&](Index m, Index n, Index k, Index batch) {
      const DeviceMatrix a = matrix<fp16>(ALayout, m, k, batch);
      const DeviceMatrix b = matrix<fp16>(BLayout, k, n, batch);
      const DeviceMatrix d = matrix<fp16>(Layout::row_major, m, n, batch);
      const DeviceMatrix bias = matrix<float>(Layout::row_major, 1, n, 1);
      const DeviceMatrix e = matrix<fp16>(Layout::row_major, m, n, batch, true);
      expect_right(
          matrix_of<const fp16, ALayout>(a.view()), matrix_of<const fp16, BLayout>(b.view()),
          output(matrix_of<fp16, Layout::row_major>(e.view()), {.amax = amax.data()}), Relu{},
          matrix_of<const fp16, Layout::row_major>(d.view()), per_column<float>(bias.view().data));
      EXPECT_TRUE(e.is_padding_intact());
    });
  }

  /// With sums, which must see no row past the last, and a second matrix.
  void expect_several_outputs() {
    for_each_width(24, [&](Index m, Index n, Index k, Index batch) {
      constexpr Layout rows = Layout::row_major;
      const DeviceMatrix a = matrix<bf16>(rows, m, k, batch);
      const DeviceMatrix b = matrix<bf16>(Layout::col_major, k, n, batch);
      const DeviceMatrix bias = matrix<float>(rows, 1, n, 1);
      const DeviceMatrix y = matrix<bf16>(rows, m, n, batch, true);
      const DeviceMatrix z = matrix<fp16>(rows, m, n, batch, true);
      const DeviceMatrix sums = matrix<float>(rows, 1, n, batch, true);
      const auto line = matrix_of<float, rows>(sums.view());
      expect_right(matrix_of<const bf16, rows>(a.view()),
                   matrix_of<const bf16, Layout::col_major>(b.view()),
                   outputs(matrix_of<bf16, rows>(y.view()), matrix_of<fp16, rows>(z.view()),
                           batched(column_sums(line.data), batch, line.batch.stride)),
                   Relu{}, per_column<float>(bias.view().data));
      EXPECT_TRUE(y.is_padding_intact() && z.is_padding_intact() && sums.is_padding_intact());
    });
  }

  /// Widening must keep out of the registers that the step before still reads.
  template <bool Prepacks>
  void expect_widened_weights() {
    for_each_width(8, [&](Index m, Index n, Index k, Index batch) {
      constexpr Layout columns = Layout::col_major;
      k = detail::round_up(k, 32);
      const DeviceMatrix a = matrix<bf16>(Layout::row_major, m, k, batch);
      const DeviceMatrix scales = matrix<bf16>(columns, k / 32, n, batch);
      std::vector<std::uint8_t> pairs(batch * n * k / 2);
      for (std::uint8_t& pair : pairs) pair = static_cast<std::uint8_t>(generator_());
      const DeviceBuffer codes(pairs);
      const auto q =
          batched(col_major<int4>(static_cast<const void*>(codes.data()), k, n), batch, n * k);
      const auto w = group_scaled<32>(q, matrix_of<const bf16, columns>(scales.view()));
      const auto expect_right_with = [&](const auto& b) {
        const DeviceMatrix e = matrix<bf16>(Layout::row_major, m, n, batch, true);
        expect_right(matrix_of<const bf16, Layout::row_major>(a.view()), b,
                     matrix_of<bf16, Layout::row_major>(e.view()), MultiDAdd{});
        EXPECT_TRUE(e.is_padding_intact());
      };
      if constexpr (Prepacks) {
        expect_right_with(prepack(w));
      } else {
        expect_right_with(w);
      }
    });
  }

  /// Some workgroups of a team are left without a tile, and some teams take several groups.
  template <detail::Axis Axis, Shape Tile>
  void expect_groups_in_teams(std::initializer_list<Team> teams) {
    constexpr bool cuts_k = Axis == detail::Axis::k;
    constexpr Layout rows = Layout::row_major;
    constexpr Layout a_layout = cuts_k ? Layout::col_major : rows;
    for (int turn = 0; turn < 12; ++turn) {
      AsWished::wish.team = teams.begin()[turn % teams.size()];
      std::vector<std::int32_t> sizes(turn < 8 ? 5 : 90);
      Index extent = 0;
      for (std::int32_t& size : sizes) {
        size = static_cast<std::int32_t>(below(4) == 0 ? 0 : below(turn < 8 ? 400 : 40));
        extent += size;
      }
      const auto count = static_cast<Index>(sizes.size());
      const auto along = [&](detail::Axis axis) {
        return axis == Axis ? extent : 8 + 8 * below(turn < 8 ? 70 : 20);
      };
      const Index m = along(detail::Axis::m);
      const Index n = along(detail::Axis::n);
      const Index k = along(detail::Axis::k);
      const DeviceMatrix a = matrix<bf16>(a_layout, m, k, Axis == detail::Axis::n ? count : 1);
      const DeviceMatrix b = matrix<bf16>(rows, k, n, Axis == detail::Axis::m ? count : 1);
      const DeviceMatrix e = matrix<bf16>(rows, m, n, cuts_k ? count : 1, true);
      const auto left = matrix_of<const bf16, a_layout>(a.view());
      const auto right = matrix_of<const bf16, rows>(b.view());
      const auto result = matrix_of<bf16, rows>(e.view());
      const DeviceBuffer on_device(sizes);
      const Groups<Axis> groups{row_groups(on_device.data(), count).sizes};
      const auto problem = detail::problem_for(groups, left, right, result, MultiDAdd{});
      const Options options;
      const detail::Launch launch{options};
      ASSERT_EQ(launch.go<InWishedTeam<Tile>>(problem, MultiDAdd{}, detail::Turn::first).message(),
                "");
      const reference::Verdict verdict = reference::verify(groups, left, right, result);
      EXPECT_TRUE(verdict.ok()) << "turn " << turn << ": " << verdict.message();
      EXPECT_TRUE(e.is_padding_intact());
    }
  }

 private:
  std::mt19937 generator_;
};

constexpr Layout by_rows = Layout::row_major;
constexpr Layout by_columns = Layout::col_major;

TEST_F(Plans, OfEveryWidth) {
  expect_fused_products<by_rows, by_columns>(8);
  expect_plain_products<by_columns, by_rows>(16);
#if WAVETILE_FULL_TESTS
  expect_plain_products<by_columns, by_columns>(16);
  expect_fused_products<by_rows, by_rows>(8);
#endif
}

TEST_F(Plans, WithWidenedWeights) {
  expect_widened_weights<true>();
#if WAVETILE_FULL_TESTS
  expect_widened_weights<false>();
#endif
}

TEST_F(Plans, WithSeveralOutputs) { expect_several_outputs(); }

TEST_F(Plans, OfGroupsInTeams) {
  expect_groups_in_teams<detail::Axis::k, Shape{128, 256, 64}>({{2, 1}, {1, 2}, {2, 2}});
#if WAVETILE_FULL_TESTS
  expect_groups_in_teams<detail::Axis::m, Shape{128, 256, 64}>({{1, 2}});
  expect_groups_in_teams<detail::Axis::m, Shape{128, 128, 64}>({{1, 2}});
  expect_groups_in_teams<detail::Axis::n, Shape{64, 128, 64}>({{2, 1}});
#endif
}

TEST_F(Plans, TheLibraryFitsItsTilesToTheTokens) {
  const auto tile_for = [](Index offset) {
    const bf16* const none = nullptr;
    return kernel_info(row_major(none, 257, 3584, 3584 + offset), col_major(none, 3584, 4608),
                       row_major<bf16>(nullptr, 257, 4608))
        .policy.tile;
  };
  EXPECT_EQ(tile_for(0).m, 88);
  // That kernel needs aligned operands.
  EXPECT_EQ(tile_for(1).m % 64, 0);
}

}  // namespace
}  // namespace wavetile::test
