// The end of both epilogues: load the Ds, apply the functor, round once, and store.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/problem/functors.hpp>
#include <wavetile/problem/fusion.hpp>
#include <wavetile/epilogue/recompute.hpp>
#include <wavetile/gfx9/warp/config.hpp>
#include <wavetile/gfx9/global_memory.hpp>
#include <wavetile/gfx9/epilogue/parameters.hpp>

namespace wavetile::detail::gfx9 {

/// `Length` sums that are neighbours in a row of the tile.
template <int Length>
struct SumVector {
  unsigned row;
  unsigned column;
  Array<float, Length> sums;
};

/// Of a tile, from `begin` up to, but without, `end`.
struct Columns {
  int begin = 0;
  int end = 0;

  [[nodiscard]] WAVETILE_DEVICE bool is_empty() const { return begin >= end; }
  [[nodiscard]] WAVETILE_DEVICE bool holds(int column) const {
    return column >= begin && column < end;
  }
};

/// Whether every run of a multiple of four elements, in E and in the Ds, starts on a dword.
template <class Problem>
bool allows_wide_output(const Problem& problem) {
  const auto has_aligned_rows = [](const auto& matrix) {
    return matrix.data == nullptr ||
           (is_aligned(matrix.data, 4) &&
            (matrix.ld | matrix.batch_stride) * Index{sizeof(*matrix.data)} % 4 == 0);
  };
  return unpack(problem.ds, [&]<class... Ds>(const Ds&... ds) {
    return (
        has_aligned_rows(problem.e) && ... &&
        ((Ds::kind != DKind::row_major && Ds::kind != DKind::per_column) || has_aligned_rows(ds)));
  });
}

/// One tile of E.
template <class C, class Op>
class Output {
  using Problem = typename C::Problem;
  using E = typename Problem::Output;

 public:
  /// The tile has no more than `rows` x `columns` of the work's results.
  WAVETILE_DEVICE Output(const Parameters<Problem>& parameters, const Op& op, const Work& work,
                         int rows, int columns)
      : problem_(parameters.problem),
        partial_sums_(parameters.partial_sums),
        op_(op),
        work_(work),
        rows_(rows),
        columns_(columns) {
    const int begin = round_up(skipped_columns(), C::wide_run);
    const int end = columns / C::wide_run * C::wide_run;
    if ((parameters.is_output_aligned || work.is_partial()) && begin < end) wide_ = {begin, end};
  }

  [[nodiscard]] WAVETILE_DEVICE bool has_wide_runs() const { return !wide_.is_empty(); }

  /// A range that holds all columns which are left for runs of one.
  [[nodiscard]] WAVETILE_DEVICE Columns loose_columns() const {
    const auto first = static_cast<int>(skipped_columns());
    return {has_wide_runs() && wide_.begin == first ? wide_.end : first, columns_};
  }

  /// Takes wide runs or runs of one, and keeps each result from only the kind that its column is
  /// for. All loads come before the first store. The compiler could not arrange that, as E may be a
  /// D.
  template <int Length, int Count>
  WAVETILE_DEVICE void write(Array<SumVector<Length>, Count> runs) {
    correct(runs);
    if (work_.is_partial()) {
      write_partial_sums(runs);
      return;
    }
    Array<typename Problem::template PerD<Loaded<Length>::template Of>, Count> loaded;
    static_for<Problem::d_count>([&](auto d) WAVETILE_INLINE_LAMBDA {
      load(get<d.value>(problem_.ds), runs,
           [&](int run) WAVETILE_INLINE_LAMBDA -> auto& { return get<d.value>(loaded[run]); });
    });

    WAVETILE_UNROLL
    for (int run = 0; run < Count; ++run) {
      Array<float, Length> results;
      WAVETILE_UNROLL
      for (int i = 0; i < Length; ++i) {
        Array<float, Problem::d_count> ds;
        static_for<Problem::d_count>(
            [&](auto d) WAVETILE_INLINE_LAMBDA { ds[d.value] = get<d.value>(loaded[run]).at(i); });
        const float result = Problem::evaluate(op_, runs[run].sums[i], ds);
        if (Problem::has_output_scaling && exists(runs[run]))
          amax_ = max(amax_, magnitude_bits(result));
        results[i] = Problem::scale_output(result, ds);
      }
      if (exists(runs[run])) {
        global_store(problem_.e.data + work_.batch * problem_.e.batch_stride +
                         (work_.row + runs[run].row) * problem_.e.ld + work_.column +
                         runs[run].column,
                     rounded(results));
      }
    }
  }

  /// Called by all lanes, after the last `write`.
  WAVETILE_DEVICE void report_amax() const {
    if (!Problem::has_output_scaling || problem_.e.amax == nullptr) return;
    const std::uint32_t amax = wave_max(amax_);
    if (lane_id() == 0) atomicMax(reinterpret_cast<unsigned*>(problem_.e.amax), amax);
  }

 private:
  static constexpr float lost_factor =
      C::A::lost_factor * C::B::lost_factor * power_of_two(-C::route.excess_exponent());

  /// The registers that hold `Length` elements.
  template <class T, int Length>
  using Raw = std::conditional_t<Length == 1, T, Words<max(Length* bytes_of<T> / 4, 1)>>;

  template <int Length>
  WAVETILE_DEVICE static Raw<E, Length> rounded(const Array<float, Length>& results) {
    if constexpr (Length == 1) {
      return static_cast<E>(results[0]);
    } else {
      return bit_cast<Raw<E, Length>>(pack<E>(results));
    }
  }

  template <int Length>
  struct Loaded {
    /// A run's part of one D, still in its own type.
    template <class D>
    struct Of {
      using T = typename D::Element;
      static constexpr bool is_uniform = D::kind == DKind::per_row || D::kind == DKind::scalar;
      static constexpr int count = is_uniform ? 1 : Length;
      Raw<T, count> raw;

      [[nodiscard]] WAVETILE_DEVICE float at(int i) const {
        if constexpr (count == 1) {
          return raw;
        } else {
          return element_of<T>(raw, i);
        }
      }
    };
  };

  /// Those at the start of the tile that belong to an earlier group.
  [[nodiscard]] WAVETILE_DEVICE unsigned skipped_rows() const {
    return Problem::group_axis == Axis::m ? max<Index>(work_.rows.begin - work_.row, 0) : 0;
  }

  [[nodiscard]] WAVETILE_DEVICE unsigned skipped_columns() const {
    return Problem::group_axis == Axis::n ? max<Index>(work_.columns.begin - work_.column, 0) : 0;
  }

  template <int Length>
  [[nodiscard]] WAVETILE_DEVICE bool exists(const SumVector<Length>& run) const {
    const auto column = static_cast<int>(run.column);
    const bool has_row =
        (!C::policy.pad.m || static_cast<int>(run.row) < rows_) && run.row >= skipped_rows();
    // A whole tile's runs are all of one kind.
    if (!C::policy.pad.n && Problem::group_axis != Axis::n) return has_row;
    return has_row && (Length > 1 ? wide_.holds(column)
                                  : loose_columns().holds(column) && !wide_.holds(column));
  }

  /// Makes up for what the route to the multiplier did to the sums.
  template <int Length, int Count>
  WAVETILE_DEVICE void correct(Array<SumVector<Length>, Count>& runs) const {
    const auto sum = [&](int i) WAVETILE_INLINE_LAMBDA -> float& {
      return runs[i / Length].sums[i % Length];
    };
    WAVETILE_UNROLL
    for (int i = 0; i < Count * Length; ++i) sum(i) *= lost_factor;
    if constexpr (may_need_recomputing(Problem::traits, C::route, C::policy.math)) {
      const auto term = [&](int i, Index k) WAVETILE_INLINE_LAMBDA {
        unsigned row = 0;
        unsigned column = 0;
        WAVETILE_UNROLL
        for (int run = 0; run < Count; ++run) {
          row |= run == i / Length ? runs[run].row : 0;
          column |= run == i / Length ? runs[run].column + i % Length : 0;
        }
        return exact_term<GlobalMemory>(problem_.a, problem_.b, work_.batch, work_.row + row,
                                        work_.column + column, k);
      };
      recompute_non_finite<Count * Length>(
          sum, [&](int i) WAVETILE_INLINE_LAMBDA { return exists(runs[i / Length]); }, term,
          work_.depth);
    }
  }

  template <int Length, int Count>
  WAVETILE_DEVICE void write_partial_sums(const Array<SumVector<Length>, Count>& runs) const {
    float* const slot = partial_sums_.slot(work_.slot);
    WAVETILE_UNROLL
    for (int run = 0; run < Count; ++run) {
      if (exists(runs[run])) {
        global_store(slot + (runs[run].row * partial_sums_.columns + runs[run].column),
                     runs[run].sums);
      }
    }
  }

  template <class D, int Length, int Count, class Destination>
  WAVETILE_DEVICE void load(const D& d, const Array<SumVector<Length>, Count>& runs,
                            const Destination& destination) const {
    using T = typename D::Element;
    constexpr int count = Loaded<Length>::template Of<D>::count;
    if (D::template may_be_null<Op> && d.data == nullptr) {
      Array<T, count> absent;
      WAVETILE_UNROLL
      for (int i = 0; i < count; ++i) absent[i] = static_cast<T>(D::template absent<Op>);
      WAVETILE_UNROLL
      for (int run = 0; run < Count; ++run) destination(run).raw = bit_cast<Raw<T, count>>(absent);
      return;
    }
    WAVETILE_UNROLL
    for (int run = 0; run < Count; ++run) {
      // A run outside E reads one inside instead, which spares the loads a branch.
      const Index row =
          work_.row + (C::policy.pad.m ? min(runs[run].row, rows_ - 1) : runs[run].row);
      const Index column =
          work_.column + (C::policy.pad.n
                              ? min(runs[run].column, (Length == 1 ? columns_ : wide_.end) - Length)
                              : runs[run].column);
      if constexpr (D::kind == DKind::col_major) {
        Array<T, count> values;
        WAVETILE_UNROLL
        for (int i = 0; i < count; ++i)
          values[i] = global_load<T>(d.at(work_.batch, row, column + i));
        destination(run).raw = bit_cast<Raw<T, count>>(values);
      } else {
        destination(run).raw = global_load<Raw<T, count>>(d.at(work_.batch, row, column));
      }
    }
  }

  const Problem& problem_;
  const PartialSums& partial_sums_;
  const Op& op_;
  const Work& work_;
  int rows_;
  int columns_;
  Columns wide_;
  std::uint32_t amax_ = 0;
};

}  // namespace wavetile::detail::gfx9
