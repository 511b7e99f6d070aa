// One multiply of a wave, or of a warpgroup.
#pragma once

#include <type_traits>
#include <wavetile/utility.hpp>

namespace wavetile {
namespace detail {

/// A function of both sides, since HIP hides device-only members from host code.
template <class I>
WAVETILE_HOST_DEVICE constexpr bool multiplies_fragments() {
  return requires(typename I::Sums& sums, const typename I::FragmentA& a,
                  const typename I::FragmentB& b) {
    I::multiply(sums, a, b);
    I::row_of(0U, 0) + I::column_of(0U, 0);
  };
}

}  // namespace detail

namespace concepts {

/// `multiply(sums, a, b)` adds an `m` x `k` by `k` x `n` product of the types `A` and `B` to sums
/// of type `Sum`. Each lane gives its `FragmentA` and `FragmentB` and holds its `Sums`, of which
/// number i lies in row `row_of(lane, i)` and column `column_of(lane, i)`.
template <class I>
concept Instruction = requires {
  typename I::A;
  typename I::B;
  typename I::Sum;
} && (I::m * I::n * I::k > 0) && detail::multiplies_fragments<I>();

}  // namespace concepts

namespace detail {

template <class I>
struct RequireInstruction {
  static constexpr bool is_instruction = concepts::Instruction<I>;
  static_assert(
      is_instruction,
      "wavetile: an instruction needs the types A, B, Sum, FragmentA, FragmentB and Sums, "
      "the constants m, n and k, and the static functions multiply, row_of and column_of");
};

}  // namespace detail
}  // namespace wavetile
