"""The launches of a layer of experts: one call for inference, and its steps for training.

A slot is one choice of one token. In training, rows are sorted by expert, and `order` has the
slot of each. A slot's share is its router's weight.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ._activations import gate_functor, join_branches
from ._call import Call, in_rows
from ._formats import rows_view, weight_view
from ._matmul import product
from ._operands import widened
from ._projection import gated_view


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
        return gated_view([weight_view(call, self.up_scheme, self.up, self.k)])

    def down_view(self, call: Call) -> str:
        return weight_view(call, self.down_scheme, self.down, self.n)

    def up_biases(self, call: Call) -> list[str]:
        bias = self.up_bias
        return [] if bias is None else [gated_view([call.vector("per_column", bias)])]

    def down_biases(self, call: Call) -> list[str]:
        return [] if self.down_bias is None else [call.vector("per_column", self.down_bias)]


class Kept(NamedTuple):
    """What training keeps of the forward pass. `hidden` has the shares in it."""

    sizes: Tensor
    order: Tensor
    shares: Tensor
    hidden: Tensor
    gate: Tensor
    up: Tensor


def _fuse(*parts: str) -> str:
    return f"wt::fuse({', '.join(parts)})"


def allocate_result(layer: Layer) -> Tensor:
    return layer.ids.new_empty((layer.ids.shape[0], layer.down[0].shape[1]), dtype=layer.dtype)


def allocate_kept(layer: Layer) -> Kept:
    new, slots = layer.ids.new_empty, layer.ids.numel()
    return Kept(
        new(layer.up[0].shape[0], dtype=torch.int32),
        new(slots, dtype=torch.int32),
        new(slots, dtype=torch.float32),
        *(new((slots, layer.n), dtype=layer.dtype) for _ in range(3)),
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


def _route(layer: Layer, kept: Kept) -> None:
    call = layer.call("the sort of moe")
    ids = call.matrix(in_rows(layer.ids))
    sizes, order = (call.vector("pointer", tensor, is_output=True) for tensor in kept[:2])
    call.run("wt::route", ids, "call.length(1)", sizes, order, "{.stream = call.stream()}")
    torch.index_select(layer.shares.flatten(), 0, kept.order.clamp(min=0), out=kept.shares)


def _by_rows(call: Call, kept: Kept, *arguments: str) -> None:
    call.run("call.run_groups", f"wt::row_groups({call.array(kept.sizes)})", *arguments)


def _sum_by_token(layer: Layer, kept: Kept, call: Call, columns: int, *arguments: str) -> Tensor:
    """Runs A, B and a fusion for each expert, and adds the rows of each token's slots."""
    # Slots of other ranks stay zero.
    rows = kept.hidden.new_zeros(layer.ids.numel(), columns)
    a, b, fusion = arguments
    _by_rows(
        call, kept, a, b, f"wt::scattered({call.output(rows)}, {call.array(kept.order)})", fusion
    )
    sums = rows.view(*layer.ids.shape, columns).sum(1, dtype=layer.dtype)
    # After a wrong id no slot is written, which must not pass for zeros.
    return sums.masked_fill_(kept.sizes[0] < 0, math.nan)


def train(layer: Layer) -> list[Tensor]:
    kept = allocate_kept(layer)
    _route(layer, kept)

    call = layer.call("the first product of moe")
    x = f"wt::gathered({call.matrix(in_rows(layer.x[0]))}, {call.array(kept.order)}, call.top_k())"
    outputs = f"wt::outputs({', '.join(call.output(tensor) for tensor in kept[3:])})"
    ds = [*layer.up_biases(call), call.vector("per_row", kept.shares)]
    _by_rows(
        call,
        kept,
        x,
        layer.up_view(call),
        outputs,
        _fuse(f"keep_branches({layer.gate(call)})", *ds),
    )

    call = layer.call("the second product of moe")
    call.include("gates.hpp")
    fusion = _fuse("wt::Add{}")
    if biases := layer.down_biases(call):
        fusion = _fuse("AddSharedBias{}", *biases, call.vector("per_row", kept.shares))
    columns = layer.down[0].shape[1]
    y = _sum_by_token(
        layer, kept, call, columns, call.matrix(kept.hidden), layer.down_view(call), fusion
    )
    return [y if layer.add is None else y.add_(layer.add), *kept]


def _by_expert(layer: Layer, kept: Kept, left: Tensor, right: Tensor) -> Tensor:
    """left^T right, over the rows of each expert."""
    call = layer.call("the gradient of experts' weights")
    result = left.new_empty(len(kept.sizes), left.shape[1], right.shape[1])
    groups = f"wt::depth_groups({call.array(kept.sizes)})"
    a, b = f"wt::transposed({call.matrix(left)})", call.matrix(right)
    call.run("call.run_groups", groups, a, b, call.output(result), _fuse("wt::Add{}"))
    return result


def _through_down(layer: Layer, kept: Kept, sorted_dy: Tensor) -> tuple[Tensor, Tensor]:
    """The gradients of the first product and of the shares, for the sorted rows."""
    call = layer.call("the gradient of moe's gate")
    dz, of_shares = sorted_dy.new_empty(len(sorted_dy), 2 * layer.n), torch.empty_like(kept.shares)
    halves = dz[:, : layer.n], dz[:, layer.n :]
    down = call.matrix(widened(layer.down, layer.down_scheme, layer.n, layer.dtype))
    sums = f"wt::row_sums({call.vector('pointer', of_shares, is_output=True)})"
    outputs = f"wt::outputs({call.output(halves[0])}, {call.output(halves[1])}, {sums})"
    ds = call.matrix(kept.gate), call.matrix(kept.up), call.vector("per_row", kept.shares)
    fusion = _fuse(f"branch_gradients({layer.gate(call)})", *ds)
    _by_rows(call, kept, call.matrix(sorted_dy), down, outputs, fusion)
    return join_branches(*halves, True) if layer.interleaved else dz, of_shares


def _shares_gradient(layer: Layer, kept: Kept, dy: Tensor, by_rows: Tensor) -> Tensor:
    # An order of -1 goes to the spare place at the end.
    by_slots = by_rows.new_zeros(len(by_rows) + 1).index_put_((kept.order,), by_rows)
    result = by_slots[:-1].view(layer.ids.shape)
    if layer.down_bias is not None:
        by_experts = product(dy, layer.down_bias.mT, torch.float32)
        chosen = by_experts.gather(1, layer.ids.long().clamp(0, len(kept.sizes) - 1))
        result = result + torch.where(layer.ids < 0, 0, chosen)
    return result


def gradients(layer: Layer, kept: Kept, dy: Tensor, are_needed: Sequence[bool]) -> list[Tensor]:
    """Those that are needed among x, the shares, up, down and their two biases."""
    tokens = kept.order.clamp(min=0) // max(layer.ids.shape[1], 1)
    sorted_dy = dy.index_select(0, tokens)
    dz, of_shares = _through_down(layer, kept, sorted_dy)

    def of_x() -> Tensor:
        call = layer.call("the gradient of moe's x")
        up = call.matrix(widened(layer.up, layer.up_scheme, layer.k, layer.dtype))
        return _sum_by_token(layer, kept, call, layer.k, call.matrix(dz), up, _fuse("wt::Add{}"))

    makers: tuple[Callable[[], Tensor], ...] = (
        of_x,
        lambda: _shares_gradient(layer, kept, dy, of_shares),
        lambda: _by_expert(layer, kept, dz, layer.x[0].index_select(0, tokens)),
        lambda: _by_expert(layer, kept, sorted_dy, kept.hidden),
        lambda: _by_expert(layer, kept, dz.new_ones(len(dz), 1), dz)[:, 0],
        lambda: _by_expert(layer, kept, kept.shares.to(dz.dtype)[:, None], sorted_dy)[:, 0],
    )
    return [make() for make, is_needed in zip(makers, are_needed, strict=True) if is_needed]
