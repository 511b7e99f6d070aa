"""moe: its checks, and its operators for PyTorch."""

from typing import Any

import torch
from torch import Tensor

from . import _experts, _replay
from ._activations import SwiGlu, read_gate
from ._call import as_matrix
from ._experts import Kept, Layer
from ._formats import FLOATS, joined_rows, read_scheme
from ._library import define_composite, define_primitive
from ._linear import check_gated
from ._operands import (
    HALVES,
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
from ._quantized import Quantized


def _allocate(*arguments: Any) -> list[Tensor]:
    layer = Layer(*arguments)
    kept = _experts.allocate_kept(layer) if layer.is_training else ()
    return [_experts.allocate_result(layer), *kept]


def _run(
    x: list[Tensor],
    shares: Tensor,
    up: list[Tensor],
    down: list[Tensor],
    up_bias: Tensor | None,
    down_bias: Tensor | None,
    add: Tensor | None,
    ids: Tensor,
    k: int,
    dtype: torch.dtype,
    x_scheme: str,
    up_scheme: str,
    down_scheme: str,
    interleaved: bool,
    activation: str,
    swiglu: list[float],
    is_training: bool,
) -> list[Tensor]:
    layer = Layer(**locals())
    return _experts.train(layer) if is_training else [_experts.infer(layer)]


def _allocate_gradients(
    dy: Tensor,
    kept: list[Tensor],
    are_needed: list[bool],
    x: Tensor,
    shares: Tensor,
    up: list[Tensor],
    down: list[Tensor],
    up_bias: Tensor | None,
    down_bias: Tensor | None,
    *_: object,
) -> list[Tensor]:
    inputs = zip((x, shares, up[0], down[0], up_bias, down_bias), are_needed, strict=True)
    return [t.new_empty(t.shape) for t, is_needed in inputs if is_needed and t is not None]


def _run_gradients(
    dy: Tensor,
    kept: list[Tensor],
    are_needed: list[bool],
    x: Tensor,
    shares: Tensor,
    up: list[Tensor],
    down: list[Tensor],
    up_bias: Tensor | None,
    down_bias: Tensor | None,
    ids: Tensor,
    up_scheme: str,
    down_scheme: str,
    interleaved: bool,
    activation: str,
    swiglu: list[float],
) -> list[Tensor]:
    tensors = ([x], shares, up, down, up_bias, down_bias, None, ids)
    options = (up_scheme, down_scheme, interleaved, activation, swiglu)
    layer = Layer(*tensors, x.shape[1], x.dtype, "", *options, True)
    return _experts.gradients(layer, Kept(*kept), dy.contiguous(), are_needed)


_gradients = define_primitive("_moe_gradients", _run_gradients, _allocate_gradients)


def _save(ctx: Any, inputs: tuple[Any, ...], output: list[Tensor]) -> None:
    layer, kept = Layer(*inputs), Kept(*output[1:])
    ctx.set_materialize_grads(False)
    ctx.mark_non_differentiable(*kept)
    # Each serves one gradient, which frozen experts or a frozen router do without.
    for name, tensor in (("x", layer.up[0]), ("hidden", layer.down[0]), ("rows", layer.shares)):
        if not tensor.requires_grad:
            kept = kept._replace(**{name: kept.gate.new_empty(0, 1)})
    single = layer.x[0], layer.shares, layer.up_bias, layer.down_bias, layer.ids
    ctx.save_for_backward(*single, *kept, *layer.up, *layer.down)
    ctx.options = layer[Layer._fields.index("up_scheme") : -1]


def _backward(ctx: Any, gradients: list[Tensor | None]) -> tuple[Any, ...]:
    x, shares, up_bias, down_bias, ids, *rest = ctx.saved_tensors
    needs, dy = ctx.needs_input_grad, gradients[0]
    kept, weights = rest[: len(Kept._fields)], rest[len(Kept._fields) :]
    up, down = weights[: len(needs[2])], weights[len(needs[2]) :]
    are_needed = [needs[0][0], needs[1], needs[2][0], needs[3][0], needs[4], needs[5]]
    found = []
    if dy is not None and any(are_needed):
        tensors = (x, shares, up, down, up_bias, down_bias, ids)
        found = _gradients(dy, kept, are_needed, *tensors, *ctx.options)
    remaining = iter(found)
    of_x, of_shares, of_up, of_down, *of_biases = (
        next(remaining, None) if is_needed else None for is_needed in are_needed
    )
    of_weights = [of_up, *[None] * (len(up) - 1)], [of_down, *[None] * (len(down) - 1)]
    of_add = dy if needs[6] else None
    return [of_x], of_shares, *of_weights, *of_biases, of_add, *[None] * (len(needs) - 7)


_layer = define_primitive("_moe", _run, _allocate, _save, _backward)


def _check_routing(x: Operand, ids: Tensor, weights: Tensor) -> None:
    check_tensor("ids", ids, x.device)
    check_tensor("weights", weights, x.device)
    fits = ids.dim() == len(x.shape) and ids.shape[:-1] == x.shape[:-1]
    if not fits or ids.dtype not in (torch.int32, torch.int64):
        raise ValueError(
            f"ids must be int32 or int64 {[*x.shape[:-1], 'top_k']}, but is {ids.dtype} "
            f"{list(ids.shape)}"
        )
    check_like(
        "weights", weights, weights.dtype if weights.dtype in FLOATS else FLOATS[2], ids.shape
    )


def _check_experts(x: Operand, up: Operand, down: Operand, interleaved: bool) -> None:
    for name, weight, form in (("up", up, "2n, k"), ("down", down, "k, n")):
        check_operand(name, weight, x.device)
        if len(weight.shape) != 3 or weight.shape[0] == 0:
            raise ValueError(f"{name} must be [experts, {form}], but is {list(weight.shape)}")
        if isinstance(weight, Quantized) and weight.order is not None:
            raise ValueError(f"{name} has sorted inputs, which experts cannot have")
    check_gated("up", up, interleaved)
    experts, both, _ = up.shape
    check_like("up", up, up.dtype, (experts, both, x.shape[-1]))
    check_like("down", down, down.dtype, (experts, down.shape[1], both // 2))
    if isinstance(x, Quantized) and read_scheme(x.scheme)[0].bits == 4 and x.format != "mxfp4":
        raise ValueError(f"x cannot be in {x.format} for experts")


def _addend(
    name: str, value: Tensor | None, x: Operand, dtype: torch.dtype, shape: tuple[int, ...]
) -> Tensor | None:
    if value is None:
        return None
    check_tensor(name, value, x.device)
    value = autocast(value)
    check_like(name, value, dtype, shape)
    return value


def _moe(
    x: Operand,
    ids: Tensor,
    weights: Tensor,
    up: Operand,
    down: Operand,
    up_bias: Tensor | None,
    down_bias: Tensor | None,
    add: Tensor | None,
    interleaved: bool,
    activation: str | SwiGlu,
) -> Tensor:
    name, swiglu = read_gate(activation)
    check_activations(x)
    _check_routing(x, ids, weights)
    _check_experts(x, up, down, interleaved)
    x = autocast(x)
    up, down = weight_for(x, up), weight_for(x, down)
    if x.dtype not in FLOATS:
        raise ValueError(f"x is {x.dtype}, but must be float16, bfloat16, float32 or quantised")
    dtype = result_type("x", x, "up", up)
    result_type("x", x, "down", down)
    shape = (*x.shape[:-1], down.shape[1])
    up_bias = _addend("up_bias", up_bias, x, dtype, up.shape[:2])
    down_bias = _addend("down_bias", down_bias, x, dtype, down.shape[:2])
    add = _addend("add", add, x, dtype, shape)
    tensors = [*parts_of(x), weights, *parts_of(up), *parts_of(down), up_bias, down_bias, add]
    is_training = needs_gradient(tensors)
    if is_training and isinstance(x, Quantized):
        x = x.dequantize(dtype)
        up, down = weight_for(x, up), weight_for(x, down)
    layer = Layer(
        joined_rows(parts_of(x)),
        as_matrix(weights).float(),
        parts_of(up),
        parts_of(down),
        up_bias,
        down_bias,
        None if add is None else as_matrix(add),
        as_matrix(ids),
        x.shape[-1],
        dtype,
        scheme_in(x),
        scheme_in(up),
        scheme_in(down),
        interleaved,
        name,
        swiglu,
        is_training,
    )
    y = _layer(*layer)[0]
    return y if len(shape) == 2 else y.view(shape)


def moe(
    x: Operand,
    ids: Tensor,
    weights: Tensor,
    up: Operand,
    down: Operand,
    *,
    up_bias: Tensor | None = None,
    down_bias: Tensor | None = None,
    interleaved: bool = False,
    activation: str | SwiGlu = "silu",
    add: Tensor | None = None,
) -> Tensor:
    """For each token, the sum of its experts' gated MLPs times their `weights`, plus `add`.

    x is [..., k], ids and weights are [..., top_k], up is [experts, 2n, k] as in `gated_linear`,
    and down is [experts, k, n]. An id of -1 is left out, and any other wrong id makes all NaN.
    """
    if isinstance(weights, Tensor) and weights.dtype in HALVES:
        weights = weights.float()  # Here, so that the rest is one launch that can be repeated.
    operands = (x, ids, weights, up, down, up_bias, down_bias, add)
    return _replay.run(_moe, operands, (interleaved, activation))


def _moe_operator(
    x: Tensor,
    ids: Tensor,
    weights: Tensor,
    up: Tensor,
    down: Tensor,
    up_bias: Tensor | None = None,
    down_bias: Tensor | None = None,
    interleaved: bool = False,
    activation: str = "silu",
    add: Tensor | None = None,
) -> Tensor:
    return _moe(x, ids, weights, up, down, up_bias, down_bias, add, interleaved, activation)


define_composite("moe", _moe_operator)
