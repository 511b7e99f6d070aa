#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <wavetile/core/status.hpp>
#include <wavetile/runtime/device.hpp>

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

inline Status current_device(Device& device) {
  int ordinal = 0;
  int major = 0;
  int minor = 0;
  Error error = cudaGetDevice(&ordinal);
  const auto read = [&](int& value, cudaDeviceAttr attribute) {
    if (error == cudaSuccess) error = cudaDeviceGetAttribute(&value, attribute, ordinal);
  };
  read(major, cudaDevAttrComputeCapabilityMajor);
  read(minor, cudaDevAttrComputeCapabilityMinor);
  read(device.compute_units, cudaDevAttrMultiProcessorCount);
  if (error != cudaSuccess) return status_of(error, "device");
  if (major != 9 || minor != 0) {
    return failure(StatusCode::unsupported_device, "device: compute capability ", major, ".", minor,
                   " is not Hopper's 9.0");
  }
  device.arch = Arch::sm90;
  return {};
}

template <class... Parameters>
Error launch(void (*kernel)(Parameters...), unsigned blocks, int threads, Stream stream,
             Parameters... arguments) {
  void* pointers[] = {&arguments...};
  return cudaLaunchKernel(kernel, dim3(blocks), dim3(threads), pointers, 0, stream);
}

}  // namespace wavetile::detail::runtime
