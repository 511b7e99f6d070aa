// Which pieces of a K step each thread carries through its registers, and how they enter LDS.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/gfx9/beat.hpp>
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

 public:
  /// In each pass a thread takes one patch.
  static constexpr int pieces_per_patch = choose_pieces_per_patch();
  static constexpr int runs_per_patch = is_k_major ? 1 : piece_length;
  static constexpr int passes = ceil_div(piece_count / pieces_per_patch, Threads);
  static constexpr int pieces = passes * pieces_per_patch;
  static constexpr int runs = passes * runs_per_patch;

 private:
  static constexpr int patch_count = piece_count / pieces_per_patch;
  static constexpr int run_length = is_k_major ? piece_length : pieces_per_patch;
  static constexpr int write_length = min(run_length, per_chunk);
  static constexpr int write_words = write_length * bits_of<Held> / 32;

 public:
  static constexpr bool converts = !std::is_same_v<Stored, Held> || Tile::planes > 1;
  /// One for each LDS write, and for each word that is converted.
  static constexpr int write_beats =
      runs * run_length / write_length * (Tile::planes + (converts ? write_words : 0));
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

  /// Writes one patch. `scale_of(run)` is folded into each run.
  template <class ScaleOf, class Beat>
  WAVETILE_DEVICE static void write(unsigned char* lds, int pass, const Registers& registers,
                                    const ScaleOf& scale_of, const Beat& beat) {
    repeat<runs_per_patch>([&](int row) WAVETILE_INLINE_LAMBDA {
      write_run(lds, pass, row, run_of(&registers[pass * pieces_per_patch], row),
                scale_of(pass * runs_per_patch + row), beat);
    });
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

  template <class Run, class Beat>
  WAVETILE_DEVICE static void write_run(unsigned char* lds, int pass, int row, const Run& run,
                                        Twice scale, const Beat& beat) {
    const Place step = pass_step(pass);
    repeat<run_length / write_length>([&](int part) WAVETILE_INLINE_LAMBDA {
      const auto planes = converted(run, part * write_words, scale, beat);
      const unsigned offset =
          Tile::offset_in_patch(lane_place(pass), {step.row, step.k + part * write_length}, row);
      repeat<Tile::planes>([&](int plane) WAVETILE_INLINE_LAMBDA {
        if (carries(pass * pieces_per_patch))
          lds_store(lds + offset + plane * Tile::plane_bytes, planes[plane]);
        beat();
      });
    });
  }

  /// What one write puts in each plane, from word `first` of the converted run on.
  template <class Run, class Beat>
  WAVETILE_DEVICE static auto converted(const Run& run, int first, Twice scale, const Beat& beat) {
    if constexpr (Tile::planes > 1) {
      return planes_of(slice_of<write_words>(run, first), beat);
    } else {
      Array<Words<write_words>, 1> planes;
      repeat<write_words>([&](int i) WAVETILE_INLINE_LAMBDA {
        const std::uint32_t word = recoded_word<Stored, Held>(run, first + i, scale);
        if constexpr (converts) beat_after(word, beat);
        planes[0][i] = word;
      });
      return planes;
    }
  }
};

}  // namespace wavetile::detail::gfx9
