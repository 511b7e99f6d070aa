// The built-in epilogue functors. Each computes in fp32 from the product `acc` and any Ds.
#pragma once

#include <type_traits>
#include <wavetile/config.hpp>
#include <wavetile/numeric/fast_math.hpp>
#include <wavetile/numeric/normal_distribution.hpp>
#include <wavetile/numeric/scaled_product.hpp>

namespace wavetile {

/// What a functor returns to give each of the `outputs` a value of its own.
template <int N>
struct Values {
  float values[N];

  WAVETILE_HOST_DEVICE constexpr float& operator[](int i) { return values[i]; }
  WAVETILE_HOST_DEVICE constexpr float operator[](int i) const { return values[i]; }
};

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

/// g sigmoid(alpha g) (u + offset), for g = min(gate, limit) and u = up within -limit and limit.
struct SwiGlu {
  float alpha = 1.0F;
  float limit = __builtin_huge_valf();
  float offset = 0.0F;

  WAVETILE_HOST_DEVICE float operator()(float gate, float up) const {
    constexpr float log2_of_e = 1.442695041F;
    constexpr float lowest = -0x1.fffffep127F;
    // The floor keeps -infinity from making a NaN.
    const float g = detail::at_least(detail::at_most(gate, limit), lowest);
    const float u = detail::at_least(detail::at_most(up, limit), -limit);
    return g * detail::fast_reciprocal(1.0F + detail::fast_exp2(-log2_of_e * alpha * g)) *
           (u + offset);
  }
};

/// gelu(gate) up, in the erf form.
struct GeGlu {
  WAVETILE_HOST_DEVICE float operator()(float gate, float up) const { return Gelu{}(gate)*up; }
};

/// For two outputs: the activation of acc + d0 + ..., and then that sum.
template <class Op>
struct KeepInput {
  static_assert(std::is_same_v<Op, Relu> || std::is_same_v<Op, Gelu> ||
                    std::is_same_v<Op, FastGelu> || std::is_same_v<Op, Silu>,
                "wavetile: KeepInput takes Relu, Gelu, FastGelu or Silu");

  Op op{};

  template <class... Ds>
  WAVETILE_HOST_DEVICE Values<2> operator()(float acc, Ds... ds) const {
    const float input = (acc + ... + ds);
    return {{op(input), input}};
  }
};

template <class Op>
KeepInput(Op) -> KeepInput<Op>;

/// alpha * acc + beta * d0. As in BLAS, beta = 0 does not read d0, nor alpha = 0 A and B.
/// Unless the GEMM is of doubles, both are rounded to floats.
struct Linear {
  double alpha = 1;
  double beta = 0;

  WAVETILE_HOST_DEVICE constexpr float operator()(float acc) const {
    return static_cast<float>(alpha) * acc;
  }

  WAVETILE_HOST_DEVICE constexpr float operator()(float acc, float d0) const {
    return static_cast<float>(alpha) * acc + static_cast<float>(beta) * d0;
  }
};

namespace detail {

/// Whether a null vector or scalar can mean that there is no such D.
template <class Op>
inline constexpr bool ds_may_be_absent =
    std::is_same_v<Op, MultiDAdd> || std::is_same_v<Op, MultiDMultiply> ||
    std::is_same_v<Op, Relu> || std::is_same_v<Op, Gelu> || std::is_same_v<Op, FastGelu> ||
    std::is_same_v<Op, Linear> || std::is_same_v<Op, Silu>;
template <class Op>
inline constexpr bool ds_may_be_absent<KeepInput<Op>> = true;

template <class Op>
inline constexpr bool is_built_in = ds_may_be_absent<Op> || std::is_same_v<Op, GeluGradient> ||
                                    std::is_same_v<Op, SwiGlu> || std::is_same_v<Op, GeGlu>;

/// Those that would add up to the gate are surely a mistake beside a gated B.
template <class Op>
inline constexpr bool joins_branches = !ds_may_be_absent<Op> || std::is_same_v<Op, MultiDMultiply>;

/// What a built-in functor gets for a null D: the value that changes nothing, not even a -0.
template <class Op>
inline constexpr float absent_value = std::is_same_v<Op, MultiDMultiply> ? 1.0F : -0.0F;

template <class Op>
constexpr bool reads_product([[maybe_unused]] const Op& op) {
  if constexpr (std::is_same_v<Op, Linear>) return op.alpha != 0;
  return true;
}

template <class Op>
constexpr bool reads_ds([[maybe_unused]] const Op& op) {
  if constexpr (std::is_same_v<Op, Linear>) return op.beta != 0;
  return true;
}

}  // namespace detail
}  // namespace wavetile
