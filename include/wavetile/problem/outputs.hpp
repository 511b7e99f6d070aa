// A call with several results, of which some may be sums.
#pragma once

#include <wavetile/problem/views.hpp>
#include <wavetile/utility.hpp>

namespace wavetile {

/// What `column_sums` and `row_sums` return.
template <Broadcast B>
struct SumsView {
  BroadcastView<float, B> sums;
};

/// An output of n floats: the sum of each column's unrounded results, in a fixed order.
constexpr SumsView<Broadcast::per_column> column_sums(float* sums) { return {{sums}}; }

/// The same for the m rows.
constexpr SumsView<Broadcast::per_row> row_sums(float* sums) { return {{sums}}; }

/// Sums for each matrix of a batch, or for each group.
template <Broadcast B>
constexpr SumsView<B> batched(const SumsView<B>& view, Index count, Index stride) {
  return {batched(view.sums, count, stride)};
}

/// What `outputs` returns.
template <class... Es>
struct Outputs {
  detail::Tuple<Es...> all;
};

/// Up to three results. A functor that returns `Values` gives each its own value, and one that
/// returns a float gives all the same.
template <class... Es>
constexpr Outputs<Es...> outputs(const Es&... es) {
  return {detail::tuple_of(es...)};
}

namespace detail {

inline constexpr int most_outputs = 3;

template <class View>
inline constexpr bool is_sums_view = false;
template <Broadcast B>
inline constexpr bool is_sums_view<SumsView<B>> = true;

template <class View>
inline constexpr bool is_outputs = false;
template <class... Es>
inline constexpr bool is_outputs<Outputs<Es...>> = true;

/// Lets code treat a single E as a list of one.
template <class E>
constexpr auto all_outputs(const E& e) {
  if constexpr (is_outputs<E>) {
    return e.all;
  } else {
    return tuple_of(e);
  }
}

}  // namespace detail
}  // namespace wavetile
