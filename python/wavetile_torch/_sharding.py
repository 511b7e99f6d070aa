"""How DTensor may shard the operators. A rule lists the results' placements, and the arguments'."""

from typing import Any

import torch
from torch.distributed.tensor import Partial, Placement, Replicate, Shard
from torch.distributed.tensor.experimental import register_sharding

from ._projection import Projection

_Rule = tuple[list[Placement], list[Placement | None]]


def _follower(addend: Any, dimensions: int, axis: int, extent: int) -> Placement:
    """An addend is sharded like the result, unless it is broadcast along that axis."""
    own = axis - (dimensions - addend.ndim)
    return Shard(own) if own >= 0 and addend.shape[own] == extent != 1 else Replicate()


def _matmul_rules(a: Any, b: Any, dtype: torch.dtype) -> list[_Rule]:
    last, is_b_shared = a.ndim - 1, b.ndim == 2
    placements: list[tuple[Placement, Placement, Placement]] = [
        (Replicate(), Replicate(), Replicate()),
        (Shard(last), Replicate(), Shard(b.ndim - 1)),
    ]
    if dtype.itemsize > 1:
        placements.append((Partial(), Shard(last), Shard(b.ndim - 2)))
    for axis in range(last):
        is_whole = is_b_shared or axis == last - 1
        placements.append((Shard(axis), Shard(axis), Replicate() if is_whole else Shard(axis)))
    return [([result], [left, right, None]) for result, left, right in placements]


def _projection_rules(*arguments: Any) -> list[_Rule]:
    its = Projection(*arguments)
    x: Any = its.x[0]

    def rule(result: Placement, of_x: Placement, weight: Placement, ds: list[Placement]) -> _Rule:
        results = [result if i < its.result_count() else Replicate() for i in range(3)]
        return results, [*[of_x] * len(its.x), *[weight] * len(its.weights), *ds]

    def followers(axis: int, extent: int) -> list[Placement]:
        return [_follower(addend, x.ndim, axis, extent) for addend in its.addends]

    whole, last = Replicate(), x.ndim - 1
    rules = [rule(whole, whole, whole, [whole] * len(its.addends))]
    if its.x_scheme or its.weight_scheme:
        return rules
    rules += [rule(Shard(i), Shard(i), whole, followers(i, x.shape[i])) for i in range(last)]
    if its.gate in ("", "apart"):
        rules.append(rule(Shard(last), whole, Shard(0), followers(last, its.weights[0].shape[0])))
    if not (its.gate or its.activation or its.epilogue):
        rules.append(rule(Partial(), Shard(last), Shard(1), [Partial()] * len(its.addends)))
    return rules


register_sharding(torch.ops.wavetile._matmul.default)(_matmul_rules)
register_sharding(torch.ops.wavetile._project.default)(_projection_rules)
