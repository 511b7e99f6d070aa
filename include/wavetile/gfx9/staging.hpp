// Which pieces of a K step each thread carries through its registers, and how they enter LDS.
#pragma once

#include <cstdint>
#include <wavetile/gfx9/lds_tile.hpp>
#include <wavetile/gfx9/recode.hpp>
#include <wavetile/gfx9/split.hpp>

namespace wavetile::detail::gfx9 {

/// A tile is dealt to the threads in patches. A K-major patch is a single piece. An MN-major patch
/// is the pieces of several neighbouring k, which the thread transposes in its registers. Either
/// way that leaves runs along K, which are converted and written.
template <class Tile, int Threads>
class Staging {
  using Stored = typename Tile::Stored;
  using Held = typename Tile::Held;
  static constexpr bool is_k_major = Tile::is_k_major;
  static constexpr int per_chunk = Tile::per_chunk;
  static constexpr int piece_length = Tile::piece_length;
  static constexpr int piece_count = Tile::rows * Tile::depth / piece_length;

  // As deep as keeps all threads busy.
  static constexpr int choose_pieces_per_patch() {
    int count = is_k_major ? 1 : per_chunk;
    while (count > Tile::least_patch_depth && piece_count % (count * Threads) != 0) count /= 2;
    return count;
  }

  static constexpr int pieces_per_patch = choose_pieces_per_patch();
  static constexpr int patch_count = piece_count / pieces_per_patch;
  static constexpr int passes = ceil_div(patch_count, Threads);
  static constexpr int runs_per_patch = is_k_major ? 1 : piece_length;
  static constexpr int run_length = is_k_major ? piece_length : pieces_per_patch;
  static constexpr int write_length = min(run_length, per_chunk);

 public:
  static constexpr int pieces = passes * pieces_per_patch;
  static constexpr int runs = passes * runs_per_patch;
  static constexpr int lds_writes = runs * run_length / write_length * Tile::planes;
  using Piece = Words<piece_length * bits_of<Stored> / 32>;
  using Registers = Array<Piece, pieces>;

  /// False where the patches ran out before the threads did.
  WAVETILE_DEVICE static bool carries(int piece) {
    return patch_count % Threads == 0 ||
           thread_id() + piece / pieces_per_patch * Threads < patch_count;
  }

  /// The first element of one of this thread's pieces.
  WAVETILE_DEVICE static Place place_of(int piece) {
    const Place lane = lane_place(piece / pieces_per_patch);
    const Place step = pass_step(piece / pieces_per_patch);
    return {lane.row + step.row, lane.k + step.k + piece % pieces_per_patch};
  }

  /// The first element of one of this thread's runs, or of the tile for one that it lacks.
  WAVETILE_DEVICE static Place place_of_run(int run) {
    const int piece = run / runs_per_patch * pieces_per_patch;
    const Place patch = place_of(piece);
    return carries(piece) ? Place{patch.row + run % runs_per_patch, patch.k} : Place{0, 0};
  }

  /// `scale_of(run)` is folded into each run.
  template <class ScaleOf>
  WAVETILE_DEVICE static void write(unsigned char* lds, const Registers& registers,
                                    const ScaleOf& scale_of) {
    WAVETILE_UNROLL
    for (int pass = 0; pass < passes; ++pass) {
      if (!carries(pass * pieces_per_patch)) continue;
      const Place step = pass_step(pass);
      WAVETILE_UNROLL
      for (int row = 0; row < runs_per_patch; ++row) {
        write_run(lds, lane_place(pass), {step.row + row, step.k},
                  run_of(&registers[pass * pieces_per_patch], row),
                  scale_of(pass * runs_per_patch + row));
      }
    }
  }

 private:
  // MN-major patches are numbered so that lanes first cover a line of global memory, then the rest
  // of their LDS chunks, then the rest of the rows.
  static constexpr int per_line = Tile::pieces_per_line;
  static constexpr int patches_per_chunk = per_chunk / pieces_per_patch;
  static constexpr int patches_per_lap =
      is_k_major ? Tile::depth / piece_length : Tile::rows / piece_length * patches_per_chunk;

  WAVETILE_DEVICE static constexpr Place patch_place(unsigned patch) {
    const unsigned lap = patch / patches_per_lap;
    const unsigned in_lap = patch % patches_per_lap;
    if (is_k_major) return {lap, in_lap * piece_length};
    const unsigned line = in_lap / (per_line * patches_per_chunk);
    const unsigned part = in_lap / per_line % patches_per_chunk;
    return {(line * per_line + in_lap % per_line) * piece_length,
            lap * per_chunk + part * pieces_per_patch};
  }

  // Where each pass takes whole laps, a thread's patches lie at constant steps from its first.
  static constexpr bool has_constant_steps = Threads % patches_per_lap == 0;

  WAVETILE_DEVICE static Place lane_place(int pass) {
    return patch_place(thread_id() + (has_constant_steps ? 0 : pass * Threads));
  }

  WAVETILE_DEVICE static constexpr Place pass_step(int pass) {
    return patch_place(has_constant_steps ? pass * Threads : 0);
  }

  /// The lower or upper two bytes of two words, taken from each in turn.
  WAVETILE_DEVICE static std::uint32_t bytes(std::uint32_t first, std::uint32_t second, int which) {
    return __builtin_amdgcn_perm(second, first, which == 0 ? 0x05010400 : 0x07030602);
  }

  /// A K-major piece, or element `row` of each of a patch's pieces.
  WAVETILE_DEVICE static auto run_of(const Piece* patch, [[maybe_unused]] int row) {
    constexpr int count = run_length * bits_of<Stored> / 32;
    Words<count> words;
    WAVETILE_UNROLL
    for (int i = 0; i < count; ++i) {
      if constexpr (is_k_major) {
        words[i] = patch[0][i];
      } else if constexpr (bytes_of<Stored> == 4) {
        words[i] = patch[i][row];
      } else if constexpr (bytes_of<Stored> == 2) {
        words[i] = halves(patch[2 * i][row / 2], patch[2 * i + 1][row / 2], row % 2);
      } else {
        words[i] = halves(bytes(patch[4 * i][row / 4], patch[4 * i + 1][row / 4], row / 2 % 2),
                          bytes(patch[4 * i + 2][row / 4], patch[4 * i + 3][row / 4], row / 2 % 2),
                          row % 2);
      }
    }
    return words;
  }

  template <class Run>
  WAVETILE_DEVICE static void write_run(unsigned char* lds, Place lane, Place step, const Run& run,
                                        float scale) {
    constexpr int count = write_length * bits_of<Held> / 32;
    WAVETILE_UNROLL
    for (int part = 0; part < run_length / write_length; ++part) {
      Words<count> words;
      WAVETILE_UNROLL
      for (int i = 0; i < count; ++i)
        words[i] = recoded_word<Stored, Held>(run, part * count + i, scale);
      unsigned char* to = lds + Tile::offset(lane, {step.row, step.k + part * write_length});
      if constexpr (Tile::planes == 1) {
        lds_store(to, words);
      } else {
        const auto planes = planes_of(words);
        lds_store(to, planes[0]);
        lds_store(to + Tile::plane_bytes, planes[1]);
      }
    }
  }
};

}  // namespace wavetile::detail::gfx9
