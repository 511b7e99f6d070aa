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
};

}  // namespace detail

/// What `row_groups`, `column_groups` and `depth_groups` return.
template <detail::Axis A>
struct Groups {
  static constexpr detail::Axis axis = A;

  detail::GroupSizes sizes;
};

namespace detail {

using NoGroups = Groups<Axis::none>;

template <Axis A, class Size>
constexpr Groups<A> groups_of(const Size* sizes, Index count) {
  static_assert(std::is_integral_v<Size> && (sizeof(Size) == 4 || sizeof(Size) == 8),
                "wavetile: the sizes of groups must be 32-bit or 64-bit integers");
  return {{sizes, count, static_cast<int>(sizeof(Size))}};
}

}  // namespace detail

/// Group g is the next `sizes[g]` rows of A and E, and takes matrix g of each batched input.
template <class Size>
constexpr auto row_groups(const Size* sizes, Index count) {
  return detail::groups_of<detail::Axis::m>(sizes, count);
}

/// The same for the columns of B and E.
template <class Size>
constexpr auto column_groups(const Size* sizes, Index count) {
  return detail::groups_of<detail::Axis::n>(sizes, count);
}

/// Group g is the next `sizes[g]` columns of A and rows of B, and gives matrix g of a batched E.
template <class Size>
constexpr auto depth_groups(const Size* sizes, Index count) {
  return detail::groups_of<detail::Axis::k>(sizes, count);
}

}  // namespace wavetile
