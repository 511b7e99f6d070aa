"""Which named kernels suit a linear layer, and which of them a tuning table prefers."""

import functools
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from ._cache import cache_folder
from ._tables import Entry, Tables
from ._targets import default_target, device_name, target_of

PLAIN_TYPES = {torch.float16: "fp16", torch.bfloat16: "bf16", torch.float32: "fp32"}
_SCALED_TYPES = ("fp8/0", "bf8/0", "fp8_fnuz/0", "bf8_fnuz/0", "mxfp8/32", "mxbf8/32", "mxfp4/32")
_POLICY_WORDS = 10


class Family(NamedTuple):
    """Instances that differ only in their policy."""

    types: str
    layouts: str
    functor: str = ""

    def name(self, policy: str) -> str:
        fusion = f"_multid_{self.functor}_d{len(self.layouts) - 3}" if self.functor else ""
        return f"gemm_{self.types}_{self.layouts}_{policy}{fusion}"

    def has(self, name: str) -> bool:
        start, end = self.name("*").split("*")
        policy = name.removeprefix(start).removesuffix(end)
        is_policy = policy == "default" or policy.rpartition("_")[2].count("x") == 2
        return is_policy and self.name(policy) == name


class Choice(NamedTuple):
    name: str
    family: Family
    split_k: int = 0


def tile_policy(m: int, n: int) -> str:
    return f"auto_auto_auto_True_True_True_auto_{m}x{n}x0_0x0x0_0x0x0"


def plain_families(dtype: torch.dtype, addends: Sequence[Tensor], functor: str) -> list[Family]:
    """The first always has a bias, which may be absent."""
    letters = "".join("n" if addend.dim() == 1 else "r" for addend in addends)
    if dtype not in PLAIN_TYPES or letters not in ("", "n", "r", "nr"):
        return []
    families = [Family(PLAIN_TYPES[dtype], f"rcrn{letters.lstrip('n')}", functor)]
    if letters == "" and functor == "MultiDAdd":
        families.append(Family(PLAIN_TYPES[dtype], "rcr"))
    return families


def scaled_families(scheme: str, scales: Sequence[Tensor]) -> list[Family]:
    """Of `fp8_linear` and `mx_linear`."""
    if scheme not in _SCALED_TYPES or len({tensor.dim() == 0 for tensor in scales}) != 1:
        return []
    word = scheme.split("/")[0].replace("_", "")
    has_lines = scheme.endswith("/0") and scales[0].dim() > 0
    return [Family(f"{'line' if has_lines else ''}{word}-bf16", "rcr")]


def named(name: str, families: Sequence[Family], device: torch.device) -> Choice:
    spelled = Tables(target_of(device, "x")).spelled(name)
    if not spelled:
        raise RuntimeError(f"instance is {name!r}, and there is no instance of this name")
    for family in families:
        if family.has(spelled):
            return Choice(spelled, family)
    kind = families[0].name("*").removeprefix("gemm_") if families else "one that has no instances"
    raise RuntimeError(f"instance is {spelled}, but the call is {kind}")


def own_table_path() -> Path:
    return cache_folder() / "table.csv"


def _slot_of(entry: Entry) -> tuple[object, ...]:
    """Its device, its size, and its instance's name without the policy."""
    words = entry.instance.split("_")
    policy_words = 1 if words[3] == "default" else _POLICY_WORDS
    return *entry[:6], *words[:3], *words[3 + policy_words :]


@functools.cache
def loaded_table() -> dict[tuple[object, ...], Entry]:
    """It starts with what `tune` has left in the cache."""
    if not own_table_path().exists():
        return {}
    return {_slot_of(entry): entry for entry in Tables(default_target()).read(own_table_path())}


def add_entries(entries: Iterable[Entry]) -> None:
    loaded_table().update({_slot_of(entry): entry for entry in entries})


def from_table(
    families: Sequence[Family], size: tuple[int, int, int], device: torch.device
) -> list[Choice]:
    """The instances of the table's entries, the nearest in size first, as a Registry ranks them."""
    target = target_of(device, "x")
    own_name = Tables(target).device_name(device_name(device)).lower()

    def distance(entry: Entry) -> float:
        pairs = zip((*size, 1), entry[2:6], strict=True)
        return sum(abs(math.log2(max(ours, 1) / theirs)) for ours, theirs in pairs)

    entries = [entry for entry in loaded_table().values() if entry.arch == target.arch]
    entries.sort(key=lambda entry: (distance(entry), entry.device.lower() != own_name))
    # A split suits only the size that it was tuned for.
    choices = (
        Choice(entry.instance, family, entry.split_k if distance(entry) == 0 else 0)
        for entry in entries
        for family in families
        if family.has(entry.instance)
    )
    return list(dict.fromkeys(choices))
