// Scales that no instruction takes: a warp tile's product starts from zero, and is then scaled and
// added to the sums.
#pragma once

#include <wavetile/gfx9/warp/direct_tile.hpp>
#include <wavetile/gfx9/warp/scale_tile.hpp>

namespace wavetile::detail::gfx9 {

/// The two operands of one K step in LDS.
struct Stage {
  unsigned char* a;
  unsigned char* b;
  /// Whether the order in which it is added up must not follow from its values.
  bool keeps_order = false;
};

/// The branch of B that the wave's blocks (..., j) multiply.
template <class C>
WAVETILE_DEVICE unsigned char* b_of(Stage stage, int j) {
  constexpr int bytes = LdsTile<C, typename C::B>::bytes + ScaleTile<C, typename C::B>::bytes;
  return stage.b + (C::branches > 1 && j >= C::blocks_per_branch ? bytes : 0);
}

/// A lane's scales for one slice, which lies within one block of them along K.
template <class C>
class Promotion {
  using A = typename C::A;
  using B = typename C::B;
  static constexpr bool scales_rows = A::scale_use == ScaleUse::promoted;
  static constexpr bool scales_columns = B::scale_use == ScaleUse::promoted;
  static constexpr bool varies_in_block = scales_columns && ScaleTile<C, B>::granule == 1;
  static constexpr int run = varies_in_block ? C::run_length : 1;
  static constexpr int runs = varies_in_block ? C::sums_per_block / C::run_length : 1;

 public:
  static constexpr bool is_needed = scales_rows || scales_columns;

  /// For the blocks (i, ...).
  WAVETILE_DEVICE void read_row([[maybe_unused]] Stage stage, [[maybe_unused]] int i,
                                [[maybe_unused]] unsigned k) {
    if constexpr (scales_rows) {
      const Place lane{C::wave_row() + C::lane_row(), C::wave_depth()};
      const unsigned row = C::row_step(i);
      rows_[i] =
          ScaleTile<C, A>::template read<float>(stage.a + LdsTile<C, A>::bytes, lane, {row, k});
    }
  }

  /// For the blocks (..., j).
  WAVETILE_DEVICE void read_columns([[maybe_unused]] Stage stage, [[maybe_unused]] int j,
                                    [[maybe_unused]] unsigned k) {
    if constexpr (scales_columns) {
      const Place lane{C::wave_column() + C::lane_column(), C::wave_depth()};
      WAVETILE_UNROLL
      for (int i = 0; i < runs; ++i) {
        const unsigned column = C::column_step(j) + C::sum_step(i * run);
        columns_[j * runs + i] = ScaleTile<C, B>::template read<Vec<float, run>>(
            b_of<C>(stage, j) + LdsTile<C, B>::bytes, lane, {column, k});
      }
    }
  }

  /// What multiplies sum `index` of block (i, j).
  [[nodiscard]] WAVETILE_DEVICE float factor(int i, int j, int index) const {
    const float row = scales_rows ? rows_[i] : 1.0F;
    return scales_columns ? row * columns_[j * runs + index / run % runs][index % run] : row;
  }

 private:
  Array<float, C::blocks_m> rows_{};
  Array<Vec<float, run>, C::blocks_n * runs> columns_{};
};

}  // namespace wavetile::detail::gfx9
