// The built-in epilogue functors. Each computes in fp32 from the product `acc` and any Ds.
#pragma once

#include <type_traits>
#include <wavetile/config.hpp>
#include <wavetile/numeric/fast_math.hpp>
#include <wavetile/numeric/normal_distribution.hpp>
#include <wavetile/numeric/scaled_product.hpp>

namespace wavetile {

/// acc + d0 + d1 + ...
struct MultiDAdd {
  template <class... Ds>
  WAVETILE_HOST_DEVICE constexpr float operator()(float acc, Ds... ds) const {
    return (acc + ... + ds);
  }
};

using Add = MultiDAdd;

/// acc * d0 * d1 * ...
struct MultiDMultiply {
  template <class... Ds>
  WAVETILE_HOST_DEVICE constexpr float operator()(float acc, Ds... ds) const {
    return detail::scaled_product(acc, static_cast<float>(ds)...);
  }
};

/// relu(acc + d0 + ...). NaN stays NaN.
struct Relu {
  template <class... Ds>
  WAVETILE_HOST_DEVICE float operator()(float acc, Ds... ds) const {
    return detail::positive_part((acc + ... + ds));
  }
};

/// x Phi(x) for x = acc + d0 + ...: the erf form, within 2^-21 |x|.
struct Gelu {
  template <class... Ds>
  WAVETILE_HOST_DEVICE float operator()(float acc, Ds... ds) const {
    const float x = (acc + ... + ds);
    // x Phi(x) = relu(x) - |x| Phi(-|x|), which needs no branch and does not cancel for x < 0.
    const float t = detail::magnitude_up_to(x, detail::end_of_tail);
    return detail::positive_part(x) - t * detail::normal_tail(t);
  }
};

/// acc gelu'(z), within 2^-21 |acc|: the gradient of z, if acc is that of Gelu(z).
struct GeluGradient {
  WAVETILE_HOST_DEVICE float operator()(float acc, float z) const {
    // gelu'(z) = Phi(z) + z phi(z), and gelu'(t) = 1 - gelu'(-t).
    const float t = detail::magnitude_up_to(z, detail::end_of_tail);
    const float left = detail::normal_tail(t) - t * detail::normal_density(t);
    // Only a NaN is on neither side.
    return acc * (z < 0 ? left : z >= 0 ? 1.0F - left : z);
  }
};

/// The tanh form of Gelu, as in hipBLASLt and cuBLASLt, within 2^-21 |x|.
struct FastGelu {
  template <class... Ds>
  WAVETILE_HOST_DEVICE float operator()(float acc, Ds... ds) const {
    // Below -12 the result is zero; the clamp keeps -infinity from making a NaN.
    const float x = detail::at_least((acc + ... + ds), -12.0F);
    // (1 + tanh u) / 2 = 1 / (1 + e^-2u), with u = sqrt(2 / pi) (x + 0.044715 x^3).
    constexpr float linear = -2.302208198F;
    constexpr float cubic = linear * 0.044715F;
    return x * detail::fast_reciprocal(1.0F + detail::fast_exp2(x * (linear + cubic * x * x)));
  }
};

/// x / (1 + e^-x) for x = acc + d0 + ..., within 2^-21 |x|.
struct Silu {
  template <class... Ds>
  WAVETILE_HOST_DEVICE float operator()(float acc, Ds... ds) const {
    // Below -90 the result is zero; the clamp keeps -infinity from making a NaN.
    const float x = detail::at_least((acc + ... + ds), -90.0F);
    constexpr float log2_of_e = 1.442695041F;
    return x * detail::fast_reciprocal(1.0F + detail::fast_exp2(-log2_of_e * x));
  }
};

/// alpha * acc + beta * d0. As in BLAS, beta = 0 does not read d0, nor alpha = 0 A and B.
struct Linear {
  float alpha = 1.0F;
  float beta = 0.0F;

  WAVETILE_HOST_DEVICE constexpr float operator()(float acc) const { return alpha * acc; }

  WAVETILE_HOST_DEVICE constexpr float operator()(float acc, float d0) const {
    return alpha * acc + beta * d0;
  }
};

namespace detail {

template <class Op>
inline constexpr bool is_built_in =
    std::is_same_v<Op, MultiDAdd> || std::is_same_v<Op, MultiDMultiply> ||
    std::is_same_v<Op, Relu> || std::is_same_v<Op, Gelu> || std::is_same_v<Op, FastGelu> ||
    std::is_same_v<Op, Linear> || std::is_same_v<Op, Silu> || std::is_same_v<Op, GeluGradient>;

/// Whether a null vector or scalar can mean that there is no such D.
template <class Op>
inline constexpr bool ds_may_be_absent = is_built_in<Op> && !std::is_same_v<Op, GeluGradient>;

/// What a built-in functor gets for a null D: the value that changes nothing, not even a -0.
template <class Op>
inline constexpr float absent_value = std::is_same_v<Op, MultiDMultiply> ? 1.0F : -0.0F;

template <class Op>
constexpr bool reads_product([[maybe_unused]] const Op& op) {
  if constexpr (std::is_same_v<Op, Linear>) return op.alpha != 0.0F;
  return true;
}

template <class Op>
constexpr bool reads_ds([[maybe_unused]] const Op& op) {
  if constexpr (std::is_same_v<Op, Linear>) return op.beta != 0.0F;
  return true;
}

}  // namespace detail
}  // namespace wavetile
