"""The primitive behind `linear` and `gated_linear`, with its gradients."""

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from . import _instances
from ._activations import ACTIVATIONS, PLAIN_SWIGLU, gate_backward, gate_functor, join_branches
from ._call import ELEMENTS, Call, Purpose, Refusal, as_matrix, in_rows
from ._epilogue import functor_for
from ._formats import gated_view, rows_view, weight_view
from ._instances import Choice, Family
from ._library import define_primitive
from ._matmul import product
from ._operands import widened


class Projection(NamedTuple):
    """The operator's arguments. Operands are lists of their parts."""

    x: list[Tensor]
    weights: list[Tensor]
    addends: list[Tensor]
    k: int
    dtype: torch.dtype
    x_scheme: str = ""
    weight_scheme: str = ""
    #: "", "halves", "interleaved", or "apart" for two weights.
    gate: str = ""
    activation: str = ""
    swiglu: list[float] = PLAIN_SWIGLU
    epilogue: str = ""
    instance: str = ""
    #: Whether the activation's inputs follow y among the results.
    keeps_inputs: bool = False

    def result_count(self) -> int:
        return 1 + self.keeps_inputs * (2 if self.gate else 1)

    def branches(self) -> list[list[Tensor]]:
        half = len(self.weights) // 2
        return (
            [self.weights[:half], self.weights[half:]] if self.gate == "apart" else [self.weights]
        )


def allocate(its: Projection) -> list[Tensor]:
    n = its.weights[0].shape[0] // (2 if its.gate in ("halves", "interleaved") else 1)
    shape = (*its.x[0].shape[:-1], n)
    return [its.x[0].new_empty(shape, dtype=its.dtype) for _ in range(its.result_count())]


def _as_three(results: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
    """DTensor's rules need a fixed number of results, so the missing ones are empty."""
    y, first, second = *results, *(results[0].new_empty(0) for _ in range(3 - len(results)))
    return y, first, second


def _trace(*arguments: Any) -> tuple[Tensor, Tensor, Tensor]:
    return _as_three(allocate(Projection(*arguments)))


def _addend_view(call: Call, addend: Tensor, y: Tensor) -> str:
    if addend.shape == y.shape[-1:]:
        return call.vector("per_column", addend)
    if addend.dim() == 0:
        return call.vector("scalar", addend)
    if addend.shape[-1] != y.shape[-1]:
        return call.vector("per_row", addend.expand(*y.shape[:-1], 1).reshape(-1))
    return call.matrix(in_rows(as_matrix(addend.expand(y.shape))))


def _functor(call: Call, its: Projection) -> str:
    if its.epilogue:
        number = "double" if its.dtype == torch.float64 else "float"
        call.include("cmath")
        call.definitions = functor_for(its.epilogue, len(its.addends), number)
        return "Expression{}"
    if its.gate:
        functor = gate_functor(call, its.activation, its.swiglu)
        return f"keep_branches({functor})" if its.keeps_inputs else functor
    functor = f"wt::{ACTIVATIONS[its.activation].functor if its.activation else 'Add'}{{}}"
    return f"wt::KeepInput{{{functor}}}" if its.keeps_inputs else functor


def families_of(its: Projection) -> list[Family]:
    """The instances that could serve the call."""
    if its.gate or its.epilogue or its.keeps_inputs or its.x_scheme != its.weight_scheme:
        return []
    if its.x_scheme:
        is_bare = its.dtype == torch.bfloat16 and not its.addends and not its.activation
        scales = [its.x[1], its.weights[1]]
        return _instances.scaled_families(its.x_scheme, scales) if is_bare else []
    n = its.weights[0].shape[0]
    are_plain = its.x[0].dtype == its.weights[0].dtype == its.dtype
    if not are_plain or any(addend.shape[-1:] != (n,) for addend in its.addends):
        return []
    functor = ACTIVATIONS[its.activation].functor if its.activation else "MultiDAdd"
    return _instances.plain_families(its.dtype, its.addends, functor)


def size_of(its: Projection) -> tuple[int, int, int]:
    return its.x[0].shape[:-1].numel(), its.weights[0].shape[0], its.k


def launch(
    its: Projection,
    results: list[Tensor],
    choice: Choice | None = None,
    purpose: Purpose = Purpose.RUN,
) -> float:
    call = Call("gated_linear" if its.gate else "linear", its.x[0].device)
    call.is_interleaved, call.purpose = its.gate == "interleaved", purpose
    if choice and not its.x_scheme:
        its = its._replace(x=[in_rows(its.x[0])], weights=[in_rows(its.weights[0])])
    a = rows_view(call, its.x_scheme, its.x, its.k)
    b = weight_view(call, its.weight_scheme, its.branches(), its.k, is_gated=bool(its.gate))
    e = call.outputs([as_matrix(result) for result in results])
    if its.gate:
        biases = [call.vector("per_column", bias) for bias in its.addends]
        ds = [gated_view(biases)] if biases else []
    else:
        ds = [_addend_view(call, addend, results[0]) for addend in its.addends]
    if choice and len(ds) < len(choice.family.layouts) - 3:
        ds.insert(0, f"wt::per_column<const {ELEMENTS[its.dtype]}>(nullptr)")
    arguments = f"{a}, {b}, {e}, wt::fuse({', '.join([_functor(call, its), *ds])})"
    if choice is None:
        return call.run("call.run_gemm", arguments)
    call.include("wavetile/instance.hpp")
    call.split_k = choice.split_k
    call.definitions = f'const wt::Instance chosen = wt::instance<"{choice.name}">();'
    return call.run("call.run_instance", "chosen", f"wt::GemmCall({arguments})")


def launch_best(its: Projection, results: list[Tensor], purpose: Purpose) -> Choice | None:
    """Uses the named instance, or the table's first that suits. None leaves it to the library."""
    device = its.x[0].device
    if its.instance:
        choice = _instances.named(its.instance, families_of(its), device)
        launch(its, results, choice, purpose)
        return choice
    if _instances.loaded_table() and its.weights[0].stride(-1) == 1:
        for choice in _instances.from_table(families_of(its), size_of(its), device):
            if choice == Choice(choice.family.name("default"), choice.family):
                break
            with contextlib.suppress(Refusal):
                launch(its, results, choice, purpose)
                return choice
    return None


def _run(
    x: list[Tensor],
    weights: list[Tensor],
    addends: list[Tensor],
    k: int,
    dtype: torch.dtype,
    x_scheme: str,
    weight_scheme: str,
    gate: str,
    activation: str,
    swiglu: list[float],
    epilogue: str,
    instance: str,
    keeps_inputs: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    its = Projection(**locals())
    results = allocate(its)
    if keeps_inputs and (instance or dtype == torch.float64):
        # These kernels have one output.
        launch(its._replace(activation="", keeps_inputs=False), results[1:])
        its = its._replace(keeps_inputs=False)
    written = results if its.keeps_inputs else results[:1]
    if not launch_best(its, written, Purpose.RUN):
        launch(its, written)
    return _as_three(results)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    its = Projection(*inputs)
    ctx.set_materialize_grads(False)
    # Frozen weights, as under LoRA, need no x.
    x = its.x if any(weight.requires_grad for weight in its.weights) else []
    ctx.save_for_backward(*x, *its.weights, *output[1 : its.result_count()])
    ctx.counts = len(x), len(x) + len(its.weights)
    ctx.addend_shapes = [addend.shape for addend in its.addends]
    ctx.options = inputs[3:]


def _input_gradients(
    its: Projection, gradients: list[Tensor | None], kept: Sequence[Tensor]
) -> list[Tensor]:
    """Those of what went into the activation, one for each weight."""
    dy, *of_kept = gradients
    if dy is None:
        dzs = [
            torch.zeros_like(z) if dz is None else dz for z, dz in zip(kept, of_kept, strict=True)
        ]
    elif its.gate:
        dzs = gate_backward(dy, kept[0], kept[1], its.activation, its.swiglu)
    else:
        dzs = [ACTIVATIONS[its.activation].backward(dy, kept[0]) if its.activation else dy]
    # A second derivative comes both ways.
    for i, more in enumerate(of_kept):
        if dy is not None and more is not None:
            dzs[i] = dzs[i] + more
    if its.gate in ("halves", "interleaved"):
        return [join_branches(dzs[0], dzs[1], its.gate == "interleaved")]
    return [in_rows(dz) for dz in dzs]


def weight_gradient(dz: Tensor, x: Tensor, weight: Tensor) -> Tensor:
    """In the weight's own layout, which spares the optimiser a copy."""
    dz, x = as_matrix(dz), as_matrix(x)
    if weight.stride(-1) == 1:
        return product(dz.mT, x, dz.dtype)
    return product(x.mT, dz, dz.dtype).mT


def x_gradient(dzs: Sequence[Tensor], weights: Sequence[Tensor]) -> Tensor:
    total: list[Tensor] = []
    for dz, weight in zip(dzs, weights, strict=True):
        total = [project(*Projection([dz], [weight.mT], total, dz.shape[-1], dz.dtype))[0]]
    return total[0]


def _backward(ctx: Any, *all_gradients: Tensor | None) -> tuple[Any, ...]:
    saved, (x_end, weights_end) = list(ctx.saved_tensors), ctx.counts
    its = Projection(saved[:x_end], saved[x_end:weights_end], [], *ctx.options)
    if its.epilogue:
        raise RuntimeError("linear has no gradient with an epilogue")
    x_needs, weights_need, addends_need = ctx.needs_input_grad[:3]
    of_x: list[Tensor | None] = [None] * len(x_needs)
    of_weights: list[Tensor | None] = [None] * len(weights_need)
    of_addends: list[Tensor | None] = [None] * len(addends_need)
    gradients = list(all_gradients[: its.result_count()])
    if all(gradient is None for gradient in gradients):
        return of_x, of_weights, of_addends, *[None] * len(ctx.options)
    dzs = _input_gradients(its, gradients, saved[weights_end:])
    if x_needs[0]:
        weights = [widened(parts, its.weight_scheme, its.k, its.dtype) for parts in its.branches()]
        of_x[0] = x_gradient(dzs, weights)
    if any(weights_need) and not its.weight_scheme:
        x = widened(its.x, its.x_scheme, its.k, its.dtype)
        for i, dz in enumerate(dzs):
            of_weights[i] = weight_gradient(dz, x, its.weights[i]) if weights_need[i] else None
    for i, shape in enumerate(ctx.addend_shapes):
        of_addends[i] = dzs[i % len(dzs)].sum_to_size(shape) if addends_need[i] else None
    return of_x, of_weights, of_addends, *[None] * len(ctx.options)


project = define_primitive("_project", _run, _trace, _save, _backward)
