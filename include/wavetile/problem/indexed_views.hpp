// Views whose rows are named by an index in device memory.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/problem/views.hpp>

namespace wavetile {
namespace detail {

/// Entry `i` of an array of 32-bit or 64-bit integers.
template <class Memory>
WAVETILE_HOST_DEVICE Index integer_at(const void* data, int bytes_each, Index i) {
  return bytes_each == 4
             ? Memory::template load<std::int32_t>(static_cast<const std::int32_t*>(data) + i)
             : Memory::template load<std::int64_t>(static_cast<const std::int64_t*>(data) + i);
}

/// For each of `count` rows, the row of a matrix that it stands for.
struct RowIndex {
  static constexpr int none = -1;

  const void* data = nullptr;
  Index count = 0;
  Index divisor = 1;
  Index rows = 0;  ///< Of the matrix. Times the divisor, they are fewer than 2^31.
  int bytes_each = 4;

  [[nodiscard]] WAVETILE_HOST_DEVICE bool names_row(Index entry) const {
    return entry >= 0 && entry < rows * divisor;
  }

  /// A wrong entry gives `none` too, and so reaches no memory.
  template <class Memory>
  [[nodiscard]] WAVETILE_DEVICE int at(Index row) const {
    const Index entry = integer_at<Memory>(data, bytes_each, row);
    if (!names_row(entry)) return none;
    return static_cast<int>(static_cast<std::uint32_t>(entry) /
                            static_cast<std::uint32_t>(divisor));
  }
};

template <class Integer>
constexpr RowIndex row_index(const Integer* index, Index count, Index divisor) {
  static_assert(is_index_type<Integer>, "wavetile: an index is of std::int32_t or std::int64_t");
  return {index, count, divisor, 0, static_cast<int>(sizeof(Integer))};
}

}  // namespace detail

/// What `gathered` returns.
template <class View>
struct GatheredView {
  using Element = typename View::Element;

  View matrix;
  detail::RowIndex index;
};

/// What `scattered` returns.
template <class View>
struct ScatteredView {
  View matrix;
  detail::RowIndex index;
};

/// An A of `count` rows, whose row i is row `index[i] / divisor` of `a`, with its scales. An index
/// of -1 gives zeros.
template <class View, class Integer>
constexpr GatheredView<View> gathered(const View& a, const Integer* index, Index count,
                                      Index divisor = 1) {
  return {a, detail::row_index(index, count, divisor)};
}

/// An output of `count` rows, whose row i is stored at row `index[i]` of `e`. The indices are
/// distinct, and -1 drops the row.
template <class View, class Integer>
constexpr ScatteredView<View> scattered(const View& e, const Integer* index, Index count) {
  return {e, detail::row_index(index, count, 1)};
}

namespace detail {

template <class View>
inline constexpr bool is_gathered_view = false;
template <class View>
inline constexpr bool is_gathered_view<GatheredView<View>> = true;

template <class View>
inline constexpr bool is_scattered_view = false;
template <class View>
inline constexpr bool is_scattered_view<ScatteredView<View>> = true;

}  // namespace detail
}  // namespace wavetile
