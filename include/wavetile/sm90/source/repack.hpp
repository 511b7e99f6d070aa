// Operands off the 16-byte grid reach shared memory in one of two ways: the producer's lanes copy
// them, or a pre-pass first repacks them for TMA.
#pragma once

#include <cstdint>
#include <wavetile/sm90/source/tensor_map.hpp>
#include <wavetile/sm90/target/defaults.hpp>
#include <wavetile/tile_order/launch_plan.hpp>

namespace wavetile::detail::sm90 {

/// Copies the lines of one operand to aligned ones. Each index writes 16 bytes.
struct Repack {
  const unsigned char* source = nullptr;
  const unsigned char* source_end = nullptr;
  unsigned char* target = nullptr;
  Index pitch = 0;
  Index batch_pitch = 0;
  Index target_pitch = 0;
  Index lines = 0;
  Index line_bytes = 0;
  Index chunks_per_line = 0;
  Index count = 0;

  /// Points `matrix`, whose elements are `size` bytes, at its copy in the workspace.
  static Repack of(GlobalMatrix& matrix, int size, Carver& workspace) {
    const Index line_bytes = matrix.length * size;
    const Index target_pitch = round_up(line_bytes, line_bytes < 512 ? 32 : 128);
    const Index chunks = ceil_div(line_bytes, chunk_bytes);
    const auto* source = static_cast<const unsigned char*>(matrix.data);
    const Index span = (matrix.batches - 1) * matrix.batch_stride + (matrix.lines - 1) * matrix.ld;
    const Repack repack{
        source,
        source == nullptr ? nullptr : source + span * size + line_bytes,
        static_cast<unsigned char*>(workspace.take(matrix.batches * matrix.lines * target_pitch)),
        matrix.ld * size,
        matrix.batch_stride * size,
        target_pitch,
        matrix.lines,
        line_bytes,
        chunks,
        matrix.batches * matrix.lines * chunks};
    matrix.data = repack.target;
    matrix.ld = target_pitch / size;
    matrix.batch_stride = matrix.lines * matrix.ld;
    return repack;
  }

  /// A line's last chunk is filled up with zeros.
  WAVETILE_DEVICE void copy_chunk(Index index) const {
    const Index line = index / chunks_per_line;
    const Index byte = (index - line * chunks_per_line) * chunk_bytes;
    const Index batch = line < lines ? 0 : line / lines;
    const unsigned char* from =
        source + batch * batch_pitch + (line - batch * lines) * pitch + byte;
    const auto misalignment = static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(from) % 4);
    const auto* words = reinterpret_cast<const std::uint32_t*>(from - misalignment);
    Packed<std::uint32_t, 4> chunk{};
    if (from - misalignment >= source && from + chunk_bytes + 4 <= source_end) {
      WAVETILE_UNROLL
      for (int i = 0; i < 4; ++i)
        chunk[i] = __funnelshift_r(words[i], words[i + 1], 8 * misalignment);
    } else {
      WAVETILE_UNROLL
      for (int i = 0; i < chunk_bytes; ++i) {
        if (from + i < source_end) add_bits(chunk, 8 * i, 8, from[i]);
      }
    }
    WAVETILE_UNROLL
    for (int i = 0; i < 4; ++i) {
      const Index bytes_left = line_bytes - byte - 4 * i;
      if (bytes_left < 4) chunk[i] &= (1U << 8 * max<Index>(bytes_left, 0)) - 1;
    }
    PlainMemory::store(target + line * target_pitch + byte, chunk);
  }
};

/// All matrices of both operands in one launch. Any may have nothing to do.
template <int Count>
struct RepackAll {
  Array<Repack, Count> each;

  [[nodiscard]] Index count() const {
    Index total = 0;
    for (const Repack& repack : each.items) total += repack.count;
    return total;
  }

  [[nodiscard]] WAVETILE_DEVICE const RepackAll& of_batch(Index /*batch*/) const { return *this; }

  template <class Memory>
  WAVETILE_DEVICE void operator()(Memory /*memory*/, Index index) const {
    int number = 0;
    for (; index >= each[number].count; ++number) index -= each[number].count;
    each[number].copy_chunk(index);
  }
};

/// Only whole, aligned chunks can be gathered.
inline bool can_gather_from(const GlobalMatrix& matrix, int size) {
  return matrix.lines == 0 ||
         (alignment_of(matrix, size) == chunk_bytes && matrix.length * size % chunk_bytes == 0 &&
          matrix.ld * size < Index{1} << 31);
}

/// Whether repacking an operand is faster, given the bytes of it that the busiest block loads.
inline bool repacking_pays(const GlobalMatrix& matrix, int size, float block_bytes, int warps,
                           const Plan& plan, const Device& device) {
  const int width = alignment_of(matrix, size);
  if (width == chunk_bytes && !matrix.has_overlapping_lines()) return false;
  if (matrix.lines == 0 || matrix.length == 0) return false;
  const float lanes_bandwidth =
      static_cast<float>(warps) * (width < 4 ? 1.5F : 2.5F * static_cast<float>(width));
  const auto bytes = static_cast<float>(matrix.batches * matrix.lines * matrix.length * size);
  const float repacking =
      pass_time + 2 * bytes / (own_bandwidth * static_cast<float>(device.compute_units));
  return kernel_start + tile_time + block_bytes / lanes_bandwidth > plan.time + repacking;
}

}  // namespace wavetile::detail::sm90
