// The host cannot see the sizes of groups. So every wave checks them all before it starts, and if
// one is wrong the kernel fills E with NaN in place of plausible numbers.
#pragma once

#include <cstdint>
#include <wavetile/numeric/codes.hpp>
#include <wavetile/tile_order/group_order.hpp>

namespace wavetile::detail {

/// Whether no group has a negative size, and all end within the extent. All lanes of a `Wave` call,
/// and share out the entries.
template <class Wave, class Order>
WAVETILE_DEVICE bool are_valid(const Order& groups) {
  const Index too_many = groups.extent + 1;
  Index total = 0;
  WAVETILE_NO_UNROLL
  for (std::uint32_t group = Wave::lane(); group < groups.sizes.count; group += Wave::size) {
    const Index entry = entry_of<Wave>(groups.sizes, group);
    const Index begin =
        groups.sizes.are_offsets && group > 0 ? entry_of<Wave>(groups.sizes, group - 1) : 0;
    const bool fits = begin >= 0 && begin <= entry && entry <= groups.extent;
    total = min(fits ? total + entry - begin : too_many, too_many);
  }
  return Wave::sum(total) <= groups.extent;
}

/// All of E: `matrices` of `lines` runs of `length` elements.
template <class T>
struct WholeOutput {
  T* data;
  Index matrices;
  Index batch_stride;
  Index lines;
  Index ld;
  Index length;
  float* amax;

  /// Called by all `threads` of all `workers`.
  template <class Memory>
  WAVETILE_DEVICE void fill_with_nan(unsigned worker, unsigned workers, unsigned thread,
                                     unsigned threads) const {
    const auto nan = bit_cast<float>(float_nan_bits);
    if (amax != nullptr && worker == 0 && thread == 0) Memory::store(amax, nan);
    WAVETILE_NO_UNROLL
    for (Index line = worker; line < matrices * lines; line += workers) {
      T* const first = data + line / lines * batch_stride + line % lines * ld;
      WAVETILE_NO_UNROLL
      for (Index i = thread; i < length; i += threads)
        store_element<Memory>(first, i, static_cast<T>(nan));
    }
  }
};

}  // namespace wavetile::detail
