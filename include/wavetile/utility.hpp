// Small stand-ins for <algorithm>, <array> and <tuple>, which are slow to compile and which nvcc
// does not allow in device code.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>
#include <wavetile/config.hpp>

namespace wavetile {

/// Extents, leading dimensions and offsets.
using Index = std::int64_t;

namespace detail {

template <class T>
WAVETILE_HOST_DEVICE constexpr T min(T x, std::type_identity_t<T> y) {
  return y < x ? y : x;
}

template <class T>
WAVETILE_HOST_DEVICE constexpr T max(T x, std::type_identity_t<T> y) {
  return x < y ? y : x;
}

template <class T>
WAVETILE_HOST_DEVICE constexpr T ceil_div(T x, std::type_identity_t<T> y) {
  return (x + y - 1) / y;
}

template <class T>
WAVETILE_HOST_DEVICE constexpr T round_up(T x, std::type_identity_t<T> multiple) {
  return ceil_div(x, multiple) * multiple;
}

/// The largest power of two that divides `x` and is at most `limit`, itself a power of two.
WAVETILE_HOST_DEVICE constexpr int power_of_two_in(int x, int limit) { return min(x & -x, limit); }

template <class T, int N>
struct Array {
  T items[N > 0 ? N : 1];

  WAVETILE_HOST_DEVICE constexpr T& operator[](int i) { return items[i]; }
  WAVETILE_HOST_DEVICE constexpr const T& operator[](int i) const { return items[i]; }
};

/// A few things, side by side in another's memory.
template <class T>
struct ListOf {
  const T* first = nullptr;
  int count = 0;

  [[nodiscard]] const T* begin() const { return first; }
  [[nodiscard]] const T* end() const { return first + count; }
};

template <int I, class T>
struct TupleItem {
  T value;
};

template <class Indices, class... Ts>
struct TupleItems;

template <int... Is, class... Ts>
struct TupleItems<std::integer_sequence<int, Is...>, Ts...> : TupleItem<Is, Ts>... {};

template <int N>
using Indices = std::make_integer_sequence<int, N>;

/// Flat, so that its length adds no template depth.
template <class... Ts>
struct Tuple : TupleItems<Indices<sizeof...(Ts)>, Ts...> {};

template <class... Ts>
WAVETILE_HOST_DEVICE constexpr Tuple<Ts...> tuple_of(const Ts&... values) {
  return {{{values}...}};
}

template <int I, class T>
WAVETILE_HOST_DEVICE constexpr T& get(TupleItem<I, T>& item) {
  return item.value;
}

template <int I, class T>
WAVETILE_HOST_DEVICE constexpr const T& get(const TupleItem<I, T>& item) {
  return item.value;
}

/// Host code's `function(items...)`.
template <class Function, int... Is, class... Ts>
constexpr auto unpack(const TupleItems<std::integer_sequence<int, Is...>, Ts...>& tuple,
                      Function function) {
  return function(get<Is>(tuple)...);
}

/// The items of both, in order.
template <class... Ts, class... Us>
constexpr Tuple<Ts..., Us...> operator+(const Tuple<Ts...>& first, const Tuple<Us...>& second) {
  return unpack(first, [&](const Ts&... ts) {
    return unpack(second, [&](const Us&... us) { return tuple_of(ts..., us...); });
  });
}

template <int I>
struct Constant {
  static constexpr int value = I;
};

template <class Body, int... Is>
WAVETILE_DEVICE void static_for(std::integer_sequence<int, Is...> /*indices*/,
                                [[maybe_unused]] const Body& body) {
  (body(Constant<Is>{}), ...);
}

/// Device code's loop whose index is a constant expression: `body(Constant<0>{})` and so on.
template <int N, class Body>
WAVETILE_DEVICE void static_for(const Body& body) {
  static_for(Indices<N>{}, body);
}

/// Where `key` goes in a cache of 2^`bits` entries.
constexpr int cache_place(std::uint64_t key, int bits) {
  return static_cast<int>(key * 0x9e3779b97f4a7c15 >> (64 - bits));
}

inline bool is_aligned(const void* pointer, Index bytes) {
  return reinterpret_cast<std::uintptr_t>(pointer) % static_cast<std::uintptr_t>(bytes) == 0;
}

}  // namespace detail
}  // namespace wavetile
