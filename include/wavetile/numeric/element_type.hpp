// Element types as values, for the rules and for code that need not be a template.
#pragma once

#include <cstdint>
#include <wavetile/utility.hpp>

namespace wavetile::detail {

enum class ElementType : std::uint8_t {
  fp16,
  bf16,
  fp32,
  e4m3,
  e5m2,
  e4m3_fnuz,
  e5m2_fnuz,
  e2m3,
  e3m2,
  e2m1,
  e8m0,
};

inline constexpr int element_type_count = static_cast<int>(ElementType::e8m0) + 1;

/// What a type can be used for follows from this, and never from its width.
enum class Kind : std::uint8_t {
  wide_float,    ///< Is used as it is.
  narrow_float,  ///< Is quantised to, may have block scales, and may meet another type.
  scale,
};

/// Which codes are not finite numbers.
enum class Specials : std::uint8_t {
  ieee,          ///< Those with the largest exponent.
  nan_all_ones,  ///< The largest magnitude is NaN, and there is no infinity.
  nan_for_zero,  ///< The code of -0 is NaN, and there is no infinity.
  none,
};

struct Format {
  const char* name;
  Kind kind;
  int bits;
  int fraction_bits;
  int bias;
  Specials specials;
};

WAVETILE_HOST_DEVICE constexpr Format format_of(ElementType type) {
  switch (type) {
    case ElementType::fp16: return {"fp16", Kind::wide_float, 16, 10, 15, Specials::ieee};
    case ElementType::bf16: return {"bf16", Kind::wide_float, 16, 7, 127, Specials::ieee};
    case ElementType::e4m3: return {"e4m3", Kind::narrow_float, 8, 3, 7, Specials::nan_all_ones};
    case ElementType::e5m2: return {"e5m2", Kind::narrow_float, 8, 2, 15, Specials::ieee};
    case ElementType::e4m3_fnuz:
      return {"e4m3_fnuz", Kind::narrow_float, 8, 3, 8, Specials::nan_for_zero};
    case ElementType::e5m2_fnuz:
      return {"e5m2_fnuz", Kind::narrow_float, 8, 2, 16, Specials::nan_for_zero};
    case ElementType::e2m3: return {"e2m3", Kind::narrow_float, 6, 3, 1, Specials::none};
    case ElementType::e3m2: return {"e3m2", Kind::narrow_float, 6, 2, 3, Specials::none};
    case ElementType::e2m1: return {"e2m1", Kind::narrow_float, 4, 1, 1, Specials::none};
    case ElementType::e8m0: return {"e8m0", Kind::scale, 8, 0, 127, Specials::nan_all_ones};
    case ElementType::fp32: break;
  }
  return {"fp32", Kind::wide_float, 32, 23, 127, Specials::ieee};
}

WAVETILE_HOST_DEVICE constexpr const char* name_of(ElementType type) {
  return format_of(type).name;
}

WAVETILE_HOST_DEVICE constexpr int bit_width(ElementType type) { return format_of(type).bits; }

/// The whole bytes that `count` packed elements take.
template <class Count>
WAVETILE_HOST_DEVICE constexpr Count bytes_in(Count count, ElementType type) {
  return ceil_div(count * bit_width(type), 8);
}

/// What a pointer to the type must be aligned to.
WAVETILE_HOST_DEVICE constexpr int size_of(ElementType type) { return bytes_in(1, type); }

WAVETILE_HOST_DEVICE constexpr bool is_wide(ElementType type) {
  return format_of(type).kind == Kind::wide_float;
}

WAVETILE_HOST_DEVICE constexpr bool is_narrow(ElementType type) {
  return format_of(type).kind == Kind::narrow_float;
}

/// Whether elements share bytes in memory.
WAVETILE_HOST_DEVICE constexpr bool is_packed(ElementType type) { return bit_width(type) < 8; }

WAVETILE_HOST_DEVICE constexpr bool is_ocp_fp8(ElementType type) {
  return type == ElementType::e4m3 || type == ElementType::e5m2;
}

WAVETILE_HOST_DEVICE constexpr bool is_fnuz(ElementType type) {
  return format_of(type).specials == Specials::nan_for_zero;
}

WAVETILE_HOST_DEVICE constexpr bool is_fp8(ElementType type) {
  return is_ocp_fp8(type) || is_fnuz(type);
}

/// Whether an FP8 type is what AMD calls bf8, and not fp8.
WAVETILE_HOST_DEVICE constexpr bool is_bf8(ElementType type) {
  return type == ElementType::e5m2 || type == ElementType::e5m2_fnuz;
}

/// The code of the largest finite value of a signed type.
WAVETILE_HOST_DEVICE constexpr std::uint32_t largest_code(ElementType type) {
  const Format format = format_of(type);
  const std::uint32_t all_ones = (1U << (format.bits - 1)) - 1;
  if (format.specials == Specials::ieee) return all_ones - (1U << format.fraction_bits);
  return format.specials == Specials::nan_all_ones ? all_ones - 1 : all_ones;
}

/// The bits of the float that has the value of a normal, positive code.
WAVETILE_HOST_DEVICE constexpr std::uint32_t float_bits_of(std::uint32_t code, ElementType type) {
  const Format format = format_of(type);
  return (code << (23 - format.fraction_bits)) +
         (static_cast<std::uint32_t>(127 - format.bias) << 23);
}

}  // namespace wavetile::detail
