// The layouts in LDS of one K step of A or B that is loaded straight into it, on gfx950.
//
// The lanes of such a load write neighbouring chunks, so a tile keeps the lines that it has in
// global memory. The swizzle lies in which chunk of its line each lane asks for.
#pragma once

#include <wavetile/gfx9/warp/lds_tile.hpp>

namespace wavetile::detail::gfx9 {

/// Which chunks each thread loads, given `Tile::place_of_chunk`.
template <class Tile, int Threads>
struct DirectMap {
  static constexpr int threads = Threads;
  static constexpr int chunk_count = Tile::bytes / chunk_bytes;
  static constexpr int vectors = ceil_div(chunk_count, Threads);
  static constexpr int vectors_per_thread_tile = 1;
  static constexpr int write_ops = 0;
  static constexpr bool converts = false;
  struct Registers {};

  WAVETILE_DEVICE static bool carries(int vector) {
    return chunk_count % Threads == 0 || thread_id() + vector * Threads < chunk_count;
  }

  WAVETILE_REPEATED static Place place_of(int vector) {
    return Tile::place_of_chunk(thread_id() + vector * Threads);
  }
};

/// [row][chunk], for a K-major operand.
template <class C, class Side>
struct RowTile : TileShape<C, Side> {
  using Shape = TileShape<C, Side>;
  using Shape::chunks;
  using Shape::per_chunk;
  static constexpr int vector_length = per_chunk;

  WAVETILE_DEVICE static Place place_of_chunk(unsigned index) {
    const unsigned row = index / chunks;
    return {row, (index % chunks ^ swizzle(row)) * per_chunk};
  }

  /// `N` words along K at `lane + step`, whose rows are whole blocks apart.
  template <int N>
  WAVETILE_DEVICE static Words<N> read(const unsigned char* lds, Place lane, Place step) {
    const unsigned near = lane.k + step.k % (period * per_chunk);
    const unsigned far = step.row * chunks + step.k / (period * per_chunk) * period;
    const unsigned chunk = lane.row * chunks + (near / per_chunk ^ swizzle(lane.row));
    return lds_load<Words<N>>(lds + chunk * chunk_bytes + Shape::byte_in_chunk(near) +
                              far * chunk_bytes);
  }

 private:
  // fp6 is read 12 bytes at a time, which sees only 32 of the 64 banks.
  static constexpr unsigned bank_chunks = bits_of<typename Shape::Held> == 6 ? 8 : 16;
  static constexpr unsigned period = power_of_two_in(chunks, bank_chunks);

  // Rows that would share banks get different chunks. One phase of a read takes rows 0-3 and 12-15
  // of one chunk with rows 4-11 of the next, so rows of four chunks need the order 0, 2, 3, 1.
  WAVETILE_DEVICE static unsigned swizzle(unsigned row) {
    const unsigned phase = row / (bank_chunks / period) % period;
    return period == 4 && bank_chunks == 16 ? 0b01'11'10'00U >> (2 * phase) & 3 : phase;
  }
};

/// [k][row], for an MN-major operand. gfx950 transposes it as it reads.
template <class C, class Side>
struct DepthTile : TileShape<C, Side> {
  using Shape = TileShape<C, Side>;
  using Shape::per_chunk;
  using Shape::rows;
  static constexpr int vector_length = per_chunk;

  WAVETILE_DEVICE static Place place_of_chunk(unsigned index) {
    const unsigned k = index / (rows / per_chunk);
    return {index % (rows / per_chunk) * per_chunk ^ swizzle(k), k};
  }

  /// `N` words along K at `lane + step`. All lanes call, each 16 of them for 16 neighbouring rows.
  template <int N>
  WAVETILE_DEVICE static Words<N> read(const unsigned char* lds, Place lane, Place step) {
    Words<N> words;
    if constexpr (size == 4) {
      WAVETILE_UNROLL
      for (unsigned i = 0; i < N; ++i) {
        words[i] = lds_load<std::uint32_t>(lds + offset(lane, {step.row, step.k + i}));
      }
    } else {
      // The 16 lanes point at 8 bytes each of `lines` x 16 elements, and get one row each.
      const unsigned index = lane.row % 16;
      const Place source{lane.row - index + index % (16 / lines) * lines,
                         lane.k + index / (16 / lines)};
      WAVETILE_UNROLL
      for (unsigned i = 0; i < N; i += 2) {
        const Words<2> pair =
            read_transposed(lds + offset(source, {step.row, step.k + i / 2 * lines}));
        words[i] = pair[0];
        words[i + 1] = pair[1];
      }
    }
    return words;
  }

 private:
  static constexpr int size = bytes_of<typename Shape::Held>;
  static constexpr unsigned lines = 8 / size;
  /// Groups of 16 rows are permuted. 2 x `lines` of them span the banks.
  static constexpr unsigned period = power_of_two_in(rows / 16, 2 * lines);

  // One phase of a read takes `lines` neighbouring k, either of 32 rows, or of 16 rows in each of
  // two neighbouring chunks of K.
  WAVETILE_DEVICE static unsigned swizzle(unsigned k) {
    return (k % lines / (2 * lines / period) * 2 + k / per_chunk % 2) % period * 16;
  }

  WAVETILE_DEVICE static unsigned offset(Place lane, Place step) {
    const unsigned row = lane.row + step.row % (16 * period);
    const unsigned far = step.k * rows + step.row / (16 * period) * 16 * period;
    return (lane.k * rows + (row ^ swizzle(lane.k + step.k % (2 * per_chunk)))) * size + far * size;
  }

  // Without `__restrict__`, clang would first wait for the loads into the other buffer. Forced
  // inlining would come too early for it to take effect.
  __device__ static Words<2> read_transposed(
      [[maybe_unused]] const unsigned char* __restrict__ address) {
#if defined(__gfx950__)
    if constexpr (size == 2) {
      return bit_cast<Words<2>>(
          __builtin_amdgcn_ds_read_tr16_b64_v4i16(as_lds<Vec<short, 4>>(address)));
    } else {
      return bit_cast<Words<2>>(
          __builtin_amdgcn_ds_read_tr8_b64_v2i32(as_lds<Vec<int, 2>>(address)));
    }
#else
    __builtin_unreachable();
#endif
  }
};

template <class C, class Side>
using LdsTile = std::conditional_t<
    !C::is_async, std::conditional_t<Side::skips_lds, SkippedTile<C, Side>, StagedTile<C, Side>>,
    std::conditional_t<Side::Operand::major == Major::k, RowTile<C, Side>, DepthTile<C, Side>>>;

}  // namespace wavetile::detail::gfx9
