// Chooses scales in passes of their own, before the conversion. That serves the host, and groups
// that are too large for a workgroup.
#pragma once

#include <cstdint>
#include <wavetile/convert/passes.hpp>

namespace wavetile::detail::convert {

/// Each index looks at a strip of 32 elements along a row, all of one group. That is a whole MX
/// block. Larger groups gather the largest magnitude in their scale's place.
template <class From, class Scale>
struct MeasureStrips {
  static constexpr int length = mx_block;

  Strided<const From> source;
  ScaleGrid<Scale> grid;
  ElementType target_type;
  ScaleRule rule;
  bool has_whole_runs = source.has_whole_runs();

  [[nodiscard]] WAVETILE_HOST_DEVICE MeasureStrips of_batch(Index batch) const {
    return {source.of_batch(batch), grid.of_batch(batch), target_type, rule, has_whole_runs};
  }

  [[nodiscard]] WAVETILE_HOST_DEVICE Index per_row() const {
    return ceil_div(source.columns, length);
  }

  template <class Memory>
  WAVETILE_HOST_DEVICE void operator()(Memory /*memory*/, Index index) const {
    // Neighbouring threads take neighbouring memory.
    const bool is_row_major = source.column_stride == 1;
    const Index row = is_row_major ? index / per_row() : index % source.rows;
    const Index first = (is_row_major ? index % per_row() : index / source.rows) * length;
    std::uint32_t amax = 0;
    for (Index column = first; column < min(first + length, source.columns); column += run_length) {
      const auto codes = has_whole_runs ? source.template load_codes<Memory, true>(row, column)
                                        : source.template load_codes<Memory, false>(row, column);
      amax = max(amax, amax_of<From>(codes));
    }
    if constexpr (std::is_same_v<Scale, e8m0>) {
      store_element<Memory>(grid.address(row, first), 0,
                            choose_scale<e8m0>(amax, target_type, rule));
    } else {
      Memory::raise(grid.address(row, first), amax);
    }
  }
};

/// Each index clears one float scale, or turns the magnitude in it into the scale.
struct UpdateScales {
  Strided<float> scales;
  ElementType target_type;
  ScaleRule rule;
  bool clears;

  [[nodiscard]] WAVETILE_HOST_DEVICE UpdateScales of_batch(Index batch) const {
    return {scales.of_batch(batch), target_type, rule, clears};
  }

  template <class Memory>
  WAVETILE_HOST_DEVICE void operator()(Memory /*memory*/, Index index) const {
    float* scale = scales.data + scales.index_of(index / scales.columns, index % scales.columns);
    Memory::store(scale, clears ? 0.0F
                                : choose_scale<float>(Memory::template load<std::uint32_t>(scale),
                                                      target_type, rule));
  }
};

template <class From, class Scale, class Executor>
void choose_scales(const BatchExecutor<Executor>& executor, Strided<const From> source,
                   ScaleGrid<Scale> grid, ElementType target_type, ScaleRule rule) {
  const bool transposes =
      grid.column_shift == 0 || (grid.row_shift > 0 && source.column_stride != 1);
  const MeasureStrips<From, Scale> measure{transposes ? source.transposed() : source,
                                           transposes ? grid.transposed() : grid, target_type,
                                           rule};
  const auto update = [&]([[maybe_unused]] bool clears) {
    if constexpr (std::is_same_v<Scale, float>) {
      const Index batches = grid.scales.batch_stride == 0 ? 1 : executor.batches;
      BatchExecutor<Executor>{executor.executor, batches}.for_each(
          grid.scales.rows * grid.scales.columns,
          UpdateScales{grid.scales, target_type, rule, clears});
    }
  };
  update(true);
  executor.for_each(measure.source.rows * measure.per_row(), measure);
  update(false);
}

}  // namespace wavetile::detail::convert
