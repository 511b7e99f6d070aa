// Batches that one stride cannot describe, lists of problems, and depth groups with scales.
#include <deque>

#include "matrices.hpp"

namespace wavetile::test {
namespace {

using testing::HasSubstr;

constexpr Policy small_tile{.tile = {64, 64}};

/// The matrices of a batch in another order. Those of `padding` 3 lie at odd addresses in turn.
class Shuffled {
 public:
  template <class View>
  auto operator()(View view) {
    if constexpr (detail::is_scaled_view<View>) {
      const auto values = (*this)(view.values);
      if constexpr (View::has_factors) {
        return scaled(values, (*this)(view.factors));
      } else if constexpr (decltype(view.blocks)::has_zeros) {
        return group_scaled<decltype(view.blocks)::size>(values, (*this)(view.blocks.view),
                                                         (*this)(view.blocks.zeros));
      } else if constexpr (decltype(view.blocks)::is_mx) {
        return mx(values, (*this)(view.blocks.view));
      } else {
        using Grid = decltype(view.blocks);
        return block_scaled<Grid::rows, Grid::columns>(values, (*this)(view.blocks.view));
      }
    } else {
      const Index count = view.batch.count;
      std::vector<void*> addresses(count);
      for (Index i = 0; i < count; ++i)
        addresses[i] = view.data + (count - 1 - i) * view.batch.stride;
      arrays_.emplace_back(addresses);
      view.data = nullptr;
      return pointer_batch(view, arrays_.back().data(), count);
    }
  }

 private:
  std::vector<DeviceBuffer<void*>> arrays_;
};

/// With all shuffled alike, the results are those of the strided batch.
template <auto How, class A, class B, class Es>
struct ByPointers {
  static void run() {
    for (const Size size : with_large({{67, 130, 288}, {1, 64, 32}, {0, 8, 8}, {5, 8, 0}})) {
      for (const Setting& setting : settings) check(size, setting.times(size.m < 200 ? 3 : 2));
    }
  }

  static void check(Size size, const Setting& setting) {
    const auto [m, n, k] = size;
    A x(m, k, setting);
    B w(n, k, setting.with(setting.fill));
    Vectors<float> bias(n, setting);
    Matrix<bf16> residual(m, n, setting.times(1));
    for (const int split_k : {0, 2}) {
      Es y(m, n, setting.with(Fill::poison));
      DeviceBuffer<float> amax(1);
      Shuffled shuffled;
      const auto a = shuffled(x.view());
      const auto b = transposed(shuffled(w.view()));
      const auto e = output(shuffled(y.view()), {.amax = amax.data()});
      const auto fusion = fuse(Relu{}, shuffled(bias.by_column()), residual.view());
      DeviceBuffer<char> room(workspace_size<How>(a, b, e, fusion, {.split_k = split_k}));
      const Status status =
          gemm<How>(a, b, e, fusion, {.split_k = split_k, .workspace = {room.data(), room.size()}});
      EXPECT_EQ(fault_of(status, a, b, e, fusion), "") << size;
      EXPECT_EQ(fault_of(status, x.view(), w.as_b(), y.view(),
                         fuse(Relu{}, bias.by_column(), residual.view())),
                "")
          << size;
      EXPECT_TRUE(y.is_padding_intact());
    }
  }
};

using Batches = OnDevice;

TEST_F(Batches, ByPointers) {
  run_case<Share::gfx906, ByPointers<small_tile, Scaled<fp16>, Scaled<fp16>, Scaled<fp16>>>();
}

TEST_F(Batches, ByPointersWithTheLibrarysKernelsAndAColumnMajorE) {
  run_case<Share::full, ByPointers<by_default, Scaled<bf16, Scales::none, Layout::col_major>,
                                   Scaled<bf16>, Scaled<float, Scales::none, Layout::col_major>>>();
}

TEST_F(Batches, ByPointersWithTheirScales) {
  run_case<Share::gfx942,
           ByPointers<Policy{.tile = {64, 128}}, Scaled<e4m3, Scales::rows>,
                      Scaled<e4m3, Scales::squares>, Scaled<e4m3, Scales::blocks>>>();
}

TEST_F(Batches, ByPointersToPackedElements) {
  run_case<Share::full, ByPointers<small_tile, Scaled<e4m3, Scales::mx>, Scaled<e2m1, Scales::mx>,
                                   Scaled<e2m3, Scales::mx>>>();
}

TEST_F(Batches, ByPointersToGroupsAndTheirZeros) {
  run_case<Share::full,
           ByPointers<small_tile, Scaled<bf16>, Grouped<uint4, 32, bf16, uint4>, Scaled<bf16>>>();
}

template <class T>
struct InPlaceByPointers {
  static void run() {
    const Setting setting = settings[1].times(4);
    Matrix<T> x(33, 40, setting);
    Matrix<T> w(40, 70, setting.times(1));
    Matrix<T> c(33, 70, setting.with(Fill::normal));
    Shuffled shuffled;  // NOLINT(misc-const-correctness): it keeps the arrays
    const auto a = shuffled(x.view());
    const auto b = shuffled(w.view());
    const auto e = shuffled(c.view());
    const auto fusion = fuse(Linear{2, -1}, e);
    const reference::Expectation expectation(a, b, e, fusion);
    ASSERT_EQ(gemm<small_tile>(a, b, e, fusion).message(), "");
    EXPECT_TRUE(expectation.check(e).ok()) << expectation.check(e).message();

    const auto refusal = [&](const auto& own_a, const auto& own_e) {
      return gemm<small_tile>(own_a, b, own_e, fusion).message();
    };
    const auto with = [](auto batch, const void* const* pointers, Index count) {
      return pointer_batch(batch.view, pointers, count);
    };
    EXPECT_THAT(refusal(with(a, nullptr, 4), e), HasSubstr("A: the pointer is null"));
    EXPECT_THAT(refusal(with(a, a.view.batch.pointers, 3), e),
                HasSubstr("A: batch count 3 must be 4"));
    EXPECT_THAT(refusal(with(a, e.view.batch.pointers, 4), e),
                HasSubstr("E: shares elements with A"));
  }
};

TEST_F(Batches, ByPointersUpdateInPlaceAndNameMistakes) {
  run_case<Share::gfx908, InPlaceByPointers<fp16>>();
}

/// Queries and keys are sequences x tokens x heads x d, and each sequence has one key for all
/// heads.
template <class T>
struct HeadsOfSequences {
  static constexpr Index tokens = 37;
  static constexpr Index d = 24;

  static void run() {
    for (const auto& [sequences, heads] : {std::pair<Index, Index>{2, 3}, {4, 2}, {1, 3}})
      check(sequences, heads);
  }

  static void check(Index sequences, Index heads) {
    Matrix<T> queries(sequences * tokens, heads * d, {});
    Matrix<T> keys(sequences * tokens, d, {.seed = 2});
    auto scores = poisoned<T>(sequences * heads * tokens, tokens);
    DeviceBuffer<float> amax(1);
    const auto twice = [&](const auto& view, Index by_head, Index by_sequence) {
      return batched(batched(view, heads, by_head), sequences, by_sequence);
    };
    const auto q =
        twice(row_major(queries.view().data, tokens, d, heads * d), d, tokens * heads * d);
    const auto kt = twice(col_major(keys.view().data, d, tokens), 0, tokens * d);
    const auto one = row_major(scores.view().data, tokens, tokens);
    const auto s = twice(one, tokens * tokens, heads * tokens * tokens);
    const auto run = [&](const auto& b, const auto& e) {
      return gemm<small_tile>(q, b, output(e, {.amax = amax.data()}));
    };
    EXPECT_EQ(fault_of(run(kt, s), q, kt, output(s, {.amax = amax.data()})), "");
    for (Index i = 0; i < sequences * heads; ++i) {
      const Index first_token = i / heads * tokens;
      const auto own_q =
          row_major(q.data + first_token * heads * d + i % heads * d, tokens, d, heads * d);
      const auto own_s = row_major(one.data + i * tokens * tokens, tokens, tokens);
      EXPECT_EQ(fault_of({}, own_q, col_major(kt.data + first_token * d, d, tokens), own_s), "");
    }
    if (sequences == 1) return;

    const auto before = scores.codes();
    EXPECT_THAT(run(kt, twice(one, tokens * tokens, tokens * tokens)).message(),
                HasSubstr("E: one of its matrices shares elements"));
    EXPECT_THAT(run(batched(col_major(kt.data, d, tokens), heads, 0), s).message(),
                HasSubstr("B: its batch must be"));
    EXPECT_THAT(run(batched(kt, 2, 1), s).message(), HasSubstr("at most two levels"));
    EXPECT_EQ(scores.codes(), before);
  }
};

TEST_F(Batches, OfTwoLevels) { run_case<Share::gfx90a, HeadsOfSequences<fp16>>(); }

template <auto How, class A, class B, class Es>
struct OfManySizes {
  struct Member {
    A x;
    B w;
    Es y;
    Vectors<float> bias;

    Member(Size size, const Setting& setting)
        : x(size.m, size.k, setting),
          w(size.n, size.k, setting.times(1)),
          y(size.m, size.n, setting.with(Fill::poison)),
          bias(size.n, setting) {}

    auto arguments(float alpha) {
      return listed(x.view(), w.as_b(), y.view(), fuse(Linear{alpha, 1}, bias.by_column()));
    }
  };

  static void run() {
    for (const Setting& setting : settings) check(setting);
  }

  static void check(const Setting& setting) {
    std::vector<Size> sizes = with_large({{70, 136, 96}, {0, 8, 8}, {1, 8, 288}, {130, 64, 0}});
    // More than one upload holds.
    for (Index i = 1; i < 20; ++i) sizes.push_back({i, 8 * (i % 3 + 1), 32});
    std::deque<Member> members;
    std::vector<decltype(members[0].arguments(1))> list;
    for (const Size size : sizes) {
      members.emplace_back(size, setting.times(size.m == 70 ? 2 : 1));
      list.push_back(members.back().arguments(static_cast<float>(list.size() + 1)));
    }
    DeviceBuffer<char> room(workspace_size<How>(list));
    const Status status = gemm_list<How>(list, {.workspace = {room.data(), room.size()}});
    for (const auto& [a, b, e, fusion] : list) EXPECT_EQ(fault_of(status, a, b, e, fusion), "");
    for (const Member& member : members) EXPECT_TRUE(member.y.is_padding_intact());

    EXPECT_THAT(gemm_list<How>(list, {.workspace = {room.data(), 8}}).message(),
                HasSubstr("workspace: its 8 bytes"));
    list.push_back(list[2]);
    EXPECT_THAT(gemm_list<How>(list).message(), HasSubstr("E: shares elements with E of problem"));
    list[3].b = list[0].b;
    EXPECT_THAT(gemm_list<How>(list).message(), HasSubstr("problem 3: B: its 96 rows"));
    list.clear();
    EXPECT_TRUE(gemm_list<How>(list).ok());
  }
};

using Lists = OnDevice;

TEST_F(Lists, OfManySizes) {
  run_case<Share::gfx950, OfManySizes<small_tile, Scaled<bf16>, Scaled<bf16>, Scaled<bf16>>>();
}

TEST_F(Lists, WithTheLibrarysKernelsAndAColumnMajorE) {
  run_case<Share::full,
           OfManySizes<by_default, Scaled<fp16>, Scaled<fp16, Scales::none, Layout::col_major>,
                       Scaled<float, Scales::none, Layout::col_major>>>();
}

TEST_F(Lists, WithMxWeights) {
  run_case<Share::full,
           OfManySizes<by_default, Scaled<bf16>, Scaled<e2m1, Scales::mx>, Scaled<bf16>>>();
}

/// The gradients of experts' weights, from the transposes of their inputs and of their results'.
template <auto How, class A, class B, int Unit>
struct ScaledDepthGroups {
  static void run() {
    const Index m = backend::is_simulator() ? 70 : 700;
    const Index n = backend::is_simulator() ? 136 : 1104;
    for (const Setting& setting : settings) {
      const std::vector<int> sizes{3 * Unit, 0, Unit, Unit + 16, 0};
      const Index k = std::reduce(sizes.begin(), sizes.end());
      A x(m, k, setting);
      B dy(n, k, setting.times(1));
      Vectors<float> by_group(m, setting.times(5).with(Fill::positive));
      const auto a = scaled(x.view(), by_group.by_row());
      const auto run = [&](const std::vector<int>& own, int split_k, bool is_right) {
        auto dw = poisoned<float>(m, n, setting.times(5));
        if (!is_right) dw = Matrix<float>(m, n, setting.times(5));
        const DeviceBuffer on_device(own);
        const auto groups = depth_groups(on_device.data(), 5);
        const Status status =
            grouped_gemm<How>(groups, a, dy.as_b(), dw.view(), {.split_k = split_k});
        EXPECT_EQ(is_right ? fault_of(status, groups, a, dy.as_b(), dw.view()) : status.message(),
                  "");
        EXPECT_TRUE(dw.is_padding_intact() && (is_right || are_all_nan(dw.values())));
      };
      run(sizes, 0, true);
      run({Unit, Unit, 0, 2 * Unit, 0}, 2, true);
      run({3 * Unit, 16, Unit, Unit, 0}, 0, Unit == 1);
      run({Unit, 0, 0, 16, 0}, 0, Unit == 1);
    }
  }
};

using DepthGroups = OnDevice;

TEST_F(DepthGroups, WithRowScalesForEach) {
  run_case<Share::full, ScaledDepthGroups<by_default, Scaled<e4m3>,
                                          Scaled<e5m2, Scales::none, Layout::col_major>, 1>>();
}

TEST_F(DepthGroups, WithBlockScales) {
  run_case<Share::gfx942, ScaledDepthGroups<Policy{.tile = {64, 128}}, Scaled<e4m3, Scales::blocks>,
                                            Scaled<e4m3, Scales::blocks>, 128>>();
}

TEST_F(DepthGroups, WithBlockScalesAlongTheTokens) {
  run_case<Share::full,
           ScaledDepthGroups<by_default, Scaled<e4m3, Scales::blocks, Layout::col_major>,
                             Scaled<e4m3, Scales::squares, Layout::col_major>, 128>>();
}

TEST_F(DepthGroups, WithMxScales) {
  run_case<Share::gfx950,
           ScaledDepthGroups<Policy{.tile = {64, 128}}, Scaled<e4m3, Scales::mx, Layout::col_major>,
                             Scaled<e2m1, Scales::mx>, 32>>();
}

TEST_F(DepthGroups, WithMxScalesAndTheLibrarysKernels) {
  run_case<Share::full,
           ScaledDepthGroups<by_default, Scaled<e2m3, Scales::mx>, Scaled<bf16>, 32>>();
}

}  // namespace
}  // namespace wavetile::test
