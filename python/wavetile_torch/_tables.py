"""Names of instances and tuning tables, which the library's own code reads and writes."""

import os
from collections.abc import Iterable
from typing import NamedTuple

import tvm_ffi
from filelock import FileLock

from ._cache import Source, cache_folder
from ._kernels import load
from ._targets import Target

SOURCE = Source(
    "the reader of tuning tables",
    "#include <tables.hpp>\n"
    + "".join(
        f"TVM_FFI_DLL_EXPORT_TYPED_FUNC({name}, wavetile_torch::{name})\n"
        for name in ("spelled", "device_name", "entries_in", "add_to_file")
    ),
)
_HEADER = "# wavetile tuning table version 1\narch,device,m,n,k,batch,instance,split_k,speed\n"


class Entry(NamedTuple):
    arch: str
    device: str
    m: int
    n: int
    k: int
    batch: int
    instance: str
    split_k: int
    speed: float


class Tables:
    def __init__(self, target: Target) -> None:
        self._functions: tvm_ffi.Module = load(SOURCE, target)

    def spelled(self, name: str) -> str:
        """An instance's name as the library writes it, or "" if it is none."""
        return "" if "\0" in name else str(self._functions.spelled(name))

    def device_name(self, name: str) -> str:
        return str(self._functions.device_name(name))

    def read(self, path: str | os.PathLike[str]) -> list[Entry]:
        rows = [
            line.split(",") for line in self._functions.entries_in(os.fspath(path)).splitlines()
        ]
        return [
            Entry(arch, device, int(m), int(n), int(k), int(batch), name, int(split), float(speed))
            for arch, device, m, n, k, batch, name, split, speed in rows
        ]

    def add(self, path: str | os.PathLike[str], entries: Iterable[Entry]) -> None:
        lines = "".join(",".join(map(str, entry)) + "\n" for entry in entries)
        # Ranks that tune at once keep each other's entries.
        with FileLock(cache_folder() / "table.lock"):
            self._functions.add_to_file(os.fspath(path), _HEADER + lines)
