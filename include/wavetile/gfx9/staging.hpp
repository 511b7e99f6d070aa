// Which 16-byte pieces of a K step each thread carries from global memory to LDS.
#pragma once

#include <cstdint>
#include <wavetile/gfx9/lds_tile.hpp>
#include <wavetile/gfx9/wave.hpp>

namespace wavetile::detail::gfx9 {

/// A tile is dealt to the threads in patches. A K-major patch is a single piece. An MN-major patch
/// is the pieces of several neighbouring k, which the thread transposes in its registers.
template <class Tile, int Threads>
class Staging {
  static constexpr bool is_k_major = Tile::major == Major::k;
  static constexpr int per_chunk = Tile::per_chunk;

  // As deep as keeps all threads busy, but no LDS write is narrower than a dword.
  static constexpr int choose_pieces_per_patch() {
    if (is_k_major) return 1;
    int count = per_chunk;
    while (count * Tile::element_bytes > 4 && Tile::bytes / chunk_bytes % (count * Threads) != 0) {
      count /= 2;
    }
    return count;
  }

  static constexpr int pieces_per_patch = choose_pieces_per_patch();
  static constexpr int patch_count = Tile::bytes / chunk_bytes / pieces_per_patch;
  static constexpr int passes = ceil_div(patch_count, Threads);

 public:
  static constexpr int pieces = passes * pieces_per_patch;
  static constexpr int lds_writes = passes * (is_k_major ? 1 : per_chunk);
  using Registers = Array<Chunk, pieces>;

  /// False where the patches ran out before the threads did.
  WAVETILE_DEVICE static bool carries(int piece) {
    return patch_count % Threads == 0 ||
           thread_id() + piece / pieces_per_patch * Threads < patch_count;
  }

  /// The first element of one of this thread's pieces.
  WAVETILE_DEVICE static Place place_of(int piece) {
    const Place lane = lane_place(piece / pieces_per_patch);
    const Place step = pass_step(piece / pieces_per_patch);
    return {lane.row + step.row,
            lane.byte + step.byte + piece % pieces_per_patch * Tile::element_bytes};
  }

  WAVETILE_DEVICE static void write(unsigned char* lds, const Registers& registers) {
    WAVETILE_UNROLL
    for (int pass = 0; pass < passes; ++pass) {
      if (!carries(pass * pieces_per_patch)) continue;
      const Place lane = lane_place(pass);
      const Place step = pass_step(pass);
      if constexpr (is_k_major) {
        lds_store(lds + Tile::offset(lane, step), registers[pass]);
      } else {
        WAVETILE_UNROLL
        for (int row = 0; row < per_chunk; ++row) {
          lds_store(lds + Tile::offset(lane, {step.row + row, step.byte}),
                    row_of(&registers[pass * pieces_per_patch], row));
        }
      }
    }
  }

 private:
  // MN-major patches are numbered so that lanes first cover a 128-byte line of global memory, then
  // the rest of their LDS chunks, then the rest of the rows.
  static constexpr int runs = Tile::rows / per_chunk;
  static constexpr int runs_per_line = power_of_two_in(runs, 8);
  static constexpr int patches_per_chunk = per_chunk / pieces_per_patch;
  static constexpr int patches_per_lap = is_k_major ? Tile::chunks : runs * patches_per_chunk;

  WAVETILE_DEVICE static constexpr Place patch_place(unsigned patch) {
    const unsigned lap = patch / patches_per_lap;
    const unsigned in_lap = patch % patches_per_lap;
    if (is_k_major) return {lap, in_lap * chunk_bytes};
    const unsigned line = in_lap / (runs_per_line * patches_per_chunk);
    const unsigned part = in_lap / runs_per_line % patches_per_chunk;
    return {(line * runs_per_line + in_lap % runs_per_line) * per_chunk,
            lap * chunk_bytes + part * pieces_per_patch * Tile::element_bytes};
  }

  // Where each pass takes whole laps, a thread's patches lie at constant steps from its first.
  static constexpr bool has_constant_steps = Threads % patches_per_lap == 0;

  WAVETILE_DEVICE static Place lane_place(int pass) {
    return patch_place(thread_id() + (has_constant_steps ? 0 : pass * Threads));
  }

  WAVETILE_DEVICE static constexpr Place pass_step(int pass) {
    return patch_place(has_constant_steps ? pass * Threads : 0);
  }

  /// Element `row` of each of a patch's pieces.
  WAVETILE_DEVICE static auto row_of(const Chunk* patch, int row) {
    constexpr int count = pieces_per_patch * Tile::element_bytes / 4;
    Words<count> words;
    WAVETILE_UNROLL
    for (int i = 0; i < count; ++i) {
      if constexpr (Tile::element_bytes == 4) {
        words[i] = patch[i][row];
      } else {
        const std::uint32_t halves = row % 2 == 0 ? 0x05040100 : 0x07060302;
        words[i] = __builtin_amdgcn_perm(patch[2 * i + 1][row / 2], patch[2 * i][row / 2], halves);
      }
    }
    return words;
  }
};

}  // namespace wavetile::detail::gfx9
