// Quantises in one kernel, which reads the source once. Each thread holds a few runs in registers,
// while the threads that share a group find its scale.
#pragma once

#include <cstdint>
#include <wavetile/convert/ordinary.hpp>
#include <wavetile/convert/passes.hpp>

namespace wavetile::detail::convert {

/// Enough loads in flight to fill the memory system.
inline constexpr int held_runs = 4;
inline constexpr int most_quantizing_threads = 512;

/// The runs of one thread. Those past the matrix are zeros.
struct Places {
  Index row;
  Index column;
  int row_step;
  int column_step;
};

/// One matrix or a batch, seen so that the target is row-major.
template <class From, class To, class Scale>
struct Quantizing {
  using Run = typename Strided<const From>::Words;
  using Runs = Array<Run, held_runs>;

  Strided<const From> source;
  Strided<To> target;
  ScaleGrid<Scale> grid;
  ScaleRule rule;
  bool loads_whole_runs = source.has_whole_runs();
  bool stores_whole_runs = target.has_whole_runs();

  [[nodiscard]] Quantizing transposed() const {
    return {source.transposed(), target.transposed(), grid.transposed(), rule};
  }

  [[nodiscard]] WAVETILE_DEVICE Quantizing of_batch(Index batch) const {
    return {source.of_batch(batch), target.of_batch(batch), grid.of_batch(batch), rule,
            loads_whole_runs,       stores_whole_runs};
  }

  [[nodiscard]] WAVETILE_DEVICE Runs load(const Places& places) const {
    Runs runs{};
    runtime::wait_for_earlier_kernels();
    if (loads_whole_runs) {
      for_each_run(places, [&](int i, Index row, Index column) {
        runs[i] = source.template load_codes<DeviceMemory, true>(row, column);
      });
      return runs;
    }
    // Rolled, this needs few registers, and so leaves room for more workgroups.
    WAVETILE_NO_UNROLL
    for (int i = 0; i < held_runs; ++i) {
      const Index row = places.row + i * places.row_step;
      const Index column = places.column + i * places.column_step;
      WAVETILE_UNROLL
      for (int j = 1; j < held_runs; ++j) runs[j - 1] = runs[j];
      runs[held_runs - 1] =
          has(row, column) ? source.template load_codes<DeviceMemory, false>(row, column) : Run{};
    }
    return runs;
  }

  /// `divider_of(run, element)` gives the scales.
  template <class DividerOf>
  WAVETILE_DEVICE void store(const Places& places, const Runs& runs, bool are_ordinary,
                             DividerOf divider_of) const {
    if (are_ordinary && stores_whole_runs) {
      for_each_run(places, [&](int i, Index row, Index column) {
        FloatVector quotients;
        WAVETILE_UNROLL
        for (int j = 0; j < run_length; ++j)
          quotients[j] = divider_of(i, j)(element_of<From>(runs[i], j));
        target.template store_codes<DeviceMemory, true>(row, column, pack_numbers<To>(quotients));
      });
      return;
    }
    // Loading again keeps this loop rolled, and its code short.
    WAVETILE_NO_UNROLL
    for (int i = 0; i < held_runs; ++i) {
      const Index row = places.row + i * places.row_step;
      const Index column = places.column + i * places.column_step;
      if (!has(row, column)) return;
      const auto scales_of = [&](int j) { return Array<float, 2>{divider_of(i, j).scale(), 1}; };
      target.template store_codes<DeviceMemory, false>(
          row, column,
          Conversion<Direction::quantize, From, To, Scale>::convert(
              source.template load_codes<DeviceMemory, false>(row, column), scales_of));
    }
  }

  /// The thread that holds a group's first element also stores its scale.
  [[nodiscard]] WAVETILE_DEVICE Divider<Scale> set_scale(std::uint32_t amax, bool is_first,
                                                         Index row, Index column) const {
    const auto scale = choose_scale<Scale>(amax, element_type_of<To>, rule);
    if (is_first) store_element<DeviceMemory>(grid.address(row, column), 0, scale);
    return Divider<Scale>(scale);
  }

  [[nodiscard]] WAVETILE_DEVICE bool has(Index row, Index column) const {
    return row < target.rows && column < target.columns;
  }

 private:
  template <class Body>
  WAVETILE_DEVICE void for_each_run(const Places& places, Body body) const {
    WAVETILE_UNROLL
    for (int i = 0; i < held_runs; ++i) {
      const Index row = places.row + i * places.row_step;
      const Index column = places.column + i * places.column_step;
      if (has(row, column)) body(i, row, column);
    }
  }
};

/// The largest `value` among each `team` neighbouring lanes, a power of two. All lanes must call.
template <class Lanes>
WAVETILE_DEVICE std::uint32_t max_in_wave(std::uint32_t value, unsigned team) {
  for (unsigned distance = 1; distance < team; distance *= 2)
    value = max(value, Lanes::from_partner(value, distance));
  return value;
}

/// How many threads a matrix needs, and how many make a workgroup.
struct ThreadCount {
  Index total;
  int per_workgroup = threads_per_workgroup;
};

/// Blocks of one row and `Length` columns. A thread holds a run of each of a few rows.
template <int Length>
struct BlocksAcross {
  static constexpr int team = Length / run_length;

  Index threads_per_row;

  template <class Lanes>
  ThreadCount plan(Index rows, Index columns) {
    threads_per_row = ceil_div(columns, Length) * team;
    return {ceil_div(rows, held_runs) * threads_per_row};
  }

  template <class Lanes, class From, class To, class Scale>
  WAVETILE_DEVICE void quantize(const Quantizing<From, To, Scale>& work, Index thread) const {
    const Index band = thread / threads_per_row;
    const Places places{band * held_runs, (thread - band * threads_per_row) * run_length, 1, 0};
    const auto runs = work.load(places);
    Array<Divider<Scale>, held_runs> dividers;
    bool are_ordinary = true;
    WAVETILE_UNROLL
    for (int i = 0; i < held_runs; ++i) {
      const std::uint32_t amax = max_in_wave<Lanes>(amax_of<From>(runs[i]), team);
      const bool is_first = threadIdx.x % team == 0 && places.row + i < work.target.rows;
      dividers[i] = work.set_scale(amax, is_first, places.row + i, places.column);
      are_ordinary &= is_ordinary<From>(amax);
    }
    // An index that is not a constant would move the array out of registers.
    work.store(places, runs, are_ordinary, [&](int run, int /*element*/) {
      Divider<Scale> chosen = dividers[0];
      WAVETILE_UNROLL
      for (int i = 1; i < held_runs; ++i) {
        if (i == run) chosen = dividers[i];
      }
      return chosen;
    });
  }
};

/// Blocks of `Length` rows and one column. A thread holds a few rows of eight of them.
template <int Length>
struct BlocksDown {
  static constexpr int team = Length / held_runs;

  Index runs_per_row;

  template <class Lanes>
  ThreadCount plan(Index rows, Index columns) {
    static_assert(team <= Lanes::wave_size);
    runs_per_row = ceil_div(columns, run_length);
    return {ceil_div(rows, Length) * runs_per_row * team};
  }

  template <class Lanes, class From, class To, class Scale>
  WAVETILE_DEVICE void quantize(const Quantizing<From, To, Scale>& work, Index thread) const {
    const Index band = thread / team / runs_per_row;
    const Places places{band * Length + threadIdx.x % team * held_runs,
                        (thread / team - band * runs_per_row) * run_length, 1, 0};
    const auto runs = work.load(places);
    Array<Divider<Scale>, run_length> dividers;
    bool are_ordinary = true;
    WAVETILE_UNROLL
    for (int j = 0; j < run_length; ++j) {
      std::uint32_t amax = 0;
      WAVETILE_UNROLL
      for (int i = 0; i < held_runs; ++i)
        amax = max(amax, magnitude_bits(element_of<From>(runs[i], j)));
      const bool is_first = threadIdx.x % team == 0 && work.has(places.row, places.column + j);
      amax = max_in_wave<Lanes>(amax, team);
      dividers[j] = work.set_scale(amax, is_first, places.row, places.column + j);
      are_ordinary &= is_ordinary<From>(amax);
    }
    work.store(places, runs, are_ordinary,
               [&](int /*run*/, int element) { return dividers[element]; });
  }
};

/// Square blocks, or else whole rows. All of a thread's runs lie in one group, whose team is a part
/// of a wave or a whole workgroup. What it cannot hold of a long row, it reads twice.
template <bool IsSquare>
struct LargeGroups {
  unsigned team;
  Index groups_per_row;
  Index rounds;

  template <class Lanes>
  ThreadCount plan(Index rows, Index columns) {
    constexpr int held = held_runs * run_length;
    static_assert(float_block * float_block == most_quantizing_threads * held);
    const Index needed = IsSquare ? most_quantizing_threads : ceil_div(columns, held);
    rounds = max<Index>(ceil_div(needed, most_quantizing_threads), 1);
    for (team = 1; team * rounds < needed;) team += min<unsigned>(team, Lanes::wave_size);
    groups_per_row = IsSquare ? ceil_div(columns, float_block) : 1;
    return {ceil_div(rows, IsSquare ? float_block : 1) * groups_per_row * team,
            team > Lanes::wave_size ? static_cast<int>(team) : threads_per_workgroup};
  }

  template <class Lanes, class From, class To, class Scale>
  WAVETILE_DEVICE void quantize(const Quantizing<From, To, Scale>& work, Index thread) const {
    const unsigned member = threadIdx.x % team;
    Places places = first_places(thread / team, member);
    const Index round_length = Index{places.column_step} * held_runs;
    auto runs = work.load(places);
    std::uint32_t amax = 0;
    WAVETILE_NO_UNROLL
    for (Index left = rounds;;) {
      WAVETILE_UNROLL
      for (int i = 0; i < held_runs; ++i) amax = max(amax, amax_of<From>(runs[i]));
      if (IsSquare || --left == 0) break;
      places.column += round_length;
      runs = work.load(places);
    }
    amax = max_in_wave<Lanes>(amax, min<unsigned>(team, Lanes::wave_size));
    if (team > Lanes::wave_size) amax = Lanes::template max_of_waves<most_quantizing_threads>(amax);
    const auto divider = work.set_scale(amax, member == 0 && places.row < work.target.rows,
                                        places.row, IsSquare ? places.column : 0);
    WAVETILE_NO_UNROLL
    for (Index left = rounds;;) {
      work.store(places, runs, is_ordinary<From>(amax),
                 [&](int /*run*/, int /*element*/) { return divider; });
      if (IsSquare || --left == 0) break;
      places.column -= round_length;
      runs = work.load(places);
    }
  }

 private:
  [[nodiscard]] WAVETILE_DEVICE Places first_places(Index group, unsigned member) const {
    if (!IsSquare) return {group, member * run_length, 0, static_cast<int>(team) * run_length};
    constexpr int across = float_block / run_length;
    const Index band = group / groups_per_row;
    return {band * float_block + member / across,
            (group - band * groups_per_row) * float_block + member % across * run_length,
            float_block / held_runs, 0};
  }
};

/// `Lanes` is a back end's way to pass values between threads.
template <class Lanes, class Groups, class Work>
__global__ __launch_bounds__(most_quantizing_threads) void quantize_kernel(const Groups groups,
                                                                           const Work work,
                                                                           Index first_batch,
                                                                           Index first_workgroup) {
  runtime::let_next_kernel_start();
  groups.template quantize<Lanes>(work.of_batch(first_batch + blockIdx.y),
                                  (first_workgroup + blockIdx.x) * blockDim.x + threadIdx.x);
}

template <class Lanes, class Groups, class Work>
void quantize_in_one_pass(const BatchExecutor<OnDevice>& batch, const Work& work) {
  // HIP counts a grid's threads in 32 bits.
  constexpr Index max_width = (Index{1} << 31) / most_quantizing_threads;
  Groups groups{};
  const ThreadCount threads = groups.template plan<Lanes>(work.target.rows, work.target.columns);
  const Index workgroups = ceil_div(threads.total, threads.per_workgroup);
  OnDevice& device = batch.executor;
  for (Index matrix = 0; matrix < batch.batches; matrix += max_grid_height) {
    for (Index first = 0; first < workgroups && device.status().ok(); first += max_width) {
      const dim3 grid(static_cast<unsigned>(min(workgroups - first, max_width)),
                      static_cast<unsigned>(min<Index>(batch.batches - matrix, max_grid_height)));
      device.note(runtime::launch_early(&quantize_kernel<Lanes, Groups, Work>, grid,
                                        threads.per_workgroup, device.stream(), groups, work,
                                        matrix, first));
    }
  }
}

}  // namespace wavetile::detail::convert
