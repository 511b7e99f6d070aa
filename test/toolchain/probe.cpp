// One fused call, whose assembly the tests read. They choose its types, layouts and policy.
#include <wavetile/wavetile.hpp>

#ifndef PROBE_GEMM
#define PROBE_GEMM gemm
#define PROBE_TYPE fp16
#define PROBE_A row_major
#define PROBE_B col_major
#endif

namespace wavetile {

using T = PROBE_TYPE;

// NOLINTNEXTLINE(misc-use-internal-linkage): it must not be optimised away
Status probe(const T* a, const T* b, const T* d, T* e, Index m, Index n, Index k) {
  return PROBE_GEMM(PROBE_A(a, m, k), PROBE_B(b, k, n), row_major(e, m, n),
                    fuse(Gelu{}, per_column(d), row_major(d, m, n)));
}

}  // namespace wavetile
