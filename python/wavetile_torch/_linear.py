"""linear and gated_linear: from a user's arguments to a projection."""

import torch
from torch import Tensor

from . import _replay
from ._activations import SwiGlu, check_activation, read_gate
from ._formats import BLOCK, FLOATS, read_scheme
from ._library import define_composite
from ._operands import (
    Operand,
    autocast,
    check_activations,
    check_like,
    check_operand,
    check_tensor,
    needs_gradient,
    parts_of,
    result_type,
    scheme_in,
    weight_for,
)
from ._projection import Projection, project
from ._quantized import Quantized


def _plain_projection(x: Operand, weights: list[Operand]) -> Projection:
    check_activations(x)
    x = autocast(x)
    for weight in weights:
        check_operand("weight", weight, x.device)
        if len(weight.shape) != 2:
            raise ValueError(f"weight must be [out, in], but is {list(weight.shape)}")
        check_like("weight", weight, weight.dtype, (weights[0].shape[0], x.shape[-1]))
    weights = [weight_for(x, weight) for weight in weights]
    first = weights[0]
    dtype = result_type("x", x, "weight", first)
    if isinstance(first, Quantized) and first.order is not None:
        if isinstance(x, Quantized):
            raise ValueError("x cannot be quantised beside a weight whose inputs are sorted")
        x = x.index_select(-1, first.order)
    parts = [part for weight in weights for part in parts_of(weight)]
    return Projection(parts_of(x), parts, [], x.shape[-1], dtype, scheme_in(x), scheme_in(first))


def _check_addend(name: str, addend: Tensor, its: Projection, may_be_any_float: bool) -> None:
    shape = (*its.x[0].shape[:-1], its.weights[0].shape[0])
    extents = zip(addend.shape[::-1], shape[::-1], strict=False)
    fits = addend.dim() <= len(shape) and all(own == 1 or own == full for own, full in extents)
    is_typed = may_be_any_float and addend.dtype in FLOATS and its.dtype in FLOATS
    if not (fits and (is_typed or addend.dtype == its.dtype)):
        raise ValueError(
            f"{name} must be {its.dtype} and broadcast to {list(shape)}, but is {addend.dtype} "
            f"{list(addend.shape)}"
        )


def linear_projection(
    x: Operand,
    weight: Operand,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    gelu: bool = False,
    activation: str | None = None,
    epilogue: str | None = None,
    instance: str = "",
) -> Projection:
    if bool(gelu) + (activation is not None) + (epilogue is not None) > 1:
        raise ValueError("only one of gelu, activation and epilogue can be given")
    if activation is not None:
        check_activation(activation, "None")
    if epilogue is not None and not (isinstance(epilogue, str) and epilogue):
        raise ValueError(f"epilogue must be one C++ expression, but is {epilogue!r}")
    if epilogue and bias is None and residual is not None:
        raise ValueError("an epilogue's d0 cannot be None if it has a d1")
    if not isinstance(instance, str):
        raise TypeError(f"instance must be a name, but is {type(instance).__name__}")
    its = _plain_projection(x, [weight])
    if its.dtype == torch.int32 and (gelu or activation or epilogue or bias is not None):
        raise ValueError("x and weight are int8 with no scales, so they take no bias or activation")
    for name, addend in (("bias", bias), ("residual", residual)):
        if addend is not None:
            check_tensor(name, addend, x.device)
            its.addends.append(addend if epilogue else autocast(addend))
            _check_addend(name, its.addends[-1], its, may_be_any_float=bool(epilogue))
    activation = "gelu" if gelu else activation or ""
    return its._replace(
        activation=activation,
        epilogue=epilogue or "",
        instance=instance,
        keeps_inputs=bool(activation) and needs_gradient(its.x + its.weights + its.addends),
    )


def _linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    gelu: bool = False,
    activation: str | None = None,
    epilogue: str | None = None,
    instance: str = "",
) -> Tensor:
    its = linear_projection(x, weight, bias, residual, gelu, activation, epilogue, instance)
    return project(*its)[0]


def linear(
    x: Operand,
    weight: Operand,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    gelu: bool = False,
    *,
    activation: str | None = None,
    epilogue: str | None = None,
    instance: str = "",
) -> Tensor:
    """activation(x weight^T + bias + residual), for x of [..., in] and a weight of [out, in].

    An `epilogue` is C++ code: one expression of acc, d0 (`bias`) and d1 (`residual`), which takes
    the place of the sum and the activation.
    """
    options = (gelu, activation, epilogue, instance)
    return _replay.run(_linear, (x, weight, bias, residual), options)


def check_gated(name: str, weight: Operand, interleaved: bool) -> None:
    """For a weight that holds both branches."""
    rows = weight.shape[-2]
    if rows % 2:
        raise ValueError(f"{name} must have 2n rows for the gate and up, but has {rows}")
    has_blocks = isinstance(weight, Quantized) and read_scheme(weight.scheme)[0].kind == "block"
    if has_blocks and not interleaved and rows % BLOCK:
        raise ValueError(f"{name} has scales on blocks, so its {rows} rows must be whole blocks")


def can_be_paired(gate: Operand, up: Operand) -> bool:
    if isinstance(gate, Tensor) and isinstance(up, Tensor):
        return gate.dtype == up.dtype
    return (
        isinstance(gate, Quantized)
        and isinstance(up, Quantized)
        and gate.scheme == up.scheme
        and gate.order is None
        and up.order is None
        and [(part.dtype, part.dim()) for part in gate.parts]
        == [(part.dtype, part.dim()) for part in up.parts]
    )


def gated_projection(
    x: Operand,
    weight: Operand,
    up_weight: Operand | None,
    bias: Tensor | None,
    up_bias: Tensor | None,
    activation: str | SwiGlu,
    interleaved: bool,
) -> Projection:
    name, swiglu = read_gate(activation)
    its = _plain_projection(x, [weight] if up_weight is None else [weight, up_weight])
    if its.dtype not in FLOATS:
        raise ValueError(f"x is {x.dtype}, but a gate needs float16, bfloat16 or float32")
    if up_weight is None:
        check_gated("weight", weight, interleaved)
        gate = "interleaved" if interleaved else "halves"
    elif interleaved or not can_be_paired(weight, up_weight):
        raise ValueError("a pair as weight must be of one type, and neither interleaved nor sorted")
    else:
        gate = "apart"
        if not its.weight_scheme and its.weights[0].stride() != its.weights[1].stride():
            its = its._replace(weights=[matrix.contiguous() for matrix in its.weights])
    for addend in (bias, up_bias):
        if addend is not None:
            check_tensor("bias", addend, x.device)
            its.addends.append(autocast(addend))
            check_like("bias", its.addends[-1], its.dtype, weight.shape[:1])
    if len(its.addends) not in (0, 1 if up_weight is None else 2):
        raise ValueError("bias must be a pair if weight is one, and else one tensor")
    keeps_inputs = needs_gradient(its.x + its.weights + its.addends)
    return its._replace(gate=gate, activation=name, swiglu=swiglu, keeps_inputs=keeps_inputs)


def _gated_linear(
    x: Operand,
    weight: Operand,
    up_weight: Operand | None,
    bias: Tensor | None,
    up_bias: Tensor | None,
    activation: str | SwiGlu,
    interleaved: bool,
) -> Tensor:
    its = gated_projection(x, weight, up_weight, bias, up_bias, activation, interleaved)
    return project(*its)[0]


def gated_linear(
    x: Operand,
    weight: Operand | tuple[Operand, Operand],
    bias: Tensor | tuple[Tensor, Tensor] | None = None,
    *,
    activation: str | SwiGlu = "silu",
    interleaved: bool = False,
) -> Tensor:
    """activation(gate) up, where the gate and up are the two halves of x weight^T + bias.

    The weight is [2n, in], with the gate's rows first, or at the even rows if `interleaved`. The
    weight and the bias may also be pairs, of the gate's and of up's.
    """
    gate_weight, up_weight = weight if isinstance(weight, tuple) else (weight, None)
    gate_bias, up_bias = bias if isinstance(bias, tuple) else (bias, None)
    operands = (x, gate_weight, up_weight, gate_bias, up_bias)
    return _replay.run(_gated_linear, operands, (activation, interleaved))


def _gated_linear_operator(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    activation: str = "silu",
    interleaved: bool = False,
) -> Tensor:
    return _gated_linear(x, weight, None, bias, None, activation, interleaved)


define_composite("linear", _linear)
define_composite("gated_linear", _gated_linear_operator)
