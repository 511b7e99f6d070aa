// What the epilogue reads beside the sums, as kernels see it: the functor's Ds, a gated D's two
// branches, and all scales that do not change along K.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/problem/functors.hpp>
#include <wavetile/problem/operand.hpp>
#include <wavetile/problem/wrapped.hpp>

namespace wavetile::detail {

enum class DKind : std::uint8_t { row_major, col_major, per_row, per_column, scalar };

/// What the epilogue does with a D. Numbers, since a branch or an output may be added to one.
struct Role {
  static constexpr int argument = 0;
  static constexpr int adds_to_branch = 1;
  static constexpr int scales_previous_d = 3;
  static constexpr int scales_product = 4;
  static constexpr int scales_branch = 5;
  static constexpr int scales_output = 7;
};

/// A null `data` means that the tensor is absent, or that the functor does not read it.
template <class T, DKind K, int R = Role::argument>
struct DTensor {
  using Element = T;
  static constexpr DKind kind = K;
  static constexpr int role = R;
  static constexpr bool is_full = K == DKind::row_major || K == DKind::col_major;
  static constexpr bool is_vector = K == DKind::per_row || K == DKind::per_column;
  static constexpr bool runs_along_rows = K == DKind::row_major || K == DKind::per_column;
  static constexpr bool is_mapped = false;

  template <class Op>
  static constexpr bool may_be_null =
      R != Role::argument || std::is_same_v<Op, Linear> || (ds_may_be_absent<Op> && !is_full);
  template <class Op>
  static constexpr float absent = R == Role::argument           ? absent_value<Op>
                                  : R < Role::scales_previous_d ? -0.0F
                                                                : 1.0F;

  const T* data;
  Index ld;
  Index batch_stride = 0;

  [[nodiscard]] WAVETILE_HOST_DEVICE const T* at(Index batch, Index row, Index column) const {
    const T* first = data + batch * batch_stride;
    if constexpr (K == DKind::row_major) return first + row * ld + column;
    if constexpr (K == DKind::col_major) return first + column * ld + row;
    if constexpr (K == DKind::per_row) return first + row;
    if constexpr (K == DKind::per_column) return first + column;
    return first;
  }
};

/// Takes every element of a line, or every second one.
struct Stepping {
  int step;

  template <class Memory>
  [[nodiscard]] WAVETILE_DEVICE Index at(Index index) const {
    return index * step;
  }
};

/// A D whose contiguous index passes through a Stepping or a RowIndex.
template <class D, class Map>
struct MappedD : D {
  static constexpr bool is_mapped = true;

  Map map;
};

/// Whether neighbours in a line of results have neighbours in the D.
template <class D>
WAVETILE_HOST_DEVICE constexpr bool is_contiguous([[maybe_unused]] const D& d) {
  if constexpr (std::is_same_v<D,
                               MappedD<DTensor<typename D::Element, D::kind, D::role>, Stepping>>)
    return d.map.step == 1;
  return !D::is_mapped;
}

/// One element of a D that is not null.
template <class Memory, class D>
WAVETILE_DEVICE typename D::Element element_at(const D& d, Index batch, Index row, Index column) {
  if constexpr (D::is_mapped) {
    Index& along = D::runs_along_rows ? column : row;
    along = d.map.template at<Memory>(along);
    // Only scales are gathered, and a row of zeros has none.
    if (D::kind != DKind::row_major && along < 0) return static_cast<typename D::Element>(1.0F);
  }
  return load_element<Memory>(d.at(batch, row, column), 0);
}

template <int R, class T, Layout L>
constexpr auto d_tensors_of(const MatrixView<T, L>& view, bool is_read) {
  constexpr DKind kind = L == Layout::row_major ? DKind::row_major : DKind::col_major;
  return tuple_of(DTensor<std::remove_const_t<T>, kind, R>{
      is_read ? view.data : nullptr, leading_dimension(view), stride_of(view.batch)});
}

template <int R, class T, Broadcast B>
constexpr auto d_tensors_of(const BroadcastView<T, B>& view, bool is_read) {
  constexpr DKind kind = B == Broadcast::per_row      ? DKind::per_row
                         : B == Broadcast::per_column ? DKind::per_column
                                                      : DKind::scalar;
  return tuple_of(DTensor<std::remove_const_t<T>, kind, R>{is_read ? view.data : nullptr, 0,
                                                           stride_of(view.batch)});
}

template <int R>
constexpr Tuple<> d_tensors_of(NoScales /*none*/, bool /*is_read*/) {
  return {};
}

/// A D and then its scales, which are absent if it is.
template <int R, class Values, class Factors>
constexpr auto d_tensors_of(const ScaledView<Values, Factors>& d, bool is_read) {
  return d_tensors_of<R>(d.values, is_read) +
         d_tensors_of<Role::scales_previous_d>(d.factors, is_read && d.values.data != nullptr);
}

/// Of each of the `tensors`, the n columns that belong to one branch of a gated view.
template <class View, class... Ds>
constexpr auto branch_of(const Tuple<Ds...>& tensors, const GatedView<View>& gated, int branch,
                         Index n) {
  const bool alternates = !gated.are_apart && gated.arrangement == Gate::interleaved;
  const Index first = gated.are_apart || branch == 0 ? 0 : alternates ? 1 : n;
  [[maybe_unused]] const auto columns_of = [&]<class D>(D d) {
    if (d.data != nullptr) d.data = d.at(0, 0, first);
    if constexpr (D::runs_along_rows) {
      return MappedD<D, Stepping>{d, {alternates ? 2 : 1}};
    } else {
      if (alternates) d.ld *= 2;
      return d;
    }
  };
  return unpack(tensors, [&](const Ds&... ds) { return tuple_of(columns_of(ds)...); });
}

/// One of the caller's Ds.
template <class D>
constexpr auto arguments_of(const D& d, [[maybe_unused]] Index n, bool is_read) {
  if constexpr (is_gated_view<D>) {
    return branch_of(d_tensors_of<Role::adds_to_branch>(as_scaled(d.gate), is_read), d, 0, n) +
           branch_of(d_tensors_of<Role::adds_to_branch + 1>(as_scaled(d.up), is_read), d, 1, n);
  } else {
    return d_tensors_of<Role::argument>(as_scaled(d), is_read);
  }
}

template <class Scales>
inline constexpr bool has_scale_for_each_row = false;
template <class T, int R>
inline constexpr bool has_scale_for_each_row<const Tuple<DTensor<T, DKind::per_row, R>>> = true;

/// The scales of A or B that do not change along K.
template <class View>
constexpr auto factors_of(const View& view, bool is_read) {
  if constexpr (is_gated_view<View>) {
    const Index n = columns_of(view);
    const auto gate = d_tensors_of<Role::scales_branch>(as_scaled(view.gate).factors, is_read);
    const auto up = d_tensors_of<Role::scales_branch + 1>(as_scaled(view.up).factors, is_read);
    return branch_of(gate, view, 0, n) + branch_of(up, view, 1, n);
  } else {
    const auto all =
        d_tensors_of<Role::scales_product>(as_scaled(unwrapped(view)).factors, is_read);
    if constexpr (is_gathered_view<View> && has_scale_for_each_row<decltype(all)>) {
      using PerRow = std::remove_cvref_t<decltype(get<0>(all))>;
      return tuple_of(MappedD<PerRow, RowIndex>{get<0>(all), index_of(view)});
    } else {
      return all;
    }
  }
}

template <int Output, class E>
constexpr auto output_scale_of([[maybe_unused]] const E& e) {
  if constexpr (has_scaling<E>) {
    return tuple_of(
        DTensor<float, DKind::scalar, Role::scales_output + Output>{scaling_of(e).scale, 0});
  } else {
    return Tuple<>{};
  }
}

}  // namespace wavetile::detail
