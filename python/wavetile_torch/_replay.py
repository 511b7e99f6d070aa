"""The eager path. A call like an earlier one repeats its launch, with no checks or dispatch."""

from collections.abc import Callable, Hashable
from operator import itemgetter
from typing import NamedTuple

import torch
from torch import Tensor

from ._call import Launch, launch_log, rehearsal
from ._quantized import Quantized
from ._targets import simulated

_MOST_PLANS = 8192
_PLAIN = (Tensor, torch.nn.Parameter)

_is_compiling = torch.compiler.is_compiling
_is_grad_enabled = torch.is_grad_enabled
_is_autocasting = torch._C._is_any_autocast_enabled
_dispatch_modes = torch._C._len_torch_dispatch_stack
_is_transforming = torch._C._are_functorch_transforms_active
_is_jit_tracing = torch._C._is_tracing


class _Plan(NamedTuple):
    function: Callable[..., float]
    settings: bytes
    #: From the operands' tensors and the result, to the kernel's.
    pick: Callable[[list[Tensor]], tuple[Tensor, ...]]
    shape: tuple[int, ...]
    dtype: torch.dtype


_plans: dict[tuple[object, ...], _Plan] = {}
forget_plans = _plans.clear


def _plan_for(launches: list[Launch], tensors: list[Tensor], result: Tensor) -> _Plan | None:
    """Only if the call was one launch, straight from its operands to its result."""
    if len(launches) != 1 or result.numel() == 0 or not result.is_contiguous():
        return None
    places = {tensor.data_ptr(): place for place, tensor in enumerate([*tensors, result])}
    function, settings, used = launches[0]
    if len(places) <= len(tensors) or {tensor.data_ptr() for tensor in used} != places.keys():
        return None
    pick = itemgetter(*(places[tensor.data_ptr()] for tensor in used))
    return _Plan(function, settings, pick, tuple(result.shape), result.dtype)


def _record(
    compute: Callable[..., Tensor],
    arguments: tuple[object, ...],
    key: tuple[object, ...],
    tensors: list[Tensor],
) -> Tensor:
    launches: list[Launch] = []
    token = launch_log.set(launches)
    try:
        result = compute(*arguments)
    finally:
        launch_log.reset(token)
    if plan := _plan_for(launches, tensors, result):
        if len(_plans) >= _MOST_PLANS:
            _plans.clear()
        _plans[key] = plan
    return result


def run(
    compute: Callable[..., Tensor], operands: tuple[object, ...], options: tuple[Hashable, ...]
) -> Tensor:
    """Gives `compute(*operands, *options)`. It is one function, since each call takes time."""
    if (
        _is_compiling()
        or _is_autocasting()
        or _dispatch_modes()
        or _is_transforming()
        or _is_jit_tracing()
        or rehearsal.get() is not None
    ):
        return compute(*operands, *options)
    facts: list[object] = [compute, options]
    tensors: list[Tensor] = []
    for operand in operands:
        if operand is None:
            facts.append(None)
        elif isinstance(operand, Quantized):
            facts += operand.scheme, operand.columns, operand.dtype, operand.order is None
            tensors += operand.parts
        else:
            facts.append("")
            tensors.append(operand)  # type: ignore[arg-type]
    for tensor in tensors:
        if type(tensor) not in _PLAIN or (tensor.requires_grad and _is_grad_enabled()):
            return compute(*operands, *options)
        try:
            facts += tensor.shape, tensor.stride(), tensor.dtype, tensor.device
        except RuntimeError:  # It is not dense, as the checks will say.
            return compute(*operands, *options)
    if tensors and tensors[0].is_cpu:
        facts.append(simulated())
    key = tuple(facts)
    plan = _plans.get(key)
    if plan is None:
        return _record(compute, (*operands, *options), key, tensors)
    function, settings, pick, shape, dtype = plan
    result = tensors[0].new_empty(shape, dtype=dtype)
    tensors.append(result)
    function(settings, *pick(tensors))
    return result
