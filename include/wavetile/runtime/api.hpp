// The few calls that Wavetile makes to HIP or to CUDA, under one set of names.
#pragma once

#include <wavetile/config.hpp>

// No file has "cuda" in its name: PyTorch's hipify would write its translation over one with "hip".
#if WAVETILE_CUDA
#include <wavetile/runtime/nvidia.hpp>
// The two runtimes differ only in the prefix of most names.
#define WAVETILE_GPU(name) cuda##name
#else
#include <wavetile/runtime/amd.hpp>
#define WAVETILE_GPU(name) hip##name
#endif

namespace wavetile {

/// The runtime's own handle: hipStream_t or cudaStream_t.
using Stream = detail::runtime::Stream;

/// Waits for the stream's work, and reports an error in any of it.
[[nodiscard]] inline Status synchronize(Stream stream = nullptr) {
  return detail::runtime::status_of(detail::runtime::synchronize(stream), "synchronize");
}

namespace detail {

namespace runtime {

/// For an error that the library gets round, and that the caller must not find later.
inline bool succeeds(Error error) {
  if (error != Error{}) static_cast<void>(WAVETILE_GPU(GetLastError)());
  return error == Error{};
}

}  // namespace runtime

inline constexpr unsigned max_grid_height = 65535;

/// Finds the calling thread's device, and refuses one that this binary has no code for.
inline Status find_device(Device& device) {
  if (Status status = runtime::current_device(device); !status.ok()) return status;
  if (may_target(device.arch)) return {};
  return failure(StatusCode::unsupported_device, "device: this binary has no code for ",
                 name_of(device.arch), "; add it to the build's GPU targets");
}

}  // namespace detail
}  // namespace wavetile
