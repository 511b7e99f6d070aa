"""Results in float64, each element with the most that a computation in fp32 may differ from it.

The terms are those of docs/accuracy.md.
"""

import itertools
from dataclasses import dataclass

import torch
from torch.nn import functional

import wavetile_torch as wt

ACTIVATIONS = {
    None: lambda z: z,
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": lambda z: functional.gelu(z, approximate="tanh"),
    "silu": functional.silu,
}


@dataclass
class Estimate:
    value: torch.Tensor
    error: torch.Tensor

    def map(self, rearrange):
        return Estimate(rearrange(self.value), rearrange(self.error))

    @property
    def t(self):
        return self.map(lambda tensor: tensor.mT)

    @property
    def most(self):
        return self.value.abs() + self.error

    def __matmul__(self, other):
        return self.times(other)

    def times(self, other, unit=2**-23):
        magnitude = self.most @ other.most
        inherited = magnitude - self.value.abs() @ other.value.abs()
        terms = self.value.shape[-1] + 4  # with the scales
        return Estimate(self.value @ other.value, inherited + terms * unit * magnitude)

    def __add__(self, other):
        error = self.error + other.error + 2**-23 * (self.most + other.most)
        return Estimate(self.value + other.value, error)

    def __mul__(self, other):
        value = self.value * other.value
        return Estimate(value, (1 + 2**-23) * self.most * other.most - value.abs())

    def sum(self, axis):
        error = self.error + self.value.shape[axis] * 2**-23 * self.most
        return Estimate(self.value.sum(axis), error.sum(axis))

    def rounded(self, dtype):
        limits = torch.finfo(dtype)
        return Estimate(self.value, self.error + limits.eps / 2 * (self.most + limits.tiny))

    def check(self, actual):
        """Allows one more rounding, to the type of `actual`."""
        assert actual.shape == self.value.shape
        distance = (actual.detach().cpu().double() - self.value).abs()
        bound = self.rounded(actual.dtype).error
        assert (distance <= bound).all(), f"{(distance / bound).max():.3g} times the bound"


def exact(tensor):
    value = tensor.detach().cpu().double()
    return Estimate(value, torch.zeros_like(value))


def applied(function, *inputs):
    """Its variation over the inputs' intervals, and 2^-20 for each factor of its own arithmetic."""
    value = function(*(own.value for own in inputs))
    error, scale = torch.zeros_like(value), 2**-20
    for signs in itertools.product((-1, 1), repeat=len(inputs)):
        corner = (own.value + sign * own.error for own, sign in zip(inputs, signs, strict=True))
        error = torch.maximum(error, (function(*corner) - value).abs())
    for own in inputs:
        scale = scale * (1 + own.most)
    return Estimate(value, error + scale)


def slopes(function, *inputs):
    def by(number):
        return torch.func.grad(lambda *values: function(*values).sum(), number)

    return [applied(by(number), *inputs) for number in range(len(inputs))]


def gate_of(activation):
    if not isinstance(activation, wt.SwiGlu):
        return lambda gate, up: ACTIVATIONS[activation](gate) * up
    alpha, limit, offset = activation

    def swiglu(gate, up):
        gate = gate.clamp(max=limit)
        return gate * torch.sigmoid(alpha * gate) * (up.clamp(-limit, limit) + offset)

    return swiglu


def branches(z, interleaved):
    n = z.value.shape[-1] // 2
    parts = (slice(0, None, 2), slice(1, None, 2)) if interleaved else (slice(n), slice(n, None))
    return [z.map(lambda tensor, part=part: tensor[..., part]) for part in parts]


def joined(gate, up, interleaved):
    def join(*both):
        return torch.stack(both, -1 if interleaved else -2).flatten(-2)

    return Estimate(join(gate.value, up.value), join(gate.error, up.error))


def through_gate(activation, z, dh, dtype, interleaved=False):
    """The gradient of z, if dh is that of the gate's result. Each factor may be rounded."""
    by = slopes(gate_of(activation), *branches(z.rounded(dtype), interleaved))
    return joined(*((dh * slope).rounded(dtype).rounded(dtype) for slope in by), interleaved)


def weight_of(weight, dtype=torch.bfloat16):
    """A quantised weight may be rounded to the activations' type."""
    if isinstance(weight, wt.Quantized):
        return exact(weight.dequantize(torch.float32)).rounded(torch.float32).rounded(dtype)
    return exact(weight)
