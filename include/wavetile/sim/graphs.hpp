// HIP's graphs and timed events, so that code which times kernels compiles. Every call refuses: the
// simulator's time says nothing about a GPU's.
#pragma once

#include <wavetile/sim/runtime.hpp>

using hipGraph_t = struct ihipGraph*;
using hipGraphExec_t = struct hipGraphExec*;

namespace wavetile::sim::detail {

template <class... Parameters>
hipError_t refuse(Parameters... /*arguments*/) {
  return outcome(false, hipErrorNotSupported);
}

template <class... Parameters>
inline constexpr auto refusal = &refuse<Parameters...>;

}  // namespace wavetile::sim::detail

inline constexpr auto hipStreamBeginCapture =
    wavetile::sim::detail::refusal<hipStream_t, hipStreamCaptureMode>;
inline constexpr auto hipStreamEndCapture =
    wavetile::sim::detail::refusal<hipStream_t, hipGraph_t*>;
inline constexpr auto hipGraphInstantiateWithFlags =
    wavetile::sim::detail::refusal<hipGraphExec_t*, hipGraph_t, unsigned long long>;
inline constexpr auto hipGraphLaunch = wavetile::sim::detail::refusal<hipGraphExec_t, hipStream_t>;
inline constexpr auto hipGraphDestroy = wavetile::sim::detail::refusal<hipGraph_t>;
inline constexpr auto hipGraphExecDestroy = wavetile::sim::detail::refusal<hipGraphExec_t>;
inline constexpr auto hipEventCreate = wavetile::sim::detail::refusal<hipEvent_t*>;
inline constexpr auto hipEventElapsedTime =
    wavetile::sim::detail::refusal<float*, hipEvent_t, hipEvent_t>;
