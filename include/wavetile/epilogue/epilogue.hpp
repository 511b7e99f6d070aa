// What becomes of the sums, as a part of a Kernel.
#pragma once

#include <type_traits>
#include <wavetile/problem/problem.hpp>

namespace wavetile {

/// Finished sums of one row, which one thread holds. They need not be neighbours.
template <int Count>
struct RowFragment {
  Index batch;
  Index row;
  /// Sum i lies in column `corner + offsets[i]`, and exists if that offset is less than `end`.
  Index corner;
  int end;
  detail::Array<int, Count> offsets;
  detail::Array<float, Count> sums;

  /// Calls `visit(column, sum)` for each, from left to right. There is at least one.
  template <class Visit>
  WAVETILE_DEVICE void for_each(Visit visit) const {
    WAVETILE_UNROLL
    for (int i = 0; i < Count; ++i) {
      if (offsets[i] < end) visit(corner + offsets[i], sums[i]);
    }
  }

  /// That of sum i, or of the first if it does not exist. Loads from there need no branch.
  [[nodiscard]] WAVETILE_DEVICE Index safe_column(int i) const {
    return corner + (offsets[i] < end ? offsets[i] : offsets[0]);
  }
};

namespace detail {

/// A function of both sides, since HIP hides device-only members from host code.
template <class E>
WAVETILE_HOST_DEVICE constexpr bool writes_fragments() {
  return requires(const E& epilogue, const RowFragment<4>& few, const RowFragment<64>& many) {
    epilogue.write(few);
    epilogue.write(many);
  };
}

}  // namespace detail

namespace concepts {

/// Fragments in, memory out. The const device function `write(fragment)` gets each sum once, in
/// fragments of any size and in any order. Threads call it on their own, so it must not wait for
/// others.
template <class E>
concept Epilogue = detail::writes_fragments<E>();

}  // namespace concepts
}  // namespace wavetile
