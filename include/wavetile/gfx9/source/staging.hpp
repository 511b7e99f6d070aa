// Which vectors of a K step each thread carries through its registers, and how they enter LDS.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/gfx9/source/recode.hpp>
#include <wavetile/gfx9/warp/interleave.hpp>
#include <wavetile/gfx9/warp/lds_tile.hpp>
#include <wavetile/gfx9/warp/terms.hpp>

namespace wavetile::detail::gfx9 {

/// A tile is dealt to the threads in thread tiles. A K-major thread tile is a single vector. An
/// MN-major thread tile is the vectors of several neighbouring k, which the thread transposes in
/// its registers. Either way that leaves runs along K, which are converted and written.
template <class Tile, int Threads>
class Staging {
  using Stored = typename Tile::Stored;
  using Held = typename Tile::Held;
  static constexpr bool is_k_major = Tile::is_k_major;
  static constexpr int per_chunk = Tile::per_chunk;
  static constexpr int vector_length = Tile::vector_length;
  static constexpr int vector_count = Tile::rows * Tile::depth / vector_length;

  // As deep as keeps all threads busy.
  static constexpr int choose_vectors_per_thread_tile() {
    int count = is_k_major ? 1 : per_chunk;
    while (count > Tile::least_thread_tile_depth && vector_count % (count * Threads) != 0)
      count /= 2;
    return count;
  }

 public:
  /// In each pass a thread takes one thread tile.
  static constexpr int vectors_per_thread_tile = choose_vectors_per_thread_tile();
  static constexpr int runs_per_thread_tile = is_k_major ? 1 : vector_length;
  static constexpr int passes = ceil_div(vector_count / vectors_per_thread_tile, Threads);
  static constexpr int vectors = passes * vectors_per_thread_tile;
  /// A long run may reach into several groups of scales.
  static constexpr int groups_per_run =
      is_k_major ? ceil_div(vector_length, scale_depth(Tile::scaling)) : 1;
  static constexpr int groups_per_thread_tile = runs_per_thread_tile * groups_per_run;
  static constexpr int groups = passes * groups_per_thread_tile;

 private:
  static constexpr int thread_tile_count = vector_count / vectors_per_thread_tile;
  static constexpr int run_length = is_k_major ? vector_length : vectors_per_thread_tile;
  static constexpr int write_length = min(run_length, per_chunk);
  static constexpr int write_words = write_length * bits_of<Held> / 32;

 public:
  static constexpr bool converts = !std::is_same_v<Stored, Held> || Tile::planes > 1;
  /// One for each LDS write, and for each word that is converted.
  static constexpr int write_ops = passes * runs_per_thread_tile * run_length / write_length *
                                   (Tile::planes + (converts ? write_words : 0));
  using Vector = Words<vector_length * bits_of<Stored> / 32>;
  using ThreadTile = Array<Vector, vectors_per_thread_tile>;
  using Registers = Array<Vector, vectors>;

  /// False where the thread tiles ran out before the threads did.
  WAVETILE_DEVICE static bool carries(int vector) {
    return thread_tile_count % Threads == 0 ||
           thread_id() + vector / vectors_per_thread_tile * Threads < thread_tile_count;
  }

  /// The first element of one of this thread's vectors.
  WAVETILE_REPEATED static Place place_of(int vector) {
    const Place lane = lane_place(vector / vectors_per_thread_tile);
    const Place step = pass_step(vector / vectors_per_thread_tile);
    return {lane.row + step.row, lane.k + step.k + vector % vectors_per_thread_tile};
  }

  /// This thread's first element of one of its groups, or the tile's for one that it lacks.
  WAVETILE_REPEATED static Place place_of_group(int group) {
    const int run = group / groups_per_run;
    const int vector = run / runs_per_thread_tile * vectors_per_thread_tile;
    const Place thread_tile = place_of(vector);
    return carries(vector)
               ? Place{thread_tile.row + run % runs_per_thread_tile,
                       thread_tile.k + group % groups_per_run * scale_depth(Tile::scaling)}
               : Place{0, 0};
  }

  /// Writes one thread tile. `group_of(group)` gives the Group of its elements.
  template <class GroupOf, class Interleave>
  WAVETILE_DEVICE static void write(unsigned char* lds, int pass, const ThreadTile& thread_tile,
                                    const GroupOf& group_of, const Interleave& interleave) {
    const auto offset_of = Tile::offsets_in_thread_tile(lane_place(pass), pass_step(pass));
    repeat<runs_per_thread_tile>([&](int row) WAVETILE_INLINE_LAMBDA {
      Array<Group, groups_per_run> own{};
      repeat<converts ? groups_per_run : 0>([&](int i) WAVETILE_INLINE_LAMBDA {
        own[i] = group_of(pass * groups_per_thread_tile + row * groups_per_run + i);
      });
      write_run(lds, pass, row, offset_of, run_of(thread_tile, row), own, interleave);
    });
  }

 private:
  // MN-major thread tiles are numbered so that lanes first cover a line of global memory, then the
  // rest of their LDS chunks, then the rest of the rows.
  static constexpr int per_line = Tile::vectors_per_line;
  static constexpr int thread_tiles_per_chunk = per_chunk / vectors_per_thread_tile;
  static constexpr int thread_tiles_per_period =
      is_k_major ? Tile::depth / vector_length
                 : Tile::rows / vector_length * thread_tiles_per_chunk;

  WAVETILE_DEVICE static constexpr Place thread_tile_place(unsigned thread_tile) {
    const unsigned period = thread_tile / thread_tiles_per_period;
    const unsigned in_period = thread_tile % thread_tiles_per_period;
    if (is_k_major) return {period, in_period * vector_length};
    const unsigned line = in_period / (per_line * thread_tiles_per_chunk);
    const unsigned part = in_period / per_line % thread_tiles_per_chunk;
    return {(line * per_line + in_period % per_line) * vector_length,
            period * per_chunk + part * vectors_per_thread_tile};
  }

  // Where each pass takes whole periods, a thread's thread tiles lie at constant steps from its
  // first.
  static constexpr bool has_constant_steps = Threads % thread_tiles_per_period == 0;

  WAVETILE_REPEATED static Place lane_place(int pass) {
    return thread_tile_place(thread_id() + (has_constant_steps ? 0 : pass * Threads));
  }

  WAVETILE_DEVICE static constexpr Place pass_step(int pass) {
    return thread_tile_place(has_constant_steps ? pass * Threads : 0);
  }

  /// The lower or upper two bytes of two words, taken from each in turn.
  WAVETILE_DEVICE static std::uint32_t bytes(std::uint32_t first, std::uint32_t second, int which) {
    return __builtin_amdgcn_perm(second, first, which == 0 ? 0x05010400 : 0x07030602);
  }

  /// A K-major vector, or element `row` of each of a thread tile's vectors.
  WAVETILE_DEVICE static auto run_of(const ThreadTile& thread_tile, [[maybe_unused]] int row) {
    return words_by<run_length * bits_of<Stored> / 32>([&](int i) WAVETILE_INLINE_LAMBDA {
      if constexpr (is_k_major) {
        return thread_tile[0][i];
      } else if constexpr (bytes_of<Stored> == 8) {
        return thread_tile[i / 2][2 * row + i % 2];
      } else if constexpr (bytes_of<Stored> == 4) {
        return thread_tile[i][row];
      } else if constexpr (bytes_of<Stored> == 2) {
        return halves(thread_tile[2 * i][row / 2], thread_tile[2 * i + 1][row / 2], row % 2);
      } else {
        return halves(
            bytes(thread_tile[4 * i][row / 4], thread_tile[4 * i + 1][row / 4], row / 2 % 2),
            bytes(thread_tile[4 * i + 2][row / 4], thread_tile[4 * i + 3][row / 4], row / 2 % 2),
            row % 2);
      }
    });
  }

  template <class OffsetOf, class Codes, class Interleave>
  WAVETILE_DEVICE static void write_run(unsigned char* lds, int pass, int row,
                                        const OffsetOf& offset_of, const Codes& run,
                                        const Array<Group, groups_per_run>& own,
                                        const Interleave& interleave) {
    repeat<run_length / write_length>([&](int part) WAVETILE_INLINE_LAMBDA {
      const auto planes =
          converted(run, part * write_words, own[part * write_length * groups_per_run / run_length],
                    interleave);
      const unsigned offset = offset_of(row, part * write_length);
      repeat<Tile::planes>([&](int plane) WAVETILE_INLINE_LAMBDA {
        if (carries(pass * vectors_per_thread_tile))
          lds_store(lds + offset + plane * Tile::plane_bytes, planes[plane]);
        interleave();
      });
    });
  }

  /// What one write puts in each plane, from word `first` of the converted run on.
  template <class Codes, class Interleave>
  WAVETILE_DEVICE static auto converted(const Codes& run, int first, const Group& group,
                                        const Interleave& interleave) {
    if constexpr (Tile::planes > 1) {
      return planes_of(slice_of<write_words>(run, first), interleave);
    } else if constexpr (!converts) {
      return Array<Words<write_words>, 1>{{run}};
    } else {
      Array<Words<write_words>, 1> planes;
      repeat<write_words>([&](int i) WAVETILE_INLINE_LAMBDA {
        const std::uint32_t word =
            recoded_word<Stored, Held, Tile::scaling, Tile::scale_use>(run, first + i, group);
        interleave_after(word, interleave);
        planes[0][i] = word;
      });
      return planes;
    }
  }
};

}  // namespace wavetile::detail::gfx9
