// A refused call names the operand, the value and the rule, and leaves E untouched.
#include <gmock/gmock.h>

#include <functional>
#include <vector>

#include "../support/trial.hpp"

namespace wavetile::test {
namespace {

using detail::concat;

class Refusal : public EachKernel {
 protected:
  static void expect_refusal(StatusCode code, const std::string& message,
                             const std::function<void(Call&)>& spoil,
                             const Scenario& scenario = whole_tiles) {
    Trial trial(kernel(), scenario);
    const auto before = trial.e.bytes();
    spoil(trial.call);
    const Status status = trial.run();
    EXPECT_EQ(status.code(), code) << status.message();
    EXPECT_THAT(status.message(), testing::StartsWith(message));
    EXPECT_TRUE(trial.e.bytes() == before);
    if (trial.amax.matrix) {
      EXPECT_EQ(trial.amax.matrix->load()(0, 0), trial.amax.values(0, 0));
    }
  }

  static const std::byte* bytes_of(const AnyView& view) {
    return static_cast<const std::byte*>(view.data);
  }

  static constexpr Scenario whole_tiles{128, 128, 128};
};

TEST_P(Refusal, ExtentsThatDisagree) {
  expect_refusal(StatusCode::invalid_extent, "B: its 127 rows must equal the 128 columns of A",
                 [](Call& call) { call.b.rows = 127; });
  expect_refusal(StatusCode::invalid_extent,
                 "E: extents 100 x 128 must equal those of A B, 128 x 128",
                 [](Call& call) { call.e.rows = 100; });
  expect_refusal(StatusCode::invalid_extent,
                 "E: extents 128 x 128 must equal those of A B, 128 x 5",
                 [](Call& call) { call.b.columns = 5; });
}

TEST_P(Refusal, NegativeExtents) {
  expect_refusal(StatusCode::invalid_extent, "A: extents 128 x -1 must not be negative",
                 [](Call& call) { call.a.columns = call.b.rows = -1; });
  expect_refusal(StatusCode::invalid_extent, "B: extents 128 x -7 must not be negative",
                 [](Call& call) { call.b.columns = call.e.columns = -7; });
}

TEST_P(Refusal, BadMemory) {
  for (const auto& entry : {std::pair{"A", &Call::a}, {"B", &Call::b}, {"E", &Call::e}}) {
    const char* name = entry.first;
    AnyView Call::* const operand = entry.second;
    expect_refusal(StatusCode::invalid_pointer,
                   concat(name, ": the pointer is null, but the view has 128 x 128 elements"),
                   [&](Call& call) { (call.*operand).data = nullptr; });
    const ElementType type = (Trial(kernel(), {}).call.*operand).type;
    if (size_of(type) > 1) {
      expect_refusal(StatusCode::invalid_pointer, concat(name, ": the pointer is not aligned"),
                     [&](Call& call) { (call.*operand).data = bytes_of(call.*operand) + 1; });
    } else if (is_packed(type)) {
      expect_refusal(StatusCode::invalid_leading_dimension,
                     concat(name, ": leading dimension 129 must be a whole number of bytes"),
                     [&](Call& call) { (call.*operand).ld = 129; });
    }
    expect_refusal(StatusCode::invalid_leading_dimension, concat(name, ": leading dimension -128 "),
                   [&](Call& call) { (call.*operand).ld = -128; });
    expect_refusal(StatusCode::too_large, concat(name, ": 128 x 128 with leading dimension"),
                   [&](Call& call) { (call.*operand).ld = Index{1} << 62; });
  }
}

TEST_P(Refusal, EOverlapsItself) {
  for (const Index ld : {0, 127}) {
    expect_refusal(StatusCode::invalid_leading_dimension,
                   concat("E: leading dimension ", ld, " is less than its 128 "),
                   [&](Call& call) { call.e.ld = ld; });
  }
}

TEST_P(Refusal, EOverlapsAFactor) {
  expect_refusal(StatusCode::overlap, "E: shares elements with A",
                 [](Call& call) { call.a.data = call.e.data; });
  expect_refusal(StatusCode::overlap, "E: shares elements with B",
                 [](Call& call) { call.b.data = bytes_of(call.e) + 400; });
}

TEST_P(Refusal, BadDs) {
  // In E's own memory a wider D would run on into other operands, and be refused for that.
  const std::vector<float> untouched(std::size_t{136} * 136, 1.0F);
  std::vector<float> room = untouched;
  for (std::size_t i = 0; i < kernel().ds.size(); ++i) {
    const std::string name = concat("D", i);
    expect_refusal(StatusCode::overlap, "E: shares elements with " + name, [&](Call& call) {
      call.e.data = room.data();
      call.ds.at(i).data = room.data() + 4;
    });
    if (kernel().ds[i].is_full() || !kernel().ds_may_be_absent) {
      expect_refusal(StatusCode::invalid_pointer, name + ": the pointer is null",
                     [&](Call& call) { call.ds.at(i).data = nullptr; });
    }
    if (!kernel().ds[i].is_full()) continue;
    expect_refusal(StatusCode::invalid_extent, name + ": extents 128 x 64 must equal those of E",
                   [&](Call& call) { call.ds.at(i).columns = 64; });
    expect_refusal(StatusCode::invalid_leading_dimension, name + ": leading dimension -1",
                   [&](Call& call) { call.ds.at(i).ld = -1; });
    for (const Index ld : {0, 136}) {
      expect_refusal(StatusCode::overlap, "E: shares elements with " + name, [&](Call& call) {
        call.ds.at(i).data = call.e.data = room.data();
        call.ds.at(i).ld = ld;
      });
    }
  }
  EXPECT_TRUE(room == untouched);
}

TEST_P(Refusal, BadScalesAndWorkspaces) {
  if (kernel().b_factors != Factors::none) {
    expect_refusal(StatusCode::overlap, "E: shares elements with B's scales",
                   [](Call& call) { call.b_factors.data = call.e.data; });
  }
  if (kernel().a.scaling == Scaling::mx) {
    expect_refusal(StatusCode::invalid_extent, "A's scales: extents 128 x 3 must be 128 x 4",
                   [](Call& call) {
                     call.a.columns = call.b.rows = 120;
                     call.a_blocks.columns = 120 / 32;
                   });
  }
  if (kernel().b.scaling != Scaling::none) {
    expect_refusal(StatusCode::invalid_extent, "B's scales: extents 7 x ",
                   [](Call& call) { call.b_blocks.rows = 7; });
    expect_refusal(StatusCode::invalid_pointer, "B's scales: the pointer is null",
                   [](Call& call) { call.b_blocks.data = nullptr; });
    expect_refusal(StatusCode::invalid_leading_dimension, "B's scales: leading dimension -1",
                   [](Call& call) { call.b_blocks.ld = -1; });
  }
  if (kernel().has_output_scaling) {
    expect_refusal(StatusCode::overlap, "amax: shares elements with E's scale",
                   [](Call& call) { call.scaling.scale = call.scaling.amax; });
    expect_refusal(StatusCode::overlap, "E: shares elements with amax", [](Call& call) {
      call.scaling.amax = static_cast<float*>(const_cast<void*>(call.e.data));
    });
  }
  expect_refusal(StatusCode::invalid_pointer, "workspace: the pointer is null",
                 [](Call& call) { call.workspace.bytes = 64; });
  expect_refusal(StatusCode::overlap, "workspace: shares elements with A",
                 [](Call& call) { call.workspace = {const_cast<void*>(call.a.data), 64}; });
}

TEST_P(Refusal, BadBatches) {
  const auto expect = [](StatusCode code, const std::string& message,
                         const std::function<void(Call&)>& spoil) {
    expect_refusal(code, message, spoil, {.m = 32, .n = 32, .k = 32, .batch = 3});
  };
  constexpr StatusCode invalid = StatusCode::invalid_batch;
  expect(invalid, "A: batch count 2 must be 3, as that of E is",
         [](Call& call) { call.a.batch.count = 2; });
  expect(invalid, "A: batch count 3 must be 1", [](Call& call) { call.e.batch = {}; });
  expect(invalid, "B: batch count -3 must be 3", [](Call& call) { call.b.batch.count = -3; });
  expect(invalid, "E: batch count -3 and stride ", [](Call& call) { call.e.batch.count = -3; });
  expect(invalid, "B: batch count 3 and stride -8 must not be negative",
         [](Call& call) { call.b.batch.stride = -8; });
  expect(StatusCode::too_large, "A: a batch of 3 with stride ",
         [](Call& call) { call.a.batch.stride = Index{1} << 62; });
  if (is_packed(kernel().b.type)) {
    expect(invalid, "B: batch stride 1025 must be a whole number of bytes",
           [](Call& call) { call.b.batch.stride = 1025; });
  }
  if (!kernel().ds.empty()) {
    expect(invalid, "D0: batch count 4 must be 3", [](Call& call) { call.ds[0].batch.count = 4; });
  }
  if (kernel().b.scaling != Scaling::none || kernel().b_factors != Factors::none) {
    expect(invalid, "B's scales: batch count 2 must be 3",
           [](Call& call) { call.b_blocks.batch.count = call.b_factors.batch.count = 2; });
  }
  if (kernel().a.scaling != Scaling::none || kernel().a_factors == Factors::lines) {
    expect(invalid, "A's scales: they are not batched, but its 3 matrices are. Pass batched(",
           [](Call& call) { call.a_blocks.batch = call.a_factors.batch = {}; });
  }
  if (kernel().b.scaling != Scaling::none || kernel().b_factors == Factors::lines) {
    expect(invalid, "B's scales: they are not batched",
           [](Call& call) { call.b_blocks.batch = call.b_factors.batch = {}; });
  }

  expect(StatusCode::overlap, "E: batch stride 0 makes its 3 matrices share elements",
         [](Call& call) { call.e.batch.stride = 0; });
  expect(StatusCode::overlap, "E: batch stride ", [](Call& call) { --call.e.batch.stride; });
  expect(StatusCode::overlap, "E: shares elements with A",
         [](Call& call) { call.a.data = call.e.start_of(2); });
  if (const int d = d_like_e(kernel()); d >= 0) {
    // The first matrices are the same view, and the later ones are not.
    expect(StatusCode::overlap, concat("E: shares elements with D", d), [&](Call& call) {
      call.ds.at(d) = call.e;
      call.ds.at(d).batch = {};
    });
  }
}

TEST_P(Refusal, ASplitThatMeansNothing) {
  expect_refusal(StatusCode::invalid_option, "split_k: -2 must be 0 (automatic), a number of parts",
                 [](Call& call) { call.split_k = -2; });
  EXPECT_EQ(Trial(kernel(), {.m = 8, .n = 8, .k = 8, .split_k = -2}).info().status.code(),
            StatusCode::invalid_option);
}

WAVETILE_FOR_KERNELS(Refusal, kernel.policy.value_or(Policy{}).pad == Padding{} ||
                                  (kernel.policy->tile == Shape{128, 128, 32}));

class Unpadded : public EachKernel {};

TEST_P(Unpadded, RefusesExactlyTheExtentsThatNeedPadding) {
  const Shape tile = tile_of(kernel());
  const Padding pad = kernel().policy.value_or(Policy{}).pad;
  const auto expect = [&](bool is_padded, const char* axis, int extent, auto shrink) {
    Trial trial(kernel(), {tile.m, tile.n, tile.k});
    const auto before = trial.e.bytes();
    shrink(trial.call);
    const Status status = trial.run();
    ASSERT_EQ(status.code(), is_padded ? StatusCode::ok : StatusCode::unsupported_problem);
    if (is_padded) return;
    EXPECT_THAT(
        status.message(),
        testing::EndsWith(concat(axis, " = ", extent - 1, " is not a multiple of policy.tile.",
                                 axis, " = ", extent, ", and policy.pad.", axis, " is false")));
    EXPECT_TRUE(trial.e.bytes() == before);
  };
  expect(pad.m, "m", tile.m, [](Call& call) {
    call.a.rows = --call.e.rows;
    for (AnyView& d : call.ds) --d.rows;
  });
  expect(pad.n, "n", tile.n, [](Call& call) {
    call.b.columns = --call.e.columns;
    for (AnyView& d : call.ds) --d.columns;
  });
  expect(pad.k, "k", tile.k, [](Call& call) { call.a.columns = --call.b.rows; });
}

WAVETILE_FOR_KERNELS(Unpadded, kernel.policy.value_or(Policy{}).pad != Padding{});

}  // namespace
}  // namespace wavetile::test
