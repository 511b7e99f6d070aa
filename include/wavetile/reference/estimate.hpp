// The fp64 value of each element, and how far a correct fp32 kernel may stray from it.
// Usable in device code too, for problems that are too large to check on the host.
#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <type_traits>
#include <wavetile/numeric/bits.hpp>
#include <wavetile/numeric/element.hpp>
#include <wavetile/problem/functors.hpp>
#include <wavetile/problem/policy.hpp>
#include <wavetile/utility.hpp>

namespace wavetile::reference {

/// Before its final rounding, a correct result lies within `error` of `value`.
struct Estimate {
  double value = 0;
  double error = 0;
};

namespace detail {

/// The relative error of one fp32 operation. Matrix units may truncate, so it is a whole ulp.
inline constexpr double ulp = 0x1p-23;
/// What one operation may lose by flushing to zero.
inline constexpr double underflow = 0x1p-126;
/// The same for a GEMM of doubles.
inline constexpr double double_ulp = 0x1p-52;
inline constexpr double double_underflow = 0x1p-1074;

WAVETILE_HOST_DEVICE Estimate rounded(double value, double error) {
  return {value, error + ulp * (fabs(value) + error) + underflow};
}

WAVETILE_HOST_DEVICE Estimate plus(Estimate x, double y) { return rounded(x.value + y, x.error); }

WAVETILE_HOST_DEVICE Estimate times(Estimate x, double y) {
  return rounded(x.value * y, x.error * fabs(y));
}

WAVETILE_HOST_DEVICE Estimate times(Estimate x, Estimate y) {
  return rounded(x.value * y.value, x.error * (fabs(y.value) + y.error) + fabs(x.value) * y.error);
}

/// A NaN stays one.
WAVETILE_HOST_DEVICE Estimate clamped(Estimate x, double low, double high) {
  if (fabs(x.value) == HUGE_VAL) x.error = 0;
  return {x.value > high ? high : x.value < low ? low : x.value, x.error};
}

template <class... Ds>
WAVETILE_HOST_DEVICE Estimate total(Estimate sum, Ds... ds) {
  ((sum = plus(sum, ds)), ...);
  return sum;
}

WAVETILE_HOST_DEVICE double normal_distribution(double x) {
  constexpr double root_of_half = 0.7071067811865476;
  return erfc(-x * root_of_half) / 2;
}

/// x times a weight between 0 and 1. No activation of this form is steeper than 1.13.
WAVETILE_HOST_DEVICE Estimate gated(Estimate x, double weight) {
  if (weight == 0 && fabs(x.value) == HUGE_VAL) return {};
  return {x.value * weight, 1.13 * x.error + 0x1p-21 * (fabs(x.value) + x.error) + underflow};
}

/// What a kernel stores for a result. Only a double and an exact int32 never pass through a float.
template <class T>
WAVETILE_HOST_DEVICE T nearest(double x) {
  if constexpr (std::is_same_v<T, std::int32_t>) {
    return std::isnan(x) ? 0 : static_cast<T>(rint(fmin(fmax(x, -0x1p31), 0x1p31 - 1)));
  } else {
    return wavetile::detail::narrowed<T>(x);
  }
}

/// The largest power of two that is at most the magnitude of `x`, or zero.
WAVETILE_HOST_DEVICE double leading_bit_of(double x) {
  using wavetile::detail::bit_cast;
  return bit_cast<double>(bit_cast<std::uint64_t>(x) & std::uint64_t{0x7ff} << 52);
}

/// A sum that remembers how far it has been.
class RunningSum {
 public:
  WAVETILE_HOST_DEVICE void add(double term) {
    total_ += term;
    highest_ = wavetile::detail::max(highest_, total_);
    lowest_ = wavetile::detail::min(lowest_, total_);
  }

  [[nodiscard]] WAVETILE_HOST_DEVICE double total() const { return total_; }

  /// The largest magnitude of any sum of consecutive terms.
  [[nodiscard]] WAVETILE_HOST_DEVICE double range() const { return highest_ - lowest_; }

  /// The same, of those that end with the last term.
  [[nodiscard]] WAVETILE_HOST_DEVICE double reach() const {
    return fmax(highest_ - total_, total_ - lowest_);
  }

 private:
  double total_ = 0;
  double highest_ = 0;
  double lowest_ = 0;
};

/// What `count` additions lose if all lose a whole ulp the same way, and their exact results are
/// at most `range`.
WAVETILE_HOST_DEVICE double rounding_drift(double range, Index count) {
  const double ulps = ulp * static_cast<double>(count);
  return ulps * leading_bit_of(range * (1 + ulps));
}

/// A sum of `k` products, whose errors add up to `drift` at most if they are taken in order. In an
/// order that has nothing to do with their values, errors add up as a random walk. The 32 is for
/// any order within a step of K, and for block scales.
WAVETILE_HOST_DEVICE Estimate close_dot_product(double sum, double magnitude, Index k,
                                                double drift) {
  const auto count = static_cast<double>(k);
  return {sum, fmax(drift, sqrt(count) * ulp * magnitude) + 32 * ulp * magnitude +
                   (count + 2) * underflow};
}

}  // namespace detail

/// A sum of `k` products in any order, given their sum and the sum of their magnitudes.
WAVETILE_HOST_DEVICE Estimate dot_product(double sum, double magnitude, Index k) {
  return {sum, static_cast<double>(k) * (detail::ulp * magnitude + detail::underflow)};
}

/// What `math` may lose of a sum of fp32 products, on top of `dot_product`. `factors` sums the
/// magnitudes of all that were multiplied.
WAVETILE_HOST_DEVICE double mode_loss(Math math, double magnitude, double factors) {
  // Each factor is cut off after 11 bits, of which a subnormal one has fewer.
  if (math == Math::tf32) return (0x1p-9 + 0x1p-20) * magnitude + 0x1p-136 * factors;
  // Three of the nine products are left out, and no term has bits below bf16's last.
  return math == Math::split_bf16 ? 8 * detail::ulp * magnitude + 0x1p-133 * factors : 0;
}

/// A product or a result, times a scale.
WAVETILE_HOST_DEVICE Estimate scaled(Estimate x, double scale) {
  return scale == 1 ? x : detail::times(x, scale);
}

/// A product times the scales of A and B, with no overflow or underflow in between.
WAVETILE_HOST_DEVICE Estimate scaled(Estimate x, double first, double second) {
  if (first == 1 || second == 1) return scaled(x, first * second);
  const Estimate once = detail::times(x, first * second);
  return detail::rounded(once.value, once.error);
}

/// What Hopper's FP8 unit may lose on top of `dot_product`. It adds 32 products at a time to its
/// running sum, cutting off each of the 33 terms, and then their total, 13 bits below the largest.
/// The bound of `Math::precise` also serves for the unit of gfx950: see docs/accuracy.md.
class Fp8UnitLoss {
 public:
  static constexpr int group = 32;

  WAVETILE_HOST_DEVICE explicit Fp8UnitLoss(Math math) : is_fast_(math == Math::fast_accumulate) {}

  /// Takes the groups in order of K. In `largest_product`, subnormal factors count as the smallest
  /// normal number, since the unit looks only at exponents.
  WAVETILE_HOST_DEVICE void add_group(double sum, double largest_product) {
    // The running sum starts from zero at some earlier group: at most three back, unless fast.
    double running = is_fast_ ? total_.reach() : 0;
    double recent = 0;
    for (int i = 0; i < 3; ++i) running = fmax(running, fabs(recent += earlier_[i]));
    running += is_fast_ ? error_ : losses_[0] + losses_[1] + losses_[2];
    const double loss = 0x1p-13 * (33 * fmax(running, largest_product) + running + fabs(sum));

    error_ += loss;
    total_.add(sum);
    earlier_ = {sum, earlier_[0], earlier_[1]};
    losses_ = {loss, losses_[0], losses_[1]};
  }

  [[nodiscard]] WAVETILE_HOST_DEVICE double error() const { return error_; }

 private:
  bool is_fast_;
  double error_ = 0;
  detail::RunningSum total_;
  wavetile::detail::Array<double, 3> earlier_{};
  wavetile::detail::Array<double, 3> losses_{};
};

template <class... Ds>
WAVETILE_HOST_DEVICE Estimate estimate(MultiDAdd /*op*/, Estimate acc, Ds... ds) {
  return detail::total(acc, ds...);
}

template <class... Ds>
WAVETILE_HOST_DEVICE Estimate estimate(MultiDMultiply /*op*/, Estimate acc, Ds... ds) {
  ((acc = detail::times(acc, ds)), ...);
  return acc;
}

template <class... Ds>
WAVETILE_HOST_DEVICE Estimate estimate(Relu /*op*/, Estimate acc, Ds... ds) {
  const Estimate x = detail::total(acc, ds...);
  if (x.value < -x.error || x.value == -HUGE_VAL) return {};
  return {x.value < 0 ? 0 : x.value, x.error};
}

template <class... Ds>
WAVETILE_HOST_DEVICE Estimate estimate(Gelu /*op*/, Estimate acc, Ds... ds) {
  const Estimate x = detail::total(acc, ds...);
  return detail::gated(x, detail::normal_distribution(x.value));
}

template <class... Ds>
WAVETILE_HOST_DEVICE Estimate estimate(FastGelu /*op*/, Estimate acc, Ds... ds) {
  const Estimate x = detail::total(acc, ds...);
  constexpr double root_of_two_over_pi = 0.7978845608028654;
  const double u = root_of_two_over_pi * (x.value + 0.044715 * x.value * x.value * x.value);
  return detail::gated(x, (1 + tanh(u)) / 2);
}

template <class... Ds>
WAVETILE_HOST_DEVICE Estimate estimate(Silu /*op*/, Estimate acc, Ds... ds) {
  const Estimate x = detail::total(acc, ds...);
  return detail::gated(x, 1 / (1 + exp(-x.value)));
}

WAVETILE_HOST_DEVICE Estimate estimate(GeluGradient /*op*/, Estimate acc, double z) {
  constexpr double peak = 0.3989422804014327;
  const double density = peak * exp(-z * z / 2);
  const double slope = detail::normal_distribution(z) + (density == 0 ? 0 : z * density);
  const Estimate product = detail::times(acc, slope);
  return {product.value, product.error + 0x1p-21 * (fabs(acc.value) + acc.error)};
}

WAVETILE_HOST_DEVICE Estimate estimate(SwiGlu op, Estimate gate, Estimate up) {
  const Estimate g = detail::clamped(gate, -HUGE_VAL, op.limit);
  return detail::times(detail::gated(g, 1 / (1 + exp(-op.alpha * g.value))),
                       detail::plus(detail::clamped(up, -op.limit, op.limit), op.offset));
}

WAVETILE_HOST_DEVICE Estimate estimate(GeGlu /*op*/, Estimate gate, Estimate up) {
  return detail::times(estimate(Gelu{}, gate), up);
}

/// Those two with a D as their up.
template <class Op>
  requires std::is_same_v<Op, SwiGlu> || std::is_same_v<Op, GeGlu>
WAVETILE_HOST_DEVICE Estimate estimate(Op op, Estimate gate, double up) {
  return estimate(op, gate, Estimate{up});
}

template <class... Ds>
WAVETILE_HOST_DEVICE Estimate estimate(Linear op, Estimate acc, Ds... ds) {
  const Estimate product = op.alpha == 0 ? Estimate{} : detail::times(acc, op.alpha);
  if (op.beta == 0) return product;
  const Estimate addend = detail::times({(0.0 + ... + ds), 0}, op.beta);
  return detail::plus({product.value, product.error + addend.error}, addend.value);
}

/// Any other functor is its own reference, in the precision that it computes in. It is tried at
/// both ends of the product's interval, and allowed 8 ulp of its largest input or result.
template <class Op, class... Ds>
  requires(!wavetile::detail::is_built_in<Op>)
Estimate estimate(const Op& op, Estimate acc, Ds... ds) {
  const auto at = [&](double product) -> double {
    return op(static_cast<float>(product), static_cast<float>(ds)...);
  };
  const double value = at(acc.value);
  const double spread =
      fmax(fabs(at(acc.value - acc.error) - value), fabs(at(acc.value + acc.error) - value));
  double largest = 0;
  for (const double term : {value, acc.value, static_cast<double>(ds)...})
    largest = fmax(largest, fabs(term));
  return {value, spread + 8 * detail::ulp * largest + detail::underflow};
}

/// Whether `actual` is what some value within the estimate rounds to.
template <class T>
WAVETILE_HOST_DEVICE bool accepts(Estimate expected, T actual) {
  const auto round = [](double x) { return static_cast<double>(detail::nearest<T>(x)); };
  const auto result = static_cast<double>(actual);
  if (std::isnan(expected.value) &&
      wavetile::detail::is_integer(wavetile::detail::element_type_of<T>))
    return result == 0;
  if (std::isnan(expected.value)) return std::isnan(result);
  const double error = expected.error < HUGE_VAL ? expected.error : 0;
  return round(expected.value - error) <= result && result <= round(expected.value + error);
}

}  // namespace wavetile::reference
