// Groups cut one extent of a GEMM into consecutive parts, whose sizes are in device memory.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/utility.hpp>

namespace wavetile {
namespace detail {

enum class Axis : std::uint8_t { none, m, n, k };

constexpr Axis transposed(Axis axis) {
  if (axis == Axis::m) return Axis::n;
  return axis == Axis::n ? Axis::m : axis;
}

struct GroupSizes {
  const void* data = nullptr;
  Index count = 0;
  int bytes_each = 4;
  bool are_offsets = false;  ///< Each entry is where its group ends.
};

}  // namespace detail

/// What `row_groups`, `column_groups` and `depth_groups` return.
template <detail::Axis A>
struct Groups {
  static constexpr detail::Axis group_axis = A;

  detail::GroupSizes sizes;
};

/// What `offsets` returns.
template <class Size>
struct Offsets {
  const Size* ends;
};

/// In place of the sizes of groups: where each one ends, as in PyTorch's `offs`.
template <class Size>
constexpr Offsets<Size> offsets(const Size* ends) {
  return {ends};
}

namespace detail {

/// The axis along which a tile order's works may begin and end inside a tile.
template <class Order>
inline constexpr Axis group_axis_of = Axis::none;
template <class Order>
  requires requires { Order::group_axis; }
inline constexpr Axis group_axis_of<Order> = Order::group_axis;

/// Whether a tile order follows the library's plan, which may split K and pair workgroups.
template <class Order>
inline constexpr bool lets_split = requires { Order::follows_plan; };

template <class Order>
constexpr GroupSizes sizes_of([[maybe_unused]] const Order& order) {
  if constexpr (group_axis_of<Order> != Axis::none) return order.sizes;
  return {};
}

template <Axis A, class Size>
constexpr Groups<A> groups_of(const Size* sizes, Index count) {
  static_assert(std::is_integral_v<Size> && (sizeof(Size) == 4 || sizeof(Size) == 8),
                "wavetile: the sizes of groups must be 32-bit or 64-bit integers");
  return {{sizes, count, static_cast<int>(sizeof(Size))}};
}

template <Axis A, class Size>
constexpr Groups<A> groups_of(Offsets<Size> offsets, Index count) {
  Groups<A> groups = groups_of<A>(offsets.ends, count);
  groups.sizes.are_offsets = true;
  return groups;
}

}  // namespace detail

/// Group g is the next `sizes[g]` rows of A and E, and takes matrix g of each batched input.
template <class Sizes>
constexpr auto row_groups(const Sizes& sizes, Index count) {
  return detail::groups_of<detail::Axis::m>(sizes, count);
}

/// The same for the columns of B and E.
template <class Sizes>
constexpr auto column_groups(const Sizes& sizes, Index count) {
  return detail::groups_of<detail::Axis::n>(sizes, count);
}

/// Group g is the next `sizes[g]` columns of A and rows of B, and gives matrix g of a batched E.
template <class Sizes>
constexpr auto depth_groups(const Sizes& sizes, Index count) {
  return detail::groups_of<detail::Axis::k>(sizes, count);
}

}  // namespace wavetile
