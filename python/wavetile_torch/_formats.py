"""The formats of quantised matrices: which tensors they have, and their views in C++.

A matrix is [..., rows, columns], and its groups run along the rows. A scheme is a format and a
group, as in "int4/128", and then the order of a prepacked weight. A plain tensor's scheme is "".
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from . import _prepacking
from ._call import Call, in_rows

FLOATS = (torch.float16, torch.bfloat16, torch.float32)
BLOCK = 128


class Format(NamedTuple):
    element: str
    bits: int
    kind: str
    group: int  # The default. 0 is a whole row.
    third_part: str = ""


_FP8 = {"fp8": "e4m3", "bf8": "e5m2", "fp8_fnuz": "e4m3_fnuz", "bf8_fnuz": "e5m2_fnuz"}
FORMATS = {
    "int4": Format("wt::int4", 4, "integer", 128),
    "uint4": Format("wt::uint4", 4, "integer", 128, "zeros"),
    "int8": Format("std::int8_t", 8, "integer", 0),
    "uint8": Format("std::uint8_t", 8, "integer", 128, "zeros"),
    **{name: Format(f"wt::{bits}", 8, "fp8", 0) for name, bits in _FP8.items()},
    **{f"{name}_block": Format(f"wt::{bits}", 8, "block", BLOCK) for name, bits in _FP8.items()},
    "mxfp8": Format("wt::e4m3", 8, "mx", 32),
    "mxbf8": Format("wt::e5m2", 8, "mx", 32),
    "mxfp6": Format("wt::e2m3", 6, "mx", 32),
    "mxbf6": Format("wt::e3m2", 6, "mx", 32),
    "mxfp4": Format("wt::e2m1", 4, "mx", 32),
    "nvfp4": Format("wt::e2m1", 4, "nv", 16, "factor"),
}


def scheme_of(name: str, group: int | None, argument: str = "format") -> str:
    if name not in FORMATS:
        raise ValueError(f"{argument} is {name!r}, but must be one of {', '.join(FORMATS)}")
    own = FORMATS[name]
    if own.kind == "integer":
        groups = [0, *(1 << power for power in range(4, 21))]
        rule = "a power of two from 16, or 0 for a whole row"
    else:
        groups = [0, BLOCK] if own.kind == "fp8" else [own.group]
        rule = " or ".join([str(size) for size in groups])
    for size in groups:
        if size == (own.group if group is None else group):
            return f"{name}/{size}"
    raise ValueError(f"group is {group!r}, but for {name} must be {rule}")


def read_scheme(scheme: str) -> tuple[Format, int]:
    name, group, *_ = scheme.split("/")
    return FORMATS[name], int(group)


def order_in(scheme: str) -> str:
    return "".join(scheme.split("/")[2:])


def in_order(scheme: str, parts: Sequence[Tensor], order: str) -> tuple[str, list[Tensor]]:
    """The same matrix prepacked in that order, or with "" in none."""
    has_zeros = read_scheme(scheme)[0].third_part == "zeros"
    if order_in(scheme) != order:
        for step, undo in ((order_in(scheme), True), (order, False)):
            if step:
                parts = _prepacking.reordered(parts, step, has_zeros=has_zeros, undo=undo)
    return "/".join(filter(None, [*scheme.split("/")[:2], order])), list(parts)


def part_names(scheme: str) -> list[str]:
    third = read_scheme(scheme)[0].third_part
    return ["values", "scales", third] if third else ["values", "scales"]


def has_row_scales(scheme: str) -> bool:
    own, group = read_scheme(scheme)
    return group == 0 and own.bits == 8 and not own.third_part


def ceil_div(count: int, size: int) -> int:
    return (count + size - 1) // size


def row_bytes(columns: int, bits: int) -> int:
    """Packed rows are padded to eight elements."""
    return columns if bits == 8 else ceil_div(columns, 8) * bits


def part_shapes(scheme: str, shape: Sequence[int]) -> list[tuple[int, ...]]:
    own, group = read_scheme(scheme)
    *batch, rows, columns = shape
    groups = ceil_div(columns, group) if group else 1
    shapes = [(*batch, rows, row_bytes(columns, own.bits))]
    if has_row_scales(scheme):
        return [*shapes, (*batch, rows)]
    shapes.append((*batch, ceil_div(rows, BLOCK) if own.kind == "block" else rows, groups))
    if own.third_part:
        shapes.append((*batch, rows, row_bytes(groups, own.bits)) if own.kind != "nv" else ())
    return shapes


def part_types(scheme: str, source: torch.dtype) -> list[torch.dtype]:
    """Narrow elements and scales are held as bytes, which nothing casts by mistake."""
    own, _ = read_scheme(scheme)
    if own.kind in ("mx", "nv"):
        return [torch.uint8, torch.uint8, torch.float32][: len(part_names(scheme))]
    has_groups = own.kind == "integer" and not has_row_scales(scheme)
    scales = source if has_groups else torch.float32
    return [torch.uint8, scales, torch.uint8][: len(part_names(scheme))]


def quantized_view(
    call: Call, scheme: str, parts: Sequence[Tensor], columns: int, *, is_output: bool = False
) -> str:
    own, group = read_scheme(scheme)
    values, scales = parts[:2]

    def packed(tensor: Tensor, count: int) -> str:
        # Only then is a row of FP6 sure to start on a whole element.
        tensor = tensor.contiguous() if own.bits == 6 else tensor
        return call.matrix(tensor, own.element, packing=(own.bits, count), is_output=is_output)

    def scaled(view: str, factors: Tensor) -> str:
        kind = "per_row" if factors.dim() else "scalar"
        return f"wt::scaled({view}, {call.vector(kind, factors, is_output=is_output)})"

    def grid_of_scales(element: str) -> str:
        if order_in(scheme):
            return f"wt::transposed({call.matrix(_prepacking.by_groups(scales, groups), element)})"
        return call.matrix(in_rows(scales), element, is_output=is_output)

    def grid_of_zeros() -> str:
        if order_in(scheme):
            lines = _prepacking.by_groups(parts[2], groups, own.bits)
            return f"wt::transposed({packed(lines, values.shape[-2])})"
        return packed(parts[2], groups)

    elements = packed(values, columns)
    if has_row_scales(scheme):
        return scaled(elements, scales)
    groups = scales.shape[-1]
    grid = grid_of_scales({"mx": "wt::e8m0", "nv": "wt::e4m3"}.get(own.kind, ""))
    if own.kind == "mx":
        return f"wt::mx({elements}, {grid})"
    if own.kind == "nv":
        return scaled(f"wt::group_scaled<{group}>({elements}, {grid})", parts[2])
    if own.kind == "integer":
        zeros = f", {grid_of_zeros()}" if own.third_part else ""
        return f"wt::group_scaled<{group}>({elements}, {grid}{zeros})"
    rows = BLOCK if own.kind == "block" else 1
    return f"wt::block_scaled<{rows}, {BLOCK}>({elements}, {grid})"


def joined_rows(parts: Sequence[Tensor]) -> list[Tensor]:
    """The parts of one matrix that has the rows of all in the batch. Blocks cannot be joined."""
    leading = parts[0].dim() - 2
    if leading < 0:
        return [part[None] for part in parts]
    return [part.flatten(0, leading) if part.dim() else part for part in parts]


def rows_view(call: Call, scheme: str, parts: Sequence[Tensor], columns: int) -> str:
    """Activations, as the A of a product."""
    joined = joined_rows(parts)
    return quantized_view(call, scheme, joined, columns) if scheme else call.matrix(joined[0])


def gated_view(views: Sequence[str]) -> str:
    """Of one view with both branches, or of two."""
    return f"wt::gated({', '.join(views)}{', call.gate()' if len(views) == 1 else ''})"


def weight_view(
    call: Call, scheme: str, branches: Sequence[Sequence[Tensor]], k: int, *, is_gated: bool = False
) -> str:
    """A weight of [..., out, in], or a gate's and up's, as the B of a product."""
    # A pickled model may come with the order of another vendor's GPU.
    order = order_in(scheme) and _prepacking.order_of(call.target)

    def view_of(parts: Sequence[Tensor]) -> str:
        if scheme:
            return f"wt::transposed({quantized_view(call, *in_order(scheme, parts, order), k)})"
        is_by_columns = parts[0].stride(-1) != 1 and parts[0].stride(-2) == 1
        return call.matrix((parts[0] if is_by_columns else in_rows(parts[0])).mT)

    views = [view_of(parts) for parts in branches]
    view = gated_view(views) if is_gated else views[0]
    return f"call.prepacked({view})" if order else view
