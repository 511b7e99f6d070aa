// Copies host memory to the device in the arguments of kernels. Unlike a copy from the host, those
// are kept by a graph that captures them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <wavetile/runtime/memory.hpp>
#include <wavetile/runtime/status.hpp>

namespace wavetile::detail {

/// A kernel's arguments take at most 4 KiB with HIP, and 32 KiB with CUDA.
using Upload = Array<std::uint32_t, WAVETILE_CUDA != 0 ? 4096 : 896>;
inline constexpr int uploading_threads = 128;

#if WAVETILE_CUDA
#define WAVETILE_INDEXED_ARGUMENT __grid_constant__
#else
#define WAVETILE_INDEXED_ARGUMENT
#endif

template <class Words>
__global__ __launch_bounds__(uploading_threads) void upload_kernel(
    const WAVETILE_INDEXED_ARGUMENT Words words, std::uint32_t* to, unsigned count) {
  const unsigned index = blockIdx.x * uploading_threads + threadIdx.x;
  if (index < count) DeviceMemory::store(to + index, words[index]);
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  // They may be tensor maps.
  asm volatile("fence.proxy.tensormap::generic.release.gpu;" ::: "memory");
#endif
}

#undef WAVETILE_INDEXED_ARGUMENT

/// `bytes` are whole words.
template <class Words = Upload>
Status upload(void* to, const void* from, std::size_t bytes, Stream stream) {
  Status status;
  for (std::size_t done = 0; done < bytes && status.ok(); done += sizeof(Words)) {
    Words words{};
    const auto count = static_cast<unsigned>(min(bytes - done, sizeof words) / 4);
    std::memcpy(&words, static_cast<const char*>(from) + done, std::size_t{4} * count);
    status = runtime::status_of(
        runtime::launch(&upload_kernel<Words>, ceil_div(count, uploading_threads),
                        uploading_threads, stream, words,
                        static_cast<std::uint32_t*>(to) + done / 4, count),
        "gemm_list");
  }
  return status;
}

}  // namespace wavetile::detail
