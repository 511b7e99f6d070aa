// Batches whose matrices lie anywhere.
#pragma once

#include <type_traits>
#include <wavetile/problem/views.hpp>

namespace wavetile {

/// What `pointer_batch` returns. The view's batch has the pointers, and its own is unused.
template <class View>
struct PointerBatch {
  using Element = typename View::Element;

  View view;
};

/// `count` views like `view`, at the addresses that the device array `pointers` holds.
template <class View, class Pointee>
  requires detail::AnyMatrix<View> || detail::is_broadcast_view<View>
PointerBatch<View> pointer_batch(View view, Pointee* const* pointers, Index count) {
  using Own = typename detail::Equivalent<std::remove_const_t<Pointee>>::Type;
  static_assert(!detail::is_typed_memory<Own> || std::is_same_v<Own, typename View::Element>,
                "wavetile: the pointers of a pointer_batch must be to its view's element type");
  view.batch = Batch{count};
  view.batch.pointers = reinterpret_cast<const void* const*>(pointers);
  return {view};
}

template <class View>
constexpr auto transposed(const PointerBatch<View>& batch) {
  return PointerBatch<decltype(transposed(batch.view))>{transposed(batch.view)};
}

namespace detail {

template <class View>
inline constexpr bool is_pointer_batch = false;
template <class View>
inline constexpr bool is_pointer_batch<PointerBatch<View>> = true;

template <class View>
constexpr const auto& plain_view(const View& view) {
  if constexpr (is_pointer_batch<View>) {
    return view.view;
  } else {
    return view;
  }
}

template <class View>
using PlainView = std::remove_cvref_t<decltype(plain_view(std::declval<View>()))>;

/// A matrix, or a batch of either kind.
template <class View>
concept Matrices = AnyMatrix<PlainView<View>>;

}  // namespace detail
}  // namespace wavetile
