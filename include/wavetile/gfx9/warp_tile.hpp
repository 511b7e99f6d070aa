// How a wave multiplies. A K step is cut into slices; `read` brings one slice of the wave's
// operands from LDS into registers, and `multiply` adds its product to the sums.
#pragma once

#include <type_traits>
#include <wavetile/gfx9/config.hpp>
#include <wavetile/gfx9/instructions.hpp>
#include <wavetile/gfx9/lds_tile.hpp>

namespace wavetile::detail::gfx9 {

/// The two operands of one K step in LDS.
struct Stage {
  unsigned char* a;
  unsigned char* b;
};

/// Calls `body(i, j)` for each of the wave's blocks, one warp tile after another.
template <class C, class Body>
WAVETILE_DEVICE void for_each_block(const Body& body) {
  constexpr int tall = C::warp_tile.m / C::block;
  constexpr int wide = C::warp_tile.n / C::block;
  WAVETILE_UNROLL
  for (int index = 0; index < C::blocks_m * C::blocks_n; ++index) {
    const int warp_tile = index / (tall * wide);
    const int within = index % (tall * wide);
    body(warp_tile / (C::blocks_n / wide) * tall + within / wide,
         warp_tile % (C::blocks_n / wide) * wide + within % wide);
  }
}

/// On the matrix unit. A lane reads as much of K at once as LDS allows, and spends it on several
/// instructions. That permutes K, but in the same way for A and B.
template <class C>
class MatrixWarpTile {
  static constexpr int size = bytes_of<typename C::Input>;
  static constexpr int lane_groups = wave_size / C::block;
  static constexpr int read_bytes = power_of_two_in(C::tile.k * size / lane_groups, chunk_bytes);
  static constexpr int warp_tile_bytes = C::warp_tile.k * size / lane_groups;
  static constexpr int reads_per_block = max(warp_tile_bytes / read_bytes, 1);
  static constexpr int slice_words = reads_per_block * read_bytes / 4;
  static constexpr int instruction_words =
      instruction_k(C::arch, C::Problem::traits.input, C::warp_tile) * size / lane_groups / 4;

  using Read = Words<read_bytes / 4>;
  using Fragment = Array<Read, reads_per_block>;

 public:
  static constexpr bool uses_mfma = true;
  static constexpr int slices = C::tile.k * size / (lane_groups * slice_words * 4);
  static constexpr int lds_reads = (C::blocks_m + C::blocks_n) * reads_per_block;
  static constexpr int multiplies = C::blocks_m * C::blocks_n * slice_words / instruction_words;

  struct Slice {
    Array<Fragment, C::blocks_m> a;
    Array<Fragment, C::blocks_n> b;
  };

  WAVETILE_DEVICE static Slice read(Stage stage, int slice) {
    Slice operands;
    WAVETILE_UNROLL
    for (int i = 0; i < C::blocks_m; ++i) {
      operands.a[i] = fragment<LdsTileA<C>>(stage.a, C::wave_row(), C::row_step(i), slice);
    }
    WAVETILE_UNROLL
    for (int j = 0; j < C::blocks_n; ++j) {
      operands.b[j] = fragment<LdsTileB<C>>(stage.b, C::wave_column(), C::column_step(j), slice);
    }
    return operands;
  }

  WAVETILE_DEVICE static void multiply(typename C::Accumulators& sums, const Slice& operands) {
    WAVETILE_UNROLL
    for (int first = 0; first < slice_words; first += warp_tile_bytes / 4) {
      for_each_block<C>([&](int i, int j) WAVETILE_INLINE_LAMBDA {
        WAVETILE_UNROLL
        for (int word = 0; word < warp_tile_bytes / 4; word += instruction_words) {
          // B goes first, which transposes the block and gives each lane neighbours in a row of E.
          sums[i][j] = mfma<typename C::Input, C::block, instruction_words>(
              operand(operands.b[j], first + word), operand(operands.a[i], first + word),
              sums[i][j]);
        }
      });
    }
  }

 private:
  template <class Tile>
  WAVETILE_DEVICE static Fragment fragment(const unsigned char* lds, unsigned wave_row,
                                           unsigned row_step, int slice) {
    const Place lane{wave_row + C::lane_row(), lane_id() / C::block * read_bytes};
    Fragment reads;
    WAVETILE_UNROLL
    for (int i = 0; i < reads_per_block; ++i) {
      const unsigned byte_step = (slice * reads_per_block + i) * lane_groups * read_bytes;
      reads[i] = lds_load<Read>(lds + Tile::offset(lane, {row_step, byte_step}));
    }
    return reads;
  }

  WAVETILE_DEVICE static Words<instruction_words> operand(const Fragment& reads, int word) {
    return slice_of<instruction_words>(reads[word / (read_bytes / 4)], word % (read_bytes / 4));
  }
};

/// On the vector unit, for gfx906. The sums lie as the matrix unit would leave them, so each lane
/// reads its own row of A and all of its columns of B. A slice is a quarter of `warp_tile.k`.
template <class C>
class VectorWarpTile {
  static constexpr int slice_bytes = C::warp_tile.k * bytes_of<typename C::Input> / 4;
  static constexpr int read_bytes = min(slice_bytes, chunk_bytes);
  static constexpr int reads_per_row = slice_bytes / read_bytes;
  static constexpr int columns = C::blocks_n * C::sums_per_block;

  using Read = Words<read_bytes / 4>;
  using Fragment = Array<Read, reads_per_row>;

 public:
  static constexpr bool uses_mfma = false;
  static constexpr int slices = 4 * C::tile.k / C::warp_tile.k;
  static constexpr int lds_reads = (C::blocks_m + columns) * reads_per_row;
  static constexpr int multiplies =
      C::blocks_m * columns * slice_bytes / (std::is_same_v<typename C::Input, bf16> ? 2 : 4);

  struct Slice {
    Array<Fragment, C::blocks_m> a;
    Array<Array<Fragment, C::sums_per_block>, C::blocks_n> b;
  };

  WAVETILE_DEVICE static Slice read(Stage stage, int slice) {
    Slice operands;
    WAVETILE_UNROLL
    for (int i = 0; i < C::blocks_m; ++i) {
      operands.a[i] =
          fragment<LdsTileA<C>>(stage.a, C::wave_row() + C::lane_row(), C::row_step(i), slice);
    }
    WAVETILE_UNROLL
    for (int column = 0; column < columns; ++column) {
      const int j = column / C::sums_per_block;
      const int sum = column % C::sums_per_block;
      operands.b[j][sum] = fragment<LdsTileB<C>>(stage.b, C::wave_column() + C::lane_column(),
                                                 C::column_step(j) + C::sum_step(sum), slice);
    }
    return operands;
  }

  WAVETILE_DEVICE static void multiply(typename C::Accumulators& sums, const Slice& operands) {
    WAVETILE_UNROLL
    for (int word = 0; word < slice_bytes / 4; ++word) {
      for_each_block<C>([&](int i, int j) WAVETILE_INLINE_LAMBDA {
        WAVETILE_UNROLL
        for (int sum = 0; sum < C::sums_per_block; ++sum) {
          sums[i][j][sum] = dot<typename C::Input>(
              operand(operands.a[i], word), operand(operands.b[j][sum], word), sums[i][j][sum]);
          // Else clang may sink all of a step's sums past a branch, and spill their operands.
          if (word + 1 == slice_bytes / 4) compute_by_now(sums[i][j][sum]);
        }
      });
    }
  }

 private:
  template <class Tile>
  WAVETILE_DEVICE static Fragment fragment(const unsigned char* lds, unsigned row,
                                           unsigned row_step, int slice) {
    Fragment reads;
    WAVETILE_UNROLL
    for (int i = 0; i < reads_per_row; ++i) {
      const unsigned byte_step = slice * slice_bytes + i * read_bytes;
      reads[i] = lds_load<Read>(lds + Tile::offset({row, 0}, {row_step, byte_step}));
    }
    return reads;
  }

  WAVETILE_DEVICE static Words<1> operand(const Fragment& reads, int word) {
    return slice_of<1>(reads[word / (read_bytes / 4)], word % (read_bytes / 4));
  }
};

template <class C>
using WarpTile = std::conditional_t<has_mfma(C::arch), MatrixWarpTile<C>, VectorWarpTile<C>>;

}  // namespace wavetile::detail::gfx9
