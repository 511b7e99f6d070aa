// An epilogue of the caller's own gets sums that are already scaled.
#pragma once

#include <wavetile/epilogue/epilogue.hpp>
#include <wavetile/numeric/scaled_product.hpp>
#include <wavetile/runtime/memory.hpp>

namespace wavetile::detail {

/// Applies the scales of A and B that do not change along K, and passes the sums on.
template <class Own, class... Factors>
struct ScaledEpilogue {
  Tuple<Factors...> factors;
  Own own;

  template <int Count>
  WAVETILE_DEVICE void write(RowFragment<Count> fragment) const {
    WAVETILE_UNROLL
    for (int i = 0; i < Count; ++i)
      fragment.sums[i] = scaled(fragment, i, Indices<sizeof...(Factors)>{});
    own.write(fragment);
  }

 private:
  template <int Count, int... Is>
  [[nodiscard]] WAVETILE_DEVICE float scaled(const RowFragment<Count>& fragment, int i,
                                             std::integer_sequence<int, Is...> /*factors*/) const {
    return scaled_product(fragment.sums[i], factor_at(get<Is>(factors), fragment, i)...);
  }

  template <class D, int Count>
  WAVETILE_DEVICE static float factor_at(const D& d, const RowFragment<Count>& fragment, int i) {
    if (d.data == nullptr) return 1;
    return element_at<DeviceMemory>(d, fragment.batch, fragment.row, fragment.safe_column(i));
  }
};

template <class Own, class... Factors>
auto with_factors(const Own& own, [[maybe_unused]] const Tuple<Factors...>& factors) {
  if constexpr (sizeof...(Factors) == 0) {
    return own;
  } else {
    return ScaledEpilogue<Own, Factors...>{factors, own};
  }
}

}  // namespace wavetile::detail
