// The gfx9 kernel, as the host and each device pass see it.
#pragma once

#include <wavetile/gfx9/epilogue/parameters.hpp>
#include <wavetile/gfx9/warp/config.hpp>

// HIP's host pass builds no kernel, and so is spared reading their code.
#if defined(__HIP_DEVICE_COMPILE__) || !defined(__HIP__)
#include <wavetile/gfx9/workgroup.hpp>
#else
namespace wavetile::detail::gfx9 {
template <class C, Access LoadAccess, class Op>
WAVETILE_DEVICE void run_workgroup(const Parameters<typename C::Problem>& parameters, const Op& op);
}  // namespace wavetile::detail::gfx9
#endif

namespace wavetile::detail::gfx9 {

/// Whether this compiler pass builds the kernel. One for a generic target, whose code a supported
/// device may load, does not. The stand-in has a bound of one thread, by which the host knows it.
template <class Choice, class Problem>
inline constexpr bool is_built =
    this_arch != Arch::sm90 && !resolved<Choice, Problem, this_arch>.broken;

template <class Choice, class Problem>
inline constexpr int thread_count =
    is_built<Choice, Problem> ? wave_count(resolved<Choice, Problem, this_arch>.policy) * wave_size
                              : 1;

template <class Choice, Access LoadAccess, class Problem, class Op>
__global__ __launch_bounds__((thread_count<Choice, Problem>)) void gemm_kernel(
    [[maybe_unused]] const Parameters<Problem> parameters, [[maybe_unused]] const Op op) {
  if constexpr (is_built<Choice, Problem>) {
    run_workgroup<ConfigOf<Choice, Problem, this_arch, LoadAccess>, LoadAccess>(parameters, op);
  } else {
    __builtin_trap();
  }
}

}  // namespace wavetile::detail::gfx9
