// Views whose layout is known only at run time. A call compiles a kernel for each layout.
#pragma once

#include <type_traits>
#include <wavetile/problem/wrapped.hpp>
#include <wavetile/runtime/status.hpp>

namespace wavetile::detail {

template <class Use, class First, class... Rest>
auto with_layouts(Use use, const First& first, const Rest&... rest);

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
  } else if constexpr (is_pointer_batch<View>) {
    return with_layout(view.view, [&]<class Fixed>(const Fixed& fixed) {
      return use(PointerBatch<Fixed>{fixed});
    });
  } else if constexpr (is_block_grid<View>) {
    return with_layout(view.view, [&]<class Scales>(const Scales& scales) {
      return use(BlockGrid<Scales, View::rows, View::columns>{scales});
    });
  } else if constexpr (is_group_grid<View>) {
    return with_layouts([&](const auto&... both) { return use(group_grid<View::size>(both...)); },
                        view.view, view.zeros);
  } else if constexpr (is_gathered_view<View>) {
    return with_layout(view.matrix, [&]<class Matrix>(const Matrix& matrix) {
      return use(GatheredView<Matrix>{matrix, view.index});
    });
  } else if constexpr (is_scattered_view<View>) {
    return with_layout(view.matrix, [&]<class Matrix>(const Matrix& matrix) {
      return use(ScatteredView<Matrix>{matrix, view.index});
    });
  } else if constexpr (is_gated_view<View>) {
    const auto use_both = [&]<class Matrix, class Up>(const Matrix& gate, const Up& up) {
      if constexpr (std::is_same_v<Matrix, Up>) {
        return use(GatedView<Matrix>{gate, up, view.arrangement, view.are_apart});
      } else {
        return failure(StatusCode::unsupported_problem,
                       "gated: gate and up must have the same layout, and so must their scales");
      }
    };
    return with_layouts(use_both, view.gate, view.up);
  } else if constexpr (is_outputs<View>) {
    return unpack(view.all, [&](const auto&... given) {
      return with_layouts([&](const auto&... es) { return use(outputs(es...)); }, given...);
    });
  } else {
    return use(view);
  }
}

template <class View>
inline constexpr bool has_dynamic_layout = is_dynamic_view<View>;
template <template <class...> class Wrapping, class... Parts>
  requires(!is_dynamic_view<Wrapping<Parts...>>)
inline constexpr bool has_dynamic_layout<Wrapping<Parts...>> = (has_dynamic_layout<Parts> || ...);
template <class View, int Rows, int Columns>
inline constexpr bool has_dynamic_layout<BlockGrid<View, Rows, Columns>> = has_dynamic_layout<View>;

template <class View, int Size, class Zeros>
inline constexpr bool has_dynamic_layout<GroupGrid<View, Size, Zeros>> =
    has_dynamic_layout<View> || has_dynamic_layout<Zeros>;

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
