"""Linear layers on PyTorch's own FP8 and FP4 tensors, whose scales are separate arguments."""

from collections.abc import Callable

import torch
from torch import Tensor

from . import _replay
from ._formats import ceil_div
from ._library import define_composite
from ._linear import linear_projection
from ._operands import check_like, check_tensor
from ._projection import Projection, project
from ._quantized import Quantized

FP8_FORMATS = {
    torch.float8_e4m3fn: "fp8",
    torch.float8_e5m2: "bf8",
    torch.float8_e4m3fnuz: "fp8_fnuz",
    torch.float8_e5m2fnuz: "bf8_fnuz",
}
_MX_FORMATS = {
    torch.float8_e4m3fn: "mxfp8",
    torch.float8_e5m2: "mxbf8",
    torch.float4_e2m1fn_x2: "mxfp4",
}


def _format_of(name: str, values: Tensor, scales: Tensor, formats: dict[torch.dtype, str]) -> str:
    check_tensor(name, values)
    check_tensor(f"{name}_scales", scales, values.device)
    if values.dtype not in formats or values.dim() == 0:
        raise ValueError(
            f"{name} must be rows of {' or '.join([str(dtype) for dtype in formats])}, but is "
            f"{values.dtype} {list(values.shape)}"
        )
    return formats[values.dtype]


def _with_parts(scheme: str, values: Tensor, scales: Tensor, columns: int) -> Quantized:
    return Quantized(scheme, (values.view(torch.uint8), scales), columns, torch.bfloat16)


def _fp8_operand(name: str, values: Tensor, scales: Tensor, is_single: bool) -> Quantized:
    rows = values.shape[:-1]
    if scales.dtype != torch.float32 or scales.numel() not in (1, rows.numel()):
        raise ValueError(
            f"{name}_scales must be 1 or {rows.numel()} of torch.float32, but is {scales.dtype} "
            f"{list(scales.shape)}"
        )
    shape = () if is_single else rows
    scales = scales.reshape(()).expand(shape) if scales.numel() == 1 else scales.reshape(shape)
    return _with_parts(f"{FP8_FORMATS[values.dtype]}/0", values, scales, values.shape[-1])


def fp8_projection(
    x: Tensor, weight: Tensor, x_scales: Tensor, weight_scales: Tensor, instance: str = ""
) -> Projection:
    _format_of("x", x, x_scales, FP8_FORMATS)
    _format_of("weight", weight, weight_scales, FP8_FORMATS)
    is_single = x_scales.numel() == weight_scales.numel() == 1
    return linear_projection(
        _fp8_operand("x", x, x_scales, is_single),
        _fp8_operand("weight", weight, weight_scales, is_single),
        instance=instance,
    )


def _mx_operand(name: str, values: Tensor, scales: Tensor) -> Quantized:
    format = _format_of(name, values, scales, _MX_FORMATS)
    columns = values.shape[-1] * (2 if format == "mxfp4" else 1)
    shape = (*values.shape[:-1], ceil_div(columns, 32))
    check_like(f"{name}_scales", scales, torch.float8_e8m0fnu, shape)
    return _with_parts(f"{format}/32", values, scales.view(torch.uint8), columns)


def mx_projection(
    x: Tensor, weight: Tensor, x_scales: Tensor, weight_scales: Tensor, instance: str = ""
) -> Projection:
    operands = _mx_operand("x", x, x_scales), _mx_operand("weight", weight, weight_scales)
    return linear_projection(*operands, instance=instance)


def _run(
    x: Tensor,
    weight: Tensor,
    x_scales: Tensor,
    weight_scales: Tensor,
    describe: Callable[..., Projection],
    instance: str,
) -> Tensor:
    return project(*describe(x, weight, x_scales, weight_scales, instance))[0]


def fp8_linear(
    x: Tensor, weight: Tensor, x_scales: Tensor, weight_scales: Tensor, *, instance: str = ""
) -> Tensor:
    """x weight^T in bfloat16. Each operand has one float32 scale, or one for each of its rows."""
    return _replay.run(_run, (x, weight, x_scales, weight_scales), (fp8_projection, instance))


def mx_linear(
    x: Tensor, weight: Tensor, x_scales: Tensor, weight_scales: Tensor, *, instance: str = ""
) -> Tensor:
    """x weight^T in bfloat16, with one float8_e8m0fnu scale for each 32 elements of a row."""
    return _replay.run(_run, (x, weight, x_scales, weight_scales), (mx_projection, instance))


def _define(name: str, describe: Callable[..., Projection]) -> None:
    def operator(
        x: Tensor, weight: Tensor, x_scales: Tensor, weight_scales: Tensor, instance: str = ""
    ) -> Tensor:
        return _run(x, weight, x_scales, weight_scales, describe, instance)

    define_composite(name, operator)


_define("fp8_linear", fp8_projection)
_define("mx_linear", mx_projection)
