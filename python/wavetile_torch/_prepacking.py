"""4-bit weights in the order that a device reads fastest, which wavetile/problem/prepacked.hpp has.

Only weights that need no padding are prepacked, so each tensor keeps its shape, and just its memory
is permuted. PyTorch does that, so that it needs no compiler and works on any device.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from ._targets import HOPPER, Target

_BAND = 16
_VECTOR_BYTES = 16


def order_of(target: Target) -> str:
    return HOPPER if target.arch == HOPPER else "gfx9"


def fits(values: Tensor, columns: int) -> bool:
    """Rows must be whole cache lines, and half of them must be whole vectors of 4-bit zeros."""
    rows, width = values.shape[-2:]
    return values.numel() > 0 and 2 * width == columns and columns % 256 == 0 and rows % 64 == 0


def reordered(parts: Sequence[Tensor], order: str, *, has_zeros: bool, undo: bool) -> list[Tensor]:
    def swapped(tensor: Tensor, outer: int, inner: int, unit: int = 1) -> Tensor:
        blocks = tensor.reshape(-1, *((inner, outer) if undo else (outer, inner)), unit)
        return blocks.transpose(1, 2).clone(memory_format=torch.contiguous_format).view_as(tensor)

    values, scales, *rest = parts
    rows, width = values.shape[-2:]
    blocks = (4, 4) if order == HOPPER else (_BAND, width // _VECTOR_BYTES, _VECTOR_BYTES)
    if has_zeros:
        nibbles = torch.stack([rest[0] & 15, rest[0] >> 4], -1)
        nibbles = swapped(nibbles, rows, 2 * rest[0].shape[-1])
        rest = [nibbles[..., 0] | nibbles[..., 1] << 4]
    return [swapped(values, *blocks), swapped(scales, rows, scales.shape[-1]), *rest]


def by_groups(grid: Tensor, groups: int, bits: int = 8) -> Tensor:
    """Prepacked scales or zeros, as they lie: a line for each group."""
    *batch, rows, _ = grid.shape
    return grid.view(*batch, -1, rows * bits // 8)[..., :groups, :]
