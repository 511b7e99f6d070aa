// Describes matrices in global memory to the kernel, with a tensor map where TMA can address them.
#pragma once

#include <cudaTypedefs.h>

#include <cstdint>
#include <wavetile/numeric/element.hpp>
#include <wavetile/runtime/api.hpp>
#include <wavetile/sm90/shared_tile.hpp>
#include <wavetile/utility.hpp>

namespace wavetile::detail::sm90 {

/// `lines` runs of `length` contiguous elements, `ld` apart.
struct GlobalMatrix {
  CUtensorMap map;
  const void* data;
  Index lines;
  Index length;
  Index ld;
  /// Otherwise warps move the data with ordinary loads and stores.
  bool has_map;
};

/// Fetched through the runtime, so that programs need not link the driver's library.
inline PFN_cuTensorMapEncodeTiled_v12000 tensor_map_encoder() {
  static const auto encoder = [] {
    void* function = nullptr;
    cudaDriverEntryPointQueryResult found{};
    static_cast<void>(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000,
                                                       cudaEnableDefault, &found));
    return reinterpret_cast<PFN_cuTensorMapEncodeTiled_v12000>(function);
  }();
  return encoder;
}

inline bool tma_can_address(const GlobalMatrix& matrix, int element_bytes) {
  // Coordinates are 32-bit, and a tile may reach past the matrix's edge.
  constexpr Index max_extent = (Index{1} << 31) - 1024;
  const Index pitch = matrix.ld * element_bytes;
  return matrix.data != nullptr && is_aligned(matrix.data, chunk_bytes) &&
         pitch % chunk_bytes == 0 && pitch < (Index{1} << 40) &&
         min(matrix.lines, matrix.length) > 0 && max(matrix.lines, matrix.length) <= max_extent;
}

/// Gives `matrix` a map whose box is `box_lines` lines of one panel, if TMA can address it.
inline Status encode_map(GlobalMatrix& matrix, int element_bytes, int panel_width, int box_lines) {
  matrix.has_map = tma_can_address(matrix, element_bytes);
  if (!matrix.has_map) return {};
  const auto encode = tensor_map_encoder();
  if (encode == nullptr) {
    return failure(StatusCode::runtime_error, "gemm: the driver lacks cuTensorMapEncodeTiled");
  }
  const cuuint64_t extents[] = {static_cast<cuuint64_t>(matrix.length),
                                static_cast<cuuint64_t>(matrix.lines)};
  const cuuint64_t pitch[] = {static_cast<cuuint64_t>(matrix.ld * element_bytes)};
  const cuuint32_t box[] = {static_cast<cuuint32_t>(panel_width / element_bytes),
                            static_cast<cuuint32_t>(box_lines)};
  const cuuint32_t unit_strides[] = {1, 1};
  const CUtensorMapSwizzle swizzle = panel_width == 128  ? CU_TENSOR_MAP_SWIZZLE_128B
                                     : panel_width == 64 ? CU_TENSOR_MAP_SWIZZLE_64B
                                                         : CU_TENSOR_MAP_SWIZZLE_32B;
  const CUtensorMapDataType type = element_bytes == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                                   : element_bytes == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                                        : CU_TENSOR_MAP_DATA_TYPE_UINT32;
  const CUresult result =
      encode(&matrix.map, type, 2, const_cast<void*>(matrix.data), extents, pitch, box,
             unit_strides, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
             CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (result == CUDA_SUCCESS) return {};
  return failure(StatusCode::runtime_error, "gemm: cuTensorMapEncodeTiled failed with error ",
                 static_cast<int>(result));
}

/// A matrix of `rows` x `columns` with no map yet.
inline GlobalMatrix global_matrix(const void* data, Index rows, Index columns, Index ld,
                                  bool is_row_major) {
  return {{}, data, is_row_major ? rows : columns, is_row_major ? columns : rows, ld, false};
}

/// `rows` x `k` of A or B, with no map yet.
template <class Operand>
GlobalMatrix global_matrix(const Operand& operand, Index rows, Index k) {
  using T = typename Operand::Element;
  const bool is_k_major = Operand::major == Major::k;
  return global_matrix(operand.data, is_k_major ? rows : k, units_in<T>(is_k_major ? k : rows),
                       units_in<T>(operand.ld), true);
}

/// Prepares `matrix` for copies of `Tile`, of which each of `sharers` blocks loads a part.
template <class Tile>
Status encode_map(GlobalMatrix& matrix, int sharers = 1) {
  return encode_map(matrix, bytes_of<typename Tile::Element>, Tile::panel_width,
                    Tile::lines / sharers);
}

}  // namespace wavetile::detail::sm90
