"""The launches of a layer of experts: one call for inference, and its steps for training.

A slot is one choice of one token, and its share is the router's weight for it. In training each
slot has a row, and those are sorted by expert.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ._activations import gate_functor, join_branches
from ._call import Call, in_rows
from ._formats import ceil_div, gated_view, rows_view, weight_view
from ._operands import widened


class Layer(NamedTuple):
    """The operator's arguments. Operands are lists of their parts."""

    x: list[Tensor]
    shares: Tensor
    up: list[Tensor]
    down: list[Tensor]
    up_bias: Tensor | None
    down_bias: Tensor | None
    add: Tensor | None
    ids: Tensor
    k: int
    dtype: torch.dtype
    x_scheme: str
    up_scheme: str
    down_scheme: str
    interleaved: bool
    activation: str
    swiglu: list[float]
    is_training: bool

    @property
    def n(self) -> int:
        return self.up[0].shape[1] // 2

    def call(self, subject: str) -> Call:
        call = Call(subject, self.ids.device)
        call.include("wavetile/moe.hpp")
        call.top_k, call.is_interleaved = max(self.ids.shape[1], 1), self.interleaved
        return call

    def gate(self, call: Call) -> str:
        return gate_functor(call, self.activation, self.swiglu)

    def up_view(self, call: Call) -> str:
        return weight_view(call, self.up_scheme, [self.up], self.k, is_gated=True)

    def down_view(self, call: Call) -> str:
        return weight_view(call, self.down_scheme, [self.down], self.n)

    def up_biases(self, call: Call) -> list[str]:
        bias = self.up_bias
        return [] if bias is None else [gated_view([call.vector("per_column", bias)])]

    def down_biases(self, call: Call) -> list[str]:
        return [] if self.down_bias is None else [call.vector("per_column", self.down_bias)]


class Kept(NamedTuple):
    """What training keeps of the forward pass: the sort, and then each slot's rows."""

    sizes: Tensor
    places: Tensor
    gate: Tensor
    up: Tensor
    x: Tensor
    hidden: Tensor
    #: The second product, before the shares.
    rows: Tensor


def _fuse(*parts: str) -> str:
    return f"wt::fuse({', '.join(parts)})"


def allocate_result(layer: Layer) -> Tensor:
    return layer.ids.new_empty((layer.ids.shape[0], layer.down[0].shape[1]), dtype=layer.dtype)


def _allocate_padded(layer: Layer, columns: int) -> Tensor:
    """A row for each slot, as `combine` reads them."""
    return layer.ids.new_empty((layer.ids.numel(), ceil_div(columns, 8) * 8), dtype=layer.dtype)


def allocate_kept(layer: Layer) -> Kept:
    new, slots = layer.ids.new_empty, layer.ids.numel()
    return Kept._make(
        [
            *(new(count, dtype=torch.int32) for count in (layer.up[0].shape[0], slots)),
            *(new((slots, n), dtype=layer.dtype) for n in (layer.n, layer.n, layer.k, layer.n)),
            _allocate_padded(layer, layer.down[0].shape[1]),
        ]
    )


def infer(layer: Layer) -> Tensor:
    call, result = layer.call("moe"), allocate_result(layer)
    x = rows_view(call, layer.x_scheme, layer.x, layer.k)
    ids, shares = call.matrix(in_rows(layer.ids)), call.matrix(in_rows(layer.shares))
    up, down, y = layer.up_view(call), layer.down_view(call), call.output(result)
    if layer.add is not None:
        y = f"wt::plus({y}, {call.matrix(in_rows(layer.add))})"
    first = _fuse(layer.gate(call), *layer.up_biases(call))
    second = _fuse("wt::Add{}", *layer.down_biases(call))
    call.run("call.run_moe", x, ids, shares, up, down, y, first, second)
    return result


def _slots_call(layer: Layer, subject: str) -> Call:
    call = layer.call(subject)
    call.include("slots.hpp")
    return call


def _sort(layer: Layer, kept: Kept) -> None:
    call = _slots_call(layer, "the sort of moe")
    ids = call.matrix(in_rows(layer.ids))
    sizes, places = (call.vector("pointer", tensor, is_output=True) for tensor in kept[:2])
    call.run("sort_slots", ids, sizes, "call.length(1)", places, "call.stream()")


def _spread(layer: Layer, kept: Kept, tokens: Tensor, rows: Tensor, *others: Tensor) -> None:
    """`others` are the shares, the partners and their dots, as in slots.hpp, or none of them."""
    call, no_floats = _slots_call(layer, "the rows of moe's slots"), layer.shares[:0]
    shares, partners, dots = others or (no_floats, rows[:0], no_floats)
    inputs = [call.matrix(in_rows(tensor)) for tensor in (tokens, shares, partners)]
    sort = [call.vector("pointer", tensor) for tensor in (kept.places, kept.sizes)]
    outputs = [call.output(in_rows(tensor)) for tensor in (rows, dots)]
    call.run("spread", *inputs, *sort, "call.top_k()", *outputs, "call.stream()")


def _combine(layer: Layer, kept: Kept, rows: Tensor, shares: Tensor, y: Tensor) -> Tensor:
    call = _slots_call(layer, "the sum of moe's slots")
    sort = [call.vector("pointer", tensor) for tensor in (kept.places, kept.sizes)]
    inputs = [call.matrix(in_rows(t)) for t in (shares, y[:0] if layer.add is None else layer.add)]
    call.run("combine", call.matrix(rows), *sort, *inputs, call.output(y), "call.stream()")
    return y


def _by_rows(
    call: Call, kept: Kept, a: Tensor, b: str, results: Sequence[Tensor], *fused: str
) -> None:
    groups, e = f"wt::row_groups({call.array(kept.sizes)})", call.outputs(results)
    call.run("call.run_groups", groups, call.matrix(a), b, e, _fuse(*fused))


def train(layer: Layer) -> list[Tensor]:
    kept, y = allocate_kept(layer), allocate_result(layer)
    _sort(layer, kept)
    _spread(layer, kept, layer.x[0], kept.x)

    call = layer.call("the first product of moe")
    fused = f"keep_branches({layer.gate(call)})", *layer.up_biases(call)
    _by_rows(call, kept, kept.x, layer.up_view(call), [kept.hidden, kept.gate, kept.up], *fused)

    call = layer.call("the second product of moe")
    rows, biases = kept.rows[:, : y.shape[1]], layer.down_biases(call)
    _by_rows(call, kept, kept.hidden, layer.down_view(call), [rows], "wt::Add{}", *biases)
    return [_combine(layer, kept, kept.rows, layer.shares, y), *kept]


def _by_expert(layer: Layer, kept: Kept, left: Tensor, right: Tensor) -> Tensor:
    """left^T right, over the rows of each expert."""
    call = layer.call("the gradient of experts' weights")
    result = left.new_empty(len(kept.sizes), left.shape[1], right.shape[1])
    groups = f"wt::depth_groups({call.array(kept.sizes)})"
    a, b = f"wt::transposed({call.matrix(left)})", call.matrix(right)
    call.run("call.run_groups", groups, a, b, call.output(result), _fuse("wt::Add{}"))
    return result


def _through_down(layer: Layer, kept: Kept, of_rows: Tensor) -> Tensor:
    """The gradient of the first product."""
    call = layer.call("the gradient of moe's gate")
    dz = of_rows.new_empty(len(of_rows), 2 * layer.n)
    halves = dz[:, : layer.n], dz[:, layer.n :]
    down = call.matrix(widened(layer.down, layer.down_scheme, layer.n, layer.dtype))
    ds = call.matrix(kept.gate), call.matrix(kept.up)
    _by_rows(call, kept, of_rows, down, halves, f"branch_gradients({layer.gate(call)})", *ds)
    return join_branches(*halves, True) if layer.interleaved else dz


def _through_up(layer: Layer, kept: Kept, dz: Tensor) -> Tensor:
    """The gradient of x."""
    call, rows = layer.call("the gradient of moe's x"), _allocate_padded(layer, layer.k)
    up = call.matrix(widened(layer.up, layer.up_scheme, layer.k, layer.dtype))
    _by_rows(call, kept, dz, up, [rows[:, : layer.k]], "wt::Add{}")
    dx = dz.new_empty(len(layer.ids), layer.k)
    return _combine(layer, kept, rows, torch.ones_like(layer.shares), dx)


def gradients(layer: Layer, kept: Kept, dy: Tensor, are_needed: Sequence[bool]) -> list[Tensor]:
    """Those that are needed among x, the shares, up, down and their two biases."""
    of_rows = dy.new_empty(layer.ids.numel(), dy.shape[1])
    of_shares = layer.shares.new_empty(layer.shares.shape)
    _spread(layer, kept, dy, of_rows, layer.shares, kept.rows[:, : dy.shape[1]], of_shares)
    dz = _through_down(layer, kept, of_rows)
    makers: tuple[Callable[[], Tensor], ...] = (
        lambda: _through_up(layer, kept, dz),
        lambda: of_shares,
        lambda: _by_expert(layer, kept, dz, kept.x),
        lambda: _by_expert(layer, kept, of_rows, kept.hidden),
        lambda: _by_expert(layer, kept, dz.new_ones(len(dz), 1), dz)[:, 0],
        lambda: _by_expert(layer, kept, dz.new_ones(len(dz), 1), of_rows)[:, 0],
    )
    return [make() for make, is_needed in zip(makers, are_needed, strict=True) if is_needed]
