// Element types as values, for the rules and for code that need not be a template.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/numeric/half.hpp>

namespace wavetile::detail {

enum class ElementType : std::uint8_t { fp16, bf16, fp32 };

template <class T>
inline constexpr bool is_element =
    std::is_same_v<T, fp16> || std::is_same_v<T, bf16> || std::is_same_v<T, float>;

template <class T>
inline constexpr ElementType element_type_of = std::is_same_v<T, fp16>   ? ElementType::fp16
                                               : std::is_same_v<T, bf16> ? ElementType::bf16
                                                                         : ElementType::fp32;

template <class T>
inline constexpr int bytes_of = static_cast<int>(sizeof(T));

constexpr int size_of(ElementType type) { return type == ElementType::fp32 ? 4 : 2; }

constexpr const char* name_of(ElementType type) {
  switch (type) {
    case ElementType::fp16: return "fp16";
    case ElementType::bf16: return "bf16";
    case ElementType::fp32: break;
  }
  return "fp32";
}

/// Calls `function(T{})` with the type that `type` names.
template <class Function>
auto visit_type(ElementType type, Function function) {
  switch (type) {
    case ElementType::fp16: return function(fp16{});
    case ElementType::bf16: return function(bf16{});
    case ElementType::fp32: break;
  }
  return function(float{});
}

}  // namespace wavetile::detail
