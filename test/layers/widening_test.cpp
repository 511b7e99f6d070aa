// Hopper's kernels that widen weights in their registers: each width, and the last wave that pairs
// of blocks share.
#include "matrices.hpp"

namespace wavetile::test {
namespace {

template <class Case>
void run_on_hopper() {
  if constexpr (WAVETILE_CUDA != 0 && WAVETILE_FULL_TESTS != 0) {
    Case::run();
  } else {
    GTEST_SKIP() << "only in Hopper's full suite";
  }
}

/// K ends inside a prepacked vector, and some n inside a chunk of scales or of E.
template <class X, class W, class E>
struct AnyTokens {
  static void run() {
    detail::Device device;
    ASSERT_EQ(detail::find_device(device).message(), "");
    // One wave of tiles, and two fifths of another.
    const Index wide = Index{128} * (device.compute_units * 7 / 5);
    Index halved = 0;
    for (const Size size :
         {Size{9, wide, 2824}, Size{30, 333, 1176}, Size{50, wide - 24, 2056}, Size{64, 77, 136},
          Size{100, 1001, 400}, Size{150, 520, 1064}, Size{131, wide, 1544}, Size{170, wide, 1288},
          Size{301, 264, 392}, Size{700, 264, 392}, Size{2600, 1024, 72}}) {
      const auto [m, n, k] = size;
      const Setting setting{m % 2 == 0 ? Fill::normal : Fill::integers, 0, m == 64 ? 3 : 1};
      X x(m, k, setting);
      W w(n, k, setting.with(setting.fill));
      Vectors<float> bias(n, setting);
      const auto packed = prepack(w.as_b());
      const auto fusion = fuse(Add{}, bias.by_column());
      auto y = poisoned<E>(m, n, setting);
      const Status status = gemm(x.view(), packed, y.view(), fusion);
      EXPECT_EQ(fault_of(status, x.view(), w.as_b(), y.view(), fusion), "") << size;
      EXPECT_TRUE(y.is_padding_intact());
      const KernelInfo info = kernel_info(x.view(), packed, y.view(), fusion);
      if (n == wide && info.split_k == 2 && info.workspace_bytes == 0) ++halved;
    }
    EXPECT_GT(halved, 0);
  }
};

/// 40 experts have tokens, so with 4 tiles each a whole wave comes before the halves.
template <class X, class W, bool IsGated, bool Prepacks>
struct AnyExperts {
  static void run() {
    constexpr Index experts = 50;
    std::mt19937 generator;
    for (const Size size : {Size{2, 100, 1024}, Size{3, 512, 1160}, Size{16, 509, 1048},
                            Size{45, 384, 136}, Size{45, 509, 1024}, Size{130, 128, 1032}}) {
      const auto [mean, n, k] = size;
      std::vector<Index> sizes(experts);
      for (Index i = 0; i < experts; ++i)
        sizes[i] = i % 5 == 2 ? 0 : 1 + static_cast<Index>(generator() % (2 * mean));
      const Index m = std::reduce(sizes.begin(), sizes.end());
      const DeviceBuffer on_device(sizes);
      const auto groups = row_groups(on_device.data(), experts);
      X x(m, k, {});
      W w(IsGated ? 2 * n : n, k, Setting{}.times(experts));
      Vectors<bf16> bias(n, Setting{}.times(experts));
      auto y = poisoned<bf16>(m, n);
      const auto check = [&](const auto& b, const auto& fusion) {
        const auto given = [&] {
          if constexpr (Prepacks) {
            return prepack(b);
          } else {
            return b;
          }
        }();
        const Status status = grouped_gemm(groups, x.view(), given, y.view(), fusion);
        EXPECT_EQ(fault_of(status, groups, x.view(), b, y.view(), fusion), "") << size;
        EXPECT_TRUE(y.is_padding_intact());
      };
      if constexpr (IsGated) {
        check(gated(w.as_b(), Gate::halves), fuse(SwiGlu{}));
      } else {
        check(w.as_b(), fuse(Add{}, bias.by_column()));
      }
    }
  }
};

/// Groups begin anywhere among the scales, and among the columns of E.
template <class W>
struct AnyColumns {
  static void run() {
    for (const Index m : {7, 100}) {
      Matrix<bf16> x(m, 264, Setting{}.times(3));
      W w(1500, 264, {});
      const DeviceBuffer sizes(std::vector<Index>{421, 590, 489});
      const auto groups = column_groups(sizes.data(), 3);
      auto y = poisoned<bf16>(m, 1500, {.padding = 4});
      const auto packed = prepack(w.as_b());
      const Status status = grouped_gemm(groups, x.view(), packed, y.view());
      EXPECT_EQ(fault_of(status, groups, x.view(), w.as_b(), y.view()), "") << m;
      EXPECT_TRUE(y.is_padding_intact());
    }
  }
};

using Widening = OnDevice;
using WithZeros = Grouped<uint4, 32, fp16, uint4>;
using Fp8Tokens = Scaled<e4m3, Scales::rows>;

TEST_F(Widening, ZerosBesideFp16) { run_on_hopper<AnyTokens<Scaled<fp16>, WithZeros, fp16>>(); }

TEST_F(Widening, MxFp4) {
  run_on_hopper<AnyTokens<Scaled<bf16>, Scaled<e2m1, Scales::mx>, bf16>>();
}

TEST_F(Widening, BesideFp8) {
  run_on_hopper<AnyTokens<Fp8Tokens, Grouped<int4, 128, bf16>, bf16>>();
}

TEST_F(Widening, GatedExpertsWithDeepGroups) {
  run_on_hopper<AnyExperts<Scaled<bf16>, Grouped<int4, 512, bf16>, true, true>>();
}

TEST_F(Widening, GatedExpertsInMxFp4) {
  run_on_hopper<AnyExperts<Scaled<bf16>, Scaled<e2m1, Scales::mx>, true, false>>();
}

TEST_F(Widening, ExpertsBesideFp8) {
  run_on_hopper<AnyExperts<Fp8Tokens, Grouped<int4, 128, float>, false, true>>();
}

TEST_F(Widening, ExpertsAsTheyCome) {
  run_on_hopper<AnyExperts<Scaled<bf16>, NvFp4, false, false>>();
}

TEST_F(Widening, GroupsOfColumns) { run_on_hopper<AnyColumns<Grouped<int4, 0, bf16>>>(); }

}  // namespace
}  // namespace wavetile::test
