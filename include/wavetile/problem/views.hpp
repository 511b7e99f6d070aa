// Views describe device memory. They own nothing and check nothing: `gemm` does the checking.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <wavetile/numeric/element.hpp>
#include <wavetile/numeric/packed_pointer.hpp>
#include <wavetile/numeric/vendor_types.hpp>
#include <wavetile/utility.hpp>

namespace wavetile {

enum class Layout : std::uint8_t { row_major, col_major };

/// `count` views that start `stride` elements apart. A single one serves every matrix of E.
struct Batch {
  Index count = 1;
  Index stride = 0;
  /// If it has two levels: each so many are `stride` apart, and start `outer_stride` after the
  /// last.
  Index inner = 0;
  Index outer_stride = 0;
  /// Those of a `pointer_batch`.
  const void* const* pointers = nullptr;
};

/// A matrix of `rows` x `columns`, whose rows (or columns) start `ld` elements apart. fp6 and fp4
/// are packed, and each of their rows (or columns) starts on a whole byte.
template <class T, Layout L>
struct MatrixView {
  using Element = std::remove_const_t<T>;
  static constexpr Layout layout = L;

  detail::PointerTo<T> data = nullptr;
  Index rows = 0;
  Index columns = 0;
  Index ld = 0;
  Batch batch{};

  template <class Const>
    requires std::is_same_v<Const, const T>
  constexpr operator MatrixView<Const, L>() const {
    return {data, rows, columns, ld, batch};
  }
};

/// What `matrix` returns: a MatrixView whose layout is known only at run time.
template <class T>
struct DynamicView {
  using Element = std::remove_const_t<T>;

  detail::PointerTo<T> data = nullptr;
  Index rows = 0;
  Index columns = 0;
  Index ld = 0;
  Layout layout = Layout::row_major;
  Batch batch{};

  template <Layout L>
  [[nodiscard]] constexpr MatrixView<T, L> as() const {
    return {data, rows, columns, ld, batch};
  }

  template <class Const>
    requires std::is_same_v<Const, const T>
  constexpr operator DynamicView<Const>() const {
    return {data, rows, columns, ld, layout, batch};
  }
};

enum class Broadcast : std::uint8_t { per_row, per_column, scalar };

/// One value for each row of E, one for each column, or one for all of it.
template <class T, Broadcast B>
struct BroadcastView {
  using Element = std::remove_const_t<T>;
  static constexpr Broadcast broadcast = B;

  detail::PointerTo<T> data = nullptr;
  Batch batch{};

  template <class Const>
    requires std::is_same_v<Const, const T>
  constexpr operator BroadcastView<Const, B>() const {
    return {data, batch};
  }
};

namespace detail {

/// The default of a view's element type: whatever the pointer points to.
struct Deduced;

/// Stands for an argument that has already given its error, so that no others follow.
struct Mistaken {};

template <class T>
inline constexpr bool is_index_type =
    std::is_integral_v<T> && std::is_signed_v<T> && (sizeof(T) == 4 || sizeof(T) == 8);

/// The element type, with its const, of a view that names `T` for memory that holds `Pointee`.
template <class T, class Pointee>
struct Viewed {
  using Own = typename Equivalent<std::remove_const_t<Pointee>>::Type;
  using Element = std::conditional_t<std::is_same_v<T, Deduced>, Own, T>;
  // Integers are for the ids of experts.
  static_assert(is_element<std::remove_const_t<Element>> || is_index_type<Element>,
                "wavetile: a view's elements must be of Wavetile's, HIP's or CUDA's element "
                "types. For other pointers, name the type, as in row_major<fp16>(pointer, m, k)");
  static_assert(!is_typed_memory<Own> || std::is_same_v<const Element, const Own>,
                "wavetile: the pointer's element type differs from the one named for the view");
  using Pointer = PointerTo<std::conditional_t<std::is_const_v<Pointee>, const Element, Element>>;
};

template <class T, class Pointee>
auto typed_pointer(Pointee* pointer) {
  using Pointer = typename Viewed<T, Pointee>::Pointer;
  if constexpr (std::is_pointer_v<Pointer>) {
    return reinterpret_cast<Pointer>(pointer);
  } else {
    return Pointer(pointer);
  }
}

template <class T, class Pointee>
auto typed_pointer(PackedPointer<Pointee> pointer) {
  return static_cast<typename Viewed<T, Pointee>::Pointer>(pointer);
}

template <class T>
auto typed_pointer(std::nullptr_t) {
  return PointerTo<std::conditional_t<std::is_same_v<T, Deduced>, float, T>>{};
}

template <Layout L, class Pointer>
constexpr MatrixView<PointeeOf<Pointer>, L> matrix_view(Pointer data, Index rows, Index columns,
                                                        Index ld) {
  return {data, rows, columns, ld};
}

template <Broadcast B, class Pointer>
constexpr BroadcastView<PointeeOf<Pointer>, B> broadcast_view(Pointer data) {
  return {data};
}

/// What kernels multiply the number of a matrix by.
constexpr Index stride_of(const Batch& batch) { return batch.count > 1 ? batch.stride : 0; }

/// Where a matrix of a strided batch starts, in elements.
WAVETILE_HOST_DEVICE constexpr Index offset_in(const Batch& batch, Index matrix) {
  if (batch.inner > 0)
    return matrix % batch.inner * batch.stride + matrix / batch.inner * batch.outer_stride;
  return batch.count > 1 ? matrix * batch.stride : 0;
}

inline constexpr Index too_many_levels = -1;

/// `count` copies of a batch. What is wrong stays so, for the call to refuse.
constexpr Batch repeated(Batch batch, Index count, Index stride) {
  if (batch.count == 1) return {count, stride};
  if (count == 1) return batch;
  constexpr Index most = Index{1} << 62;
  if (min(count, batch.count) <= 0) return {min(count, batch.count), stride};
  const Index total = count > most / batch.count ? most : count * batch.count;
  const Index members = batch.inner > 0 ? batch.count / batch.inner : batch.count;
  const Index step = batch.inner > 0 ? batch.outer_stride : batch.stride;
  const bool continues_level = stride % members == 0 && stride / members == step;
  if (continues_level) return {total, batch.stride, batch.inner, batch.outer_stride};
  return {total, batch.stride, batch.inner == 0 ? batch.count : too_many_levels, stride};
}

constexpr Layout transposed(Layout layout) {
  return layout == Layout::row_major ? Layout::col_major : Layout::row_major;
}

constexpr Broadcast transposed(Broadcast broadcast) {
  if (broadcast == Broadcast::scalar) return broadcast;
  return broadcast == Broadcast::per_row ? Broadcast::per_column : Broadcast::per_row;
}

template <class View>
inline constexpr bool is_matrix_view = false;
template <class T, Layout L>
inline constexpr bool is_matrix_view<MatrixView<T, L>> = true;

template <class View>
inline constexpr bool is_dynamic_view = false;
template <class T>
inline constexpr bool is_dynamic_view<DynamicView<T>> = true;

template <class View>
concept AnyMatrix = is_matrix_view<View> || is_dynamic_view<View>;

template <class View>
inline constexpr bool is_broadcast_view = false;
template <class T, Broadcast B>
inline constexpr bool is_broadcast_view<BroadcastView<T, B>> = true;

}  // namespace detail

/// Element (i, j) is `data[i * ld + j]`. Name `T` to view untyped memory.
template <class T = detail::Deduced, class Pointer>
auto row_major(Pointer data, Index rows, Index columns, Index ld) {
  return detail::matrix_view<Layout::row_major>(detail::typed_pointer<T>(data), rows, columns, ld);
}

template <class T = detail::Deduced, class Pointer>
auto row_major(Pointer data, Index rows, Index columns) {
  return row_major<T>(data, rows, columns, columns);
}

/// Element (i, j) is `data[i + j * ld]`. Name `T` to view untyped memory.
template <class T = detail::Deduced, class Pointer>
auto col_major(Pointer data, Index rows, Index columns, Index ld) {
  return detail::matrix_view<Layout::col_major>(detail::typed_pointer<T>(data), rows, columns, ld);
}

template <class T = detail::Deduced, class Pointer>
auto col_major(Pointer data, Index rows, Index columns) {
  return col_major<T>(data, rows, columns, rows);
}

/// Either of those, for BLAS-style callers. A call compiles kernels for both layouts.
template <class T = detail::Deduced, class Pointer>
auto matrix(Pointer data, Index rows, Index columns, Index ld, Layout layout) {
  using Element = detail::PointeeOf<decltype(detail::typed_pointer<T>(data))>;
  return DynamicView<Element>{detail::typed_pointer<T>(data), rows, columns, ld, layout};
}

/// m values, one for each row of E.
template <class T = detail::Deduced, class Pointer>
auto per_row(Pointer data) {
  return detail::broadcast_view<Broadcast::per_row>(detail::typed_pointer<T>(data));
}

/// n values, one for each column of E.
template <class T = detail::Deduced, class Pointer>
auto per_column(Pointer data) {
  return detail::broadcast_view<Broadcast::per_column>(detail::typed_pointer<T>(data));
}

/// One value, in device memory.
template <class T = detail::Deduced, class Pointer>
auto scalar(Pointer data) {
  return detail::broadcast_view<Broadcast::scalar>(detail::typed_pointer<T>(data));
}

/// The same memory, with rows and columns exchanged.
template <class T, Layout L>
constexpr MatrixView<T, detail::transposed(L)> transposed(const MatrixView<T, L>& view) {
  return {view.data, view.columns, view.rows, view.ld, view.batch};
}

template <class T>
constexpr DynamicView<T> transposed(const DynamicView<T>& view) {
  return {view.data, view.columns, view.rows, view.ld, detail::transposed(view.layout), view.batch};
}

template <class T, Broadcast B>
constexpr BroadcastView<T, detail::transposed(B)> transposed(const BroadcastView<T, B>& view) {
  return {view.data, view.batch};
}

/// `count` views like this one, `stride` elements apart. A stride of 0 shares one input. A batch of
/// batches has two levels.
template <class View>
  requires detail::AnyMatrix<View> || detail::is_broadcast_view<View>
constexpr View batched(View view, Index count, Index stride) {
  view.batch = detail::repeated(view.batch, count, stride);
  return view;
}

}  // namespace wavetile
