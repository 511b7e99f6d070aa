// `cshuffle`: the waves gather a strip of the tile in LDS, as sums, and then share it out so that
// each lane stores 16 bytes and neighbouring lanes store neighbouring runs. Each share of K has a
// strip of its own, and they are added, in order, as they are read. So has each branch.
#pragma once

#include <wavetile/gfx9/epilogue/output.hpp>

namespace wavetile::detail::gfx9 {

template <class C>
class ShuffleEpilogue {
  using Sum = typename C::Sum;
  template <int Length>
  using Vector = SumVector<Length, C::branches, Sum>;
  static constexpr int strip_rows = C::warps.m * C::block;

  static constexpr bool is_plain = C::Problem::has_plain_output;

  /// Of one branch.
  static constexpr int choose_blocks_per_strip() {
    if (!is_plain) return C::blocks_per_branch;
    constexpr int room =
        max(pipeline_lds_bytes(C::policy, C::Problem::traits, C::route), 16 * 1024) / C::warps.k;
    constexpr int least = C::warp_tile.n / C::block;
    int count = C::blocks_n;
    while (count > least && (C::blocks_n % count != 0 ||
                             strip_rows * C::warps.n * count * C::block * bytes_of<Sum> > room)) {
      count -= least;
    }
    return count;
  }

  static constexpr int blocks_per_strip = choose_blocks_per_strip();
  static constexpr int strips_per_row = C::blocks_per_branch / blocks_per_strip;
  static constexpr int strip_columns = C::warps.n * blocks_per_strip * C::block;
  static constexpr int per_chunk = chunk_bytes / bytes_of<Sum>;
  static constexpr int strip_bytes = strip_rows * strip_columns * bytes_of<Sum>;
  /// Where a lane puts each run of each block. They are the same in all strips.
  using Offsets = Array<Array<unsigned, C::sums_per_block / C::run_length>, blocks_per_strip>;

 public:
  static constexpr int lds_bytes = C::warps.k * C::branches * strip_bytes;

  template <class Op>
  WAVETILE_DEVICE static void write(typename C::Accumulators& sums, Output<C, Op>& output,
                                    unsigned char* lds, KeptThreadId id) {
    constexpr int strips = C::blocks_m * strips_per_row;
    const unsigned writer = id.recall();
    WAVETILE_NO_UNROLL
    for (int strip = 0; strip < strips; ++strip) {
      lds_barrier();
      C::hold(sums);
      const Offsets offsets = offsets_of(writer);
      with_constant<strips>(strip, [&](auto constant) WAVETILE_INLINE_LAMBDA {
        WAVETILE_UNROLL
        for (int branch = 0; branch < C::branches; ++branch) {
          gather(lds + (C::wave_k(writer) * C::branches + branch) * strip_bytes, offsets,
                 &sums[constant.value / strips_per_row]
                      [(constant.value % strips_per_row + branch) * blocks_per_strip]);
        }
      });
      lds_barrier();
      // Again, or the addresses of all reads would be kept from strip to strip.
      const unsigned thread = id.recall();
      if constexpr (is_plain) {
        share_out_by_threads(lds, thread, strip, output);
      } else {
        share_out_by_waves(lds, thread, strip, output);
      }
    }
  }

 private:
  /// Sixteen lanes write the same column of doubles together, and so need both halves of the
  /// chunks.
  WAVETILE_DEVICE static bool swaps_pair(unsigned row) {
    return per_chunk == 2 && row / 8 % 2 != 0;
  }

  // Where a run takes several chunks, the first ones, the second ones and so on are kept apart, so
  // that lanes read neighbours. The twist keeps those parts on different banks, for lanes that read
  // single elements. The swizzle spreads the lanes that write the same column of eight rows, and on
  // gfx950's 64 banks those that read four short rows.
  WAVETILE_REPEATED static unsigned offset(unsigned row, unsigned column) {
    constexpr unsigned chunks = strip_columns / per_chunk;
    constexpr unsigned per_run = C::wide_run / per_chunk;
    const unsigned chunk = column / per_chunk;
    const unsigned part = chunk % per_run;
    const unsigned twist = part * power_of_two_in(chunks / per_run, 8) / 8 * (8 / per_run);
    const unsigned apart = part * (chunks / per_run) + (chunk / per_run ^ twist);
    // Rows of four chunks share the banks in pairs, which all kinds of read find in a Gray code.
    const unsigned gray = row / 2 ^ row / 4;
    const unsigned swizzle = chunks == 4
                                 ? gray % 2 * 2 + gray / 2 % 2
                                 : (row % 8 + row / 2 % 2 * 8) % power_of_two_in(chunks, 16);
    return (row * chunks + (apart ^ swizzle)) * chunk_bytes +
           (swaps_pair(row) ? 1 - column % 2 : column % per_chunk) * bytes_of<Sum>;
  }

  WAVETILE_DEVICE static Offsets offsets_of(unsigned thread) {
    const unsigned row = C::wave_m(thread) * C::block + C::lane_row(thread);
    const unsigned column = C::wave_column(thread) + C::lane_column(thread);
    Offsets offsets;
    WAVETILE_UNROLL
    for (int j = 0; j < blocks_per_strip; ++j) {
      WAVETILE_UNROLL
      for (int i = 0; i < C::sums_per_block; i += C::run_length)
        offsets[j][i / C::run_length] = offset(row, column + C::column_step(j) + C::sum_step(i));
    }
    return offsets;
  }

  WAVETILE_DEVICE static void gather(unsigned char* lds, const Offsets& offsets,
                                     const typename C::Block* blocks) {
    WAVETILE_UNROLL
    for (int j = 0; j < blocks_per_strip; ++j) {
      WAVETILE_UNROLL
      for (int i = 0; i < C::sums_per_block; i += C::run_length) {
        Vec<Sum, C::run_length> run;
        WAVETILE_UNROLL
        for (int next = 0; next < C::run_length; ++next) run[next] = blocks[j][i + next];
        lds_store(lds + offsets[j][i / C::run_length], run);
      }
    }
  }

  /// Single elements are shared out in narrow bands, since few columns may be left for them.
  template <int Length>
  static constexpr int band_columns =
      Length == 1 ? power_of_two_in(strip_columns, 32) : strip_columns;

  template <int Length>
  static constexpr int runs_per_band = strip_rows * band_columns<Length> / Length;

  template <class Op>
  WAVETILE_DEVICE static void share_out_by_threads(const unsigned char* lds, unsigned thread,
                                                   int strip, Output<C, Op>& output) {
    if (output.has_wide_runs())
      share_out<C::wide_run>(lds, thread, strip, {0, strip_columns}, output);
    const int corner = strip % strips_per_row * strip_columns;
    const Columns loose = output.loose_columns();
    const Columns in_strip{max(loose.begin - corner, 0), min(loose.end - corner, strip_columns)};
    if (!in_strip.is_empty()) share_out<1>(lds, thread, strip, in_strip, output);
  }

  template <int Length, class Op>
  WAVETILE_DEVICE static void share_out(const unsigned char* lds, unsigned thread, int strip,
                                        Columns columns, Output<C, Op>& output) {
    constexpr int count = runs_per_band<Length>;
    constexpr int batch =
        count % C::threads == 0 ? power_of_two_in(count / C::threads, min(32 / Length, 4)) : 1;
    const unsigned begin = columns.begin / band_columns<Length> * count;
    const unsigned end = ceil_div(columns.end, band_columns<Length>) * count;
    WAVETILE_NO_UNROLL
    for (unsigned first = begin + thread; first < end; first += batch * C::threads) {
      Array<Vector<Length>, batch> runs;
      WAVETILE_UNROLL
      for (int i = 0; i < batch; ++i) {
        constexpr unsigned runs_per_line = band_columns<Length> / Length;
        const unsigned index = first + i * C::threads;
        runs[i] =
            take<Length>(lds, strip, index % count / runs_per_line,
                         index / count * band_columns<Length> + index % runs_per_line * Length);
      }
      output.write(runs);
    }
  }

  /// Each wave takes rectangles that hold whole blocks of scales, and whole bands of sums.
  template <class Op>
  WAVETILE_DEVICE static void share_out_by_waves(const unsigned char* lds, unsigned thread,
                                                 int strip, Output<C, Op>& output) {
    constexpr OutputTraits outputs = C::Problem::traits.outputs;
    constexpr unsigned width =
        power_of_two_in(strip_columns, outputs.sums_columns ? max(outputs.block, 64) : 128);
    constexpr unsigned abreast = width / C::wide_run;
    constexpr unsigned rows_at_once = wave_size / abreast;
    constexpr unsigned height = outputs.sums_columns ? summed_band : rows_at_once;
    constexpr unsigned across = strip_columns / width;
    const unsigned lane = thread % wave_size;
    WAVETILE_NO_UNROLL
    for (unsigned number = thread / wave_size; number < strip_rows / height * across;
         number += C::threads / wave_size) {
      Array<Vector<C::wide_run>, height / rows_at_once> runs;
      WAVETILE_UNROLL
      for (unsigned i = 0; i < height / rows_at_once; ++i) {
        runs[i] = take<C::wide_run>(
            lds, strip, number / across * height + i * rows_at_once + lane / abreast,
            number % across * width + lane % abreast * C::wide_run, output.pairs_neighbours());
      }
      output.template write<abreast>(runs);
    }
  }

  /// The run that starts at a row and a column of the strip's results.
  template <int Length>
  WAVETILE_DEVICE static Vector<Length> take(const unsigned char* lds, int strip, unsigned row,
                                             unsigned column, bool pairs_neighbours = false) {
    Vector<Length> run;
    run.row =
        row / C::block * C::warp_tile.m + row % C::block + C::row_step(strip / strips_per_row);
    run.column = strip % strips_per_row * strip_columns + column;
    Array<Sum, Length * C::branches> sums;
    WAVETILE_UNROLL
    for (int branch = 0; branch < C::branches; ++branch) {
      const unsigned product = 2 * column + branch * Length;
      const unsigned half = pairs_neighbours ? product / strip_columns : branch;
      add_shares<Length>(&sums[branch * Length], lds + half * strip_bytes, row,
                         pairs_neighbours ? product % strip_columns : column);
    }
    WAVETILE_UNROLL
    for (int i = 0; i < Length * C::branches; ++i)
      run.sums[i] = pairs_neighbours ? sums[i % Length * C::branches + i / Length] : sums[i];
    return run;
  }

  template <int Length>
  WAVETILE_DEVICE static void add_shares(Sum* totals, const unsigned char* strip, unsigned row,
                                         unsigned column) {
    constexpr int width = min(Length, per_chunk);
    const bool is_swapped = width > 1 && swaps_pair(row);
    WAVETILE_UNROLL
    for (int share = 0; share < C::warps.k; ++share) {
      WAVETILE_UNROLL
      for (int first = 0; first < Length; first += width) {
        const auto sums =
            lds_load<Vec<Sum, width>>(strip + share * C::branches * strip_bytes +
                                      offset(row, column + first + (is_swapped ? 1 : 0)));
        WAVETILE_UNROLL
        for (int i = 0; i < width; ++i) {
          const Sum sum = is_swapped ? sums[width - 1 - i] : sums[i];
          totals[first + i] = share == 0 ? sum : totals[first + i] + sum;
        }
      }
    }
  }
};

}  // namespace wavetile::detail::gfx9
