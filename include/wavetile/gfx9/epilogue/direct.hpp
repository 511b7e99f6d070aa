// `direct`: each lane stores the runs that it holds.
#pragma once

#include <wavetile/gfx9/epilogue/output.hpp>

namespace wavetile::detail::gfx9 {

template <class C>
class DirectEpilogue {
  static constexpr int runs_per_block = C::sums_per_block / C::run_length;
  static constexpr int runs_per_row = C::blocks_n * runs_per_block;
  static constexpr int batch =
      power_of_two_in(runs_per_row, spare_registers(C::policy, C::route) < 128 ? 2 : 4);
  static constexpr int batches_per_row = runs_per_row / batch;
  using Batch = Array<SumVector<C::run_length, 1, typename C::Sum>, batch>;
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
    using Sums = Vec<typename C::Sum, C::run_length>;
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
      Array<SumVector<1, 1, typename C::Sum>, C::run_length> elements;
      WAVETILE_UNROLL
      for (int i = 0; i < C::run_length; ++i) {
        elements[i] = {runs[run].row, runs[run].column + i, {runs[run].sums[i]}};
      }
      output.write(elements);
    }
  }
};

}  // namespace wavetile::detail::gfx9
