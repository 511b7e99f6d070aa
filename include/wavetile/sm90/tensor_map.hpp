// Describes matrices in global memory to the kernel, with a tensor map where TMA can address them.
#pragma once

#include <cudaTypedefs.h>

#include <cstdint>
#include <wavetile/core/sm90_rules.hpp>
#include <wavetile/numeric/element.hpp>
#include <wavetile/runtime/api.hpp>
#include <wavetile/sm90/shared_tile.hpp>
#include <wavetile/utility.hpp>

namespace wavetile::detail::sm90 {

/// Where a tile begins in a GlobalMatrix.
struct Corner {
  Index line;
  Index element;
  std::uint32_t matrix;
};

/// `batches` matrices, each `lines` runs of `length` contiguous elements that start `ld` apart.
struct GlobalMatrix {
  CUtensorMap map;
  const void* data;
  Index lines;
  Index length;
  Index ld;
  Index batches;
  Index batch_stride;
  /// How many of them belong to each matrix of E: none if they are shared.
  std::uint32_t per_batch;
  /// What TMA moves for one tile, or 0 if warps move it with ordinary loads and stores.
  int box_bytes;
  /// Whether it is large and read only once, and so should give way to all else in L2.
  bool is_streamed = false;

  /// Each matrix of E has `readers` workers that load the same tile.
  void mark_if_streamed(Index readers, Index e_batches, int element_bytes) {
    constexpr Index large = 8 << 20;
    is_streamed =
        readers == 1 && batches >= e_batches && batches * lines * length * element_bytes >= large;
  }

  [[nodiscard]] WAVETILE_HOST_DEVICE bool has_map() const { return box_bytes != 0; }

  [[nodiscard]] WAVETILE_DEVICE Corner corner(std::uint32_t batch, Index row, Index column,
                                              bool is_row_major) const {
    return {is_row_major ? row : column, is_row_major ? column : row, batch * per_batch};
  }

  [[nodiscard]] WAVETILE_DEVICE Index offset_of(Corner corner) const {
    return corner.matrix * batch_stride + corner.line * ld + corner.element;
  }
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

/// The bytes, up to 16, on a multiple of which every line starts.
inline int alignment_of(const GlobalMatrix& matrix, int element_bytes) {
  const auto pitches =
      static_cast<std::uintptr_t>((matrix.ld | matrix.batch_stride) * element_bytes);
  return 1 << __builtin_ctzll(reinterpret_cast<std::uintptr_t>(matrix.data) | pitches |
                              chunk_bytes);
}

inline bool tma_can_address(const GlobalMatrix& matrix, int element_bytes) {
  // Coordinates are 32-bit, and a tile may reach past the matrix's edge.
  constexpr Index max_extent = (Index{1} << 31) - 1024;
  return alignment_of(matrix, element_bytes) == chunk_bytes &&
         max(matrix.ld, matrix.batch_stride) * element_bytes < (Index{1} << 40) &&
         min(matrix.lines, matrix.length) > 0 &&
         max(max(matrix.lines, matrix.length), matrix.batches) <= max_extent;
}

/// Gives `matrix` a map whose box is `box_lines` lines of one panel. If it `rounds`, TMA rounds
/// floats to tf32, which wgmma would only cut off.
inline Status encode_map(GlobalMatrix& matrix, int element_bytes, int panel_width, int box_lines,
                         bool rounds) {
  const auto encode = tensor_map_encoder();
  if (encode == nullptr) {
    return failure(StatusCode::runtime_error, "gemm: the driver lacks cuTensorMapEncodeTiled");
  }
  const auto wide = [](Index count) { return static_cast<cuuint64_t>(count); };
  const cuuint64_t extents[] = {wide(matrix.length), wide(matrix.lines), wide(matrix.batches)};
  const cuuint64_t pitch[] = {
      wide(matrix.ld * element_bytes),
      wide((matrix.batches > 1 ? matrix.batch_stride : matrix.ld) * element_bytes)};
  const cuuint32_t box[] = {static_cast<cuuint32_t>(panel_width / element_bytes),
                            static_cast<cuuint32_t>(box_lines), 1};
  const cuuint32_t unit_strides[] = {1, 1, 1};
  const CUtensorMapSwizzle swizzle = panel_width == 128  ? CU_TENSOR_MAP_SWIZZLE_128B
                                     : panel_width == 64 ? CU_TENSOR_MAP_SWIZZLE_64B
                                     : panel_width == 32 ? CU_TENSOR_MAP_SWIZZLE_32B
                                                         : CU_TENSOR_MAP_SWIZZLE_NONE;
  const CUtensorMapDataType type = element_bytes == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                                   : element_bytes == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                   : rounds             ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32
                                                        : CU_TENSOR_MAP_DATA_TYPE_UINT32;
  // Where lines are far apart, wider reads open fewer pages of DRAM.
  const bool reads_ahead =
      matrix.is_streamed && panel_width == 128 && matrix.length * element_bytes >= 4096;
  const CUtensorMapL2promotion promotion =
      reads_ahead ? CU_TENSOR_MAP_L2_PROMOTION_L2_256B : CU_TENSOR_MAP_L2_PROMOTION_L2_128B;
  const CUresult result = encode(&matrix.map, type, 3, const_cast<void*>(matrix.data), extents,
                                 pitch, box, unit_strides, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
                                 promotion, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (result == CUDA_SUCCESS) return {};
  return failure(StatusCode::runtime_error, "gemm: cuTensorMapEncodeTiled failed with error ",
                 static_cast<int>(result));
}

/// With no map yet. The leading dimension of a single line is free, and so is made to suit TMA.
inline GlobalMatrix global_matrix(const void* data, Index lines, Index length, Index ld,
                                  Index batches, Index batch_stride) {
  const bool is_batched = batch_stride != 0;
  return {{},
          data,
          lines,
          length,
          lines == 1 ? round_up(length, chunk_bytes) : ld,
          is_batched ? batches : 1,
          batch_stride,
          is_batched ? 1U : 0U,
          0};
}

/// `rows` x `columns` of E or a full D.
template <class Matrix>
GlobalMatrix global_matrix(const Matrix& matrix, Index rows, Index columns, Index batches,
                           bool is_row_major) {
  return global_matrix(matrix.data, is_row_major ? rows : columns, is_row_major ? columns : rows,
                       matrix.ld, batches, matrix.batch_stride);
}

/// `rows` x `k` of A or B.
template <class Operand>
GlobalMatrix global_matrix(const Operand& operand, Index rows, Index k, Index batches, Math math) {
  using T = typename Operand::Element;
  const bool is_k_major = Operand::major == Major::k;
  GlobalMatrix matrix =
      global_matrix(operand.data, is_k_major ? rows : k, units_in<T>(is_k_major ? k : rows),
                    units_in<T>(operand.ld), batches, units_in<T>(operand.batch_stride));
  if (math == Math::split_bf16) {
    matrix.batches *= piece_planes;
    matrix.per_batch *= piece_planes;
    matrix.batch_stride = matrix.lines * operand.ld;
  }
  return matrix;
}

/// Prepares `matrix` for copies of the first `lines` of `Tile`, if TMA can address it. Each of
/// `sharers` blocks loads a part.
template <class Tile>
Status encode_map(GlobalMatrix& matrix, int lines = Tile::lines, int sharers = 1,
                  bool rounds = false) {
  constexpr int size = bytes_of<typename Tile::Element>;
  if (!tma_can_address(matrix, size)) return {};
  matrix.box_bytes = lines * Tile::length * size;
  return encode_map(matrix, size, Tile::panel_width, lines / sharers, rounds);
}

/// The rows that a skinny operand lacks are not even filled with zeros. They meet only results that
/// are never stored.
template <class Tile, Major M>
Status encode_operand_map(GlobalMatrix& matrix, int sharers, bool rounds) {
  const Index lines = M == Major::k && sharers == 1 ? matrix.lines : Tile::lines;
  return encode_map<Tile>(matrix, static_cast<int>(min<Index>(lines, Tile::lines)), sharers,
                          rounds);
}

}  // namespace wavetile::detail::sm90
