// Chooses the scales, and any zeros, of small groups: those of weights, and all whose scales have
// 16 bits or fewer. Weights are quantised once, so one thread takes a whole group.
#pragma once

#include <wavetile/convert/runs.hpp>
#include <wavetile/numeric/scale_rule.hpp>

namespace wavetile::detail::convert {

/// Each index takes two groups that are neighbours in the zeros' rows, since they may share a byte.
template <class From, class Scale, class Factor, class Zero>
struct ChooseGroups {
  static constexpr bool has_zeros = !std::is_void_v<Zero>;

  Strided<const From> source;
  ScaleGrid<Scale> grid;
  ScaleGrid<const Factor> factors;
  Strided<std::conditional_t<has_zeros, Zero, float>> zeros;
  ElementType target_type;
  ScaleRule rule;

  [[nodiscard]] ChooseGroups transposed() const {
    return {source.transposed(), grid.transposed(), factors.transposed(),
            zeros.transposed(),  target_type,       rule};
  }

  [[nodiscard]] WAVETILE_HOST_DEVICE ChooseGroups of_batch(Index batch) const {
    return {source.of_batch(batch), grid.of_batch(batch), factors.of_batch(batch),
            zeros.of_batch(batch),  target_type,          rule};
  }

  [[nodiscard]] WAVETILE_HOST_DEVICE Index pairs_per_row() const {
    return ceil_div(grid.scales.columns, 2);
  }

  template <class Memory>
  WAVETILE_HOST_DEVICE void operator()(Memory /*memory*/, Index index) const {
    const Index first = index % pairs_per_row() * 2;
    for (Index column = first; column < min(first + 2, grid.scales.columns); ++column)
      choose<Memory>(index / pairs_per_row(), column);
  }

 private:
  /// It holds 0, so that a weight of 0 stays exact. A value that is not finite makes it NaN.
  struct Range {
    float low = 0;
    float high = 0;
  };

  template <class Memory>
  [[nodiscard]] WAVETILE_HOST_DEVICE Range range_of(Index group_row, Index group_column) const {
    const auto end = [](Index group, int shift, Index extent) {
      return min((group + 1) << shift, extent);
    };
    Range range;
    for (Index row = group_row << grid.row_shift; row < end(group_row, grid.row_shift, source.rows);
         ++row) {
      for (Index column = group_column << grid.column_shift;
           column < end(group_column, grid.column_shift, source.columns); ++column) {
        const float value =
            static_cast<float>(load_element<Memory>(source.data, source.index_of(row, column))) /
            factors.template load<Memory>(row, column);
        if (magnitude_bits(value) >= float_infinity_bits)
          return {0, bit_cast<float>(float_nan_bits)};
        range = {min(range.low, value), max(range.high, value)};
      }
    }
    return range;
  }

  template <class Memory>
  WAVETILE_HOST_DEVICE void choose(Index row, Index column) const {
    const auto [low, high] = range_of<Memory>(row, column);
    const auto most = bit_cast<float>(largest_bits(target_type));
    const float least =
        is_integer(target_type) ? static_cast<float>(least_integer(target_type)) : -most;
    // The magnitude that is to become the type's largest value.
    const float reach =
        has_zeros ? (high / 2 - low / 2) * (most / (most - least) * 2) : max(high, -low);
    const Scale scale = scale_for(magnitude_bits(reach));
    store_element<Memory>(grid.scales.data, grid.scales.index_of(row, column), scale);
    if constexpr (has_zeros) {
      store_element<Memory>(zeros.data, zeros.index_of(row, column),
                            narrowed<Zero>(least - low / static_cast<float>(scale)));
    }
  }

  /// The nearest to that of a float which is neither zero nor infinite.
  [[nodiscard]] WAVETILE_HOST_DEVICE Scale scale_for(std::uint32_t reach) const {
    if constexpr (std::is_same_v<Scale, float> || std::is_same_v<Scale, e8m0>) {
      return choose_scale<Scale>(reach, target_type, rule);
    } else {
      const auto wanted = choose_scale<float>(reach, target_type, rule);
      const auto largest = bit_cast<float>(largest_bits(element_type_of<Scale>));
      return Scale(min(max(wanted, static_cast<float>(from_code<Scale>(1))), largest));
    }
  }
};

/// Each index divides one factor by the largest of the scales beneath it, which then use all of
/// their range.
struct LeaveRoom {
  Strided<float> factors;
  float largest_scale;

  [[nodiscard]] WAVETILE_HOST_DEVICE LeaveRoom of_batch(Index batch) const {
    return {factors.of_batch(batch), largest_scale};
  }

  template <class Memory>
  WAVETILE_HOST_DEVICE void operator()(Memory /*memory*/, Index index) const {
    float* factor =
        factors.data + factors.index_of(index / factors.columns, index % factors.columns);
    Memory::store(factor, max(Memory::template load<float>(factor) / largest_scale, 0x1p-126F));
  }
};

}  // namespace wavetile::detail::convert
