// Wavetile's side of compare.py: a GEMM on DeepGEMM's own operands.
#include <string>
#include <wavetile/wavetile.hpp>

namespace wt = wavetile;

/// x is m x k and w is n x k. The scales of x are column-major, and `scales_ld` apart. Returns the
/// message of an error, or an empty one.
extern "C" const char* multiply(const wt::e4m3* x, const float* x_scales, const wt::e4m3* w,
                                const float* w_scales, wt::bf16* y, void* workspace,
                                wt::Stream stream, wt::Index workspace_bytes, wt::Index scales_ld,
                                wt::Index m, wt::Index n, wt::Index k) {
  static std::string message;
  message = wt::gemm(wt::block_scaled<1, 128>(wt::row_major(x, m, k),
                                              wt::col_major(x_scales, m, k / 128, scales_ld)),
                     wt::block_scaled<128, 128>(wt::col_major(w, k, n),
                                                wt::col_major(w_scales, k / 128, n / 128)),
                     wt::row_major(y, m, n),
                     {.stream = stream,
                      .workspace = {workspace, static_cast<std::size_t>(workspace_bytes)}})
                .message();
  return message.c_str();
}
