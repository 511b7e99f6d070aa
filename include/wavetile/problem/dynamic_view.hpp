// Views whose layout is known only at run time. A call compiles a kernel for each layout.
#pragma once

#include <type_traits>
#include <wavetile/problem/scaled_views.hpp>
#include <wavetile/problem/views.hpp>

namespace wavetile::detail {

/// Returns `use(view)`, with every layout in the view turned into a constant.
template <class View, class Use>
auto with_layout(const View& view, Use use) {
  if constexpr (is_dynamic_view<View>) {
    if (view.layout == Layout::row_major) return use(view.template as<Layout::row_major>());
    return use(view.template as<Layout::col_major>());
  } else if constexpr (is_scaled_view<View>) {
    return with_layout(view.values, [&](const auto& values) {
      return with_layout(view.blocks, [&](const auto& blocks) {
        return use(scaled_view(values, view.factors, blocks));
      });
    });
  } else if constexpr (is_output_view<View>) {
    return with_layout(view.values,
                       [&](const auto& values) { return use(output(values, view.scaling)); });
  } else if constexpr (is_block_grid<View>) {
    return with_layout(view.view, [&]<class Scales>(const Scales& scales) {
      return use(BlockGrid<Scales, View::rows, View::columns>{scales});
    });
  } else {
    return use(view);
  }
}

template <class View>
inline constexpr bool has_dynamic_layout = is_dynamic_view<View>;
template <class... Parts>
inline constexpr bool has_dynamic_layout<ScaledView<Parts...>> = (has_dynamic_layout<Parts> || ...);
template <class Values>
inline constexpr bool has_dynamic_layout<OutputView<Values>> = is_dynamic_view<Values>;
template <class View, int Rows, int Columns>
inline constexpr bool has_dynamic_layout<BlockGrid<View, Rows, Columns>> = is_dynamic_view<View>;

/// The same for several views: `use(views...)`.
template <class Use, class First, class... Rest>
auto with_layouts(Use use, const First& first, const Rest&... rest) {
  if constexpr (!(has_dynamic_layout<First> || ... || has_dynamic_layout<Rest>)) {
    return use(first, rest...);
  } else if constexpr (sizeof...(Rest) == 0) {
    return with_layout(first, use);
  } else {
    return with_layout(first, [&](const auto& fixed) {
      return with_layouts([&](const auto&... others) { return use(fixed, others...); }, rest...);
    });
  }
}

}  // namespace wavetile::detail
