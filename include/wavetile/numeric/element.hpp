// From an element's C++ type to its ElementType, and back.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/numeric/element_type.hpp>
#include <wavetile/numeric/half.hpp>
#include <wavetile/numeric/integers.hpp>
#include <wavetile/numeric/minifloat.hpp>

namespace wavetile::detail {

template <class T>
struct ElementTraits {};

template <ElementType Type>
struct Named {
  static constexpr ElementType type = Type;
};

// clang-format off
template <> struct ElementTraits<fp16> : Named<ElementType::fp16> {};
template <> struct ElementTraits<bf16> : Named<ElementType::bf16> {};
template <> struct ElementTraits<float> : Named<ElementType::fp32> {};
template <> struct ElementTraits<e8m0> : Named<ElementType::e8m0> {};
template <> struct ElementTraits<double> : Named<ElementType::fp64> {};
template <> struct ElementTraits<std::int8_t> : Named<ElementType::int8> {};
template <> struct ElementTraits<std::uint8_t> : Named<ElementType::uint8> {};
template <> struct ElementTraits<std::int32_t> : Named<ElementType::int32> {};
template <ElementType Type> struct ElementTraits<Nibble<Type>> : Named<Type> {};
template <ElementType Type> struct ElementTraits<Minifloat<Type>> : Named<Type> {};

template <ElementType Type> struct TypeTraits { using Element = Minifloat<Type>; };
template <> struct TypeTraits<ElementType::fp16> { using Element = fp16; };
template <> struct TypeTraits<ElementType::bf16> { using Element = bf16; };
template <> struct TypeTraits<ElementType::fp32> { using Element = float; };
template <> struct TypeTraits<ElementType::e8m0> { using Element = e8m0; };
template <> struct TypeTraits<ElementType::fp64> { using Element = double; };
template <> struct TypeTraits<ElementType::int8> { using Element = std::int8_t; };
template <> struct TypeTraits<ElementType::uint8> { using Element = std::uint8_t; };
template <> struct TypeTraits<ElementType::int32> { using Element = std::int32_t; };
template <> struct TypeTraits<ElementType::int4> { using Element = int4; };
template <> struct TypeTraits<ElementType::uint4> { using Element = uint4; };
// clang-format on

template <class T>
inline constexpr bool is_element = requires { ElementTraits<T>::type; };

template <class T>
inline constexpr ElementType element_type_of = ElementTraits<std::remove_const_t<T>>::type;

/// Plain integers often hold the bits of other types, so a view may name another for them.
template <class T>
inline constexpr bool is_typed_memory = is_element<T> && !std::is_integral_v<T>;

template <ElementType Type>
using ElementOf = typename TypeTraits<Type>::Element;

template <class T>
inline constexpr int bytes_of = static_cast<int>(sizeof(T));

/// In a view, where fp6 and fp4 are packed.
template <class T>
inline constexpr int bits_of = bit_width(element_type_of<T>);

/// The unsigned integer as large as a T.
template <class T>
using BitsOf = std::conditional_t<
    sizeof(T) == 1, std::uint8_t,
    std::conditional_t<sizeof(T) == 2, std::uint16_t,
                       std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>>;

template <class T>
using CodeOf = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;

/// The element in the lowest bits of `code`.
template <class T>
WAVETILE_HOST_DEVICE constexpr T from_code(CodeOf<T> code) {
  if constexpr (std::is_arithmetic_v<T>) {
    return bit_cast<T>(static_cast<BitsOf<T>>(code));
  } else if constexpr (bits_of<T> < 8) {
    return bit_cast<T>(static_cast<std::uint8_t>(code % (1U << bits_of<T>)));
  } else {
    return T::from_bits(static_cast<BitsOf<T>>(code));
  }
}

template <class T>
WAVETILE_HOST_DEVICE constexpr CodeOf<T> code_of(T value) {
  return bit_cast<BitsOf<T>>(value);
}

/// The nearest T. Integers saturate.
template <class T, class Value>
WAVETILE_HOST_DEVICE T narrowed(Value value) {
  if constexpr (std::is_same_v<T, Value> || std::is_same_v<T, double>) {
    return value;
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(nearest_integer<element_type_of<T>>(static_cast<float>(value)));
  } else {
    return static_cast<T>(static_cast<float>(value));
  }
}

/// Calls `function(T{})` with the type that `type` names.
template <int First = 0, class Function>
auto visit_type(ElementType type, Function function) {
  if constexpr (First + 1 < element_type_count) {
    if (static_cast<int>(type) != First) return visit_type<First + 1>(type, function);
  }
  return function(ElementOf<static_cast<ElementType>(First)>{});
}

}  // namespace wavetile::detail
