// With `batch_invariant`, a row's bits do not depend on the other rows.
#include "matrices.hpp"

namespace wavetile::test {
namespace {

/// Windows of the rows, which the library would give to different kernels, against all of them.
template <class X, class W, class E>
struct AnyRows {
  static void run() {
    check({150, 72, 424}, {});
    // Rows off the grid of words, the last of which only the slowest loads reach.
    check({70, 67, 201}, {});
    if (backend::is_simulator()) return;
    check({3000, 1024, 2048}, {});
    check({600, 384, 8192}, {});
  }

  static void check(Size size, const Setting& setting) {
    const auto [m, n, k] = size;
    X x(m, k, setting);
    W w(n, k, setting.times(1));
    Vectors<float> bias(n, setting);
    const auto fusion = fuse(Gelu{}, bias.by_column());
    const auto rows_from = [&](Index first, Index count) {
      auto a = x.view();
      a.data += first * a.ld;
      a.rows = count;
      auto y = poisoned<E>(count, size.n);
      const Status status = gemm(a, w.as_b(), y.view(), fusion, {.batch_invariant = true});
      EXPECT_EQ(count > 200 ? status.message() : fault_of(status, a, w.as_b(), y.view(), fusion),
                "");
      return y.values();
    };
    const std::vector<float> all = rows_from(0, m);
    for (const Index count : {1, 2, 17, 40, 65, 129, 257, 520, 1100}) {
      if (count > m) break;
      const Index first = count * 7 % (m - count);
      const std::vector<float> some = rows_from(first, count);
      EXPECT_TRUE(std::equal(some.begin(), some.end(), all.begin() + first * n))
          << count << " of " << size;
    }
  }
};

using BatchInvariance = OnDevice;

TEST_F(BatchInvariance, Fp16) {
  run_case<Share::gfx90a, AnyRows<Scaled<fp16>, Scaled<fp16>, float>>();
}
TEST_F(BatchInvariance, Bf16) {
  run_case<Share::full, AnyRows<Scaled<bf16>, Scaled<bf16>, bf16>>();
}
TEST_F(BatchInvariance, Fp8) {
  run_case<Share::full, AnyRows<Scaled<e4m3>, Scaled<e4m3>, float>>();
}
TEST_F(BatchInvariance, Int4) {
  run_case<Share::full, AnyRows<Scaled<bf16>, Grouped<int4, 128, bf16>, float>>();
}

TEST_F(BatchInvariance, RefusesASplit) {
  const auto a = row_major<fp16>(nullptr, 8, 8);
  EXPECT_EQ(kernel_info(a, a, a, {.split_k = 2, .batch_invariant = true}).status.message(),
            "split_k: 2 must be 0 or 1 with batch_invariant");
}

}  // namespace
}  // namespace wavetile::test
