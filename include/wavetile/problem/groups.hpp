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
  bool is_padded = false;    ///< Each group starts a matrix of its own.
  /// Each ends on a multiple of this power of two, or with the extent: a block of scales along K.
  std::uint8_t unit = 1;
  /// The kernel in front is a GEMM of the same groups, so they and all weights are final already.
  bool are_settled = false;
};

}  // namespace detail

/// What `row_groups` and its kin return.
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

/// Groups of rows whose kernel heeds `are_settled`.
struct SettledGroups : Groups<Axis::m> {};

template <class Order>
inline constexpr bool may_be_settled = requires { requires Order::may_be_settled; };

/// The axis along which a tile order's works may begin and end inside a tile.
template <class Order>
inline constexpr Axis group_axis_of = Axis::none;
template <class Order>
  requires requires { Order::group_axis; }
inline constexpr Axis group_axis_of<Order> = Order::group_axis;

/// Whether a tile order follows the library's plan, which may stream K and pair workgroups.
template <class Order>
inline constexpr bool follows_plan = requires { Order::follows_plan; };

template <class Order>
WAVETILE_HOST_DEVICE constexpr GroupSizes sizes_of([[maybe_unused]] const Order& order) {
  if constexpr (group_axis_of<Order> != Axis::none) return order.sizes;
  return {};
}

/// How many matrices E has, where groups cut an axis.
constexpr Index matrices_of_e(Axis axis, const GroupSizes& groups) {
  return axis == Axis::k || groups.is_padded ? groups.count : 1;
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

/// A and E are batches, and only the first `sizes[g]` rows of matrix g count.
template <class Size>
constexpr auto padded_groups(const Size* sizes, Index count) {
  auto groups = detail::groups_of<detail::Axis::m>(sizes, count);
  groups.sizes.is_padded = true;
  return groups;
}

/// As `row_groups`, for the columns of B and E.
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
