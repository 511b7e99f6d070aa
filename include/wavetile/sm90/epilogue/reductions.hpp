// The outputs in which neighbouring results meet: sums, and those with blocks of scales. A warp
// holds 16 rows, each of them in four lanes.
//
// Each lane keeps its few scales or sums until the whole tile has gone, since the fence before a
// TMA store would wait for their stores to land.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/epilogue/block_quantizer.hpp>
#include <wavetile/runtime/wave.hpp>
#include <wavetile/sm90/epilogue/subtile_edge.hpp>

namespace wavetile::detail::sm90 {

inline constexpr int lanes_per_row = 4;

/// A plain matrix needs nothing.
struct NoReduction {
  template <class... Arguments>
  WAVETILE_DEVICE static void reduce(const Arguments&... /*arguments*/) {}
  template <class... Arguments>
  WAVETILE_DEVICE static void store(const Arguments&... /*arguments*/) {}
};

/// For a span of `Count` fragments, which holds up to four blocks. The four lanes of two rows share
/// out their scales.
template <class C, class E, int Count>
class SpanScales {
  static constexpr int per_block = E::block / fragment_columns;
  static constexpr int per_row = per_block * fragment_size / 2;
  static constexpr int scales = 2 * Count / per_block;

 public:
  /// Chooses the scales, and divides by them.
  WAVETILE_DEVICE void reduce(const E& e, Array<Fragment, Count>& values, const Work& work,
                              Origin at) {
    if (at.column + Count * fragment_columns > work.columns.end) clear_past_edge(values, work, at);
    const auto value = [&](int number, int i) -> float& {
      return values[number / 2 * per_block + i / 4][i % 4 / 2 * 4 + number % 2 * 2 + i % 2];
    };
    // Each step is taken for all blocks, which then hide each other's latency.
    Array<float, 2 * scales> largest{};
    WAVETILE_UNROLL
    for (int i = 0; i < per_row * scales; ++i) {
      float& chain = largest[i % (2 * scales)];
      chain = at_least(chain, fabsf(value(i % scales, i / scales)));
    }
    Array<std::uint32_t, scales> amax;
    WAVETILE_UNROLL
    for (int number = 0; number < scales; ++number)
      amax[number] = magnitude_bits(at_least(largest[number], largest[scales + number]));
    WAVETILE_UNROLL
    for (int i = 0; i < 2 * scales; ++i) {
      amax[i % scales] =
          max(amax[i % scales], Wave::from_partner(amax[i % scales], 1 + i / scales));
    }
    WAVETILE_UNROLL
    for (int number = 0; number < scales; ++number) {
      const auto scale = BlockQuantizer<E>::template divide<per_row>(
          [&](int i) -> float& { return value(number, i); }, amax[number], e.rule);
      if (number % lanes_per_row == 0 || lane_id() % lanes_per_row == number % lanes_per_row)
        own_[number / lanes_per_row] = scale;
    }
  }

  WAVETILE_DEVICE void store(const E& e, const Work& work, Origin at, int /*width*/) const {
    const Index row = at.row + (lane_row() + lane_id() % 2 * 8);
    const bool has_row = row >= work.rows.begin && row < work.rows.end;
    const Index stored = has_row ? stored_row<PlainMemory>(e, row) : -1;
    WAVETILE_UNROLL
    for (int first = 0; first < scales; first += lanes_per_row) {
      const int number = first + lane_id() % lanes_per_row;
      const Index column = at.column + number / 2 * E::block;
      if (stored >= 0 && number < scales && column < work.columns.end)
        *e.scale_at(work.batch, stored, column) = own_[first / lanes_per_row];
    }
  }

 private:
  WAVETILE_DEVICE static void clear_past_edge(Array<Fragment, Count>& values, const Work& work,
                                              Origin at) {
    const SubtileEdge<C> edge(work, at);
    WAVETILE_UNROLL
    for (int i = 0; i < Count * fragment_size; ++i) {
      if (!edge.has_column(i / fragment_size * fragment_columns, i % fragment_size))
        values[i / fragment_size][i % fragment_size] = 0;
    }
  }

  Array<typename E::Scale, ceil_div(scales, lanes_per_row)> own_;
};

/// The sums of the bands that a span of `Count` fragments is, shared out among the lanes.
template <class C, class E, int Count>
class SpanSums {
  static_assert(summed_band == rows_per_warp && summed_band == fragment_columns);
  static constexpr int size = E::sums_columns ? 4 * Count : 2 * Count;
  /// The lanes that hold one line differ in the bits from the first up to the second.
  static constexpr int near = E::sums_columns ? lanes_per_row : 1;
  static constexpr int far = E::sums_columns ? warp_size : lanes_per_row;
  static constexpr int kept = size * near / far;

 public:
  WAVETILE_DEVICE void reduce(const E& /*e*/, const Array<Fragment, Count>& values,
                              const Work& work, Origin at) {
    const bool is_whole = E::sums_columns
                              ? at.row >= work.rows.begin && at.row + rows_per_warp <= work.rows.end
                              : at.column + Count * fragment_columns <= work.columns.end;
    const SubtileEdge<C> edge(work, at);
    const auto masked = [&](int f, int i) {
      const bool counts =
          E::sums_columns ? edge.has_row(i) : edge.has_column(f * fragment_columns, i);
      return counts ? values[f][i] : 0.0F;
    };
    auto sums =
        is_whole ? sums_of_lane([&](int f, int i) { return values[f][i]; }) : sums_of_lane(masked);
    // Partners halve what is left between them.
    WAVETILE_UNROLL
    for (int distance = near, half = size / 2; distance < far; distance *= 2, half /= 2) {
      const bool keeps_upper = (lane_id() & distance) != 0;
      WAVETILE_UNROLL
      for (int i = 0; i < size / 2; ++i) {
        if (i >= half) continue;
        const float lower = sums[i];
        const float upper = sums[i + half];
        sums[i] = (keeps_upper ? upper : lower) +
                  Wave::from_partner(keeps_upper ? lower : upper, distance);
      }
    }
    WAVETILE_UNROLL
    for (int i = 0; i < kept; ++i) own_[i] = sums[i];
  }

  WAVETILE_DEVICE void store(const E& e, const Work& work, Origin at, int /*width*/) const {
    if (at.row >= work.rows.end || at.row + rows_per_warp <= work.rows.begin) return;
    int first = 0;
    WAVETILE_UNROLL
    for (int distance = near, half = size / 2; distance < far; distance *= 2, half /= 2)
      first += (lane_id() & distance) != 0 ? half : 0;
    WAVETILE_UNROLL
    for (int i = 0; i < kept; ++i) {
      const int own = first + i;
      const Index row = at.row + (E::sums_columns ? 0 : lane_row() + own % 2 * 8);
      const Index column = at.column + (E::sums_columns ? own / 2 * 8 + lane_column() + own % 2
                                                        : own / 2 * summed_band);
      const bool has_row = E::sums_columns || (row >= work.rows.begin && row < work.rows.end);
      if (has_row && column < work.columns.end) *e.partial_sum(work.batch, row, column) = own_[i];
    }
  }

 private:
  template <class Term>
  WAVETILE_DEVICE static Array<float, size> sums_of_lane(const Term& term) {
    Array<float, size> sums;
    WAVETILE_UNROLL
    for (int i = 0; i < size; ++i) {
      const int f = i / (size / Count);
      const int first = E::sums_columns ? i % 4 / 2 * 4 + i % 2 : i % 2 * 2;
      sums[i] = E::sums_columns ? term(f, first) + term(f, first + 2)
                                : (term(f, first) + term(f, first + 1)) +
                                      (term(f, first + 4) + term(f, first + 5));
    }
    return sums;
  }

  Array<float, kept> own_;
};

/// The sums of E's columns in a kernel that narrows its tile. They are the tile's rows, of which a
/// lane has two, and all spans add to them.
template <class C, class E, int Count>
class TileSums {
 public:
  WAVETILE_DEVICE void reduce(const E& /*e*/, const Array<Fragment, Count>& values,
                              const Work& work, Origin at) {
    const SubtileEdge<C> edge(work, at);
    const auto add = [&](bool is_whole) {
      WAVETILE_UNROLL
      for (int i = 0; i < Count * fragment_size; ++i) {
        const int f = i / fragment_size;
        if (is_whole || edge.has_column(f * fragment_columns, i % fragment_size))
          own_[i % 4] += values[f][i % fragment_size];
      }
    };
    if (at.column + Count * fragment_columns <= work.columns.end) {
      add(true);
    } else {
      add(false);
    }
  }

  WAVETILE_DEVICE void store(const E& e, const Work& work, Origin at, int width) const {
    const float upper = Wave::sum(own_[0] + own_[1], lanes_per_row);
    const float lower = Wave::sum(own_[2] + own_[3], lanes_per_row);
    const int place = lane_id() % lanes_per_row;
    const Index row = at.row + (lane_row() + 8 * place);
    // A team may leave a block with no tile.
    if (place >= 2 || row >= work.rows.end || at.column >= work.columns.end) return;
    e.sums_of_band(work.batch, static_cast<std::uint32_t>(at.column) / width)[row] =
        place == 0 ? upper : lower;
  }

 private:
  Array<float, 4> own_{};
};

template <class C, class E, int Count>
using ReductionOf = std::conditional_t<
    E::is_matrix, std::conditional_t<(E::block > 0), SpanScales<C, E, Count>, NoReduction>,
    std::conditional_t<C::narrows, TileSums<C, E, Count>, SpanSums<C, E, Count>>>;

}  // namespace wavetile::detail::sm90
