// Quantises in one kernel, which reads the source once. Each thread holds a few runs in registers,
// while the threads that share a group find its scale.
#pragma once

#include <cstdint>
#include <wavetile/convert/ordinary.hpp>
#include <wavetile/convert/passes.hpp>
#include <wavetile/runtime/wave.hpp>

namespace wavetile::detail::convert {

/// Enough loads in flight to fill the memory system.
inline constexpr int held_runs = 4;
inline constexpr int most_quantizing_threads = 512;

/// The runs of one thread, which lie evenly apart. Those past the matrix are zeros.
struct Places {
  Index row;
  Index column;
  int row_step;
  int column_step;

  [[nodiscard]] WAVETILE_DEVICE Index row_of(int run) const { return row + run * row_step; }
  [[nodiscard]] WAVETILE_DEVICE Index column_of(int run) const {
    return column + run * column_step;
  }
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
      for_each_run(source, places, [&](int i, const From* address) {
        runs[i] = Strided<const From>::template load_run<DeviceMemory>(address);
      });
      return runs;
    }
    // Rolled, this needs few registers, and so leaves room for more workgroups.
    WAVETILE_NO_UNROLL
    for (int i = 0; i < held_runs; ++i) {
      WAVETILE_UNROLL
      for (int j = 1; j < held_runs; ++j) runs[j - 1] = runs[j];
      runs[held_runs - 1] = has(places, i) ? load_elements(places, i) : Run{};
    }
    return runs;
  }

  /// `divider_of(run, element)` gives the scales.
  template <class DividerOf>
  WAVETILE_DEVICE void store(const Places& places, const Runs& runs, bool are_ordinary,
                             DividerOf divider_of) const {
    if (are_ordinary && stores_whole_runs) {
      for_each_run(target, places, [&](int i, To* address) {
        FloatVector quotients;
        WAVETILE_UNROLL
        for (int j = 0; j < run_length; ++j)
          quotients[j] = divider_of(i, j)(element_of<From>(runs[i], j));
        Strided<To>::template store_run<DeviceMemory>(address, pack_numbers<To>(quotients));
      });
      return;
    }
    // Loading again keeps this loop rolled, and its code short.
    WAVETILE_NO_UNROLL
    for (int i = 0; i < held_runs && has(places, i); ++i) {
      const auto scales_of = [&](int j) { return Scales{divider_of(i, j).scale()}; };
      target.template store_codes<DeviceMemory, false>(
          places.row_of(i), places.column_of(i),
          Conversion<Direction::quantize, From, To, Scale>::convert(load_elements(places, i),
                                                                    scales_of));
    }
  }

  [[nodiscard]] WAVETILE_DEVICE Scale scale_for(std::uint32_t amax) const {
    return choose_scale<Scale>(amax, element_type_of<To>, rule);
  }

  /// Of the group that holds that element.
  WAVETILE_DEVICE void store_scale(Index row, Index column, Scale scale) const {
    store_element<DeviceMemory>(grid.address(row, column), 0, scale);
  }

 private:
  [[nodiscard]] WAVETILE_DEVICE bool has(const Places& places, int run) const {
    const auto within_reach = [](Index left) {
      return static_cast<int>(min<Index>(max<Index>(left, 0), 1 << 30));
    };
    return run * places.row_step < within_reach(target.rows - places.row) &&
           run * places.column_step < within_reach(target.columns - places.column);
  }

  [[nodiscard]] WAVETILE_DEVICE Run load_elements(const Places& places, int run) const {
    return source.template load_codes<DeviceMemory, false>(places.row_of(run),
                                                           places.column_of(run));
  }

  /// Calls `body(run, address)` for those that exist.
  template <class T, class Body>
  WAVETILE_DEVICE void for_each_run(const Strided<T>& matrix, const Places& places,
                                    Body body) const {
    T* const first = matrix.run_address(places.row, places.column);
    const auto step = matrix.run_address(places.row_step, places.column_step) - matrix.data;
    WAVETILE_UNROLL
    for (int i = 0; i < held_runs; ++i) {
      if (has(places, i)) body(i, first + i * step);
    }
  }
};

/// `values[index]`. An index that is not a constant would move the array out of registers.
template <class T, int Count>
WAVETILE_DEVICE T picked(const Array<T, Count>& values, int index) {
  T chosen = values[0];
  WAVETILE_UNROLL
  for (int i = 1; i < Count; ++i) {
    if (i == index) chosen = values[i];
  }
  return chosen;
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

  ThreadCount plan(Index rows, Index columns) {
    threads_per_row = ceil_div(columns, Length) * team;
    return {ceil_div(rows, held_runs) * threads_per_row};
  }

  template <class Lanes, class From, class To, class Scale>
  WAVETILE_DEVICE void quantize(const Quantizing<From, To, Scale>& work, Index thread) const {
    const Index band = thread / threads_per_row;
    const Places places{band * held_runs, (thread - band * threads_per_row) * run_length, 1, 0};
    const auto runs = work.load(places);
    Array<Scale, held_runs> scales;
    Array<Divider<Scale>, held_runs> dividers;
    bool are_ordinary = true;
    WAVETILE_UNROLL
    for (int i = 0; i < held_runs; ++i) {
      const std::uint32_t amax = Wave::max(amax_of<From>(runs[i]), team);
      scales[i] = work.scale_for(amax);
      dividers[i] = Divider<Scale>(scales[i]);
      are_ordinary &= is_ordinary<From>(amax);
    }
    const auto member = static_cast<int>(threadIdx.x % team);
    if (member < held_runs && places.row_of(member) < work.target.rows)
      work.store_scale(places.row_of(member), places.column, picked(scales, member));
    work.store(places, runs, are_ordinary,
               [&](int run, int /*element*/) { return picked(dividers, run); });
  }
};

/// Blocks of `Length` rows and one column. A thread holds a few rows of eight of them.
template <int Length>
struct BlocksDown {
  static constexpr int team = Length / held_runs;

  Index runs_per_row;

  ThreadCount plan(Index rows, Index columns) {
    static_assert(team <= Wave::size);
    runs_per_row = ceil_div(columns, run_length);
    return {ceil_div(rows, Length) * runs_per_row * team};
  }

  template <class Lanes, class From, class To, class Scale>
  WAVETILE_DEVICE void quantize(const Quantizing<From, To, Scale>& work, Index thread) const {
    const Index band = thread / team / runs_per_row;
    const Places places{band * Length + threadIdx.x % team * held_runs,
                        (thread / team - band * runs_per_row) * run_length, 1, 0};
    const auto runs = work.load(places);
    Array<Scale, run_length> scales;
    Array<Divider<Scale>, run_length> dividers;
    bool are_ordinary = true;
    WAVETILE_UNROLL
    for (int j = 0; j < run_length; ++j) {
      std::uint32_t amax = 0;
      WAVETILE_UNROLL
      for (int i = 0; i < held_runs; ++i)
        amax = max(amax, magnitude_bits(element_of<From>(runs[i], j)));
      amax = Wave::max(amax, team);
      scales[j] = work.scale_for(amax);
      dividers[j] = Divider<Scale>(scales[j]);
      are_ordinary &= is_ordinary<From>(amax);
    }
    const auto member = static_cast<int>(threadIdx.x % team);
    if (member < run_length && band * Length < work.target.rows &&
        places.column + member < work.target.columns) {
      work.store_scale(band * Length, places.column + member, picked(scales, member));
    }
    work.store(places, runs, are_ordinary,
               [&](int /*run*/, int element) { return dividers[element]; });
  }
};

/// Blocks of 128 columns and `Rows` rows, or with 0 whole rows. All of a thread's runs lie in one
/// group, whose team is a part of a wave or a whole workgroup. What it cannot hold of a long row,
/// it reads twice.
template <int Rows>
struct LargeGroups {
  static constexpr bool is_line = Rows == 0;
  static constexpr int held = held_runs * run_length;
  static_assert(Rows * float_block <= most_quantizing_threads * held);

  unsigned line_team;
  Index groups_per_row;
  int rounds;

  ThreadCount plan(Index rows, Index columns) {
    const Index needed = ceil_div(columns, held);
    rounds = static_cast<int>(max<Index>(ceil_div(needed, most_quantizing_threads), 1));
    for (line_team = 1; Index{line_team} * rounds < needed;)
      line_team += min<unsigned>(line_team, Wave::size);
    groups_per_row = is_line ? 1 : ceil_div(columns, float_block);
    return {ceil_div(rows, max(Rows, 1)) * groups_per_row * team(),
            team() > Wave::size ? static_cast<int>(team()) : threads_per_workgroup};
  }

  template <class Lanes, class From, class To, class Scale>
  WAVETILE_DEVICE void quantize(const Quantizing<From, To, Scale>& work, Index thread) const {
    const unsigned member = threadIdx.x % team();
    Places places = first_places(thread / team(), member);
    std::uint32_t amax = 0;
    const auto stores_scale = [&] { return member == 0 && places.row < work.target.rows; };
    Divider<Scale> divider;
    // Along the row to measure it, and back to store it. Round 0 is its end, and does both.
    const int last = is_line ? rounds - 1 : 0;
    WAVETILE_NO_UNROLL
    for (int round = -last; round <= last; ++round) {
      const auto runs = work.load(places);
      WAVETILE_UNROLL
      for (int i = 0; i < held_runs; ++i) amax = max(amax, amax_of<From>(runs[i]));
      if (round == 0) {
        amax = team() > Wave::size ? Lanes::template max_in_workgroup<most_quantizing_threads>(amax)
                                   : Wave::max(amax, team());
        const Scale scale = work.scale_for(amax);
        if (!is_line && stores_scale()) work.store_scale(places.row, places.column, scale);
        divider = Divider<Scale>(scale);
      }
      if (round >= 0) {
        work.store(places, runs, is_ordinary<From>(amax),
                   [&](int /*run*/, int /*element*/) { return divider; });
      }
      places.column += (round < 0 ? held_runs : -held_runs) * places.column_step;
    }
    // The loop has no registers for its address.
    if (is_line && stores_scale()) work.store_scale(places.row, 0, Scale(divider.scale()));
  }

 private:
  [[nodiscard]] WAVETILE_HOST_DEVICE unsigned team() const {
    return is_line ? line_team : Rows * float_block / held;
  }

  [[nodiscard]] WAVETILE_DEVICE Places first_places(Index group, unsigned member) const {
    const Index band = is_line ? group : group / groups_per_row;
    const Index column = is_line ? 0 : (group - band * groups_per_row) * float_block;
    if (Rows <= 1)
      return {band, column + member * run_length, 0, static_cast<int>(team()) * run_length};
    constexpr int across = float_block / run_length;
    return {band * Rows + member / across, column + member % across * run_length, Rows / held_runs,
            0};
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
  const ThreadCount threads = groups.plan(work.target.rows, work.target.columns);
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
