// Copies that change only the order of elements: to and from that of `prepack`, and from swizzled
// scales.
#pragma once

#include <wavetile/convert/runs.hpp>
#include <wavetile/problem/prepacked.hpp>

namespace wavetile::detail::convert {

/// A thread's own variables, which PlainMemory may take for global ones.
struct OwnMemory : PlainMemory {
  template <class V>
  WAVETILE_HOST_DEVICE static void store(void* address, V value) {
    __builtin_memcpy(address, &value, sizeof value);
  }
};

enum class Reordering : std::uint8_t { none, prepack, unpack };

/// Each index fills one vector of the target, whose padding becomes zeros.
template <class T>
struct CopyLines {
  static constexpr int vector = prepacked_vector(bits_of<T>);

  Strided<const T> source;  ///< Its rows are the lines.
  Batch batch;
  Index first;  ///< Its first element, which may lie inside a byte.
  Reordering reordering = Reordering::none;
  int band = reordering == Reordering::prepack ? prepacked_band : 1;
  T* target = nullptr;
  Index ld = 0;

  [[nodiscard]] WAVETILE_HOST_DEVICE Index matrix_size() const {
    return round_up(source.rows, band) * ld;
  }

  template <class Memory>
  WAVETILE_HOST_DEVICE void operator()(Memory /*memory*/, Index index) const {
    const Index matrix = index * vector / matrix_size();
    const Index within = index - matrix * (matrix_size() / vector);
    const Index line = within / band / (ld / vector) * band + within % band;
    const Index k = within / band % (ld / vector) * vector;

    RawRun<vector * bits_of<T> / 8> codes{};
    WAVETILE_UNROLL
    for (int i = 0; i < vector; ++i) {
      // The order within a vector is its own inverse.
      const Index column =
          k + (reordering == Reordering::prepack ? prepacked_index(0, i, 0, bits_of<T>) : i);
      if (line >= source.rows || column >= source.columns) continue;
      const Index place = reordering == Reordering::unpack
                              ? prepacked_index(line, column, source.row_stride, bits_of<T>)
                              : source.index_of(line, column);
      store_element<OwnMemory>(
          reinterpret_cast<T*>(&codes), i,
          load_element<Memory>(source.data, first + offset_in(batch, matrix) + place));
    }
    Memory::store(element_address(target, index * vector), codes);
  }
};

/// Swizzled scales lie in tiles of 128 rows by 4 blocks, which are row-major and padded.
struct Unswizzle {
  static constexpr int tile_rows = 128;
  static constexpr int tile_blocks = 4;

  const std::uint8_t* source;
  Strided<std::uint8_t> target;

  [[nodiscard]] WAVETILE_HOST_DEVICE Index matrix_size() const {
    return round_up(target.rows, tile_rows) * round_up(target.columns, tile_blocks);
  }

  [[nodiscard]] WAVETILE_HOST_DEVICE Unswizzle of_batch(Index batch) const {
    return {source + batch * matrix_size(), target.of_batch(batch)};
  }

  template <class Memory>
  WAVETILE_HOST_DEVICE void operator()(Memory /*memory*/, Index index) const {
    const Index row = index / target.columns;
    const Index block = index - row * target.columns;
    const Index tile =
        row / tile_rows * ceil_div(target.columns, tile_blocks) + block / tile_blocks;
    const Index within = row % 32 * 16 + row % tile_rows / 32 * tile_blocks + block % tile_blocks;
    Memory::store(
        target.data + target.index_of(row, block),
        Memory::template load<std::uint8_t>(source + tile * tile_rows * tile_blocks + within));
  }
};

}  // namespace wavetile::detail::convert
