// What one chip has, as far as code that serves every vendor needs to know.
#pragma once

#include <cstdint>
#include <type_traits>
#include <wavetile/problem/operand.hpp>
#include <wavetile/runtime/arch.hpp>

namespace wavetile {
namespace detail {

/// What an instruction multiplies.
enum class Inputs : std::uint8_t {
  fp32,
  tf32,
  fp16,
  bf16,
  fnuz,        ///< Either FNUZ type by either.
  ocp_fp8,     ///< Either OCP type by either.
  ocp_and_mx,  ///< Any two of OCP FP8, FP6 and FP4, with or without MX scales.
  int8,
  fp64,
};

struct InstructionFacts {
  Inputs inputs{};
  /// The elements of K that it takes from each lane. 0 ends a list.
  int lane_k = 0;
  /// The multiply-adds of one CU in a nanosecond, from the data sheet's cycles and clock.
  float rate = 0;
};

struct InstructionSet {
  InstructionFacts all[12];

  /// The most K in a lane, up to `limit`, among those that take these inputs, or else 0.
  [[nodiscard]] constexpr int lane_k(Inputs inputs, int limit = 1 << 30) const {
    int most = 0;
    for (const InstructionFacts& facts : all) {
      if (facts.inputs == inputs && facts.lane_k <= limit) most = max(most, facts.lane_k);
    }
    return most;
  }

  [[nodiscard]] constexpr bool has(Inputs inputs) const { return lane_k(inputs) > 0; }

  [[nodiscard]] constexpr float rate(Inputs inputs) const {
    float best = 0;
    for (const InstructionFacts& facts : all) {
      if (facts.inputs == inputs) best = max(best, facts.rate);
    }
    return best;
  }
};

}  // namespace detail

namespace concepts {

/// One chip. Each back end has a type of its own for them, with what else its kernel asks.
template <class T>
concept Target =
    std::is_same_v<decltype(T::arch), detail::Arch> &&
    std::is_same_v<decltype(T::instructions), detail::InstructionSet> && requires(const T& chip) {
      int{chip.lds_bytes};
      bool{chip.flushes_subnormals};  // In its matrix unit, those of 16-bit floats.
    };

}  // namespace concepts

namespace detail {

template <class T>
constexpr bool require_target() {
  constexpr bool is_target = concepts::Target<T>;
  static_assert(is_target,
                "wavetile: a target needs arch, lds_bytes, instructions and flushes_subnormals");
  return is_target;
}

}  // namespace detail
}  // namespace wavetile
