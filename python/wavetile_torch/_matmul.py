"""matmul, with PyTorch's rules for vectors, batches and broadcasting."""

from typing import Any

import torch
from torch import Tensor

from . import _replay
from ._call import Call, as_matrix, in_rows
from ._formats import FLOATS
from ._library import define_composite, define_primitive
from ._operands import FP8, autocast, check_tensor, result_type

# The library's batches have two levels.
_MOST_DIMENSIONS = 4


def _allocate(a: Tensor, b: Tensor, dtype: torch.dtype) -> Tensor:
    return a.new_empty((*a.shape[:-1], b.shape[-1]), dtype=dtype)


def _run(a: Tensor, b: Tensor, dtype: torch.dtype) -> Tensor:
    """Either `b` is one matrix, or both are batches of the same shape."""
    call = Call("matmul", a.device, "a")
    result = _allocate(a, b, dtype)
    matrices = [a, b, result]
    if b.dim() == 2:
        matrices = [as_matrix(a), b, as_matrix(result)]
    elif a.dim() > _MOST_DIMENSIONS:
        matrices = [matrix.flatten(0, -_MOST_DIMENSIONS) for matrix in matrices]
    views = call.matrix(matrices[0]), call.matrix(matrices[1]), call.output(matrices[2])
    call.run("call.run_gemm", *views, "wt::fuse(wt::Add{})")
    return result


def _save(ctx: Any, inputs: tuple[Tensor, Tensor, torch.dtype], output: Tensor) -> None:
    a, b, _ = inputs
    ctx.dtypes = a.dtype, b.dtype
    ctx.save_for_backward(a if b.requires_grad else None, b if a.requires_grad else None)
    ctx.is_b_shared = b.dim() == 2


def _backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
    a, b = ctx.saved_tensors
    a_type, b_type = ctx.dtypes
    gradient = in_rows(gradient)
    of_a = of_b = None
    if ctx.needs_input_grad[0]:
        of_a = product(gradient.to(a_type), b.mT, a_type)
    if ctx.needs_input_grad[1]:
        if ctx.is_b_shared:
            a, gradient = as_matrix(a), as_matrix(gradient)
        of_b = product(a.mT, gradient.to(b_type), b_type)
    return of_a, of_b, None


product = define_primitive("_matmul", _run, _allocate, _save, _backward)


def _checked_type(a: Tensor, b: Tensor, out_dtype: torch.dtype | None) -> torch.dtype:
    natural = result_type("a", a, "b", b)
    if out_dtype is None or out_dtype == natural:
        return natural
    if natural == torch.float64 or out_dtype not in (*FLOATS, *FP8):
        raise ValueError(f"out_dtype cannot be {out_dtype} for {a.dtype} by {b.dtype}")
    return out_dtype


def _matmul(a: Tensor, b: Tensor, out_dtype: torch.dtype | None = None) -> Tensor:
    check_tensor("a", a)
    check_tensor("b", b, a.device)
    a, b = autocast(a), autocast(b)
    dtype = _checked_type(a, b, out_dtype)
    fits = a.dim() > 0 and b.dim() > 0 and a.shape[-1] == b.shape[-min(b.dim(), 2)]
    batches = zip(a.shape[:-2][::-1], b.shape[:-2][::-1], strict=False)
    if not (fits and all(i == j or i == 1 or j == 1 for i, j in batches)):
        raise ValueError(f"a of {list(a.shape)} cannot be multiplied by b of {list(b.shape)}")
    if b.dim() == 1:
        return product(a, b[:, None], dtype).squeeze(-1)
    if b.dim() == 2:
        return product(a, b, dtype)
    if a.dim() == 1:
        return _matmul(a[None], b, out_dtype).squeeze(-2)
    if a.shape[:-2] != b.shape[:-2]:
        batch = torch.broadcast_tensors(a[..., :0, :0], b[..., :0, :0])[0].shape[:-2]
        a, b = a.expand(*batch, -1, -1), b.expand(*batch, -1, -1)
    return product(a, b, dtype)


def matmul(a: Tensor, b: Tensor, *, out_dtype: torch.dtype | None = None) -> Tensor:
    """As torch.matmul. It also takes FP8 and int8, and rounds its sums once to `out_dtype`."""
    return _replay.run(_matmul, (a, b), (out_dtype,))


define_composite("matmul", _matmul)
