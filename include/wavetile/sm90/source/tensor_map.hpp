// Describes matrices in global memory to the kernel, with a tensor map where TMA can address them.
#pragma once

#include <cstdint>
#include <wavetile/numeric/element.hpp>
#include <wavetile/problem/d_tensor.hpp>
#include <wavetile/problem/prepacked.hpp>
#include <wavetile/runtime/api.hpp>
#include <wavetile/sm90/source/map_encoder.hpp>
#include <wavetile/sm90/target/rules.hpp>
#include <wavetile/sm90/warp/shared_tile.hpp>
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
  TensorMap map;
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
  /// Whether it is large and touched only once, and so should give way to all else in L2.
  bool is_streamed = false;

  /// Each matrix of E has `readers` workers that load the same tile.
  void mark_if_streamed(Index readers, Index e_batches, int element_bytes) {
    constexpr Index large = 8 << 20;
    is_streamed =
        readers == 1 && batches >= e_batches && batches * lines * length * element_bytes >= large;
  }

  /// An E that L2 cannot keep for the next kernel would only push out A and B.
  void mark_if_too_large_to_keep(int element_bytes) {
    is_streamed = batches * lines * length * element_bytes >= 32 << 20;
  }

  /// A tensor map's strides must not be less than the extents that they step over.
  [[nodiscard]] bool has_overlapping_lines() const { return ld < length; }

  [[nodiscard]] WAVETILE_HOST_DEVICE bool has_map() const { return box_bytes != 0; }

  [[nodiscard]] WAVETILE_DEVICE Corner corner(std::uint32_t batch, Index row, Index column,
                                              bool is_row_major) const {
    return {is_row_major ? row : column, is_row_major ? column : row, batch * per_batch};
  }

  [[nodiscard]] WAVETILE_DEVICE Index offset_of(Corner corner) const {
    return corner.matrix * batch_stride + corner.line * ld + corner.element;
  }

  /// A *ragged* map stops at any line. Its matrix e is the `lines` that come before line e, so the
  /// first ones begin before the memory does, where nothing is ever fetched.
  [[nodiscard]] WAVETILE_DEVICE Corner in_ragged_map(Corner corner, Index end) const {
    return {corner.line + lines - end, corner.element, static_cast<std::uint32_t>(end)};
  }
};

/// A D, and the map of its contiguous index if it has one.
struct DMatrix : GlobalMatrix {
  Stepping stepping{1};
  RowIndex index{};

  void set_map(const Stepping& map) { stepping = map; }
  void set_map(const RowIndex& map) { index = map; }
};

/// TMA takes longer over a line that is out of range than over a real one. So tiles that end early
/// have a map of their own, whose box has only `edge_lines`.
struct EdgedMatrix : GlobalMatrix {
  int edge_lines = 0;
  TensorMap edge_map{};
};

/// The largest power of two, up to `limit`, that divides the address and all of `offsets`.
template <class... Offsets>
int common_alignment(int limit, const void* address, Offsets... offsets) {
  return 1 << __builtin_ctzll(reinterpret_cast<std::uintptr_t>(address) |
                              static_cast<std::uintptr_t>((limit | ... | offsets)));
}

/// The bytes, up to 16, on a multiple of which every line starts.
inline int alignment_of(const GlobalMatrix& matrix, int element_bytes) {
  return common_alignment(chunk_bytes, matrix.data, matrix.ld * element_bytes,
                          matrix.batch_stride * element_bytes);
}

inline bool tma_can_address(const GlobalMatrix& matrix, int element_bytes) {
  // Coordinates are 32-bit, and a tile may reach past the matrix's edge.
  constexpr Index max_extent = (Index{1} << 31) - 1024;
  return alignment_of(matrix, element_bytes) == chunk_bytes && !matrix.has_overlapping_lines() &&
         max(matrix.ld, matrix.batch_stride) * element_bytes < (Index{1} << 40) &&
         min(matrix.lines, matrix.length) > 0 &&
         max(max(matrix.lines, matrix.length), matrix.batches) <= max_extent;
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
  if (is_prepacked<Operand>) k = round_up(k, prepacked_vector(bits_of<T>));
  GlobalMatrix matrix =
      global_matrix(operand.data, is_k_major ? rows : k, units_in<T>(is_k_major ? k : rows),
                    units_in<T>(operand.ld), batches, units_in<T>(operand.batch_stride));
  if (math == Math::split_bf16) {
    matrix.batches *= term_planes;
    matrix.per_batch *= term_planes;
    matrix.batch_stride = matrix.lines * operand.ld;
  }
  return matrix;
}

/// A source is no matrix, and so never gets a map.
template <class Source>
GlobalMatrix global_matrix(const Gathered<Source>& /*operand*/, Index /*rows*/, Index /*k*/,
                           Index /*batches*/, Math /*math*/) {
  return global_matrix(nullptr, 0, 0, 0, 1, 0);
}

template <class Tile>
MapRequest map_request(const GlobalMatrix& matrix, int lines, bool rounds) {
  constexpr int size = bytes_of<typename Tile::Element>;
  // Where lines are far apart, wider reads open fewer pages of DRAM.
  const bool reads_ahead =
      matrix.is_streamed && Tile::panel_width == 128 && matrix.length * size >= 4096;
  return {matrix.data,    matrix.length,     matrix.lines,
          matrix.batches, matrix.ld,         matrix.batches > 1 ? matrix.batch_stride : matrix.ld,
          size,           Tile::panel_width, lines,
          rounds,         reads_ahead};
}

/// Prepares `matrix` for copies of the first `lines` of `Tile`, if TMA can address it.
template <class Tile>
Status encode_map(GlobalMatrix& matrix, int lines = Tile::lines, bool rounds = false) {
  constexpr int size = bytes_of<typename Tile::Element>;
  if (!tma_can_address(matrix, size)) return {};
  matrix.box_bytes = lines * Tile::length * size;
  return find_map(matrix.map, map_request<Tile>(matrix, lines, rounds));
}

/// The same with a ragged map, for a single matrix.
template <class Tile>
Status encode_ragged_map(GlobalMatrix& matrix, bool rounds) {
  constexpr int size = bytes_of<typename Tile::Element>;
  if (!tma_can_address(matrix, size)) return {};
  matrix.box_bytes = Tile::bytes;
  MapRequest request = map_request<Tile>(matrix, Tile::lines, rounds);
  request.data = static_cast<const char*>(matrix.data) - matrix.lines * matrix.ld * size;
  request.batches = matrix.lines + 1;
  return find_map(matrix.map, request);
}

/// The same, and for what is left over when `extent` is cut into `lines`.
template <class Tile>
Status encode_maps(EdgedMatrix& matrix, Index extent, int lines, bool rounds = false) {
  Status status = encode_map<Tile>(matrix, static_cast<int>(min<Index>(extent, lines)), rounds);
  if (!status.ok() || !matrix.has_map() || extent <= lines || extent % lines == 0) return status;
  matrix.edge_lines = static_cast<int>(extent % lines);
  return find_map(matrix.edge_map, map_request<Tile>(matrix, matrix.edge_lines, rounds));
}

/// The rows that an operand lacks are not even filled with zeros. They meet only results that are
/// never stored.
template <class Tile, Major M>
Status encode_operand_maps(EdgedMatrix& matrix, int rows, bool rounds) {
  if (M == Major::k) return encode_maps<Tile>(matrix, matrix.lines, rows, rounds);
  return encode_map<Tile>(matrix, Tile::lines, rounds);
}

}  // namespace wavetile::detail::sm90
