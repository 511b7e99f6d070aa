// Matrices whose layout is known only at run time, read and written in runs of eight elements. A
// run is whole bytes of every type.
#pragma once

#include <cstdint>
#include <wavetile/numeric/codes.hpp>
#include <wavetile/numeric/packed.hpp>
#include <wavetile/problem/any_view.hpp>

namespace wavetile::detail::convert {

inline constexpr int run_length = 8;
using FloatVector = Array<float, run_length>;

/// A run's bytes, which move in as few instructions as their number allows.
template <int Bytes>
struct alignas(power_of_two_in(Bytes, 16)) RawRun {
  using Part = std::conditional_t<Bytes % 4 == 0, std::uint32_t, std::uint16_t>;
  static constexpr int parts = Bytes / bytes_of<Part>;
  Part items[parts];
};

/// The accesses below are `Whole` where `has_whole_runs` allows, and else go element by element.
template <class T>
struct Strided {
  using Element = std::remove_const_t<T>;
  using Raw = RawRun<run_length * bits_of<T> / 8>;
  using Words = Array<std::uint32_t, ceil_div(bytes_of<Raw>, 4)>;

  T* data;
  Index rows;
  Index columns;
  Index row_stride;
  Index column_stride;
  Index batch_stride = 0;

  static Strided of(const AnyView& view) {
    return {static_cast<T*>(const_cast<void*>(view.data)),
            view.rows,
            view.columns,
            view.is_row_major() ? view.ld : 1,
            view.is_row_major() ? 1 : view.ld,
            view.batch_stride()};
  }

  [[nodiscard]] Strided transposed() const {
    return {data, columns, rows, column_stride, row_stride, batch_stride};
  }

  [[nodiscard]] WAVETILE_HOST_DEVICE Strided of_batch(Index batch) const {
    return {element_address(data, batch * batch_stride), rows, columns, row_stride, column_stride};
  }

  [[nodiscard]] bool has_whole_runs() const {
    constexpr Index alignment = alignof(Raw);
    return column_stride == 1 && columns % run_length == 0 && is_aligned(data, alignment) &&
           (row_stride | batch_stride) * bits_of<T> % (8 * alignment) == 0;
  }

  /// The codes from `column`, a multiple of eight, on. Those past the end of the row are zeros.
  template <class Memory, bool Whole>
  [[nodiscard]] WAVETILE_HOST_DEVICE Words load_codes(Index row, Index column) const {
    if constexpr (Whole) {
      return load_run<Memory>(run_address(row, column));
    } else {
      Words words{};
      WAVETILE_UNROLL
      for (int i = 0; i < run_length; ++i) {
        if (column + i >= columns) continue;
        const auto element = load_element<Memory>(data, index_of(row, column + i));
        add_bits(words, i * bits_of<T>, bits_of<T>, code_of(element));
      }
      return words;
    }
  }

  /// Leaves out those past the end of the row.
  template <class Memory, bool Whole>
  WAVETILE_HOST_DEVICE void store_codes(Index row, Index column, const Words& words) const {
    if constexpr (Whole) {
      store_run<Memory>(run_address(row, column), words);
    } else {
      WAVETILE_UNROLL
      for (int i = 0; i < run_length; ++i) {
        if (column + i >= columns) continue;
        store_element<Memory>(data, index_of(row, column + i),
                              from_code<Element>(bits_at(words, i * bits_of<T>, bits_of<T>)));
      }
    }
  }

  template <class Memory>
  [[nodiscard]] WAVETILE_HOST_DEVICE static Words load_run(const T* address) {
    const auto raw = Memory::template load<Raw>(address);
    Words words{};
    WAVETILE_UNROLL
    for (int i = 0; i < Raw::parts; ++i) add_bits(words, i * part_bits, part_bits, raw.items[i]);
    return words;
  }

  template <class Memory>
  WAVETILE_HOST_DEVICE static void store_run(T* address, const Words& words) {
    Raw raw;
    WAVETILE_UNROLL
    for (int i = 0; i < Raw::parts; ++i) {
      raw.items[i] = static_cast<typename Raw::Part>(bits_at(words, i * part_bits, part_bits));
    }
    Memory::store(address, raw);
  }

  [[nodiscard]] WAVETILE_HOST_DEVICE Index index_of(Index row, Index column) const {
    return row * row_stride + column * column_stride;
  }

  [[nodiscard]] WAVETILE_HOST_DEVICE T* run_address(Index row, Index column) const {
    return element_address(data, column) + row * (element_address(data, row_stride) - data);
  }

  static constexpr int part_bits = 8 * bytes_of<typename Raw::Part>;
};

/// One scale for each group of 2^row_shift x 2^column_shift elements. Null scales are 1.
template <class Scale>
struct ScaleGrid {
  /// The shift of a group that spans the whole extent.
  static constexpr int whole = 62;

  Strided<Scale> scales{};
  int row_shift = whole;
  int column_shift = whole;

  static ScaleGrid of_blocks(const Strided<Scale>& scales, int block_rows, int block_columns) {
    return {scales, __builtin_ctz(block_rows), __builtin_ctz(block_columns)};
  }

  static ScaleGrid of_factors(const AnyView& view) {
    return {Strided<Scale>::of(view), view.rows > 1 ? 0 : whole, view.columns > 1 ? 0 : whole};
  }

  [[nodiscard]] ScaleGrid transposed() const {
    return {scales.transposed(), column_shift, row_shift};
  }

  [[nodiscard]] WAVETILE_HOST_DEVICE ScaleGrid of_batch(Index batch) const {
    return {scales.of_batch(batch), row_shift, column_shift};
  }

  [[nodiscard]] WAVETILE_HOST_DEVICE Scale* address(Index row, Index column) const {
    return scales.data + scales.index_of(row >> row_shift, column >> column_shift);
  }

  /// The scales of `Count` rows, from a multiple of `Count` on.
  template <class Memory, int Count>
  [[nodiscard]] WAVETILE_HOST_DEVICE Array<float, Count> load_down(Index row, Index column) const {
    Array<float, Count> values;
    WAVETILE_UNROLL
    for (int r = 0; r < Count; ++r) values[r] = 1;
    if (scales.data == nullptr) return values;
    const Scale* first = address(row, column);
    const Index step = row_shift == 0 ? scales.row_stride : 0;
    WAVETILE_UNROLL
    for (int r = 0; r < Count; ++r)
      values[r] = static_cast<float>(load_element<Memory>(first, r * step));
    return values;
  }

  template <class Memory>
  [[nodiscard]] WAVETILE_HOST_DEVICE float load(Index row, Index column) const {
    return load_down<Memory, 1>(row, column)[0];
  }
};

/// The zeros of groups, which may be packed, and may then begin inside a byte.
template <class Zero>
struct ZeroGrid {
  ScaleGrid<Zero> grid;
  Index first = 0;

  [[nodiscard]] ZeroGrid transposed() const { return {grid.transposed(), first}; }

  [[nodiscard]] WAVETILE_HOST_DEVICE ZeroGrid of_batch(Index batch) const {
    return {grid.of_batch(batch), first};
  }

  template <class Memory>
  [[nodiscard]] WAVETILE_HOST_DEVICE float load(Index row, Index column) const {
    const Index index = grid.scales.index_of(row >> grid.row_shift, column >> grid.column_shift);
    return static_cast<float>(load_element<Memory>(grid.scales.data, first + index));
  }

  [[nodiscard]] bool changes_within_runs() const { return grid.column_shift == 0; }
};

struct NoZeros {
  [[nodiscard]] static NoZeros transposed() { return {}; }
  [[nodiscard]] WAVETILE_HOST_DEVICE static NoZeros of_batch(Index /*batch*/) { return {}; }

  template <class Memory>
  [[nodiscard]] WAVETILE_HOST_DEVICE static float load(Index /*row*/, Index /*column*/) {
    return 0;
  }

  [[nodiscard]] static bool changes_within_runs() { return false; }
};

}  // namespace wavetile::detail::convert
