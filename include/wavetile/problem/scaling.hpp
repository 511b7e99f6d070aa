// The scales that change along K, and so cannot wait for the epilogue, as one template argument.
#pragma once

#include <cstdint>
#include <wavetile/problem/scaled_views.hpp>

namespace wavetile::detail {

/// The lowest byte is one of these shapes. The others say what differs from the usual: the scales'
/// type, that of any zeros, and the size of a group. It is no class, since nvcc's device code
/// cannot read constants of those.
enum class Scaling : std::uint32_t {  // NOLINT(performance-enum-size)
  none,
  mx,             ///< An e8m0 for each 1 x 32.
  row_blocks,     ///< A float for each 1 x 128.
  square_blocks,  ///< A float for each 128 x 128.
  /// A float for each 1 x 128, which is applied to the elements before they are multiplied.
  groups,
  /// The same where that would round them too much, so that it is applied to the sums.
  exact_groups,
};

/// A byte of a Scaling.
enum class Field : std::uint8_t { shape = 0, scale_type = 8, zero_type = 16, depth = 24 };

WAVETILE_HOST_DEVICE constexpr int field_of(Scaling scaling, Field field) {
  return static_cast<int>(static_cast<std::uint32_t>(scaling) >> static_cast<int>(field) & 0xff);
}

WAVETILE_HOST_DEVICE constexpr Scaling with_field(Scaling scaling, Field field, int value) {
  const auto change = static_cast<std::uint32_t>(field_of(scaling, field) ^ value);
  return Scaling{static_cast<std::uint32_t>(scaling) ^ change << static_cast<int>(field)};
}

WAVETILE_HOST_DEVICE constexpr Scaling shape_of(Scaling scaling) {
  return Scaling{static_cast<std::uint32_t>(field_of(scaling, Field::shape))};
}

WAVETILE_HOST_DEVICE constexpr Scaling with_shape(Scaling scaling, Scaling shape) {
  return with_field(scaling, Field::shape, static_cast<int>(shape));
}

WAVETILE_HOST_DEVICE constexpr bool has_squares(Scaling scaling) {
  return shape_of(scaling) == Scaling::square_blocks;
}

WAVETILE_HOST_DEVICE constexpr bool has_groups(Scaling scaling) {
  return shape_of(scaling) == Scaling::groups || shape_of(scaling) == Scaling::exact_groups;
}

WAVETILE_HOST_DEVICE constexpr int scale_rows(Scaling scaling) {
  return has_squares(scaling) ? float_block : 1;
}

WAVETILE_HOST_DEVICE constexpr int scale_depth(Scaling scaling) {
  const int exponent = field_of(scaling, Field::depth);
  return exponent > 0 ? 1 << exponent : scaling == Scaling::mx ? mx_block : float_block;
}

/// One group for all of K is groups of the usual size that all have the same scale.
constexpr Scaling with_depth(Scaling scaling, int depth) {
  const bool is_usual = depth == float_block || depth == whole_depth;
  return with_field(scaling, Field::depth, is_usual ? 0 : __builtin_ctz(depth));
}

WAVETILE_HOST_DEVICE constexpr ElementType scale_type(Scaling scaling) {
  const int own = field_of(scaling, Field::scale_type);
  if (own > 0) return static_cast<ElementType>(own - 1);
  return scaling == Scaling::mx ? ElementType::e8m0 : ElementType::fp32;
}

WAVETILE_HOST_DEVICE constexpr Scaling with_scale_type(Scaling scaling, ElementType type) {
  return with_field(scaling, Field::scale_type,
                    type == ElementType::fp32 ? 0 : static_cast<int>(type) + 1);
}

WAVETILE_HOST_DEVICE constexpr bool has_zeros(Scaling scaling) {
  return field_of(scaling, Field::zero_type) > 0;
}

constexpr Scaling with_zeros(Scaling scaling, ElementType type) {
  return with_field(scaling, Field::zero_type, static_cast<int>(type) + 1);
}

WAVETILE_HOST_DEVICE constexpr Scaling without_zeros(Scaling scaling) {
  return with_field(scaling, Field::zero_type, 0);
}

/// The zeros as if they were scales, since they are fetched in the same way.
WAVETILE_HOST_DEVICE constexpr Scaling zeros_of(Scaling scaling) {
  if (!has_zeros(scaling)) return Scaling::none;
  const auto type = static_cast<ElementType>(field_of(scaling, Field::zero_type) - 1);
  return with_scale_type(without_zeros(scaling), type);
}

/// Whether each element less its zero is exact in fp16 and in bf16.
WAVETILE_HOST_DEVICE constexpr bool has_exact_differences(Scaling scaling) {
  const ElementType type = scale_type(zeros_of(scaling));
  return !has_zeros(scaling) || is_integer(type) || type == ElementType::e2m1;
}

/// Whether weights may be rounded to the other operand's type, as their checkpoint's own code does.
constexpr bool may_be_rounded(Scaling scaling, ElementType other) {
  return has_groups(scaling) && is_half(scale_type(scaling)) && is_half(other);
}

/// The scaling of an operand of `type`, given the type that it is multiplied by.
constexpr Scaling beside(Scaling scaling, ElementType type, ElementType other) {
  const bool has_short_products = is_packed(type) && scale_type(scaling) == ElementType::e4m3;
  const bool scales_sums = has_groups(scaling) && has_exact_differences(scaling) &&
                           !has_short_products && !may_be_rounded(scaling, other);
  return scales_sums ? with_shape(scaling, Scaling::exact_groups) : scaling;
}

template <Scaling S>
using ScaleOf = ElementOf<scale_type(S)>;

/// Of the blocks of a ScaledView.
template <class Blocks>
constexpr Scaling scaling_of_blocks() {
  if constexpr (std::is_same_v<Blocks, NoScales>) {
    return Scaling::none;
  } else if constexpr (Blocks::is_mx) {
    return Scaling::mx;
  } else {
    // NOLINTNEXTLINE(misc-const-correctness): groups change it
    Scaling scaling =
        Blocks::rows == Blocks::columns ? Scaling::square_blocks : Scaling::row_blocks;
    if constexpr (Blocks::has_groups) scaling = with_depth(Scaling::groups, Blocks::size);
    if constexpr (Blocks::has_zeros)
      scaling = with_zeros(scaling, element_type_of<typename decltype(Blocks::zeros)::Element>);
    return with_scale_type(scaling, element_type_of<typename decltype(Blocks::view)::Element>);
  }
}

/// The scale of row r and depth k is `data[r / scale_rows * row_stride + k / scale_depth *
/// k_stride]`.
struct BlockScales {
  const void* data = nullptr;
  Index row_stride = 0;
  Index k_stride = 0;
  Index batch_stride = 0;
};

/// Likewise, but from element `first` on, since a part of packed zeros may begin inside a byte.
struct GroupZeros : BlockScales {
  Index first = 0;
};

}  // namespace wavetile::detail
