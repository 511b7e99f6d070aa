// Functors for gated layers and their gradients, beyond the library's own.
#pragma once

#include <wavetile/problem/functors.hpp>

namespace wavetile_torch {

/// activation(gate) up.
template <class Activation>
struct Glu {
  WAVETILE_HOST_DEVICE float operator()(float gate, float up) const {
    return Activation{}(gate)*up;
  }
};

WAVETILE_HOST_DEVICE float sigmoid(float x) {
  constexpr float log2_of_e = 1.442695041F;
  return wavetile::detail::fast_reciprocal(1.0F + wavetile::detail::fast_exp2(-log2_of_e * x));
}

WAVETILE_HOST_DEVICE float slope(wavetile::Relu /*op*/, float x) { return x > 0 ? 1.0F : 0.0F; }

WAVETILE_HOST_DEVICE float slope(wavetile::Gelu /*op*/, float x) {
  return wavetile::GeluGradient{}(1.0F, x);
}

/// It is x sigmoid(x (a + b x^2)).
WAVETILE_HOST_DEVICE float slope(wavetile::FastGelu /*op*/, float x) {
  constexpr float a = 1.595769122F;
  constexpr float b = a * 0.044715F;
  const float s = sigmoid(x * (a + b * x * x));
  return s + x * s * (1.0F - s) * (a + 3.0F * b * x * x);
}

/// The derivatives by the gate and by up.
template <class Activation>
WAVETILE_HOST_DEVICE wavetile::Values<2> slopes(Glu<Activation> /*op*/, float gate, float up) {
  return {{slope(Activation{}, gate) * up, Activation{}(gate)}};
}

WAVETILE_HOST_DEVICE wavetile::Values<2> slopes(Glu<wavetile::Silu> /*op*/, float gate, float up) {
  const float s = sigmoid(gate);
  const float silu = gate * s;
  return {{(s + silu * (1.0F - s)) * up, silu}};
}

WAVETILE_HOST_DEVICE wavetile::Values<2> slopes(wavetile::SwiGlu op, float gate, float up) {
  using wavetile::detail::at_least;
  using wavetile::detail::at_most;
  const float g = at_most(gate, op.limit);
  const float u = at_least(at_most(up, op.limit), -op.limit);
  const float s = sigmoid(op.alpha * g);
  const float by_gate = s * (1.0F + op.alpha * g * (1.0F - s)) * (u + op.offset);
  return {{gate > op.limit ? 0.0F : by_gate, up > op.limit || up < -op.limit ? 0.0F : g * s}};
}

/// The gate's result, and then the two products that the backward pass needs.
template <class Op>
struct KeepBranches {
  Op op;

  WAVETILE_HOST_DEVICE wavetile::Values<3> operator()(float gate, float up) const {
    return {{op(gate, up), gate, up}};
  }
};

template <class Op>
KeepBranches<Op> keep_branches(Op op) {
  return {op};
}

/// From the gradient of op(gate, up), those of the gate and of up.
template <class Op>
struct BranchGradients {
  Op op;

  WAVETILE_HOST_DEVICE wavetile::Values<2> operator()(float acc, float gate, float up) const {
    const wavetile::Values<2> by = slopes(op, gate, up);
    return {{acc * by[0], acc * by[1]}};
  }
};

template <class Op>
BranchGradients<Op> branch_gradients(Op op) {
  return {op};
}

}  // namespace wavetile_torch
