// One fused call, whose assembly the tests read. They choose its operands and its policy.
#include "probe.hpp"

#ifndef PROBE_HOW
#define PROBE_HOW PROBE_MATH
#define PROBE_HAS_DEFAULTS
#endif

// NOLINTBEGIN(misc-use-internal-linkage): they must not be optimised away
namespace wavetile::probe {

Status call(const void* data, const int* rows, const T* d, T* e, Index m, Index n, Index k) {
  return with_arguments(
      data, data, rows, d, e, m, n, k,
      [](const auto& order, const auto& a, const auto& b, const auto& result, const auto& fusion) {
        return launch(Kernel{order, Pipelined<PROBE_HOW>{}, store(result, fusion)}, a, b);
      });
}

#if defined(__HIP_DEVICE_COMPILE__) && defined(PROBE_HAS_DEFAULTS)
/// Leaves the default kernels' policies in the assembly, as comments.
__global__ void describe_defaults() {
  detail::static_for<default_count>([](auto number) {
    constexpr Policy policy = default_policy<number.value>;
    asm volatile("; default %0 %1 %2 %3 %4 %5"
                 :
                 : "n"(number.value), "n"(policy.tile.m), "n"(policy.tile.n), "n"(policy.tile.k),
                   "n"(detail::gfx9::wave_count(policy)), "n"(static_cast<int>(policy.pipeline)));
  });
}
#endif

}  // namespace wavetile::probe
// NOLINTEND(misc-use-internal-linkage)
