// Element types as values, for the rules and for code that need not be a template.
#pragma once

#include <cstdint>
#include <wavetile/numeric/bits.hpp>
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
  int8,
  uint8,
  int4,
  uint4,
  int32,
  fp64,
};

inline constexpr int element_type_count = static_cast<int>(ElementType::fp64) + 1;

/// What a type can be used for follows from this, and never from its width.
enum class Kind : std::uint8_t {
  wide_float,    ///< Is used as it is.
  narrow_float,  ///< Is quantised to, may have block scales, and may meet another type.
  scale,
  narrow_integer,  ///< Is quantised to, may have group scales, and may meet another type.
  integer_sum,
  double_float,  ///< Meets only itself.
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
  bool is_signed = true;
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
    case ElementType::int8: return {"int8", Kind::narrow_integer, 8, 0, 0, Specials::none};
    case ElementType::uint8: return {"uint8", Kind::narrow_integer, 8, 0, 0, Specials::none, false};
    case ElementType::int4: return {"int4", Kind::narrow_integer, 4, 0, 0, Specials::none};
    case ElementType::uint4: return {"uint4", Kind::narrow_integer, 4, 0, 0, Specials::none, false};
    case ElementType::int32: return {"int32", Kind::integer_sum, 32, 0, 0, Specials::none};
    case ElementType::fp64: return {"fp64", Kind::double_float, 64, 52, 1023, Specials::ieee};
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

WAVETILE_HOST_DEVICE constexpr bool is_integer(ElementType type) {
  return format_of(type).kind == Kind::narrow_integer || type == ElementType::int32;
}

/// A narrow float or a narrow integer.
WAVETILE_HOST_DEVICE constexpr bool is_quantized(ElementType type) {
  return is_narrow(type) || format_of(type).kind == Kind::narrow_integer;
}

/// fp16 or bf16.
WAVETILE_HOST_DEVICE constexpr bool is_half(ElementType type) {
  return type == ElementType::fp16 || type == ElementType::bf16;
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
  return (code << max(23 - format.fraction_bits, 0)) +
         (static_cast<std::uint32_t>(127 - format.bias) << 23);
}

/// The range of an integer type.
WAVETILE_HOST_DEVICE constexpr Index least_integer(ElementType type) {
  return format_of(type).is_signed ? -(Index{1} << (bit_width(type) - 1)) : 0;
}

WAVETILE_HOST_DEVICE constexpr Index most_integer(ElementType type) {
  return least_integer(type) + (Index{1} << bit_width(type)) - 1;
}

/// The bits of the float that is the largest finite value of a type of 16 bits or fewer.
WAVETILE_HOST_DEVICE constexpr std::uint32_t largest_bits(ElementType type) {
  return is_integer(type) ? bit_cast<std::uint32_t>(static_cast<float>(most_integer(type)))
                          : float_bits_of(largest_code(type), type);
}

}  // namespace wavetile::detail
