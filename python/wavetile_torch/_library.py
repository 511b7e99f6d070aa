"""Registering operators in torch.ops.wavetile."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

import torch

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

# Not torch.library.custom_op, whose first call takes seconds to import the compiler.
_library = torch.library.Library("wavetile", "DEF")


def _define(name: str, function: Callable[..., object], key: str) -> Any:
    schema = torch.library.infer_schema(function, mutates_args=())
    torch.library.define(
        f"wavetile::{name}", schema, lib=_library, tags=torch.Tag.pt2_compliant_tag
    )
    torch.library.impl(f"wavetile::{name}", key, function, lib=_library)
    return getattr(torch.ops.wavetile, name).default


def _refuse_gradient(*_: object) -> None:
    raise RuntimeError("Wavetile has no derivative of quantising, or second one of an MLP or moe")


def define_primitive(
    name: str,
    run: Callable[_Arguments, _Result],
    allocate: Callable[..., object],
    save: Callable[..., None] | None = None,
    backward: Callable[..., object] = _refuse_gradient,
) -> Callable[_Arguments, _Result]:
    """An operator that launches kernels. `allocate` only makes its results, for tracing."""
    operator = _define(name, run, "CompositeExplicitAutograd")
    torch.library.register_fake(operator, allocate, lib=_library)
    torch.library.register_autograd(operator, backward, setup_context=save, lib=_library)
    return cast(Callable[_Arguments, _Result], operator)


def define_composite(name: str, function: Callable[..., object]) -> None:
    """An operator that calls others, and so is traced and differentiated through them."""
    _define(name, function, "CompositeImplicitAutograd")
