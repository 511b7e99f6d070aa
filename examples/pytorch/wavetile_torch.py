"""Wavetile's fused, FP8 and MX GEMMs as PyTorch operators, for inference.

Importing this defines torch.ops.wavetile.linear, fp8_linear and mx_linear. They run on the current
stream, and take a weight of [out, in] as torch.nn.Linear does.
"""

import ctypes
from collections.abc import Callable
from enum import IntEnum
from pathlib import Path
from typing import cast

import torch
from torch import Tensor


class _Kind(IntEnum):
    FP16 = 0
    BF16 = 1
    FP8 = 2
    FP8_WITH_LINE_SCALES = 3
    MXFP8 = 4
    MXFP4 = 5


class _Rows(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("pitch", ctypes.c_int64))


_Result = ctypes.c_char_p | ctypes.c_size_t | ctypes.c_double
_MATRICES = ("x", "weight", "y", "bias", "residual", "x_scales", "weight_scales")


class _Request(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int64) for name in ("kind", "has_gelu", "m", "n", "k")),
        *((name, _Rows) for name in _MATRICES),
        ("stream", ctypes.c_void_p),
        ("instance", ctypes.c_char_p),
        ("workspace", ctypes.c_void_p),
        ("workspace_bytes", ctypes.c_size_t),
    )


_library = ctypes.CDLL(str(Path(__file__).with_name("libwavetile_torch.so")))
for _name in ("instance", "load_table", "select", "run", "profile"):
    getattr(_library, f"wavetile_{_name}").restype = ctypes.c_char_p


def _require(message: bytes | None) -> None:
    if message is not None:
        raise RuntimeError(f"wavetile: {message.decode()}")


class _Call:
    """A request, and the tensors that it points to."""

    def __init__(self, kind: _Kind, x: Tensor, weight: Tensor, result_type: torch.dtype) -> None:
        if not x.is_cuda or x.dim() < 1 or weight.dim() != 2:
            raise ValueError("x must be [..., in] and weight [out, in], on a GPU")
        self.device = x.device
        self.tensors: list[Tensor] = []
        self.y = _result_like(x, weight, result_type)
        per_item = 2 if kind == _Kind.MXFP4 else 1
        self.m, self.n, self.k = x.shape[:-1].numel(), weight.shape[0], x.shape[-1] * per_item
        self.request = _Request(kind=kind, m=self.m, n=self.n, k=self.k)
        self.add("x", x, x.dtype, x.shape, per_item)
        self.add("weight", weight, x.dtype, (self.n, x.shape[-1]), per_item)
        self.add("y", self.y, result_type, self.y.shape)

    def add(
        self,
        name: str,
        tensor: Tensor | None,
        dtype: torch.dtype,
        shape: tuple[int, ...],
        per_item: int = 1,
    ) -> None:
        if tensor is None:
            return
        if (tensor.dtype, tuple(tensor.shape), tensor.device) != (dtype, tuple(shape), self.device):
            raise ValueError(
                f"{name} must be {dtype} {list(shape)} on {self.device}, "
                f"but is {tensor.dtype} {list(tensor.shape)} on {tensor.device}"
            )
        rows = tensor.reshape(tensor.shape[:-1].numel(), shape[-1])
        if rows.stride(1) != 1 and shape[-1] > 1:
            rows = rows.contiguous()
        self.tensors.append(rows)
        setattr(self.request, name, _Rows(rows.data_ptr(), rows.stride(0) * per_item))

    def select(self, instance: str) -> str:
        """Also takes the workspace from PyTorch's allocator."""
        request, name, size = self.request, ctypes.c_char_p(), ctypes.c_size_t()
        request.instance, request.workspace, request.workspace_bytes = instance.encode(), None, 0
        request.stream = torch.cuda.current_stream(self.device).cuda_stream
        self.invoke(_library.wavetile_select, name, size)
        self.workspace = torch.empty(size.value, dtype=torch.uint8, device=self.device)
        request.workspace, request.workspace_bytes = self.workspace.data_ptr(), size.value
        return (name.value or b"").decode()

    def run(self, instance: str) -> Tensor:
        self.select(instance)
        self.invoke(_library.wavetile_run)
        return self.y

    def invoke(self, function: Callable[..., bytes | None], *results: _Result) -> None:
        with torch.cuda.device(self.device):
            _require(function(*map(ctypes.byref, (self.request, *results))))


def _result_like(x: Tensor, weight: Tensor, dtype: torch.dtype) -> Tensor:
    return x.new_empty((*x.shape[:-1], weight.shape[0]), dtype=dtype)


def _linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    gelu: bool = False,
) -> _Call:
    if x.dtype not in (torch.float16, torch.bfloat16):
        raise ValueError(f"x must be float16 or bfloat16, but is {x.dtype}")
    call = _Call(_Kind.FP16 if x.dtype == torch.float16 else _Kind.BF16, x, weight, x.dtype)
    call.request.has_gelu = gelu
    call.add("bias", bias, x.dtype, (call.n,))
    call.add("residual", residual, x.dtype, call.y.shape)
    return call


def _fp8_linear(x: Tensor, weight: Tensor, x_scales: Tensor, weight_scales: Tensor) -> _Call:
    if x.dtype != torch.float8_e4m3fn:
        raise ValueError(f"x must be float8_e4m3fn, but is {x.dtype}")
    has_one = x_scales.numel() == weight_scales.numel() == 1
    call = _Call(_Kind.FP8 if has_one else _Kind.FP8_WITH_LINE_SCALES, x, weight, torch.bfloat16)
    for name, scales, lines in (
        ("x_scales", x_scales, call.m),
        ("weight_scales", weight_scales, call.n),
    ):
        count = 1 if has_one else lines
        flat = scales.reshape(-1)
        call.add(name, flat.expand(count) if len(flat) == 1 else flat, torch.float32, (count,))
    return call


def _mx_linear(x: Tensor, weight: Tensor, x_scales: Tensor, weight_scales: Tensor) -> _Call:
    kinds = {torch.float8_e4m3fn: _Kind.MXFP8, torch.float4_e2m1fn_x2: _Kind.MXFP4}
    if x.dtype not in kinds:
        raise ValueError(f"x must be float8_e4m3fn or float4_e2m1fn_x2, but is {x.dtype}")
    call = _Call(kinds[x.dtype], x, weight, torch.bfloat16)
    blocks = -(-call.k // 32)
    call.add("x_scales", x_scales, torch.float8_e8m0fnu, (*x.shape[:-1], blocks))
    call.add("weight_scales", weight_scales, torch.float8_e8m0fnu, (call.n, blocks))
    return call


_CALLS: dict[str, Callable[..., _Call]] = {
    "linear": _linear,
    "fp8_linear": _fp8_linear,
    "mx_linear": _mx_linear,
}


def _define(name: str, parameters: str, result_type: torch.dtype | None) -> Callable[..., Tensor]:
    def run(*arguments: object, instance: str = "") -> Tensor:
        return _CALLS[name](*arguments).run(instance)

    def trace(x: Tensor, weight: Tensor, *_: object, **__: object) -> Tensor:
        return _result_like(x, weight, result_type or x.dtype)

    schema = f'(Tensor x, Tensor weight, {parameters}, *, str instance="") -> Tensor'
    operator = torch.library.custom_op(f"wavetile::{name}", run, mutates_args=(), schema=schema)
    operator.register_fake(trace)
    return cast(Callable[..., Tensor], operator)


#: x W^T + bias + residual, and then Gelu if asked, in float16 or bfloat16.
linear = _define("linear", "Tensor? bias=None, Tensor? residual=None, bool gelu=False", None)
#: x W^T in bfloat16. Each operand has one float32 scale, or one for each of its rows.
fp8_linear = _define("fp8_linear", "Tensor x_scales, Tensor weight_scales", torch.bfloat16)
#: The same with one float8_e8m0fnu scale for each 32 elements of a row.
mx_linear = _define("mx_linear", "Tensor x_scales, Tensor weight_scales", torch.bfloat16)


def instances() -> list[str]:
    """The names that an operator's `instance` may be."""
    names: list[str] = []
    while name := _library.wavetile_instance(ctypes.c_size_t(len(names))):
        names.append(name.decode())
    return names


def load_table(path: str | Path) -> None:
    """Lets a tuning table guide the operators from now on. No other thread may be using them."""
    _require(_library.wavetile_load_table(str(path).encode()))


def select(operator: str, *arguments: object, **keywords: object) -> str:
    """The instance that an operator, given by name, would run for these arguments."""
    return _CALLS[operator](*arguments, **keywords).select("")


def profile(operator: str, *arguments: object, **keywords: object) -> dict[str, float]:
    """The microseconds of each instance that can run these arguments, the fastest first."""
    call, times, time = _CALLS[operator](*arguments, **keywords), {}, ctypes.c_double()
    for name in instances():
        try:
            call.select(name)
        except RuntimeError:
            continue
        call.invoke(_library.wavetile_profile, time)
        times[name] = time.value
    return dict(sorted(times.items(), key=lambda item: item[1]))
