// On some routes a value can leave fp32's range midway, although the result does not. That always
// shows as an infinity or a NaN. So the K loop checks nothing, and afterwards each thread computes
// such sums again: slowly, in fp64, and from the caller's own elements and scales.
#pragma once

#include <cstdint>
#include <wavetile/numeric/codes.hpp>
#include <wavetile/problem/prepacked.hpp>
#include <wavetile/problem/route.hpp>
#include <wavetile/tile_order/work.hpp>

namespace wavetile::detail {

/// Folded scales may overflow bf16, and weights fp16. What is not yet scaled may overflow, if the
/// other operand has fp32's range. And tf32 cuts a NaN down to an infinity if only its low bits are
/// set.
constexpr bool may_need_recomputing(const ProblemTraits& traits, const Route& route, Math math) {
  const auto has_range = [](const OperandTraits& operand) {
    return operand.scaling != Scaling::none || operand.type == ElementType::bf16;
  };
  return route.has(ScaleUse::folded) || route.has(ScaleUse::dequantized) ||
         (route.has(ScaleUse::promoted) && has_range(traits.a) && has_range(traits.b)) ||
         math == Math::tf32;
}

/// One element of one matrix, times its block scale.
template <class Memory, class Operand>
WAVETILE_DEVICE double value_at(const Operand& operand, Index row, Index k) {
  const Index index = is_prepacked<Operand>
                          ? prepacked_index(row, k, operand.ld, bits_of<typename Operand::Element>)
                      : Operand::major == Major::k ? row * operand.ld + k
                                                   : k * operand.ld + row;
  // NOLINTNEXTLINE(misc-const-correctness): some have a zero
  double element = static_cast<float>(load_element<Memory>(operand.data, index));
  if constexpr (has_zeros(Operand::scaling)) {
    const GroupZeros& zeros = operand.zeros;
    element -= static_cast<float>(load_element<Memory>(
        static_cast<const ScaleOf<zeros_of(Operand::scaling)>*>(zeros.data),
        zeros.first + row * zeros.row_stride + k / scale_depth(Operand::scaling) * zeros.k_stride));
  }
  if constexpr (Operand::scaling == Scaling::none) {
    return element;
  } else {
    const BlockScales& scales = operand.scales;
    const Index place = row / scale_rows(Operand::scaling) * scales.row_stride +
                        k / scale_depth(Operand::scaling) * scales.k_stride;
    const auto* const data = static_cast<const ScaleOf<Operand::scaling>*>(scales.data);
    return element * static_cast<float>(load_element<Memory>(data, place));
  }
}

template <class Memory, class Source>
WAVETILE_DEVICE double value_at(const Gathered<Source>& operand, Index row, Index k) {
  const Index within = k % Gathered<Source>::per_vector;
  const auto* const vector = operand.source.address(operand.row(row), operand.depth(k - within));
  return vector == nullptr ? 0.0F : static_cast<float>(load_element<Memory>(vector, within));
}

template <class Memory, class Matrix>
WAVETILE_DEVICE double value_at(const Indexed<Matrix>& operand, Index row, Index k) {
  const int line = operand.index.template at<Memory>(row);
  return line < 0 ? 0 : value_at<Memory>(static_cast<const Matrix&>(operand), line, k);
}

/// The same for one branch of an operand that may be gated, and a row of results.
template <class Memory, class Operand>
WAVETILE_DEVICE double value_at(const Operand& operand, std::uint32_t batch,
                                [[maybe_unused]] int branch, Index row, Index k) {
  if constexpr (branches_of<Operand> > 1) {
    // By value, since a choice of addresses would put the kernel's parameters in scratch memory.
    const auto gate = operand.gate.from(batch, 0);
    const auto up = operand.up.from(batch, 0);
    row = operand.row_of(branch, row);
    return branch == 0 ? value_at<Memory>(gate, row, k) : value_at<Memory>(up, row, k);
  } else {
    return value_at<Memory>(operand.from(batch, 0), row, k);
  }
}

/// One of the products that a branch of E(row, column) is the sum of.
template <class Memory, class A, class B>
WAVETILE_DEVICE double exact_term(const A& a, const B& b, std::uint32_t batch, int branch,
                                  Index row, Index column, Index k) {
  return value_at<Memory>(a, batch, 0, row, k) * value_at<Memory>(b, batch, branch, column, k);
}

WAVETILE_DEVICE bool is_finite(float value) { return magnitude_bits(value) < float_infinity_bits; }

/// Where `sum(i)` is not finite and `exists(i)`, sets it to that of `term(i, k)` over `depth`.
template <int Count, class Sum, class Exists, class Term>
WAVETILE_DEVICE void recompute_non_finite(const Sum& sum, const Exists& exists, const Term& term,
                                          Span depth) {
  constexpr int chains = min(Count, 4);
  Array<float, chains> totals;
  WAVETILE_UNROLL
  for (int i = 0; i < Count; ++i)
    totals[i % chains] = i < chains ? sum(i) : totals[i % chains] + sum(i);
  WAVETILE_UNROLL
  for (int i = 1; i < chains; ++i) totals[0] += totals[i];
  if (is_finite(totals[0])) [[likely]]
    return;

  // Sums past the edges of E may be anything.
  WAVETILE_UNROLL
  for (int i = 0; i < Count; ++i) sum(i) = exists(i) ? sum(i) : 0.0F;

  // A loop cannot index registers, and so selects among them.
  WAVETILE_NO_UNROLL
  for (int done = -1;;) {
    int next = Count;
    WAVETILE_UNROLL
    for (int i = Count - 1; i >= 0; --i) next = i > done && !is_finite(sum(i)) ? i : next;
    if (next == Count) return;
    double exact = 0;
    // Data that are all NaN, as those of a diverged model are, stay fast by leaving early.
    WAVETILE_NO_UNROLL
    for (Index k = depth.begin; k < depth.end && __builtin_isnan(exact) == 0; ++k)
      exact += term(next, k);
    WAVETILE_UNROLL
    for (int i = 0; i < Count; ++i) sum(i) = i == next ? static_cast<float>(exact) : sum(i);
    done = next;
  }
}

}  // namespace wavetile::detail
