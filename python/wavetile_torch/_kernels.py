"""From a source to a function that can be called, and compiling many sources at once."""

import functools
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import tvm_ffi

from ._cache import Source, library_for
from ._targets import Target

# A compiler may take 2 GB.
_MOST_JOBS = 16


@functools.cache
def load(source: Source, target: Target) -> tvm_ffi.Module:
    return tvm_ffi.load_module(library_for(source, target))


def compile_all(
    wanted: Iterable[tuple[Source, Target]],
    jobs: int | None = None,
    report: Callable[[Source, Target], object] = lambda *_: None,
) -> None:
    def compile_one(kernel: tuple[Source, Target]) -> None:
        library_for(*kernel)
        report(*kernel)

    with ThreadPoolExecutor(jobs or min(len(os.sched_getaffinity(0)), _MOST_JOBS)) as pool:
        list(pool.map(compile_one, dict.fromkeys(wanted)))
