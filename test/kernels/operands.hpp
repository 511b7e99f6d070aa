// The words in which the tables of kernels describe operands, and the views that they stand for.
#pragma once

#include <wavetile/gemm.hpp>

#include "../support/instance.hpp"

namespace wavetile::test {

template <class View>
View batched_like(const View& view, const AnyView& any) {
  return batched(view, any.batch.count, any.batch.stride);
}

template <class T, Layout L>
MatrixView<T, L> matrix_of(const AnyView& view) {
  return {static_cast<detail::PointerTo<T>>(const_cast<void*>(view.data)), view.rows, view.columns,
          view.ld, view.batch};
}

template <Axis A, class Sizes>
Groups<A> groups_along(Sizes sizes, Index count) {
  if constexpr (A == Axis::m) {
    return row_groups(sizes, count);
  } else if constexpr (A == Axis::n) {
    return column_groups(sizes, count);
  } else {
    return depth_groups(sizes, count);
  }
}

template <Axis A>
Groups<A> groups_in(const Call& call) {
  const detail::GroupSizes& groups = call.groups;
  const auto along = [&](const auto* entries) {
    return groups.are_offsets ? groups_along<A>(offsets(entries), groups.count)
                              : groups_along<A>(entries, groups.count);
  };
  return groups.bytes_each == 4 ? along(static_cast<const std::int32_t*>(groups.data))
                                : along(static_cast<const std::int64_t*>(groups.data));
}

inline Options options_of(const Call& call) {
  return {.stream = static_cast<Stream>(call.stream),
          .split_k = call.split_k,
          .workspace = call.workspace};
}

inline Info info_of(const KernelInfo& info) {
  return {info.status,      info.policy,     info.split_k,
          info.split_tiles, info.workgroups, info.workspace_bytes};
}

template <class T, DKind K, bool IsScaled = false>
struct D {
  static constexpr DSpec spec{detail::element_type_of<T>, K, IsScaled};

  static auto view(const AnyView& any, [[maybe_unused]] const AnyView& factor) {
    if constexpr (IsScaled) {
      return scaled(D<T, K>::view(any, factor), batched_like(scalar<float>(factor.data), factor));
    } else if constexpr (K == DKind::row_major) {
      return matrix_of<const T, Layout::row_major>(any);
    } else if constexpr (K == DKind::col_major) {
      return matrix_of<const T, Layout::col_major>(any);
    } else if constexpr (K == DKind::per_row) {
      return batched_like(per_row<T>(any.data), any);
    } else if constexpr (K == DKind::per_column) {
      return batched_like(per_column<T>(any.data), any);
    } else {
      return batched_like(scalar<T>(any.data), any);
    }
  }
};

template <class T>
using Rows = D<T, DKind::row_major>;
template <class T>
using ScaledRows = D<T, DKind::row_major, true>;
template <class T>
using Columns = D<T, DKind::col_major>;
template <class T>
using PerRow = D<T, DKind::per_row>;
template <class T>
using PerColumn = D<T, DKind::per_column>;
template <class T>
using ScaledPerColumn = D<T, DKind::per_column, true>;
template <class T>
using Scalar = D<T, DKind::scalar>;

/// A or B.
template <class T, Scaling S = Scaling::none, Factors F = Factors::none>
struct Input {
  using Element = T;
  static constexpr Factors factors = F;

  /// As rows by K.
  template <Layout L, Layout BlockLayout>
  static auto view(const AnyView& values, [[maybe_unused]] const AnyView& blocks,
                   [[maybe_unused]] const AnyView& scales) {
    if constexpr (F != Factors::none) {
      const auto inner = Input<T, S>::template view<L, BlockLayout>(values, blocks, scales);
      constexpr Broadcast kind = F == Factors::one ? Broadcast::scalar : Broadcast::per_row;
      const BroadcastView<const float, kind> first{static_cast<const float*>(scales.data)};
      return scaled(inner, batched_like(first, scales));
    } else if constexpr (S == Scaling::none) {
      return matrix_of<const T, L>(values);
    } else if constexpr (S == Scaling::mx) {
      return mx(matrix_of<const T, L>(values), matrix_of<const e8m0, BlockLayout>(blocks));
    } else {
      return block_scaled<scale_rows(S), 128>(matrix_of<const T, L>(values),
                                              matrix_of<const float, BlockLayout>(blocks));
    }
  }
};

template <class T>
using Scaled = Input<T, Scaling::none, Factors::one>;
template <class T>
using LineScaled = Input<T, Scaling::none, Factors::lines>;
template <class T>
using Mx = Input<T, Scaling::mx>;
template <class T>
using RowBlocks = Input<T, Scaling::row_blocks>;
template <class T>
using Squares = Input<T, Scaling::square_blocks>;

/// A and B that differ.
template <class InputA, class InputB>
struct By {
  using A = std::conditional_t<detail::is_element<InputA>, Input<InputA>, InputA>;
  using B = std::conditional_t<detail::is_element<InputB>, Input<InputB>, InputB>;
};

template <class In>
struct Both : By<In, In> {};
template <class InputA, class InputB>
struct Both<By<InputA, InputB>> : By<InputA, InputB> {};

/// An E with a scale and amax.
template <class T>
struct Output {
  using Element = T;
};

}  // namespace wavetile::test
