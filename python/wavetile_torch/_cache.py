"""Compiled kernels on disk.

A folder is named for its source, the headers, the flags and the target. It holds the source, and a
binary from each compiler that was used. A binary's name ends with the digest of its bytes.
"""

import functools
import hashlib
import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from ._compilers import (
    HEADERS,
    PACKAGE,
    CompileError,
    Compiler,
    find_compiler,
    flags_for,
    include_flags,
    no_compiler,
    run_compiler,
)
from ._targets import Target

_LAYOUT = "v1"


class Source(NamedTuple):
    subject: str
    text: str


def cache_folder() -> Path:
    if chosen := os.environ.get("WAVETILE_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wavetile"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def _key(*parts: str) -> str:
    return _digest(json.dumps(parts).encode())


@functools.cache
def _headers_key() -> str:
    paths = sorted(str(path) for folder in HEADERS for path in folder.rglob("*.*"))
    return _digest(b"\0".join(Path(path).read_bytes() for path in paths))


def _sound_binary(folder: Path, maker: str) -> Path | None:
    for path in sorted(folder.glob(f"{maker}-*")):
        try:
            if path.stem.endswith(_digest(path.read_bytes())):
                return path
        except OSError:
            continue
    return None


def _publish(path: Path, content: bytes) -> Path:
    """Readers see all of the file or none. The caller holds the folder's lock."""
    partial = path.with_name("partial")
    partial.write_bytes(content)
    return partial.replace(path)


def _compile(
    source: Source, target: Target, compiler: Compiler, flags: Sequence[str], is_kernel: bool
) -> bytes:
    with tempfile.TemporaryDirectory(prefix="wavetile-") as name:
        scratch = Path(name)
        (scratch / "kernel.cpp").write_text(source.text, encoding="utf-8")
        files = ["kernel.cpp", "-o", "binary"]
        if target.is_simulated and is_kernel:
            (scratch / "engine.o").symlink_to(_engine())
            files.append("engine.o")
        command = [*compiler.command, *flags, *include_flags(target), *files]
        run_compiler(command, scratch, f"{source.subject} for {target}")
        return (scratch / "binary").read_bytes()


def _built(source: Source, target: Target, flags: Sequence[str], is_kernel: bool) -> Path:
    folder = cache_folder() / _LAYOUT / str(target) / _key(source.text, _headers_key(), *flags)
    compiler = find_compiler(target)
    # Without a compiler, any other's binary is better than none.
    maker = _key(*compiler.identity) if compiler else "*"
    if binary := _sound_binary(folder, maker):
        return binary
    if compiler is None:
        raise CompileError(no_compiler(target))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            if binary := _sound_binary(folder, maker):
                return binary
            content = _compile(source, target, compiler, flags, is_kernel)
            if is_kernel:
                _publish(folder / "source.json", json.dumps(source).encode())
            suffix = ".so" if is_kernel else ".o"
            return _publish(folder / f"{maker}-{_digest(content)}{suffix}", content)
    except OSError as error:
        raise CompileError(
            f"Wavetile cannot fill its cache in {cache_folder()}, which WAVETILE_CACHE_DIR can "
            f"move: {error}"
        ) from error


def _engine() -> Path:
    """The simulator's engine, which is the same for all targets."""
    files = sorted((PACKAGE / "include/wavetile/sim/engine").glob("*.cpp"))
    text = "".join(f"#include <wavetile/sim/engine/{path.name}>\n" for path in files)
    target = Target("gfx942", is_simulated=True)
    flags = [*flags_for(target), "-O2", "-c"]
    return _built(Source("the simulator", text), target, flags, is_kernel=False)


def library_for(source: Source, target: Target) -> Path:
    """The shared library of a source, which is compiled unless the cache has it."""
    return _built(source, target, [*flags_for(target), "-shared"], is_kernel=True)


def cached_sources(cache: Path) -> Iterator[Source]:
    for path in sorted((cache / _LAYOUT).glob("*/*/source.json")):
        try:
            yield Source(*json.loads(path.read_bytes()))
        except (ValueError, TypeError):
            continue  # A damaged entry is made again when it is next needed.


def cached_kernels() -> list[Path]:
    return list((cache_folder() / _LAYOUT).glob("*/*/*.so"))
