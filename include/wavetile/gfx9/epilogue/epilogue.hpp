// The two ways from a lane's sums to `Output`. Both loop over the wave's rows of blocks at run
// time, so that the functor is compiled a few times, and not once for each sum.
#pragma once

#include <type_traits>
#include <wavetile/gfx9/epilogue/output.hpp>
#include <wavetile/gfx9/warp/config.hpp>
#include <wavetile/gfx9/warp/lift.hpp>

namespace wavetile::detail::gfx9 {

/// Calls `body(Constant<index>{})`. Registers cannot be indexed at run time, but branched on.
template <int Count, class Body>
WAVETILE_DEVICE void with_constant(int index, const Body& body) {
  static_for<Count>([&](auto candidate) WAVETILE_INLINE_LAMBDA {
    if (index == candidate.value) body(candidate);
  });
}

/// `direct`: each lane stores the runs that it holds.
template <class C>
class DirectEpilogue {
  static constexpr int runs_per_block = C::sums_per_block / C::run_length;
  static constexpr int runs_per_row = C::blocks_n * runs_per_block;
  static constexpr int batch =
      power_of_two_in(runs_per_row, spare_registers(C::policy) < 128 ? 2 : 4);
  static constexpr int batches_per_row = runs_per_row / batch;
  using Batch = Array<SumVector<C::run_length>, batch>;
  /// The threads that work on one share of K.
  static constexpr int sharers = C::threads / C::warps.k;

 public:
  static constexpr int lds_bytes = (C::warps.k - 1) * batch * sharers * chunk_bytes;

  template <class Op>
  WAVETILE_DEVICE static void write(typename C::Accumulators& sums, Output<C, Op>& output,
                                    [[maybe_unused]] unsigned char* lds, KeptThreadId id) {
    constexpr int batches = C::blocks_m * batches_per_row;
    WAVETILE_NO_UNROLL
    for (int index = 0; index < batches; ++index) {
      Batch runs{};
      C::hold(sums);
      with_constant<batches>(index, [&](auto constant) WAVETILE_INLINE_LAMBDA {
        take_sums(runs, sums[constant.value / batches_per_row], constant.value % batches_per_row);
      });
      if constexpr (C::warps.k > 1) {
        add_shares(runs, lds);
        if (C::wave_k() > 0) continue;
      }
      place(runs, id.recall(), index / batches_per_row, index % batches_per_row);
      if (output.has_wide_runs()) output.write(runs);
      if constexpr (C::Problem::stores) {
        if (!output.loose_columns().is_empty()) write_elements(runs, output);
      }
    }
  }

 private:
  WAVETILE_DEVICE static void take_sums(Batch& runs,
                                        const Array<typename C::Block, C::blocks_n>& row,
                                        int batch_in_row) {
    WAVETILE_UNROLL
    for (int i = 0; i < batch * C::run_length; ++i) {
      const int sum = batch_in_row * batch * C::run_length + i;
      runs[i / C::run_length].sums[i % C::run_length] =
          row[sum / C::sums_per_block][sum % C::sums_per_block];
    }
  }

  /// The first wave along k adds the sums of the others to its own, in order.
  WAVETILE_DEVICE static void add_shares(Batch& runs, unsigned char* lds) {
    const auto address = [&](unsigned share, int run) WAVETILE_INLINE_LAMBDA {
      return lds + (((share - 1) * batch + run) * sharers + thread_id() % sharers) * chunk_bytes;
    };
    using Sums = Vec<float, C::run_length>;
    lds_barrier();
    if (C::wave_k() > 0) {
      WAVETILE_UNROLL
      for (int run = 0; run < batch; ++run)
        lds_store(address(C::wave_k(), run), bit_cast<Sums>(runs[run].sums));
    }
    lds_barrier();
    if (C::wave_k() > 0) return;
    WAVETILE_UNROLL
    for (int index = batch; index < C::warps.k * batch; ++index) {
      const auto sums = lds_load<Sums>(address(index / batch, index % batch));
      WAVETILE_UNROLL
      for (int i = 0; i < C::run_length; ++i) runs[index % batch].sums[i] += sums[i];
    }
  }

  WAVETILE_DEVICE static void place(Batch& runs, unsigned thread, int block_m, int batch_in_row) {
    WAVETILE_UNROLL
    for (int i = 0; i < batch; ++i) {
      const int run = batch_in_row * batch + i;
      runs[i].row = C::wave_m(thread) * C::warp_tile.m + C::lane_row(thread) + C::row_step(block_m);
      runs[i].column = C::wave_column(thread) + C::lane_column(thread) +
                       C::column_step(run / runs_per_block) +
                       C::sum_step(run % runs_per_block * C::run_length);
    }
  }

  template <class Op>
  WAVETILE_DEVICE static void write_elements(const Batch& runs, Output<C, Op>& output) {
    WAVETILE_UNROLL
    for (int run = 0; run < batch; ++run) {
      Array<SumVector<1>, C::run_length> elements;
      WAVETILE_UNROLL
      for (int i = 0; i < C::run_length; ++i) {
        elements[i] = {runs[run].row, runs[run].column + i, {runs[run].sums[i]}};
      }
      output.write(elements);
    }
  }
};

/// `cshuffle`: the waves gather a strip of the tile in LDS, in fp32, and then share it out so that
/// each lane stores 16 bytes and neighbouring lanes store neighbouring runs. Each share of K has a
/// strip of its own, and they are added, in order, as they are read.
template <class C>
class ShuffleEpilogue {
  static constexpr int strip_rows = C::warps.m * C::block;

  static constexpr int choose_blocks_per_strip() {
    constexpr int room =
        max(pipeline_lds_bytes(C::policy, C::Problem::traits, C::route), 16 * 1024) / C::warps.k;
    constexpr int least = C::warp_tile.n / C::block;
    int count = C::blocks_n;
    while (count > least && (C::blocks_n % count != 0 ||
                             strip_rows * C::warps.n * count * C::block * bytes_of<float> > room)) {
      count -= least;
    }
    return count;
  }

  static constexpr int blocks_per_strip = choose_blocks_per_strip();
  static constexpr int strips_per_row = C::blocks_n / blocks_per_strip;
  static constexpr int strip_columns = C::warps.n * blocks_per_strip * C::block;
  static constexpr int per_chunk = chunk_bytes / bytes_of<float>;
  static constexpr int strip_bytes = strip_rows * strip_columns * bytes_of<float>;
  using Sums = Vec<float, per_chunk>;

 public:
  static constexpr int lds_bytes = C::warps.k * strip_bytes;

  template <class Op>
  WAVETILE_DEVICE static void write(typename C::Accumulators& sums, Output<C, Op>& output,
                                    unsigned char* lds, KeptThreadId id) {
    constexpr int strips = C::blocks_m * strips_per_row;
    const unsigned writer = id.recall();
    WAVETILE_NO_UNROLL
    for (int strip = 0; strip < strips; ++strip) {
      lds_barrier();
      C::hold(sums);
      with_constant<strips>(strip, [&](auto constant) WAVETILE_INLINE_LAMBDA {
        gather(lds + C::wave_k(writer) * strip_bytes, writer,
               &sums[constant.value / strips_per_row]
                    [constant.value % strips_per_row * blocks_per_strip]);
      });
      lds_barrier();
      // Again, or the addresses of all reads would be kept from strip to strip. But beside a main
      // loop that branches, clang would then copy the sums in each of its steps.
      const unsigned thread = lifts<C> ? writer : id.recall();
      if (output.has_wide_runs())
        share_out<C::wide_run>(lds, thread, strip, {0, strip_columns}, output);
      const int corner = strip % strips_per_row * strip_columns;
      const Columns loose = output.loose_columns();
      const Columns in_strip{max(loose.begin - corner, 0), min(loose.end - corner, strip_columns)};
      if (!in_strip.is_empty()) share_out<1>(lds, thread, strip, in_strip, output);
    }
  }

 private:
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
    return (row * chunks + (apart ^ swizzle)) * chunk_bytes + column % per_chunk * bytes_of<float>;
  }

  WAVETILE_DEVICE static void gather(unsigned char* lds, unsigned thread,
                                     const typename C::Block* blocks) {
    const unsigned row = C::wave_m(thread) * C::block + C::lane_row(thread);
    const unsigned column = C::wave_column(thread) + C::lane_column(thread);
    WAVETILE_UNROLL
    for (int j = 0; j < blocks_per_strip; ++j) {
      WAVETILE_UNROLL
      for (int i = 0; i < C::sums_per_block; i += per_chunk) {
        const Sums run{blocks[j][i], blocks[j][i + 1], blocks[j][i + 2], blocks[j][i + 3]};
        lds_store(lds + offset(row, column + C::column_step(j) + C::sum_step(i)), run);
      }
    }
  }

  /// Single elements are shared out in narrow bands, since few columns may be left for them.
  template <int Length>
  static constexpr int band_columns =
      Length == 1 ? power_of_two_in(strip_columns, 32) : strip_columns;

  template <int Length>
  static constexpr int runs_per_band = strip_rows * band_columns<Length> / Length;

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
      Array<SumVector<Length>, batch> runs;
      WAVETILE_UNROLL
      for (int i = 0; i < batch; ++i) runs[i] = take<Length>(lds, strip, first + i * C::threads);
      output.write(runs);
    }
  }

  template <int Length>
  WAVETILE_DEVICE static SumVector<Length> take(const unsigned char* lds, int strip,
                                                unsigned index) {
    constexpr unsigned runs_per_line = band_columns<Length> / Length;
    const unsigned row = index % runs_per_band<Length> / runs_per_line;
    const unsigned column =
        index / runs_per_band<Length> * band_columns<Length> + index % runs_per_line * Length;
    SumVector<Length> run;
    run.row =
        row / C::block * C::warp_tile.m + row % C::block + C::row_step(strip / strips_per_row);
    run.column = strip % strips_per_row * strip_columns + column;
    constexpr int width = min(Length, per_chunk);
    WAVETILE_UNROLL
    for (int share = 0; share < C::warps.k; ++share) {
      WAVETILE_UNROLL
      for (int first = 0; first < Length; first += width) {
        const auto sums =
            lds_load<Vec<float, width>>(lds + share * strip_bytes + offset(row, column + first));
        WAVETILE_UNROLL
        for (int i = 0; i < width; ++i)
          run.sums[first + i] = share == 0 ? sums[i] : run.sums[first + i] + sums[i];
      }
    }
    return run;
  }
};

template <class C>
using EpilogueOf = std::conditional_t<C::policy.epilogue == Epilogue::direct, DirectEpilogue<C>,
                                      ShuffleEpilogue<C>>;

}  // namespace wavetile::detail::gfx9
