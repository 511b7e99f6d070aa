// The part of HIP's host API that the simulator offers. Every call is synchronous, so streams are
// only names, and a kernel's fault is the error of its launch.
#pragma once

#include <cstddef>
#include <cstdio>
#include <cstring>
#include <string>
#include <type_traits>
#include <utility>
#include <wavetile/sim/builtins.hpp>
#include <wavetile/sim/engine.hpp>
#include <wavetile/sim/simulator.hpp>

enum [[nodiscard]] hipError_t {
  hipSuccess = 0,
  hipErrorInvalidValue = 1,
  hipErrorOutOfMemory = 2,
  hipErrorInsufficientDriver = 35,
  hipErrorInvalidDeviceFunction = 98,
  hipErrorNoDevice = 100,
  hipErrorInvalidImage = 200,
  hipErrorNoBinaryForGpu = 209,
  hipErrorInvalidKernelFile = 218,
  hipErrorLaunchFailure = 719,
  hipErrorNotSupported = 801,
};

enum hipMemcpyKind {
  hipMemcpyHostToHost,
  hipMemcpyHostToDevice,
  hipMemcpyDeviceToHost,
  hipMemcpyDeviceToDevice,
  hipMemcpyDefault,
};

enum hipDeviceAttribute_t {
  hipDeviceAttributeMultiprocessorCount,
  hipDeviceAttributePageableMemoryAccess,
};

enum hipMemoryType { hipMemoryTypeUnregistered = 0, hipMemoryTypeDevice = 2 };

struct hipPointerAttribute_t {
  hipMemoryType type;
};

enum hipPointer_attribute { HIP_POINTER_ATTRIBUTE_BUFFER_ID };

enum hipStreamCaptureStatus { hipStreamCaptureStatusNone };

enum hipStreamCaptureMode {
  hipStreamCaptureModeGlobal,
  hipStreamCaptureModeThreadLocal,
  hipStreamCaptureModeRelaxed,
};

struct hipDeviceProp_t {
  char name[256];
  char gcnArchName[256];
  int multiProcessorCount;
  int warpSize;
};

struct hipFuncAttributes {
  int maxThreadsPerBlock;
};

struct ihipStream_t {};
using hipStream_t = ihipStream_t*;
using hipEvent_t = struct ihipEvent_t*;

namespace wavetile::sim::detail {

inline thread_local hipError_t last_error = hipSuccess;
inline thread_local std::string last_fault;

inline hipError_t outcome(bool succeeded, hipError_t error) {
  return succeeded ? hipSuccess : last_error = error;
}

inline const char* device_name() {
  return settings().device_name != nullptr ? settings().device_name : name_of(target);
}

inline hipError_t require_device() { return outcome(*device_name() != '\0', hipErrorNoDevice); }

template <class... Parameters, std::size_t... Is>
void call(void (*kernel)(Parameters...), [[maybe_unused]] void** arguments,
          std::index_sequence<Is...> /*indices*/) {
  kernel(*static_cast<Parameters*>(arguments[Is])...);
}

}  // namespace wavetile::sim::detail

inline hipError_t hipGetLastError() {
  return std::exchange(wavetile::sim::detail::last_error, hipSuccess);
}

/// For hipErrorLaunchFailure, this is the report of the calling thread's last fault.
inline const char* hipGetErrorString(hipError_t error) {
  switch (error) {
    case hipSuccess: return "no error";
    case hipErrorOutOfMemory: return "out of memory";
    case hipErrorNoDevice: return "no ROCm-capable device is detected";
    case hipErrorLaunchFailure: return wavetile::sim::detail::last_fault.c_str();
    case hipErrorNotSupported: return "the simulator has no clock and no graphs";
    default: return "invalid argument";
  }
}

inline hipError_t hipGetDeviceCount(int* count) {
  const hipError_t error = wavetile::sim::detail::require_device();
  *count = error == hipSuccess ? 1 : 0;
  return error;
}

inline hipError_t hipGetDevice(int* ordinal) {
  *ordinal = 0;
  return wavetile::sim::detail::require_device();
}

inline hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute,
                                        int /*ordinal*/) {
  namespace sim = wavetile::sim::detail;
  *value = attribute == hipDeviceAttributeMultiprocessorCount ? sim::compute_units(sim::target) : 0;
  return wavetile::sim::detail::require_device();
}

inline hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int ordinal) {
  const char* name = wavetile::sim::detail::device_name();
  std::snprintf(properties->name, sizeof properties->name, "simulated %s", name);
  std::snprintf(properties->gcnArchName, sizeof properties->gcnArchName, "%s", name);
  properties->warpSize = 64;
  return hipDeviceGetAttribute(&properties->multiProcessorCount,
                               hipDeviceAttributeMultiprocessorCount, ordinal);
}

template <class T>
hipError_t hipMalloc(T** pointer, std::size_t bytes) {
  namespace sim = wavetile::sim::detail;
  *pointer = nullptr;
  if (const hipError_t error = sim::require_device(); error != hipSuccess || bytes == 0)
    return error;
  *pointer = static_cast<T*>(sim::allocate(bytes));
  return sim::outcome(*pointer != nullptr, hipErrorOutOfMemory);
}

inline hipError_t hipFree(void* pointer) {
  namespace sim = wavetile::sim::detail;
  return sim::outcome(pointer == nullptr || sim::release(pointer), hipErrorInvalidValue);
}

template <class T>
hipError_t hipMallocAsync(T** pointer, std::size_t bytes, hipStream_t /*stream*/) {
  return hipMalloc(pointer, bytes);
}

inline hipError_t hipFreeAsync(void* pointer, hipStream_t /*stream*/) { return hipFree(pointer); }

inline hipError_t hipPointerGetAttributes(hipPointerAttribute_t* attributes, const void* pointer) {
  namespace sim = wavetile::sim::detail;
  attributes->type =
      sim::is_allocated(pointer, 1) ? hipMemoryTypeDevice : hipMemoryTypeUnregistered;
  return sim::require_device();
}

/// An address serves as its allocation's number, since a simulated device is never reset.
inline hipError_t hipPointerGetAttribute(void* id, hipPointer_attribute /*attribute*/,
                                         void* pointer) {
  namespace sim = wavetile::sim::detail;
  std::memcpy(id, static_cast<const void*>(&pointer), sizeof pointer);
  return sim::outcome(sim::is_allocated(pointer, 1), hipErrorInvalidValue);
}

inline hipError_t hipMemcpy(void* to, const void* from, std::size_t bytes, hipMemcpyKind kind) {
  namespace sim = wavetile::sim::detail;
  if (bytes == 0) return hipSuccess;
  const bool to_device = kind == hipMemcpyHostToDevice || kind == hipMemcpyDeviceToDevice;
  const bool from_device = kind == hipMemcpyDeviceToHost || kind == hipMemcpyDeviceToDevice;
  const bool is_valid = (!to_device || sim::is_allocated(to, bytes)) &&
                        (!from_device || sim::is_allocated(from, bytes));
  if (is_valid) std::memmove(to, from, bytes);
  return sim::outcome(is_valid, hipErrorInvalidValue);
}

inline hipError_t hipMemcpyAsync(void* to, const void* from, std::size_t bytes, hipMemcpyKind kind,
                                 hipStream_t /*stream*/ = nullptr) {
  return hipMemcpy(to, from, bytes, kind);
}

inline hipError_t hipMemset(void* to, int byte, std::size_t bytes) {
  namespace sim = wavetile::sim::detail;
  if (bytes == 0) return hipSuccess;
  const bool is_valid = sim::is_allocated(to, bytes);
  if (is_valid) std::memset(to, byte, bytes);
  return sim::outcome(is_valid, hipErrorInvalidValue);
}

inline hipError_t hipMemsetAsync(void* to, int byte, std::size_t bytes,
                                 hipStream_t /*stream*/ = nullptr) {
  return hipMemset(to, byte, bytes);
}

inline hipError_t hipStreamCreate(hipStream_t* stream) {
  *stream = new ihipStream_t;
  return hipSuccess;
}

inline constexpr unsigned hipStreamNonBlocking = 1;

inline hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned /*flags*/) {
  return hipStreamCreate(stream);
}

inline hipError_t hipStreamDestroy(hipStream_t stream) {
  delete stream;
  return hipSuccess;
}

inline hipError_t hipStreamIsCapturing(hipStream_t /*stream*/, hipStreamCaptureStatus* status) {
  *status = hipStreamCaptureStatusNone;
  return hipSuccess;
}

inline hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* /*mode*/) {
  return hipSuccess;
}

inline constexpr unsigned hipEventDisableTiming = 2;

inline hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  *event = nullptr;
  return wavetile::sim::detail::outcome(flags == hipEventDisableTiming, hipErrorNotSupported);
}

inline hipError_t hipEventRecord(hipEvent_t /*event*/, hipStream_t /*stream*/) {
  return hipSuccess;
}
inline hipError_t hipEventQuery(hipEvent_t /*event*/) { return hipSuccess; }
inline hipError_t hipEventSynchronize(hipEvent_t /*event*/) { return hipSuccess; }
inline hipError_t hipEventDestroy(hipEvent_t /*event*/) { return hipSuccess; }

inline hipError_t hipStreamWaitEvent(hipStream_t /*stream*/, hipEvent_t /*event*/,
                                     unsigned /*flags*/) {
  return hipSuccess;
}

inline hipError_t hipDeviceSynchronize() { return wavetile::sim::detail::require_device(); }
inline hipError_t hipStreamSynchronize(hipStream_t /*stream*/) { return hipDeviceSynchronize(); }

/// Launch bounds are not simulated.
inline hipError_t hipFuncGetAttributes(hipFuncAttributes* attributes, const void* /*kernel*/) {
  attributes->maxThreadsPerBlock = 1024;
  return wavetile::sim::detail::require_device();
}

template <class Kernel>
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int* count, Kernel /*kernel*/,
                                                        int /*threads*/, std::size_t /*lds*/) {
  *count = 1;
  return hipSuccess;
}

/// Unlike HIP's, this needs the kernel's type. Dynamic LDS is not simulated.
template <class... Parameters>
hipError_t hipLaunchKernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, void** arguments,
                           std::size_t dynamic_lds = 0, hipStream_t /*stream*/ = nullptr) {
  namespace sim = wavetile::sim::detail;
  if (dynamic_lds != 0) return sim::outcome(false, hipErrorInvalidValue);
  const auto invoke = [](const void* erased, void** pointers) {
    sim::call(reinterpret_cast<void (*)(Parameters...)>(const_cast<void*>(erased)), pointers,
              std::index_sequence_for<Parameters...>{});
  };
  std::string fault = sim::run(
      {sim::target, grid, block, reinterpret_cast<const void*>(kernel), invoke, arguments});
  if (fault.empty()) return hipSuccess;
  sim::last_fault = std::move(fault);
  return sim::outcome(false, hipErrorLaunchFailure);
}

template <class... Parameters>
void hipLaunchKernelGGL(void (*kernel)(Parameters...), dim3 grid, dim3 block,
                        std::size_t dynamic_lds, hipStream_t stream,
                        std::type_identity_t<Parameters>... arguments) {
  void* pointers[] = {&arguments..., nullptr};
  static_cast<void>(hipLaunchKernel(kernel, grid, block, pointers, dynamic_lds, stream));
}
