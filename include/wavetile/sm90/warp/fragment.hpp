// A warp's 16 x 16 block of a subtile, as eight floats in each lane, in the accumulators' order.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/numeric/packed.hpp>
#include <wavetile/sm90/target/sync.hpp>
#include <wavetile/sm90/warp/shared_tile.hpp>
#include <wavetile/sm90/warp/wgmma.hpp>

namespace wavetile::detail::sm90 {

inline constexpr int fragment_columns = 16;
inline constexpr int fragment_size = 8;
using Fragment = Array<float, fragment_size>;

/// A result on its way to an E of type T. No float holds an int32, so it travels as its bits.
template <class T, class Value>
WAVETILE_DEVICE float in_fragment(Value result) {
  if constexpr (std::is_same_v<T, std::int32_t>) {
    return bit_cast<float>(narrowed<T>(result));
  } else {
    return result;
  }
}

template <class T>
WAVETILE_DEVICE T out_of_fragment(float value) {
  if constexpr (std::is_same_v<T, std::int32_t>) {
    return bit_cast<T>(value);
  } else {
    return narrowed<T>(value);
  }
}

using FragmentLayout = WarpgroupLayout<fragment_columns>;

/// Element i lies in row `lane_row() + row_step(i)`, column `lane_column() + column_step(i)`.
WAVETILE_DEVICE int lane_row() { return FragmentLayout::row_of(lane_id(), 0); }
WAVETILE_DEVICE int lane_column() { return FragmentLayout::column_of(lane_id(), 0); }
WAVETILE_DEVICE constexpr int row_step(int i) { return FragmentLayout::row_of(0, i); }
WAVETILE_DEVICE constexpr int column_step(int i) { return FragmentLayout::column_of(0, i); }

template <bool IsRowMajor, class Tile>
WAVETILE_DEVICE Array<std::uint32_t, 4> load_matrices(const Tile& tile, int row, int column) {
  // Each lane points at one line of one of the four 8 x 8 matrices.
  const int lane = lane_id();
  Array<std::uint32_t, 4> pairs;
  if constexpr (IsRowMajor) {
    const auto& line = tile.at(row + lane % 16, lane / 16 * 8, 0, column);
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
                 : "r"(shared_address(&line))
                 : "memory");
  } else {
    const auto& line = tile.at(lane / 16 * 8 + lane % 8, row + lane / 8 % 2 * 8, column, 0);
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
                 : "r"(shared_address(&line))
                 : "memory");
  }
  return pairs;
}

/// The block whose corner is (`row`, `column`).
template <bool IsRowMajor, class Tile>
WAVETILE_DEVICE Fragment load_fragment(const Tile& tile, int row, int column) {
  using T = typename Tile::Element;
  Fragment values;
  if constexpr (bytes_of<T> == 2) {
    const auto pairs = load_matrices<IsRowMajor>(tile, row, column);
    WAVETILE_UNROLL
    for (int i = 0; i < fragment_size; ++i) {
      values[i] = T::from_bits(static_cast<std::uint16_t>(pairs[i / 2] >> (i % 2 * 16)));
    }
  } else if constexpr (IsRowMajor) {
    WAVETILE_UNROLL
    for (int i = 0; i < fragment_size; ++i) {
      values[i] = static_cast<float>(tile.template at<Packed<T, 2>>(
          row + lane_row(), lane_column(), row_step(i), column + column_step(i - i % 2))[i % 2]);
    }
  } else {
    WAVETILE_UNROLL
    for (int i = 0; i < fragment_size; ++i) {
      values[i] = static_cast<float>(
          tile.at(lane_column(), row + lane_row(), column + column_step(i), row_step(i)));
    }
  }
  return values;
}

/// A fragment in a type of 16 bits.
using NarrowFragment = Array<std::uint32_t, fragment_size / 2>;

template <class T>
WAVETILE_DEVICE NarrowFragment narrow_fragment(const Fragment& values) {
  return {narrow_pair<T>(values[0], values[1]), narrow_pair<T>(values[2], values[3]),
          narrow_pair<T>(values[4], values[5]), narrow_pair<T>(values[6], values[7])};
}

/// Writes to a row-major tile of 16 rows, from `column` on.
template <class Tile>
WAVETILE_DEVICE void store_matrices(Tile& tile, int column, const NarrowFragment& pairs) {
  const auto& line = tile.at(lane_id() % 16, lane_id() / 16 * 8, 0, column);
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                   shared_address(&line)),
               "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
               : "memory");
}

/// The same for a tile that holds the transpose.
template <class Tile>
WAVETILE_DEVICE void store_transposed(Tile& tile, int column, const NarrowFragment& pairs) {
  const int lane = lane_id();
  const auto& line = tile.at(lane / 16 * 8 + lane % 8, lane / 8 % 2 * 8, column, 0);
  asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                   shared_address(&line)),
               "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
               : "memory");
}

/// As `store_matrices` for any type, to which it rounds the values. FP6 and FP4 take a byte each.
template <class T, class Tile>
WAVETILE_DEVICE void store_fragment(Tile& tile, int column, const Fragment& values) {
  if constexpr (bytes_of<T> == 2) {
    store_matrices(tile, column, narrow_fragment<T>(values));
  } else {
    using Both = std::conditional_t<bytes_of<T> == 1, std::uint16_t, Packed<float, 2>>;
    WAVETILE_UNROLL
    for (int i = 0; i < fragment_size; i += 2) {
      Both& pair =
          tile.template at<Both>(lane_row(), lane_column(), row_step(i), column + column_step(i));
      if constexpr (bytes_of<T> == 1) {
        const std::uint32_t codes = narrow_pair<T>(values[i], values[i + 1]);
        pair = static_cast<Both>(
            bits_of<T> == 8 ? codes : codes % (1U << bits_of<T>) | codes >> bits_of<T> << 8);
      } else {
        pair = {{{values[i], values[i + 1]}}};
      }
    }
  }
}

}  // namespace wavetile::detail::sm90
