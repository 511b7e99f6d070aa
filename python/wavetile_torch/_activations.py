"""Activations and gates: their names, their functors in C++, and their gradients."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ._call import Call

_aten = torch.ops.aten


class SwiGlu(NamedTuple):
    """g sigmoid(alpha g) (u + offset), for g = min(gate, limit) and u = up within the limit."""

    alpha: float = 1.0
    limit: float = math.inf
    offset: float = 0.0


class Activation(NamedTuple):
    functor: str
    apply: Callable[[Tensor], Tensor]
    #: From the gradient of the result, and the input.
    backward: Callable[[Tensor, Tensor], Tensor]


ACTIVATIONS = {
    "relu": Activation("Relu", functional.relu, lambda dy, z: _aten.threshold_backward(dy, z, 0)),
    "gelu": Activation("Gelu", functional.gelu, _aten.gelu_backward),
    "gelu_tanh": Activation(
        "FastGelu",
        lambda z: functional.gelu(z, approximate="tanh"),
        lambda dy, z: _aten.gelu_backward(dy, z, approximate="tanh"),
    ),
    "silu": Activation("Silu", functional.silu, _aten.silu_backward),
}
PLAIN_SWIGLU = [1.0, math.inf, 0.0]


def check_activation(activation: object, others: str) -> None:
    if not isinstance(activation, str) or activation not in ACTIVATIONS:
        raise ValueError(
            f"activation is {activation!r}, but must be {', '.join(ACTIVATIONS)} or {others}"
        )


def read_gate(activation: str | SwiGlu) -> tuple[str, list[float]]:
    """As operators take it: a name, and the numbers of a SwiGlu."""
    if isinstance(activation, SwiGlu):
        if not activation.limit > 0:
            raise ValueError(f"activation's limit is {activation.limit}, but must be positive")
        return "silu", [float(number) for number in activation]
    check_activation(activation, "a SwiGlu")
    return activation, PLAIN_SWIGLU


def gate_functor(call: Call, activation: str, swiglu: Sequence[float]) -> str:
    call.include("gates.hpp")
    call.swiglu = swiglu
    # Only a SwiGlu of other numbers pays for its clamps.
    if list(swiglu) != PLAIN_SWIGLU:
        return "call.swiglu()"
    return f"Glu<wt::{ACTIVATIONS[activation].functor}>{{}}"


def gate_backward(
    dy: Tensor, gate: Tensor, up: Tensor, activation: str, swiglu: Sequence[float]
) -> list[Tensor]:
    """The gradients of the gate and of up."""
    if list(swiglu) == PLAIN_SWIGLU:
        own = ACTIVATIONS[activation]
        return [own.backward(dy * up, gate), dy * own.apply(gate)]
    alpha, limit, offset = swiglu
    g, u = gate.float().clamp(max=limit), up.float().clamp(-limit, limit)
    sigmoid = torch.sigmoid(alpha * g)
    by_gate = sigmoid * (1 + alpha * g * (1 - sigmoid)) * (u + offset) * (gate <= limit)
    by_up = g * sigmoid * (up.abs() <= limit)
    return [(dy * slope).to(dy.dtype) for slope in (by_gate, by_up)]


def join_branches(gate: Tensor, up: Tensor, interleaved: bool) -> Tensor:
    return torch.stack([gate, up], -1).flatten(-2) if interleaved else torch.cat([gate, up], -1)
