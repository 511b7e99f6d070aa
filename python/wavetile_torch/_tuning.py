"""Listing, timing and choosing the instances of linear layers."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from . import _replay
from ._call import Purpose, Refusal, rehearsing
from ._instances import Choice, Family, add_entries, own_table_path, tile_policy
from ._kernels import compile_all
from ._linear import linear_projection
from ._projection import Projection, allocate, families_of, launch, launch_best, project, size_of
from ._scaled_linear import fp8_projection, mx_projection
from ._tables import Entry, Tables
from ._targets import default_target, device_name, target_of

_OPERATORS: dict[str, Callable[..., Projection]] = {
    "linear": linear_projection,
    "fp8_linear": fp8_projection,
    "mx_linear": mx_projection,
}
_LISTED_POLICIES = ("default", tile_policy(128, 128))
_TILES = ((64, 128), (128, 64), (128, 128), (128, 256), (256, 128))
# A smaller gain is as likely to be noise.
_LEAST_GAIN = 1.02


def instances() -> list[str]:
    """The default and one fixed tile, for common calls. Any other name can be an `instance` too."""
    families = [
        Family(types, layouts, functor)
        for types in ("fp16", "bf16")
        for layouts in ("rcrn", "rcrnr")
        for functor in ("MultiDAdd", "Gelu")
    ]
    families += [Family(f"{types}-bf16", "rcr") for types in ("fp8", "linefp8", "mxfp8", "mxfp4")]
    return [family.name(policy) for family in families for policy in _LISTED_POLICIES]


def load_table(path: str | os.PathLike[str]) -> None:
    """Lets a tuning table guide `linear`, `fp8_linear` and `mx_linear` from now on."""
    add_entries(Tables(default_target()).read(path))
    _replay.forget_plans()


def _described(operator: str, *arguments: object, **keywords: object) -> Projection:
    if operator not in _OPERATORS:
        raise ValueError(f"operator is {operator!r}, but must be one of {', '.join(_OPERATORS)}")
    its = _OPERATORS[operator](*arguments, **keywords)._replace(keeps_inputs=False)
    if not families_of(its):
        raise ValueError(f"no instance has the types and the epilogue of this call of {operator}")
    return its


def select(operator: str, *arguments: object, **keywords: object) -> str:
    """The instance that an operator, given by name, would run for these arguments."""
    its = _described(operator, *arguments, **keywords)
    choice = launch_best(its, allocate(its), Purpose.CHECK)
    return choice.name if choice else families_of(its)[0].name("default")


def _compile_choices(calls: Sequence[Projection], policies: Sequence[str]) -> None:
    with rehearsing() as kernels:
        for its in calls:
            _times(its, policies)
    compile_all(kernels)


def _times(its: Projection, policies: Sequence[str]) -> dict[str, float]:
    family, results, times = families_of(its)[0], allocate(its), {}
    for name in map(family.name, policies):
        with contextlib.suppress(Refusal):
            times[name] = launch(its, results, Choice(name, family), Purpose.TIME)
    return dict(sorted(times.items(), key=lambda item: item[1]))


def _require_clock(its: Projection) -> None:
    if target_of(its.x[0].device, "x").is_simulated:
        raise RuntimeError("timing needs a GPU, as the simulator has no clock")


def profile(operator: str, *arguments: object, **keywords: object) -> dict[str, float]:
    """The microseconds of each listed instance for these arguments, the fastest first."""
    its = _described(operator, *arguments, **keywords)
    _require_clock(its)
    _compile_choices([its], _LISTED_POLICIES)
    return _times(its, _LISTED_POLICIES)


class _Calls(TorchDispatchMode):
    """Keeps one call of each kind and size that a table could guide."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._seen: dict[tuple[Family, tuple[int, int, int]], Projection] = {}

    def __torch_dispatch__(
        self, func: Any, types: object, args: Any = (), kwargs: Any = None
    ) -> object:
        if func is project:
            its = Projection(*args)
            if families_of(its) and its.weights[0].stride(-1) == 1 and min(size_of(its)) > 0:
                self._seen.setdefault((families_of(its)[0], size_of(its)), its)
        return func(*args, **(kwargs or {}))

    def __iter__(self) -> Iterator[Projection]:
        return iter(self._seen.values())


def _best_entry(its: Projection, policies: Sequence[str]) -> Entry:
    times, default = _times(its, policies), families_of(its)[0].name("default")
    best = next(iter(times))
    if times[best] * _LEAST_GAIN > times[default]:
        best = default
    device, (m, n, k) = its.x[0].device, size_of(its)
    target = target_of(device, "x")
    name = Tables(target).device_name(device_name(device))
    return Entry(target.arch, name, m, n, k, 1, best, 0, round(2e-3 * m * n * k / times[best], 1))


def tune(
    model: Callable[..., object],
    example_inputs: object,
    path: str | os.PathLike[str] | None = None,
    tiles: Sequence[tuple[int, int]] = _TILES,
) -> Path:
    """Times `tiles` on each linear layer that the model runs, and adds the winners to a table.

    The inputs are a tuple of arguments, a dict of keywords, or one argument. The table is
    then loaded. Without a `path` it is the cache's own, which later runs load too.
    """
    policies = ["default", *(tile_policy(int(m), int(n)) for m, n in tiles)]
    with torch.no_grad(), _Calls() as watched:
        if isinstance(example_inputs, Mapping):
            model(**example_inputs)
        else:
            model(*(example_inputs if isinstance(example_inputs, tuple) else [example_inputs]))
    calls = list(watched)
    if not calls:
        raise ValueError("model ran no layer that can be tuned; pass it to `convert` first")
    _require_clock(calls[0])
    tables = Tables(target_of(calls[0].x[0].device, "x"))
    path = own_table_path() if path is None else Path(path)
    # A path that cannot take a table fails before the long part.
    tables.add(path, [])
    _compile_choices(calls, policies)
    tables.add(path, [_best_entry(its, policies) for its in calls])
    load_table(path)
    return path
