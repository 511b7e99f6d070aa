"""Finding the compiler of a target, and running it."""

import functools
import logging
import os
import shlex
import shutil
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tvm_ffi import libinfo

from ._targets import HOPPER, Target

PACKAGE = Path(__file__).parent
HEADERS = (PACKAGE / "cpp", PACKAGE / "include")

_QUIET_SECONDS = 3
_SECONDS_BETWEEN_REPORTS = 10
_LINES_OF_ERRORS = 30
# Compilers read these, so they are part of a compiler's identity.
_HIDDEN_FLAGS = (
    "NVCC_CCBIN",
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "HIPCC_COMPILE_FLAGS_APPEND",
    "HIPCC_LINK_FLAGS_APPEND",
)
_log = logging.getLogger("wavetile_torch")


class CompileError(RuntimeError):
    """A kernel cannot be compiled."""


class _Search(NamedTuple):
    variable: str
    program: str
    home_variable: str = ""
    home: str = ""


def _search_for(target: Target) -> _Search:
    if target.is_simulated:
        return _Search("CXX", "c++")
    if target.arch == HOPPER:
        return _Search("CUDACXX", "nvcc", "CUDA_HOME", "/usr/local/cuda")
    return _Search("HIPCXX", "hipcc", "ROCM_PATH", "/opt/rocm")


class Compiler(NamedTuple):
    command: tuple[str, ...]
    version: str

    @property
    def identity(self) -> list[str]:
        hidden = [os.environ.get(name, "") for name in _HIDDEN_FLAGS]
        return [self.version, *self.command[1:], *hidden]


@functools.cache
def _version_of(command: tuple[str, ...]) -> str:
    answer = subprocess.run([*command, "--version"], capture_output=True, text=True, check=False)
    return answer.stdout.strip()


def find_compiler(target: Target) -> Compiler | None:
    search = _search_for(target)
    name, *options = shlex.split(os.environ.get(search.variable, "")) or [search.program]
    folders = os.get_exec_path()
    if search.home:
        chosen = os.environ.get(search.home_variable)
        folders = [f"{chosen}/bin", *folders] if chosen else [*folders, f"{search.home}/bin"]
    path = shutil.which(name, path=os.pathsep.join(folders))
    if path is None:
        return None
    command = (str(Path(path).absolute()), *options)
    return Compiler(command, _version_of(command))


def no_compiler(target: Target) -> str:
    search = _search_for(target)
    name = os.environ.get(search.variable) or search.program
    return (
        f"Wavetile cannot find the compiler {name} for {target}: install it, set "
        f"{search.variable} to its path, or use a cache from `python -m wavetile_torch precompile`"
    )


def flags_for(target: Target) -> list[str]:
    # Hidden symbols keep the kernels of one process apart.
    host = ["-fPIC", "-fvisibility=hidden"]
    if target.arch == HOPPER:
        code = "-gencode=arch=compute_90a,code=sm_90a"
        return ["-std=c++20", "-O3", "-x", "cu", code, *(f"-Xcompiler={flag}" for flag in host)]
    common = ["-std=c++20", *host]
    if target.is_simulated:
        return [*common, "-O1", "-pthread", f"-DWAVETILE_SIM_TARGET=0x{target.arch[3:]}"]
    code = f"--offload-arch={target.arch}"
    return [*common, "-O3", "-x", "hip", code, f'-DWAVETILE_GPU_TARGETS="{target.arch}"']


def include_flags(target: Target) -> list[str]:
    own = [*HEADERS, *([PACKAGE / "include/wavetile/sim/include"] if target.is_simulated else [])]
    binding = [libinfo.find_include_path(), libinfo.find_dlpack_include_path()]
    return [flag for folder in [*own, *binding] for flag in ("-I", str(folder))]


def run_compiler(command: Sequence[str], folder: Path, subject: str) -> None:
    """Runs it in `folder` with no shell, and reports on `subject` if it takes long."""
    start, patience = time.monotonic(), _QUIET_SECONDS
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    ) as process:
        while True:
            try:
                output, _ = process.communicate(timeout=patience)
                break
            except subprocess.TimeoutExpired:
                seconds = time.monotonic() - start
                _log.warning("wavetile: compiling %s, %.0f s so far", subject, seconds)
                patience = _SECONDS_BETWEEN_REPORTS
            except BaseException:
                process.kill()
                raise
    if process.returncode != 0:
        lines = output.splitlines()
        errors = [line for line in lines if "error" in line] or lines
        raise CompileError(
            f"{command[0]} failed with status {process.returncode} on {subject}:\n"
            + "\n".join(errors[:_LINES_OF_ERRORS])
        )
