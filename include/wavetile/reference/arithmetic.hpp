// What a target's multiplier does to a call's operands, as far as it bears on the result.
#pragma once

#include <cmath>
#include <cstdint>
#include <wavetile/dispatch/resolve.hpp>
#include <wavetile/problem/policy.hpp>
#include <wavetile/reference/estimate.hpp>
#include <wavetile/reference/host_matrix.hpp>

namespace wavetile::reference::detail {

using wavetile::detail::Arch;
using wavetile::detail::ProblemTraits;

/// The units for narrow types that cut products off before they add them.
enum class CuttingUnit : std::uint8_t { none, hopper, gfx950 };

inline CuttingUnit cutting_unit_of(const wavetile::detail::Route& route, Arch arch) {
  if (!route.is_narrow()) return CuttingUnit::none;
  if (arch == Arch::sm90) return CuttingUnit::hopper;
  // All products of e2m3 and e2m1 fit the bits that gfx950 keeps.
  const auto has_range = [](ElementType type) { return is_fp8(type) || type == ElementType::e3m2; };
  const bool cuts = has_range(route.a.multiplied) || has_range(route.b.multiplied);
  const auto& instructions = wavetile::detail::gfx9::chip_of(arch).instructions;
  return instructions.has(wavetile::detail::Inputs::ocp_and_mx) && cuts ? CuttingUnit::gfx950
                                                                        : CuttingUnit::none;
}

inline bool flushes_subnormals(Arch arch) {
  return arch != Arch::sm90 && wavetile::detail::gfx9::chip_of(arch).flushes_subnormals;
}

inline double smallest_normal(ElementType type) {
  return is_integer(type) ? 1 : std::ldexp(1.0, 1 - format_of(type).bias);
}

/// How the multiplier reads the elements of A or B.
class Reading {
 public:
  /// If it `may_round`, weights times their scales may become the nearest of the multiplied type.
  Reading(ElementType stored, ElementType multiplied, Arch arch, Math math, bool may_round = false)
      : rounded_(may_round ? multiplied : ElementType::fp64),
        least_normal_(smallest_normal(multiplied)),
        may_keep_flushed_(flushes_subnormals(arch) && stored == ElementType::bf16) {
    const bool flushes_fp16 = flushes_subnormals(arch) && stored == ElementType::fp16 &&
                              multiplied == stored && math == Math::flush_subnormals;
    if (may_keep_flushed_ || flushes_fp16) least_kept_ = smallest_normal(stored);
  }

  [[nodiscard]] double value_of(double element) const {
    return std::fabs(element) < least_kept_ ? 0 : element;
  }

  /// The magnitude that `value_of` drops, but that a kernel's exact path may keep.
  [[nodiscard]] double doubt_of(double element) const {
    return may_keep_flushed_ && std::fabs(element) < least_kept_ ? std::fabs(element) : 0;
  }

  /// A cutting unit looks only at exponents, so a subnormal is as large as the smallest normal.
  [[nodiscard]] double nominal_of(double element) const {
    return element == 0 ? 0 : std::fmax(std::fabs(element), least_normal_);
  }

  /// How far that moves a weight. One that would overflow is kept as it is.
  [[nodiscard]] double slack_of(double weight) const {
    if (!may_round()) return 0;
    const auto single = static_cast<float>(weight);
    const double nearest = rounded_ == ElementType::fp16 ? static_cast<float>(fp16(single))
                                                         : static_cast<float>(bf16(single));
    // A matrix unit may flush a subnormal bf16.
    if (std::fabs(nearest) < underflow) return std::fabs(weight);
    return std::isfinite(nearest) ? std::fabs(nearest - weight) : 0;
  }

  [[nodiscard]] bool may_round() const { return rounded_ != ElementType::fp64; }
  [[nodiscard]] bool has_doubts() const { return may_keep_flushed_; }

 private:
  ElementType rounded_;
  double least_normal_;
  bool may_keep_flushed_;
  double least_kept_ = 0;
};

struct Arithmetic {
  Reading a;
  Reading b;
  CuttingUnit unit;
  /// `precise` where the call's mode changes no sum.
  Math math;
  bool has_block_scales;
  ElementType sums = ElementType::fp32;
  /// Whether integer sums reach the outputs without becoming floats first.
  bool keeps_integers = false;

  /// As the function of that name, in the type of the sums.
  [[nodiscard]] Estimate dot_product(double sum, double magnitude, Index k) const {
    if (sums == ElementType::int32)
      return {sum, keeps_integers ? 0 : std::fabs(static_cast<float>(sum) - sum)};
    // Half of this is for the reference's own sum.
    if (sums == ElementType::fp64)
      return {sum, static_cast<double>(k) * (double_ulp * magnitude + double_underflow)};
    return reference::dot_product(sum, magnitude, k);
  }

  [[nodiscard]] bool cuts_floats() const { return math == Math::tf32 || math == Math::split_bf16; }
};

inline Arithmetic arithmetic_of(const ProblemTraits& traits, Arch arch, Math math) {
  using wavetile::detail::Scaling;
  const wavetile::detail::Route route = route_on(arch, traits);
  const CuttingUnit unit = cutting_unit_of(route, arch);
  const bool has_block_scales =
      traits.a.scaling != Scaling::none || traits.b.scaling != Scaling::none;
  const bool changes_sums = math == Math::fast_accumulate
                                ? unit == CuttingUnit::hopper && !has_block_scales
                                : traits.a.type == ElementType::fp32;
  return {Reading(traits.a.type, route.a.multiplied, arch, math,
                  may_be_rounded(traits.a.scaling, traits.b.type)),
          Reading(traits.b.type, route.b.multiplied, arch, math,
                  may_be_rounded(traits.b.scaling, traits.a.type)),
          unit,
          changes_sums ? math : Math::precise,
          has_block_scales,
          traits.sums()};
}

}  // namespace wavetile::reference::detail
