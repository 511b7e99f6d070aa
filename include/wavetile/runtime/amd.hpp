#pragma once

#include <hip/hip_runtime.h>

#include <cstddef>
#include <cstdint>
#include <wavetile/runtime/device.hpp>
#include <wavetile/runtime/status.hpp>

namespace wavetile::detail::runtime {

using Error = hipError_t;
using Stream = hipStream_t;

WAVETILE_COMPACT inline Status status_of(Error error, const char* action) {
  if (error == hipSuccess) return {};
  // The Status carries the error, so the caller's next hipGetLastError must not find it again.
  static_cast<void>(hipGetLastError());
  if (error == hipErrorNoDevice || error == hipErrorInsufficientDriver) {
    return failure(StatusCode::no_device, action, ": no GPU found (", hipGetErrorString(error),
                   ")");
  }
  // Which of these says so depends on the release of ROCm.
  if (error == hipErrorNoBinaryForGpu || error == hipErrorInvalidDeviceFunction ||
      error == hipErrorInvalidImage || error == hipErrorInvalidKernelFile) {
    return failure(StatusCode::unsupported_device, action,
                   ": this binary has no code for the device; add its own name, such as gfx942, to "
                   "--offload-arch (a generic target is not enough)");
  }
  return failure(StatusCode::runtime_error, action, ": ", hipGetErrorString(error));
}

/// What owns allocations: on HIP, the device.
using Context = int;

inline Context current_context() {
  int ordinal = -1;
  static_cast<void>(hipGetDevice(&ordinal));
  return ordinal;
}

/// Tells an allocation from a later one at the same address. 0 if there is none.
inline std::uint64_t allocation_id(void* pointer) {
  std::uint64_t id = 0;
  if (hipPointerGetAttribute(&id, HIP_POINTER_ATTRIBUTE_BUFFER_ID, pointer) == hipSuccess)
    return id;
  static_cast<void>(hipGetLastError());
  return 0;
}

inline Error allocate(void** pointer, std::size_t bytes) { return hipMalloc(pointer, bytes); }
inline Error release(void* pointer) { return hipFree(pointer); }
inline Error synchronize(Stream stream) { return hipStreamSynchronize(stream); }
inline Error synchronize_device() { return hipDeviceSynchronize(); }

inline Error allocate_in_order(void** pointer, std::size_t bytes, Stream stream) {
  return hipMallocAsync(pointer, bytes, stream);
}

inline Error release_in_order(void* pointer, Stream stream) {
  return hipFreeAsync(pointer, stream);
}

inline Error clear(void* pointer, std::size_t bytes, Stream stream) {
  return hipMemsetAsync(pointer, 0, bytes, stream);
}

inline Error copy_to_device(void* to, const void* from, std::size_t bytes) {
  return hipMemcpy(to, from, bytes, hipMemcpyHostToDevice);
}

inline Error copy_to_host(void* to, const void* from, std::size_t bytes) {
  return hipMemcpy(to, from, bytes, hipMemcpyDeviceToHost);
}

/// Whether `pointer` is to ordinary host memory, which the device cannot reach. False where the
/// runtime cannot tell: memory that a graph allocates has no pages while it is being captured.
inline bool is_out_of_reach(const void* pointer, Stream stream) {
  hipPointerAttribute_t attributes{};
  const Error error = hipPointerGetAttributes(&attributes, pointer);
  if (error == hipSuccess && attributes.type != hipMemoryTypeUnregistered) return false;
  int ordinal = 0;
  int reads_pageable = 1;
  hipStreamCaptureStatus capture{};
  // Releases of ROCm differ in whether memory that they do not know is an error.
  const bool can_tell =
      (error == hipSuccess || error == hipErrorInvalidValue) &&
      hipGetDevice(&ordinal) == hipSuccess &&
      hipDeviceGetAttribute(&reads_pageable, hipDeviceAttributePageableMemoryAccess, ordinal) ==
          hipSuccess &&
      hipStreamIsCapturing(stream, &capture) == hipSuccess;
  static_cast<void>(hipGetLastError());
  return can_tell && reads_pageable == 0 && capture == hipStreamCaptureStatusNone;
}

WAVETILE_COLD inline Status query_device(int ordinal, Device& device) {
  hipDeviceProp_t properties{};
  if (const Error error = hipGetDeviceProperties(&properties, ordinal); error != hipSuccess) {
    return status_of(error, "device");
  }
  device = {.ordinal = ordinal};
  device.set_name(properties.name);
  const char* name = properties.gcnArchName;
  device.arch = gfx9_arch_in(name);
  if (device.arch != Arch::sm90) return {};
  Status refusal = failure(StatusCode::unsupported_device, "device: ", name, " is not one of ");
  for (int index = 0; index < gfx9_arch_count; ++index) {
    const char* separator = index == 0 ? "" : index + 1 < gfx9_arch_count ? ", " : " and ";
    refusal =
        failure(refusal.code(), refusal.message(), separator, name_of(static_cast<Arch>(index)));
  }
  return refusal;
}

WAVETILE_COMPACT inline Status current_device(Device& device) {
  int count = 0;
  int ordinal = 0;
  Error error = hipGetDeviceCount(&count);
  if (error == hipSuccess && count == 0) error = hipErrorNoDevice;
  if (error == hipSuccess) error = hipGetDevice(&ordinal);
  if (error != hipSuccess) return status_of(error, "device");

  // Reading all of a device's properties is slow, and its name and architecture never change.
  thread_local Device known{.ordinal = -1};
  if (ordinal != known.ordinal) {
    if (Status status = query_device(ordinal, device); !status.ok()) return status;
    known = device;
  }
  device = known;
  return status_of(
      hipDeviceGetAttribute(&device.compute_units, hipDeviceAttributeMultiprocessorCount, ordinal),
      "device");
}

/// Whether the binary has `kernel` for the calling thread's device, and not just a stand-in with a
/// bound of one thread. ROCm 7.1.1 and 7.2.0 crash in the launch of a kernel that they cannot find.
template <class Kernel>
Error find_code(Kernel* kernel) {
  thread_local Kernel* last_found = nullptr;
  thread_local int last_ordinal = 0;
  int ordinal = 0;
  Error error = hipGetDevice(&ordinal);
  if (error != hipSuccess || (kernel == last_found && ordinal == last_ordinal)) return error;
  hipFuncAttributes attributes{};
  error = hipFuncGetAttributes(&attributes, reinterpret_cast<const void*>(kernel));
  if (error != hipSuccess) return error;
  if (attributes.maxThreadsPerBlock == 1) return hipErrorNoBinaryForGpu;
  last_found = kernel;
  last_ordinal = ordinal;
  return hipSuccess;
}

/// How many workgroups of `kernel` one CU holds at once.
template <class Kernel>
Error resident_workgroups(Kernel* kernel, int threads, int& count) {
  if (const Error error = find_code(kernel); error != hipSuccess) return error;
  return hipOccupancyMaxActiveBlocksPerMultiprocessor(&count, kernel, threads, 0);
}

/// Unlike <<<>>>, this returns the launch's own error, and not one that the caller left behind.
template <class... Parameters>
Error launch(void (*kernel)(Parameters...), dim3 grid, int threads, Stream stream,
             const Parameters&... arguments) {
  if (const Error error = find_code(kernel); error != hipSuccess) return error;
  void* pointers[] = {const_cast<Parameters*>(&arguments)...};
  const dim3 block(static_cast<unsigned>(threads));
  if constexpr (requires { hipLaunchKernel(kernel, grid, block, pointers, 0, stream); }) {
    return hipLaunchKernel(kernel, grid, block, pointers, 0, stream);
  } else {
    return hipLaunchKernel(reinterpret_cast<const void*>(kernel), grid, block, pointers, 0, stream);
  }
}

/// On CUDA such a kernel may start before the one in front of it ends. HIP has no such launch.
template <class... Arguments>
Error launch_early(const Arguments&... arguments) {
  return launch(arguments...);
}

WAVETILE_DEVICE void let_next_kernel_start() {}
WAVETILE_DEVICE void wait_for_earlier_kernels() {}

}  // namespace wavetile::detail::runtime
