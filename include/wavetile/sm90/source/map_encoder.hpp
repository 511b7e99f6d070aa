// Has the driver encode tensor maps, and remembers the recent ones.
#pragma once

#include <cstdint>
#include <wavetile/runtime/api.hpp>
#include <wavetile/runtime/status.hpp>
#include <wavetile/utility.hpp>

namespace wavetile::detail::sm90 {

/// A CUtensorMap with only the alignment that TMA needs. Larger parameters take longer to launch.
struct alignas(64) TensorMap : Array<unsigned char, sizeof(CUtensorMap)> {};

/// All that a map depends on. Extents and strides are in elements.
struct MapRequest {
  const void* data;
  Index length;
  Index lines;
  Index batches;
  Index ld;
  Index batch_stride;
  int element_bytes;
  /// The box is `box_lines` lines of one panel.
  int panel_width;
  int box_lines;
  /// TMA rounds floats to tf32, which wgmma would only cut off.
  bool rounds;
  bool reads_ahead;

  bool operator==(const MapRequest&) const = default;
};

/// Leaves `map` as it is if it fails.
inline Status ask_driver(TensorMap& map, const MapRequest& request) {
  static const auto encode =
      runtime::driver_function<PFN_cuTensorMapEncodeTiled_v12000>("cuTensorMapEncodeTiled");
  if (encode == nullptr) {
    return failure(StatusCode::runtime_error, "gemm: the driver lacks cuTensorMapEncodeTiled");
  }
  const int size = request.element_bytes;
  const int width = request.panel_width;
  const auto wide = [](Index count) { return static_cast<cuuint64_t>(count); };
  const cuuint64_t extents[] = {wide(request.length), wide(request.lines), wide(request.batches)};
  const cuuint64_t pitch[] = {wide(request.ld * size), wide(request.batch_stride * size)};
  const cuuint32_t box[] = {static_cast<cuuint32_t>(width / size),
                            static_cast<cuuint32_t>(request.box_lines), 1};
  const cuuint32_t unit_strides[] = {1, 1, 1};
  const CUtensorMapSwizzle swizzle = width == 128  ? CU_TENSOR_MAP_SWIZZLE_128B
                                     : width == 64 ? CU_TENSOR_MAP_SWIZZLE_64B
                                     : width == 32 ? CU_TENSOR_MAP_SWIZZLE_32B
                                                   : CU_TENSOR_MAP_SWIZZLE_NONE;
  const CUtensorMapDataType type = size == 1        ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                                   : size == 2      ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                   : size == 8      ? CU_TENSOR_MAP_DATA_TYPE_UINT64
                                   : request.rounds ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32
                                                    : CU_TENSOR_MAP_DATA_TYPE_UINT32;
  const CUtensorMapL2promotion promotion =
      request.reads_ahead ? CU_TENSOR_MAP_L2_PROMOTION_L2_256B : CU_TENSOR_MAP_L2_PROMOTION_L2_128B;
  CUtensorMap encoded;
  const CUresult result =
      encode(&encoded, type, 3, const_cast<void*>(request.data), extents, pitch, box, unit_strides,
             CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, promotion, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (result != CUDA_SUCCESS) {
    return failure(StatusCode::runtime_error, "gemm: cuTensorMapEncodeTiled failed with error ",
                   static_cast<int>(result));
  }
  __builtin_memcpy(&map, &encoded, sizeof map);
  return {};
}

/// Programs repeat their buffers, and a call's maps would cost a tenth of its time on the host.
inline Status find_map(TensorMap& map, const MapRequest& request) {
  struct Recent {
    TensorMap map;
    MapRequest request;
  };
  constexpr int place_bits = 7;
  thread_local Array<Recent, 1 << place_bits> recent{};
  Recent& entry = recent[cache_place(
      reinterpret_cast<std::uintptr_t>(request.data) + request.box_lines, place_bits)];
  if (entry.request != request) {
    if (Status status = ask_driver(entry.map, request); !status.ok()) return status;
    entry.request = request;
  }
  map = entry.map;
  return {};
}

}  // namespace wavetile::detail::sm90
