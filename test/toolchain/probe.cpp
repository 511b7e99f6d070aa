// One fused call, whose assembly the tests read. They choose its operands and its policy.
#include <wavetile/wavetile.hpp>

#ifndef PROBE_GEMM
#define PROBE_GEMM gemm
#define PROBE_A plain(row_major<fp16>(data, m, k))
#define PROBE_B plain(col_major<fp16>(data, k, n))
#define PROBE_OUTPUT fp16
#endif

namespace wavetile {

using T = PROBE_OUTPUT;

// NOLINTNEXTLINE(misc-use-internal-linkage): it must not be optimised away
Status probe(const void* data, const T* d, T* e, Index m, Index n, Index k) {
  [[maybe_unused]] const auto plain = [](auto view) { return view; };
  [[maybe_unused]] const auto with_mx = [&](auto view) {
    return mx(view, row_major<e8m0>(data, m, n));
  };
  [[maybe_unused]] const auto with_rows = [&](auto view) {
    return block_scaled<1, 128>(view, row_major<float>(data, m, n));
  };
  [[maybe_unused]] const auto with_columns = [&](auto view) {
    return block_scaled<128, 1>(view, row_major<float>(data, m, n));
  };
  [[maybe_unused]] const auto with_squares = [&](auto view) {
    return block_scaled<128, 128>(view, row_major<float>(data, m, n));
  };
  return PROBE_GEMM(PROBE_A, PROBE_B, row_major(e, m, n),
                    fuse(Gelu{}, per_column(d), row_major(d, m, n)));
}

}  // namespace wavetile
