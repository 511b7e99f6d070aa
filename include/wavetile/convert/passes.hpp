// Passes over a whole matrix: quantising, dequantising and transposing. The host and the device run
// the same code, and so agree bit for bit.
#pragma once

#include <cstdint>
#include <wavetile/convert/executors.hpp>
#include <wavetile/convert/runs.hpp>
#include <wavetile/numeric/scale_rule.hpp>
#include <wavetile/numeric/scaled_product.hpp>

namespace wavetile::detail::convert {

enum class Direction : std::uint8_t { quantize, dequantize };

/// The bits of the largest magnitude in a run.
template <class T, class Words>
WAVETILE_HOST_DEVICE std::uint32_t amax_of(const Words& codes) {
  std::uint32_t amax = 0;
  if constexpr (bits_of<T> == 16) {
    // Without their signs, codes are in the order of their magnitudes.
    WAVETILE_UNROLL
    for (const std::uint32_t pair : codes.items) amax = max_of_halves(amax, pair & 0x7fff7fff);
    return code_of(static_cast<float>(from_code<T>(max(amax >> 16, amax & 0xffff))));
  } else {
    WAVETILE_UNROLL
    for (const std::uint32_t code : codes.items) amax = max(amax, code & 0x7fffffff);
    return amax;
  }
}

/// What an element is converted with.
struct Scales {
  float block;
  float factor = 1;
  float zero = 0;
};

/// A matrix with its scales, and the one that it becomes. Runs follow the target's rows, so that no
/// two share a byte. The scales belong to whichever of the two is narrow. A GEMM's pre-pass raises
/// them by 2^Exponent.
template <Direction Way, class From, class To, class Scale, class FactorType = void,
          int Exponent = 0, class Zeros = NoZeros, class SourceType = Strided<const From>>
struct Conversion {
  using Source = SourceType;
  static constexpr bool has_factors = !std::is_void_v<FactorType>;
  static constexpr bool has_zeros = !std::is_same_v<Zeros, NoZeros>;
  using Factor = std::conditional_t<has_factors, FactorType, float>;

  Source source;
  Strided<To> target;
  ScaleGrid<const Scale> blocks;
  ScaleGrid<const Factor> factors{};
  Zeros zeros{};

  [[nodiscard]] Conversion transposed() const {
    return {source.transposed(), target.transposed(), blocks.transposed(), factors.transposed(),
            zeros.transposed()};
  }

  [[nodiscard]] WAVETILE_HOST_DEVICE Conversion of_batch(Index batch) const {
    return {source.of_batch(batch), target.of_batch(batch), blocks.of_batch(batch),
            factors.of_batch(batch), zeros.of_batch(batch)};
  }

  [[nodiscard]] WAVETILE_HOST_DEVICE Index runs_per_row() const {
    return ceil_div(target.columns, run_length);
  }

  /// `scales_of(i)` gives the Scales of element i.
  template <class ScalesOf>
  WAVETILE_HOST_DEVICE static auto convert(const typename Source::Words& codes,
                                           ScalesOf scales_of) {
    FloatVector values;
    WAVETILE_UNROLL
    for (int i = 0; i < run_length; ++i) {
      const float value = element_of<From>(codes, i);
      if constexpr (Way == Direction::quantize) {
        const auto [block, factor, zero] = scales_of(i);
        const float unscaled = has_factors ? value / factor : value;
        // The reciprocal of a power of two is exact.
        values[i] = std::is_same_v<Scale, e8m0> ? unscaled * (1 / block) : unscaled / block;
        if constexpr (has_zeros) values[i] += zero;
      } else {
        values[i] = dequantized(value, scales_of(i));
      }
    }
    if constexpr (Way == Direction::quantize) keep_finite(values, codes, scales_of);
    return pack<To>(values);
  }

  WAVETILE_HOST_DEVICE static float dequantized(float narrow, const Scales& scales) {
    const auto [block, factor, zero] = scales;
    return has_factors ? scaled_product(narrow - zero, block, factor)
                       : (narrow - zero) * (block * power_of_two(Exponent));
  }

  /// What was finite must be so again once it is dequantised to its own type.
  template <class ScalesOf>
  WAVETILE_HOST_DEVICE static void keep_finite(FloatVector& quotients,
                                               const typename Source::Words& codes,
                                               ScalesOf scales_of) {
    if (!is_near_overflow<From>(amax_of<From>(codes))) return;
    WAVETILE_UNROLL
    for (int i = 0; i < run_length; ++i) {
      if (magnitude_bits(element_of<From>(codes, i)) >= float_infinity_bits) continue;
      const Scales scales = scales_of(i);
      quotients[i] = kept_finite<From, To>(
          quotients[i], scales.zero, [&](float narrow) { return dequantized(narrow, scales); });
    }
  }
};

/// Each index converts one run, element by element.
template <class Work>
struct ConvertElements {
  Work work;

  [[nodiscard]] WAVETILE_HOST_DEVICE ConvertElements of_batch(Index batch) const {
    return {work.of_batch(batch)};
  }

  template <class Memory>
  WAVETILE_HOST_DEVICE void operator()(Memory /*memory*/, Index index) const {
    const Index row = index / work.runs_per_row();
    const Index first = (index - row * work.runs_per_row()) * run_length;
    const auto codes = work.source.template load_codes<Memory, false>(row, first);
    work.target.template store_codes<Memory, false>(
        row, first, Work::convert(codes, [&](int i) {
          const Index column = min(first + i, work.target.columns - 1);
          return Scales{work.blocks.template load<Memory>(row, column),
                        Work::has_factors ? work.factors.template load<Memory>(row, column) : 1,
                        work.zeros.template load<Memory>(row, column)};
        }));
  }
};

/// Each index converts a whole run, which has one scale, in each of a few rows. That keeps enough
/// loads in flight to fill the memory system, and pays for finding them.
template <class Work>
struct ConvertWholeRuns {
  static constexpr int rows_at_once = 4;

  Work work;

  [[nodiscard]] WAVETILE_HOST_DEVICE ConvertWholeRuns of_batch(Index batch) const {
    return {work.of_batch(batch)};
  }

  template <class Memory>
  WAVETILE_HOST_DEVICE void operator()(Memory /*memory*/, Index index) const {
    const Index band = index / work.runs_per_row();
    const Index column = (index - band * work.runs_per_row()) * run_length;
    const Index first = band * rows_at_once;
    if (first + rows_at_once <= work.target.rows) {
      convert_rows<Memory, rows_at_once>(first, column);
      return;
    }
    WAVETILE_NO_UNROLL
    for (Index row = first; row < work.target.rows; ++row) convert_rows<Memory, 1>(row, column);
  }

  template <class Memory, int Count>
  WAVETILE_HOST_DEVICE void convert_rows(Index first, Index column) const {
    Array<typename Work::Source::Words, Count> codes;
    WAVETILE_UNROLL
    for (int r = 0; r < Count; ++r)
      codes[r] = work.source.template load_codes<Memory, true>(first + r, column);
    const auto blocks = work.blocks.template load_down<Memory, Count>(first, column);
    Array<float, Count> factors{};
    if constexpr (Work::has_factors)
      factors = work.factors.template load_down<Memory, Count>(first, column);
    WAVETILE_UNROLL
    for (int r = 0; r < Count; ++r) {
      const Scales scales{blocks[r], factors[r],
                          work.zeros.template load<Memory>(first + r, column)};
      const auto scales_of = [&](int) { return scales; };
      work.target.template store_codes<Memory, true>(first + r, column,
                                                     Work::convert(codes[r], scales_of));
    }
  }
};

template <class Executor, class Work>
void run_conversion(Executor& executor, const Work& given, bool target_is_row_major) {
  const Work work = target_is_row_major ? given : given.transposed();
  if (work.source.has_whole_runs() && work.target.has_whole_runs() &&
      work.blocks.column_shift > 0 && work.factors.column_shift > 0 &&
      !work.zeros.changes_within_runs()) {
    const Index bands = ceil_div(work.target.rows, ConvertWholeRuns<Work>::rows_at_once);
    executor.for_each(bands * work.runs_per_row(), ConvertWholeRuns<Work>{work});
  } else {
    executor.for_each(work.target.rows * work.runs_per_row(), ConvertElements<Work>{work});
  }
}

/// Each index transposes a block of 8 x 8 elements. Both matrices are row-major.
template <class T>
struct TransposeBlocks {
  Strided<const T> source;
  Strided<T> target;
  bool has_whole_runs = source.has_whole_runs() && target.has_whole_runs();

  /// A group of 32 threads takes 4 x 8 blocks, so that it reads and writes whole sectors.
  static constexpr int group_rows = 4 * run_length;
  static constexpr int group_columns = 8 * run_length;

  [[nodiscard]] WAVETILE_HOST_DEVICE TransposeBlocks of_batch(Index batch) const {
    return {source.of_batch(batch), target.of_batch(batch), has_whole_runs};
  }

  [[nodiscard]] WAVETILE_HOST_DEVICE Index groups_per_row() const {
    return ceil_div(target.columns, group_columns);
  }

  [[nodiscard]] Index count() const {
    return ceil_div(target.rows, group_rows) * groups_per_row() * 32;
  }

  template <class Memory>
  WAVETILE_HOST_DEVICE void operator()(Memory /*memory*/, Index index) const {
    const Index row = index / 32 / groups_per_row() * group_rows + index / 8 % 4 * run_length;
    const Index column = index / 32 % groups_per_row() * group_columns + index % 8 * run_length;
    if (row >= target.rows || column >= target.columns) return;
    if (has_whole_runs) {
      transpose_block<Memory, true>(row, column);
    } else {
      transpose_block<Memory, false>(row, column);
    }
  }

  template <class Memory, bool Whole>
  WAVETILE_HOST_DEVICE void transpose_block(Index row, Index column) const {
    constexpr int bits = bits_of<T>;
    Array<typename Strided<T>::Words, run_length> block;
    WAVETILE_UNROLL
    for (int i = 0; i < run_length; ++i) {
      block[i] = source.template load_codes<Memory, Whole>(min(column + i, source.rows - 1), row);
    }
    WAVETILE_UNROLL
    for (int j = 0; j < run_length; ++j) {
      typename Strided<T>::Words line{};
      WAVETILE_UNROLL
      for (int i = 0; i < run_length; ++i)
        add_bits(line, bits * i, bits, bits_at(block[i], bits * j, bits));
      if (row + j < target.rows) target.template store_codes<Memory, Whole>(row + j, column, line);
    }
  }
};

}  // namespace wavetile::detail::convert
