// A float as a sum of three bf16 values, for `Math::split_bf16`.
#pragma once

#include <wavetile/numeric/element.hpp>
#include <wavetile/utility.hpp>

namespace wavetile::detail {

/// Exact, but for bits below bf16's smallest subnormal. Infinities and NaNs give zeros.
WAVETILE_HOST_DEVICE Array<bf16, 3> bf16_terms(float value) {
  const std::uint32_t magnitude = code_of(value) & 0x7fffffff;
  if (magnitude >= 0x7f800000) return {};
  // The very largest values would round to infinity, and are cut off instead.
  const bf16 high = magnitude >= 0x7f7f0000 ? from_code<bf16>(code_of(value) >> 16) : bf16(value);
  const float rest = value - static_cast<float>(high);
  const bf16 middle(rest);
  return {high, middle, bf16(rest - static_cast<float>(middle))};
}

}  // namespace wavetile::detail
