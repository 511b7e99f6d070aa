// Whole layers of experts, in each family of types and on the routings that break such layers.
#include "matrices.hpp"

namespace wavetile::test {
namespace {

using testing::HasSubstr;

struct LayerSize {
  Index tokens;
  Index top_k;
  Index experts;
  Index k;
  Index n;
};

enum class Routing : std::uint8_t { uneven, one_expert, other_ranks };

/// Uneven ones leave the last expert without tokens, and give some tokens an expert twice.
[[maybe_unused]] std::vector<int> ids_for(const LayerSize& size, Routing routing,
                                          unsigned seed = 1) {
  std::mt19937 generator(seed);
  std::vector<int> ids(size.tokens * size.top_k, routing == Routing::one_expert ? 1 : -1);
  for (int& id : ids) {
    if (routing != Routing::uneven || generator() % 8 == 0) continue;
    id = static_cast<int>(std::min(generator() % size.experts, generator() % (size.experts - 1)));
  }
  return ids;
}

/// With biases and a clamp as gpt-oss has them, and a residual.
template <class X, class W, class Y, class Hidden = ScaleRule>
class Layer {
 public:
  LayerSize size;
  X x;
  W up;
  W down;
  Vectors<float> up_bias;
  Vectors<bf16> down_bias;
  Vectors<float> calibrated;
  Matrix<float> weights;
  Matrix<Y> residual;
  Matrix<Y> y;
  DeviceBuffer<int> ids;
  Gate gate = Gate::halves;
  ScaleRule rule = ScaleRule::automatic;

  Layer(const LayerSize& given, const Setting& setting)
      : size(given),
        x(size.tokens, size.k, setting),
        up(2 * size.n, size.k, setting.times(size.experts)),
        down(size.k, size.n, setting.times(size.experts).with(setting.fill)),
        up_bias(2 * size.n, setting.times(size.experts)),
        down_bias(size.k, setting.times(size.experts)),
        calibrated(1, setting.times(size.experts).with(Fill::positive)),
        weights(size.tokens, size.top_k, setting.with(Fill::positive)),
        residual(size.tokens, size.k, setting.times(1)),
        y(poisoned<Y>(size.tokens, size.k, setting)),
        ids(ids_for(size, Routing::uneven)) {}

  /// Returns `use(all arguments but the options and the last)`.
  template <class Use>
  auto with_arguments(Use use) {
    return use(x.view(), row_major(ids.data(), size.tokens, size.top_k), weights.view(),
               gated(up.as_b(), gate), down.as_b(), plus(y.view(), residual.view()),
               fuse(SwiGlu{1.702F, 7, 1}, gated(up_bias.by_column(), gate)),
               fuse(Add{}, down_bias.by_column()));
  }

  Status run(const Options& options = {}) {
    return with_arguments([&](const auto&... all) { return moe(all..., options, hidden()); });
  }

  std::string fault(const Options& options = {}) {
    const Status status = run(options);
    if (!y.is_padding_intact()) return "padding";
    return with_arguments([&](const auto&... all) { return fault_of(status, all..., hidden()); });
  }

  auto hidden() {
    if constexpr (std::is_same_v<Hidden, ScaleRule>) {
      return rule;
    } else {
      return calibrated.as(scalar(calibrated.data()));
    }
  }
};

template <class... Types>
struct AnyRouting {
  static void run() {
    std::vector<LayerSize> sizes{{21, 3, 4, 160, 192}, {1, 2, 3, 72, 64}};
    if (!backend::is_simulator()) {
      sizes.insert(sizes.end(),
                   {{1500, 4, 6, 256, 320}, {200, 8, 64, 384, 128}, {2, 2, 4, 2048, 1024}});
    }
    for (const LayerSize& size : sizes) {
      Layer<Types...> layer(size, {.padding = size.tokens == 1 ? 3 : 0});
      backend::take_launch_count();
      EXPECT_EQ(layer.fault({.split_k = 1}), "") << size.tokens;
      EXPECT_EQ(backend::take_launch_count(), backend::is_simulator() ? 4U : 0U);
      layer.gate = Gate::interleaved;
      layer.rule = ScaleRule::round_up;
      layer.ids = DeviceBuffer(ids_for(size, Routing::one_expert));
      EXPECT_EQ(layer.fault({.split_k = size.tokens == 21 ? 2 : 0}), "") << size.tokens;
    }
  }
};

using Moe = OnDevice;

TEST_F(Moe, Bf16) { run_case<Share::gfx90a, AnyRouting<Scaled<bf16>, Scaled<bf16>, bf16>>(); }

TEST_F(Moe, Fp16WithRowMajorWeights) {
  using W = Scaled<fp16, Scales::none, Layout::col_major>;
  run_case<Share::full, AnyRouting<Scaled<fp16>, W, float>>();
}

TEST_F(Moe, Fp8WithBlockScales) {
  using X = Scaled<e4m3, Scales::blocks>;
  run_case<Share::gfx908, AnyRouting<X, Scaled<e4m3, Scales::squares>, bf16>>();
}

TEST_F(Moe, Fp8WithRowScales) {
  using X = Scaled<e4m3, Scales::rows>;
  run_case<Share::full, AnyRouting<X, X, bf16>>();
}

TEST_F(Moe, Fp8WithCalibratedScales) {
  using X = Scaled<e4m3, Scales::one>;
  run_case<Share::full, AnyRouting<X, X, fp16, float>>();
}

TEST_F(Moe, MxFp4Weights) {
  run_case<Share::full, AnyRouting<Scaled<bf16>, Scaled<e2m1, Scales::mx>, bf16>>();
}

TEST_F(Moe, Int8WithRowScales) {
  using X = Scaled<int8, Scales::rows>;
  run_case<Share::full, AnyRouting<X, X, bf16>>();
}

/// Prepacked, and each token's result is the same alone as among the others.
template <class W>
struct QuantizedExperts {
  static void run() {
    Layer<Scaled<bf16>, W, bf16> layer({backend::is_simulator() ? 40 : 900, 2, 3, 160, 192}, {});
    const auto up = prepack(gated(layer.up.as_b(), Gate::interleaved));
    const auto down = prepack(layer.down.as_b());
    const auto first_rows = [&](Index count) {
      const auto cut = [&](auto view) {
        view.rows = count;
        return view;
      };
      const auto x = cut(layer.x.view());
      const auto ids = row_major(layer.ids.data(), count, 2);
      const auto weights = cut(layer.weights.view());
      auto y = poisoned<bf16>(count, layer.size.k);
      const Status status =
          moe(x, ids, weights, up, down, y.view(), fuse(SwiGlu{}), {.batch_invariant = true});
      EXPECT_EQ(fault_of(status, x, ids, weights, gated(layer.up.as_b(), Gate::interleaved), down,
                         y.view(), fuse(SwiGlu{})),
                "");
      return y.values();
    };
    const std::vector<float> all = first_rows(layer.size.tokens);
    for (const Index count : {Index{1}, layer.size.tokens / 11}) {
      const std::vector<float> some = first_rows(count);
      EXPECT_TRUE(std::equal(some.begin(), some.end(), all.begin())) << count;
    }
  }
};

TEST_F(Moe, PrepackedInt4IsBatchInvariant) {
  run_case<Share::full, QuantizedExperts<Grouped<uint4, 32, bf16, uint4>>>();
}

TEST_F(Moe, MxOnBothSides) {
  run_case<Share::gfx950, AnyRouting<Scaled<e4m3, Scales::mx>, Scaled<e2m1, Scales::mx>, bf16>>();
}

/// These share their kernels with Moe.Bf16.
template <class T>
struct EdgeCases {
  using Own = Layer<Scaled<T>, Scaled<T>, T>;

  static void run() {
    has_many_experts_or_none_of_its_own();
    repeats_bit_for_bit();
    is_loud_about_a_wrong_id();
    refuses_by_name();
    if (!backend::is_simulator()) follows_the_ids_in_a_graph();
  }

  static void has_many_experts_or_none_of_its_own() {
    Own layer({30, 2, 512, 16, 8}, {});
    EXPECT_EQ(layer.fault(), "");
    layer.ids = DeviceBuffer(ids_for(layer.size, Routing::other_ranks));
    ASSERT_TRUE(layer.run().ok());
    EXPECT_EQ(layer.y.values(), layer.residual.values());
    EXPECT_EQ(Own({0, 2, 3, 16, 8}, {}).fault(), "");
    EXPECT_EQ(Own({3, 0, 3, 16, 8}, {}).fault(), "");
  }

  static void repeats_bit_for_bit() {
    Own layer({40, 4, 5, 64, 48}, {});
    ASSERT_EQ(layer.fault(), "");
    const auto first = layer.y.codes();
    DeviceBuffer room(std::vector<signed char>(
        layer.with_arguments([](const auto&... all) { return workspace_size(all...); }) + 1, -1));
    backend::simulate({.shuffle_seed = 3});
    EXPECT_TRUE(layer.run({.workspace = {room.data() + 1, room.size() - 1}}).ok());
    backend::simulate({});
    EXPECT_EQ(layer.y.codes(), first);
    EXPECT_EQ(layer.run({.workspace = {room.data(), room.size() - 2}}).code(),
              StatusCode::workspace_too_small);
    // `verify` must see a weight that the call did not have.
    layer.weights = Matrix<float>(40, 4, {Fill::positive, 0, 1, 77});
    EXPECT_FALSE(
        layer.with_arguments([](const auto&... all) { return reference::verify(all...); }).ok());
  }

  static void is_loud_about_a_wrong_id() {
    for (const int wrong : {-2, 3}) {
      Own layer({2, 2, 3, 16, 8}, {});
      ASSERT_TRUE(layer.run().ok());
      layer.ids = DeviceBuffer(std::vector{0, 1, 2, wrong});
      EXPECT_THAT(layer.fault(), HasSubstr("ids: (1, 1) is"));
      EXPECT_TRUE(are_all_nan(layer.y.values()));
    }
  }

  static void refuses_by_name() {
    const auto refusal = [](auto spoil) {
      Own layer({2, 2, 3, 16, 8}, {});
      spoil(layer);
      backend::take_launch_count();
      const Status status = layer.run();
      EXPECT_EQ(backend::take_launch_count(), 0U);
      return status.message();
    };
    EXPECT_THAT(refusal([](Own& own) { own.x = Scaled<T>(3, 16, {}); }),
                HasSubstr("x: extents 3 x 16 must be 2 x 16"));
    EXPECT_THAT(refusal([](Own& own) { own.down = Scaled<T>(16, 8, Setting().times(2)); }),
                HasSubstr("down: batch count 2 must be 3"));
    EXPECT_THAT(refusal([](Own& own) { own.down = Scaled<T>(16, 9, Setting().times(3)); }),
                HasSubstr("down: extents 9 x 16 must be 8 x 16"));
    EXPECT_THAT(refusal([](Own& own) { own.down_bias = Vectors<bf16>(16, Setting().times(2)); }),
                HasSubstr("down's D0: batch count 2 must be 3"));
    EXPECT_THAT(refusal([](Own& own) { own.ids = {}; }), HasSubstr("ids: the pointer is null"));
  }

  static void follows_the_ids_in_a_graph() {
    Own layer({300, 2, 6, 128, 64}, {});
    const auto stream = backend::create_stream();
    const auto graph = backend::capture(stream.get(), [&] {
      EXPECT_EQ(layer.run({.stream = static_cast<Stream>(stream.get())}).message(), "");
    });
    for (const Routing routing : {Routing::one_expert, Routing::uneven, Routing::other_ranks}) {
      const std::vector<int> ids = ids_for(layer.size, routing, 2);
      backend::upload(layer.ids.data(), ids.data(), ids.size() * sizeof(int));
      const Status status = backend::replay(graph.get(), stream.get());
      EXPECT_EQ(layer.with_arguments([&](const auto&... all) { return fault_of(status, all...); }),
                "");
    }
  }
};

template <class T>
struct FarExperts {
  static void run() {
    if (!backend::has_room_for(std::size_t{10} << 30)) GTEST_SKIP() << "needs 10 GiB on the device";
    constexpr Index stride = (Index{1} << 30) + 64;
    Layer<Scaled<T>, Scaled<T>, T> layer({9, 2, 3, 16, 8}, {});
    layer.ids = DeviceBuffer(std::vector<int>(18, 2));
    auto up = layer.up.as_b();
    const std::vector<T> values = normal_values<T>(up.batch.stride, 1);
    DeviceBuffer<T> far(2 * stride + values.size());
    for (Index expert = 0; expert < 3; ++expert)
      backend::upload(far.data() + expert * stride, values.data(), values.size() * sizeof(T));
    up.data = far.data();
    up.batch.stride = stride;
    layer.with_arguments([&](const auto& x, const auto& ids, const auto& weights,
                             const auto& /*up*/, const auto&... rest) {
      const auto both = gated(up, layer.gate);
      EXPECT_EQ(fault_of(moe(x, ids, weights, both, rest...), x, ids, weights, both, rest...), "");
    });
  }
};

TEST_F(Moe, ExpertsPast32Bits) { run_case<Share::gfx90a, FarExperts<bf16>>(); }

TEST_F(Moe, EdgeCases) { run_case<Share::gfx90a, EdgeCases<bf16>>(); }

}  // namespace
}  // namespace wavetile::test
