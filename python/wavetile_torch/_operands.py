"""What all operators do with their arguments: checks, autocast, and the type of the result."""

from collections.abc import Sequence
from typing import TypeVar

import torch
from torch import Tensor

from ._formats import FLOATS, read_scheme
from ._quantized import Quantized, check_parts, dequantize_parts

Operand = Tensor | Quantized
_Any = TypeVar("_Any", Tensor, Operand, Tensor | None)

HALVES = (torch.float16, torch.bfloat16)
WIDE = (*FLOATS, torch.float64)
FP8 = (torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e4m3fnuz, torch.float8_e5m2fnuz)
NARROW = (*FP8, torch.int8)


def check_tensor(name: str, value: object, device: torch.device | None = None) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} must be a tensor, but is {type(value).__name__}")
    if value.layout != torch.strided or value.is_nested:
        raise ValueError(f"{name} must be a dense tensor")
    if device is not None and value.device != device:
        raise ValueError(f"{name} must be on {device} like the first argument, not {value.device}")
    if hasattr(value, "device_mesh"):
        # DTensor takes long to import, so its rules wait until there is one.
        from . import _sharding  # noqa: F401


def check_operand(name: str, value: object, device: torch.device | None = None) -> None:
    if isinstance(value, Quantized):
        check_tensor(name, value.parts[0], device)
        check_parts(name, value)
    else:
        check_tensor(name, value, device)


def check_like(name: str, value: Operand, dtype: torch.dtype, shape: Sequence[int]) -> None:
    if value.dtype != dtype or value.shape != tuple(shape):
        raise ValueError(
            f"{name} must be {dtype} {list(shape)}, but is {value.dtype} {list(value.shape)}"
        )


def check_activations(x: Operand) -> None:
    check_operand("x", x)
    if len(x.shape) < 1:
        raise ValueError("x must be [..., in], but has no dimensions")
    if isinstance(x, Quantized):
        own, _ = read_scheme(x.scheme)
        if own.kind == "block" and len(x.shape) != 2:
            raise ValueError(f"x must be a matrix to be in {x.format}; quantise it with group=128")
        if x.order is not None or own.third_part == "zeros":
            raise ValueError(f"x cannot be in {x.format}, which is for weights")


def autocast(value: _Any) -> _Any:
    if not isinstance(value, Tensor) or value.dtype not in FLOATS or value.is_meta:
        return value
    kind = value.device.type
    return value.to(torch.get_autocast_dtype(kind)) if torch.is_autocast_enabled(kind) else value


def _is_narrow(operand: Operand) -> bool:
    return isinstance(operand, Quantized) or operand.dtype in NARROW


def result_type(a_name: str, a: Operand, b_name: str, b: Operand) -> torch.dtype:
    for name, operand in ((a_name, a), (b_name, b)):
        if operand.dtype not in (*WIDE, *NARROW):
            raise ValueError(
                f"{name} is {operand.dtype}, but must be a float of 8 to 64 bits, or int8"
            )
    if _is_narrow(a) and _is_narrow(b):
        for operand in (a, b):
            if isinstance(operand, Quantized):
                return operand.dtype
        return torch.int32 if a.dtype == b.dtype == torch.int8 else torch.bfloat16
    if _is_narrow(a) or _is_narrow(b):
        name, wide = (b_name, b) if _is_narrow(a) else (a_name, a)
        if wide.dtype not in HALVES:
            raise ValueError(
                f"{name} is {wide.dtype}, but beside a narrow operand must be float16 or bfloat16"
            )
        return wide.dtype
    check_like(b_name, b, a.dtype, b.shape)
    return a.dtype


def weight_for(x: Operand, weight: Operand) -> Operand:
    """No kernel multiplies float32 by a narrow type, so such a weight is widened first."""
    if isinstance(x, Tensor) and x.dtype == torch.float32 and isinstance(weight, Quantized):
        return weight.dequantize(torch.float32)
    return autocast(weight)


def parts_of(operand: Operand) -> list[Tensor]:
    return list(operand.parts) if isinstance(operand, Quantized) else [operand]


def scheme_in(operand: Operand) -> str:
    return operand.scheme if isinstance(operand, Quantized) else ""


def widened(parts: Sequence[Tensor], scheme: str, columns: int, dtype: torch.dtype) -> Tensor:
    """For backward passes, whose products sum across the groups of scales."""
    return dequantize_parts(list(parts), scheme, columns, dtype) if scheme else parts[0].to(dtype)


def needs_gradient(tensors: Sequence[Tensor | None]) -> bool:
    return torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in tensors)
