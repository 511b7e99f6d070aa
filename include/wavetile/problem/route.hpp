// How each target gets from the operands' types to its multiplier. Every route is exact, or
// else gives no finite sum, which recompute.hpp then mends. Only weights with group scales may be
// rounded.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <wavetile/problem/operand.hpp>
#include <wavetile/problem/problem.hpp>
#include <wavetile/problem/target.hpp>

namespace wavetile::detail {

/// What becomes of an operand's block scales.
enum class ScaleUse : std::uint8_t {
  none,
  instruction,  ///< The matrix instruction takes them.
  folded,       ///< They multiply the elements as those are widened.
  dequantized,  ///< The same for those of groups, which are no powers of two.
  promoted,     ///< They multiply a block's partial sums, which are then added to the total.
};

struct OperandRoute {
  ElementType multiplied;
  ScaleUse scales;
};

struct Route {
  OperandRoute a;
  OperandRoute b;

  [[nodiscard]] constexpr bool is_narrow() const { return detail::is_narrow(a.multiplied); }

  [[nodiscard]] constexpr int sum_bytes() const {
    return a.multiplied == ElementType::fp64 ? 8 : 4;
  }

  [[nodiscard]] constexpr bool has(ScaleUse use) const {
    return a.scales == use || b.scales == use;
  }

  [[nodiscard]] constexpr int folded_operands() const {
    return (a.scales == ScaleUse::folded ? 1 : 0) + (b.scales == ScaleUse::folded ? 1 : 0);
  }

  /// Folded scales are raised by this power of two, and the sums lowered again. The least scale
  /// then takes no element out of the normal range, nor its product with a narrow one whose scale
  /// comes later. So folding can only overflow.
  [[nodiscard]] constexpr int fold_exponent() const { return folded_operands() == 2 ? 18 : 35; }

  /// By which power of two the sums are then too large.
  [[nodiscard]] constexpr int excess_exponent() const {
    return folded_operands() * fold_exponent();
  }

  [[nodiscard]] constexpr ElementType wider() const {
    return bit_width(a.multiplied) < bit_width(b.multiplied) ? b.multiplied : a.multiplied;
  }
};

constexpr bool has_narrow_unit_for(const OperandTraits& operand, const InstructionSet& set) {
  if (has_groups(operand.scaling)) return false;
  if (set.has(Inputs::ocp_and_mx) && is_narrow(operand.type) && !is_fnuz(operand.type)) return true;
  if (operand.scaling == Scaling::mx) return false;
  // OCP e4m3 can pass for FNUZ at half its value. e5m2 cannot, because of its infinities.
  if (set.has(Inputs::fnuz)) return is_fnuz(operand.type) || operand.type == ElementType::e4m3;
  return set.has(Inputs::ocp_fp8) && is_ocp_fp8(operand.type);
}

/// e4m3 holds every integer of 4 bits. Only Hopper's FP8 unit takes them so, and only in groups
/// that are as long as its own runs.
constexpr bool passes_for_fp8(const OperandTraits& weights, const OperandTraits& other,
                              const InstructionSet& set) {
  return set.has(Inputs::ocp_fp8) && !set.has(Inputs::ocp_and_mx) &&
         has_narrow_unit_for(other, set) && is_integer(weights.type) && is_packed(weights.type) &&
         shape_of(weights.scaling) == Scaling::exact_groups && !has_zeros(weights.scaling) &&
         scale_depth(weights.scaling) >= float_block;
}

/// The type that both operands are widened to.
constexpr ElementType common_type(const OperandTraits& a, const OperandTraits& b,
                                  bool flushes_subnormals) {
  // The smallest values of these are subnormal as fp16.
  const bool flushes = flushes_subnormals && (is_bf8(a.type) || is_bf8(b.type));
  const auto needs_floats = [](const OperandTraits& weights, const OperandTraits& other) {
    return !has_exact_differences(weights.scaling) && !may_be_rounded(weights.scaling, other.type);
  };
  if (needs_floats(a, b) || needs_floats(b, a)) return ElementType::fp32;
  if (!is_quantized(a.type) || !is_quantized(b.type)) {
    const ElementType wide = is_quantized(a.type) ? b.type : a.type;
    return flushes && wide == ElementType::fp16 ? ElementType::fp32 : wide;
  }
  const bool has_mx = a.scaling == Scaling::mx || b.scaling == Scaling::mx;
  return has_mx || flushes ? ElementType::bf16 : ElementType::fp16;
}

constexpr OperandRoute route_to(ElementType multiplied, Scaling scaling) {
  if (scaling == Scaling::none) return {multiplied, ScaleUse::none};
  if (shape_of(scaling) == Scaling::groups) return {multiplied, ScaleUse::dequantized};
  // fp16 lacks the range to take in an MX scale, and a float scale would need rounding.
  if (scaling != Scaling::mx || multiplied == ElementType::fp16) {
    return {multiplied, ScaleUse::promoted};
  }
  return {multiplied, is_narrow(multiplied) ? ScaleUse::instruction : ScaleUse::folded};
}

constexpr Route widened_route(const ProblemTraits& traits, bool flushes_subnormals) {
  const ElementType common = common_type(traits.a, traits.b, flushes_subnormals);
  return {route_to(common, traits.a.scaling), route_to(common, traits.b.scaling)};
}

constexpr OperandRoute native_route(const OperandTraits& operand, const InstructionSet& set) {
  const bool is_recoded = set.has(Inputs::fnuz) && operand.type == ElementType::e4m3;
  return route_to(is_recoded ? ElementType::e4m3_fnuz : operand.type, operand.scaling);
}

template <class Chip>
constexpr Route route_of([[maybe_unused]] const ProblemTraits& traits,
                         [[maybe_unused]] const Chip& chip) {
  if constexpr (require_target<Chip>()) {
    const InstructionSet& set = chip.instructions;
    if (traits.sums() == ElementType::int32)
      return {{traits.a.type, ScaleUse::none}, {traits.b.type, ScaleUse::none}};
    if (has_narrow_unit_for(traits.a, set) && has_narrow_unit_for(traits.b, set)) {
      return {native_route(traits.a, set), native_route(traits.b, set)};
    }
    if (passes_for_fp8(traits.a, traits.b, set))
      return {route_to(ElementType::e4m3, traits.a.scaling), native_route(traits.b, set)};
    if (passes_for_fp8(traits.b, traits.a, set))
      return {native_route(traits.a, set), route_to(ElementType::e4m3, traits.b.scaling)};
    return widened_route(traits, chip.flushes_subnormals);
  }
  return {};
}

/// The most K that may be summed before its scales must be applied.
constexpr int promotion_depth(const ProblemTraits& traits, const Route& route) {
  const auto depth_of = [](const OperandTraits& operand, const OperandRoute& its) {
    return its.scales == ScaleUse::promoted ? scale_depth(operand.scaling) : float_block;
  };
  return min(min(depth_of(traits.a, route.a), depth_of(traits.b, route.b)), float_block);
}

}  // namespace wavetile::detail
