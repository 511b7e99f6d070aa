#pragma once

#include <cudaTypedefs.h>
#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>
#include <wavetile/runtime/device.hpp>
#include <wavetile/runtime/status.hpp>

namespace wavetile::detail::runtime {

using Error = cudaError_t;
using Stream = cudaStream_t;

inline Status status_of(Error error, const char* action) {
  if (error == cudaSuccess) return {};
  // The Status carries the error, so the caller's next cudaGetLastError must not find it again.
  static_cast<void>(cudaGetLastError());
  if (error == cudaErrorNoDevice || error == cudaErrorInsufficientDriver ||
      error == cudaErrorStubLibrary) {
    return failure(StatusCode::no_device, action, ": no GPU found (", cudaGetErrorString(error),
                   ")");
  }
  if (error == cudaErrorNoKernelImageForDevice || error == cudaErrorInvalidDeviceFunction) {
    return failure(StatusCode::unsupported_device, action,
                   ": this binary has no code for the device; compile with "
                   "-gencode=arch=compute_90a,code=sm_90a");
  }
  return failure(StatusCode::runtime_error, action, ": ", cudaGetErrorString(error));
}

/// Fetched through the runtime, so that programs need not link the driver's library. Null if the
/// driver lacks it.
template <class Function>
Function driver_function(const char* name) {
  void* function = nullptr;
  cudaDriverEntryPointQueryResult found{};
  static_cast<void>(
      cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault, &found));
  return reinterpret_cast<Function>(function);
}

/// What owns allocations. Unlike a context's handle, its number is never used again.
using Context = unsigned long long;
inline constexpr Context no_context = ~Context{0};

inline Context current_context() {
  static const auto get_id = driver_function<PFN_cuCtxGetId_v12000>("cuCtxGetId");
  Context id = no_context;
  return get_id != nullptr && get_id(nullptr, &id) == CUDA_SUCCESS ? id : no_context;
}

/// Tells an allocation from a later one at the same address. 0 if there is none.
inline std::uint64_t allocation_id(void* pointer) {
  static const auto get = driver_function<PFN_cuPointerGetAttribute_v4000>("cuPointerGetAttribute");
  std::uint64_t id = 0;
  const auto address = reinterpret_cast<CUdeviceptr>(pointer);
  return get != nullptr && get(&id, CU_POINTER_ATTRIBUTE_BUFFER_ID, address) == CUDA_SUCCESS ? id
                                                                                             : 0;
}

inline Error allocate(void** pointer, std::size_t bytes) { return cudaMalloc(pointer, bytes); }
inline Error release(void* pointer) { return cudaFree(pointer); }
inline Error synchronize(Stream stream) { return cudaStreamSynchronize(stream); }
inline Error synchronize_device() { return cudaDeviceSynchronize(); }

inline Error allocate_in_order(void** pointer, std::size_t bytes, Stream stream) {
  return cudaMallocAsync(pointer, bytes, stream);
}

inline Error release_in_order(void* pointer, Stream stream) {
  return cudaFreeAsync(pointer, stream);
}

inline Error clear(void* pointer, std::size_t bytes, Stream stream) {
  return cudaMemsetAsync(pointer, 0, bytes, stream);
}

inline Error copy_to_device(void* to, const void* from, std::size_t bytes) {
  const Error error = cudaMemcpy(to, from, bytes, cudaMemcpyHostToDevice);
  // A copy from pageable memory may return early, and non-blocking streams would not wait for it.
  return error == cudaSuccess ? cudaStreamSynchronize(nullptr) : error;
}

inline Error copy_to_host(void* to, const void* from, std::size_t bytes) {
  return cudaMemcpy(to, from, bytes, cudaMemcpyDeviceToHost);
}

/// Whether `pointer` is to ordinary host memory, which the device cannot reach. False where the
/// runtime cannot tell: memory that a graph allocates has no pages while it is being captured.
inline bool is_out_of_reach(const void* pointer, Stream stream) {
  // Asking about each operand would add a sixth to the host's time for a call. A stale answer only
  // leaves a mistake to the kernel.
  thread_local Array<const void*, 256> reached{};
  const void*& known = reached[cache_place(reinterpret_cast<std::uintptr_t>(pointer), 8)];
  if (known == pointer) return false;
  cudaPointerAttributes attributes{};
  const Error error = cudaPointerGetAttributes(&attributes, pointer);
  if (error == cudaSuccess && attributes.type != cudaMemoryTypeUnregistered) {
    known = pointer;
    return false;
  }
  int ordinal = 0;
  int reads_pageable = 1;
  cudaStreamCaptureStatus capture{};
  const bool can_tell = error == cudaSuccess && cudaGetDevice(&ordinal) == cudaSuccess &&
                        cudaDeviceGetAttribute(&reads_pageable, cudaDevAttrPageableMemoryAccess,
                                               ordinal) == cudaSuccess &&
                        cudaStreamIsCapturing(stream, &capture) == cudaSuccess;
  if (!can_tell) static_cast<void>(cudaGetLastError());
  return can_tell && reads_pageable == 0 && capture == cudaStreamCaptureStatusNone;
}

template <class... Parameters>
Error launch(void (*kernel)(Parameters...), dim3 grid, int threads, Stream stream,
             Parameters... arguments) {
  void* pointers[] = {&arguments...};
  return cudaLaunchKernel(kernel, grid, dim3(threads), pointers, 0, stream);
}

/// The launch of a kernel that may start while the one in front of it ends, and so must call
/// `wait_for_earlier_kernels` before it touches global memory.
class EarlyLaunch {
 public:
  EarlyLaunch(dim3 grid, int threads, Stream stream, int shared_bytes = 0, dim3 cluster = {})
      : config_{grid,   dim3(threads), static_cast<std::size_t>(shared_bytes),
                stream, attributes_,   cluster.x * cluster.y * cluster.z > 1 ? 2U : 1U} {
    attributes_[0].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes_[0].val.programmaticStreamSerializationAllowed = 1;
    attributes_[1].id = cudaLaunchAttributeClusterDimension;
    attributes_[1].val.clusterDim = {cluster.x, cluster.y, cluster.z};
  }

  EarlyLaunch(const EarlyLaunch&) = delete;
  EarlyLaunch& operator=(const EarlyLaunch&) = delete;

  [[nodiscard]] const cudaLaunchConfig_t* config() const { return &config_; }

 private:
  cudaLaunchAttribute attributes_[2]{};
  cudaLaunchConfig_t config_;
};

template <class... Parameters>
Error launch_early(void (*kernel)(Parameters...), dim3 grid, int threads, Stream stream,
                   const Parameters&... arguments) {
  void* pointers[] = {const_cast<Parameters*>(&arguments)...};
  return cudaLaunchKernelExC(EarlyLaunch(grid, threads, stream).config(),
                             reinterpret_cast<const void*>(kernel), pointers);
}

/// The next kernel may otherwise start only when this one has ended.
WAVETILE_DEVICE void let_next_kernel_start() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

WAVETILE_DEVICE void wait_for_earlier_kernels() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// Never launched. It stands for a kernel whose blocks each take a whole SM.
template <int SharedBytes>
__global__ void occupy_sm() {}

/// A cluster lies within one GPC, and cards of one model differ in the sizes of those.
inline void count_clusters(Device& device) {
  constexpr int shared_bytes = 200 * 1024;
  const auto* kernel = reinterpret_cast<const void*>(&occupy_sm<shared_bytes>);
  Error error =
      cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
  for (int size = 2; size <= max_cluster && error == cudaSuccess; ++size) {
    const EarlyLaunch launch(size, 32, nullptr, shared_bytes, size);
    error = cudaOccupancyMaxActiveClusters(&device.clusters[size], kernel, launch.config());
  }
  // Then clusters go unused, and a launch will tell what is wrong.
  if (error != cudaSuccess) static_cast<void>(cudaGetLastError());
}

/// What the memory sustains, which is a little under its peak.
inline float memory_bandwidth_of(int ordinal, const cudaDeviceProp& properties) {
  int kilohertz = 0;
  if (cudaDeviceGetAttribute(&kilohertz, cudaDevAttrMemoryClockRate, ordinal) != cudaSuccess) {
    static_cast<void>(cudaGetLastError());
  }
  const float bytes_per_cycle = 2.0F * static_cast<float>(properties.memoryBusWidth) / 8;
  return 0.93F * bytes_per_cycle * static_cast<float>(kilohertz) * 1e-6F;
}

inline Status query_device(int ordinal, Device& device) {
  cudaDeviceProp properties{};
  if (const Error error = cudaGetDeviceProperties(&properties, ordinal); error != cudaSuccess) {
    return status_of(error, "device");
  }
  if (properties.major != 9 || properties.minor != 0) {
    return failure(StatusCode::unsupported_device, "device: compute capability ", properties.major,
                   ".", properties.minor, " is not Hopper's 9.0");
  }
  device = {Arch::sm90, ordinal, properties.multiProcessorCount,
            memory_bandwidth_of(ordinal, properties)};
  device.set_name(properties.name);
  count_clusters(device);
  return {};
}

inline Status current_device(Device& device) {
  int ordinal = 0;
  if (const Error error = cudaGetDevice(&ordinal); error != cudaSuccess) {
    return status_of(error, "device");
  }
  // The queries are slow, and their answers never change.
  thread_local Array<Device, max_devices> known{};
  Device& entry = known[ordinal % max_devices];
  if (entry.compute_units == 0 || entry.ordinal != ordinal) {
    if (Status status = query_device(ordinal, device); !status.ok()) return status;
    entry = device;
  }
  device = entry;
  return {};
}

}  // namespace wavetile::detail::runtime
