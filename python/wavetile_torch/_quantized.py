"""Quantised matrices, and the operators that make and undo them."""

import dataclasses
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ._call import Call, in_rows
from ._formats import (
    FLOATS,
    has_row_scales,
    in_order,
    part_names,
    part_shapes,
    part_types,
    quantized_view,
    read_scheme,
    row_bytes,
    scheme_of,
)
from ._library import define_composite, define_primitive

_STREAM = "{.stream = call.stream()}"


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Quantized:
    """A matrix of [..., rows, columns] in a narrow format, from `quantize` or `from_checkpoint`."""

    scheme: str
    parts: tuple[Tensor, ...]
    columns: int
    #: What `dequantize` gives.
    dtype: torch.dtype
    #: If the columns were sorted, the original place of each.
    order: Tensor | None = None

    @property
    def format(self) -> str:
        return self.scheme.split("/")[0]

    @property
    def group(self) -> int:
        return read_scheme(self.scheme)[1]

    @property
    def shape(self) -> torch.Size:
        return torch.Size((*self.parts[0].shape[:-1], self.columns))

    @property
    def device(self) -> torch.device:
        return self.parts[0].device

    @property
    def nbytes(self) -> int:
        return sum(tensor.nbytes for tensor in self.tensors().values())

    def tensors(self) -> dict[str, Tensor]:
        named = dict(zip(part_names(self.scheme), self.parts, strict=True))
        return named if self.order is None else {**named, "order": self.order}

    def mapped(self, function: Callable[[Tensor], Tensor]) -> "Quantized":
        order = None if self.order is None else function(self.order)
        return dataclasses.replace(self, parts=tuple(map(function, self.parts)), order=order)

    def to(self, device: torch.device | str | int) -> "Quantized":
        return self.mapped(lambda tensor: tensor.to(torch.device(device)))

    def dequantize(self, dtype: torch.dtype | None = None) -> Tensor:
        dtype = dtype or self.dtype
        if dtype not in FLOATS:
            raise ValueError(f"dtype is {dtype}, but must be float16, bfloat16 or float32")
        check_parts("the matrix", self)
        result = dequantize_parts(list(self.parts), self.scheme, self.columns, dtype)
        return result if self.order is None else result.index_select(-1, self.order.argsort())

    def __repr__(self) -> str:
        return f"Quantized({self.format}, group={self.group}, {list(self.shape)}, {self.device})"


def check_parts(argument: str, matrix: Quantized) -> None:
    """Kernels trust these shapes, so a wrong one must not reach them."""
    scheme, values = matrix.scheme, matrix.parts[0]
    own, _ = read_scheme(scheme)
    shapes, types = part_shapes(scheme, matrix.shape), part_types(scheme, torch.float32)
    for name, part, shape, dtype in zip(
        part_names(scheme), matrix.parts, shapes, types, strict=True
    ):
        fits = part.shape == shape
        if name == "factor" or (name == "scales" and has_row_scales(scheme)):
            fits = part.dim() == 0 or part.shape == values.shape[:-1]
        elif name == "values" and own.bits == 4:
            # Other programs do not pad their rows.
            fits = matrix.columns <= 2 * part.shape[-1] <= 2 * row_bytes(matrix.columns, 4)
        is_typed = part.dtype in FLOATS if dtype in FLOATS else part.dtype == dtype
        if not (fits and is_typed and part.device == values.device):
            raise ValueError(
                f"the {name} of {argument} must be {dtype} {list(shape)} on {values.device}, but "
                f"are {part.dtype} {list(part.shape)} on {part.device}"
            )
    if matrix.order is not None and matrix.order.shape != (matrix.columns,):
        raise ValueError(f"the order of {argument} must have {matrix.columns} entries")


def _one_batch(tensors: Sequence[Tensor]) -> list[Tensor]:
    """With at most one dimension in front of the first tensor's matrices."""
    last = tensors[0].dim() - 3
    return [tensor.flatten(0, last) if last > 0 and tensor.dim() else tensor for tensor in tensors]


def _allocate_parts(source: Tensor, scheme: str) -> list[Tensor]:
    shapes, types = part_shapes(scheme, source.shape), part_types(scheme, source.dtype)
    # The padding of packed rows is never written.
    new = source.new_zeros if read_scheme(scheme)[0].bits < 8 else source.new_empty
    return [new(shape, dtype=its) for shape, its in zip(shapes, types, strict=True)]


def _run_quantize(source: Tensor, scheme: str) -> list[Tensor]:
    call = Call(f"quantize to {scheme}", source.device, "tensor")
    call.include("wavetile/quantize.hpp")
    parts = _allocate_parts(source, scheme)
    rows, *targets = _one_batch([source, *parts])
    view = call.matrix(in_rows(rows))
    target = quantized_view(call, scheme, targets, source.shape[-1], is_output=True)
    call.run("wt::quantize", view, target, _STREAM)
    return parts


def _allocate_matrix(parts: list[Tensor], scheme: str, columns: int, dtype: torch.dtype) -> Tensor:
    return parts[0].new_empty((*parts[0].shape[:-1], columns), dtype=dtype)


def _run_dequantize(parts: list[Tensor], scheme: str, columns: int, dtype: torch.dtype) -> Tensor:
    scheme, parts = in_order(scheme, parts, "")
    call = Call(f"dequantize from {scheme}", parts[0].device, "the quantised matrix")
    call.include("wavetile/quantize.hpp")
    result = _allocate_matrix(parts, scheme, columns, dtype)
    target, *sources = _one_batch([result, *parts])
    view = quantized_view(call, scheme, sources, columns)
    call.run("wt::dequantize", view, call.output(target), _STREAM)
    return result


_quantize_parts = define_primitive("_quantize", _run_quantize, _allocate_parts)
dequantize_parts = define_primitive("_dequantize", _run_dequantize, _allocate_matrix)


def quantize(tensor: Tensor, format: str, group: int | None = None) -> Quantized:
    """Rounds [..., rows, columns] to nearest, with a scale for each `group` of a row."""
    if not isinstance(tensor, Tensor):
        raise TypeError(f"tensor must be a tensor, but is {type(tensor).__name__}")
    if tensor.dtype not in FLOATS or tensor.dim() < 2:
        raise ValueError(
            "tensor must be float16, bfloat16 or float32 [..., rows, columns], but is "
            f"{tensor.dtype} {list(tensor.shape)}"
        )
    scheme = scheme_of(format, group)
    parts = _quantize_parts(tensor.detach(), scheme)
    return Quantized(scheme, tuple(parts), tensor.shape[-1], tensor.dtype)


def _quantize_operator(tensor: Tensor, format: str, group: int | None = None) -> list[Tensor]:
    return list(quantize(tensor, format, group).parts)


define_composite("quantize", _quantize_operator)
