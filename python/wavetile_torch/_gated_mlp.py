"""A gated layer and the one after it. The gate's gradient is fused into the backward product."""

from typing import Any

from torch import Tensor

from ._activations import SwiGlu, gate_functor
from ._call import Call, as_matrix, in_rows
from ._library import define_primitive
from ._linear import gated_projection, linear_projection
from ._operands import Operand, widened
from ._projection import Projection, project, weight_gradient


def _allocate_branches(dy: Tensor, weight: Tensor, gate: Tensor, *_: object) -> list[Tensor]:
    return [gate.new_empty(gate.shape), gate.new_empty(gate.shape)]


def _run_branches(
    dy: Tensor, weight: Tensor, gate: Tensor, up: Tensor, activation: str, swiglu: list[float]
) -> list[Tensor]:
    call = Call("the gradient of a gate", dy.device)
    results = _allocate_branches(dy, weight, gate)
    a, b = call.matrix(as_matrix(dy)), call.matrix(weight)
    e = call.outputs([as_matrix(result) for result in results])
    ds = ", ".join(call.matrix(in_rows(as_matrix(branch))) for branch in (gate, up))
    fusion = f"wt::fuse(branch_gradients({gate_functor(call, activation, swiglu)}), {ds})"
    call.run("call.run_gemm", a, b, e, fusion)
    return results


_branch_gradients = define_primitive("_branch_gradients", _run_branches, _allocate_branches)


def _allocate(hidden: Tensor, gate: Tensor, up: Tensor, weight: list[Tensor], *_: object) -> Tensor:
    return hidden.new_empty((*hidden.shape[:-1], weight[0].shape[0]))


def _run(
    hidden: Tensor,
    gate: Tensor,
    up: Tensor,
    weight: list[Tensor],
    addends: list[Tensor],
    scheme: str,
    activation: str,
    swiglu: list[float],
) -> Tensor:
    """The second product. Its gradient goes past `hidden`, to the branches that made that."""
    return project(*Projection([hidden], weight, addends, gate.shape[-1], gate.dtype, "", scheme))[
        0
    ]


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    hidden, gate, up, weight, addends, *ctx.options = inputs
    ctx.save_for_backward(hidden if weight[0].requires_grad else None, gate, up, *weight)
    ctx.addend_shapes = [addend.shape for addend in addends]


def _backward(ctx: Any, dy: Tensor) -> tuple[Any, ...]:
    hidden, gate, up, *parts = ctx.saved_tensors
    scheme, activation, swiglu = ctx.options
    dy = in_rows(dy)
    weight = widened(parts, scheme, gate.shape[-1], dy.dtype)
    of_branches = _branch_gradients(dy, weight, gate, up, activation, swiglu)
    of_weight: list[Tensor | None] = [None] * len(parts)
    if hidden is not None and not scheme:
        of_weight[0] = weight_gradient(dy, hidden, weight)
    of_addends = [dy.sum_to_size(shape) for shape in ctx.addend_shapes]
    return None, *of_branches, of_weight, of_addends, None, None, None


_down = define_primitive("_down", _run, _allocate, _save, _backward)


def train_gated_mlp(
    x: Tensor,
    firsts: list[tuple[Operand, Tensor | None]],
    second: tuple[Operand, Tensor | None],
    activation: str | SwiGlu,
) -> Tensor:
    """Each layer is a weight and a bias. The gate's and up's are one layer or two."""
    (weight, bias), (up_weight, up_bias) = firsts[0], (*firsts, (None, None))[1]
    first = gated_projection(x, weight, up_weight, bias, up_bias, activation, False)
    hidden, gate, up = project(*first)
    its = linear_projection(hidden, *second)
    # Sorted inputs have another order than the branches.
    if not first.keeps_inputs or getattr(second[0], "order", None) is not None:
        return project(*its)[0]
    options = (its.weight_scheme, first.activation, first.swiglu)
    return _down(hidden.detach(), gate, up, its.weights, its.addends, *options)
