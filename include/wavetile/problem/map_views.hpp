// Reaches each plain view in an argument, whatever wraps it.
#pragma once

#include <wavetile/problem/any_view.hpp>
#include <wavetile/problem/wrapped.hpp>
#include <wavetile/runtime/status.hpp>

namespace wavetile::detail {

/// `argument` with `change(view, m, n)` in place of each matrix and broadcast view. `m` and `n` are
/// the extents over which a broadcast repeats.
template <class View, class Change>
auto map_views(const View& argument, Index m, Index n, const Change& change) {
  if constexpr (is_matrix_view<View> || is_broadcast_view<View> || is_pointer_batch<View>) {
    return change(argument, m, n);
  } else if constexpr (is_scaled_view<View>) {
    const auto values = map_views(argument.values, m, n, change);
    if constexpr (!is_broadcast_view<std::remove_const_t<decltype(values)>>) {
      m = plain_view(values).rows;
      n = plain_view(values).columns;
    }
    return scaled_view(values, map_views(argument.factors, m, n, change),
                       map_views(argument.blocks, m, n, change));
  } else if constexpr (is_block_grid<View>) {
    auto scales = map_views(argument.view, m, n, change);
    return BlockGrid<decltype(scales), View::rows, View::columns>{scales};
  } else if constexpr (is_group_grid<View>) {
    return group_grid<View::size>(map_views(argument.view, m, n, change),
                                  map_views(argument.zeros, m, n, change));
  } else if constexpr (is_output_view<View>) {
    return output(map_views(argument.values, m, n, change), argument.scaling);
  } else if constexpr (is_gathered_view<View>) {
    auto matrix = map_views(argument.matrix, m, n, change);
    return GatheredView<decltype(matrix)>{matrix, argument.index};
  } else if constexpr (is_scattered_view<View>) {
    auto matrix = map_views(argument.matrix, m, n, change);
    return ScatteredView<decltype(matrix)>{matrix, argument.index};
  } else if constexpr (is_gated_view<View>) {
    auto gate = map_views(argument.gate, m, argument.are_apart ? n : 2 * n, change);
    return GatedView<decltype(gate)>{
        gate, argument.are_apart ? map_views(argument.up, m, n, change) : gate,
        argument.arrangement, argument.are_apart};
  } else if constexpr (is_sums_view<View>) {
    return View{change(argument.sums, m, n)};
  } else if constexpr (is_outputs<View>) {
    return unpack(argument.all,
                  [&](const auto&... es) { return outputs(map_views(es, m, n, change)...); });
  } else {
    return argument;
  }
}

/// A plain view in an argument of a call.
struct NamedView {
  Name name = "";
  AnyView view{};
  bool is_output = false;
};

/// All those of a call. An argument has at most eight: two branches, each with two kinds of scales
/// and with zeros.
template <int Ds>
class ViewList {
 public:
  template <class A, class B, class E, class... Each>
  WAVETILE_COMPACT ViewList(const A& a, const B& b, const E& e, const Each&... ds) {
    const auto add_all = [&](const auto& argument, const Name& name, bool is_output) {
      map_views(argument, rows_of(a), columns_of(b), [&](const auto& view, Index m, Index n) {
        views_[count_++] = {name, any_view(view, m, n), is_output};
        return view;
      });
    };
    add_all(e, "E", true);
    add_all(a, "A", false);
    add_all(b, "B", false);
    [[maybe_unused]] int number = 0;  // NOLINT(misc-const-correctness): each D counts
    (add_all(ds, {"D", number++}, false), ...);
  }

  [[nodiscard]] ListOf<NamedView> list() const { return {views_.items, count_}; }

 private:
  Array<NamedView, 8 * (3 + Ds)> views_{};
  int count_ = 0;
};

template <class A, class B, class E, class... Ds>
ViewList(const A&, const B&, const E&, const Ds&...) -> ViewList<sizeof...(Ds)>;

}  // namespace wavetile::detail
