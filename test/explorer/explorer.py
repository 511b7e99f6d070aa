"""Runs the explorer as its users do."""

import os
import re
import subprocess
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "benchmark" / "data"
BUILD = ROOT / "build" / "explorer"
TABLE_HEADER = "# wavetile tuning table version 1\narch,device,m,n,k,batch,instance,split_k,speed\n"

LOGIC = """\
- {MinimumRequiredVersion: 4.33.0}
- madeup
- {Architecture: gfx942, CUCount: 304}
- [Device 0000]
- &type {OperationType: GEMM, DataType: 7, TransposeA: 1, TransposeB: false}
- - MacroTile0: 128
    MacroTile1: 64
    DepthU: 32
    MatrixInstruction: [32, 32, 8, 1]
    MIWaveGroup: [2, 2]
    PrefetchGlobalRead: 2
    ProblemType: *type
  - {MacroTile0: 24, MacroTile1: 64, DepthU: 24, GlobalSplitU: 5, NumThreads: 256}
- [2, 3, 0, 1]
- - - [100, 200, 3, 400]
    - [1, 50.5]
  - - [512, 256, 1, 64, 512, 512, 64, 64]
    - [0, 7000]
- null
"""

Result = subprocess.CompletedProcess[str]


def attempt(*command: object) -> Result:
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)


def succeeded(result: Result) -> Result:
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def dev_explore(*arguments: object) -> Result:
    """Builds the instances that the command needs."""
    return attempt(ROOT / "dev", "explore", *arguments)


@cache
def bare_explorer() -> Path:
    succeeded(dev_explore("--help"))
    return BUILD / "benchmark" / "explorer" / "wavetile-explorer-bare"


def explore(*arguments: object) -> Result:
    """For a command that runs no kernel, and must succeed."""
    return succeeded(attempt(bare_explorer(), *arguments))


def refusal(*arguments: object) -> str:
    """The message of a command that must fail cleanly, and at once."""
    result = attempt("timeout", 10, bare_explorer(), *arguments)
    assert result.returncode in (1, 2), result.stdout + result.stderr
    return result.stderr


def written(path: Path, text: str | bytes) -> Path:
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def sizes_in(path: Path) -> list[tuple[int, ...]]:
    """m, n, k and the batch."""
    lines = explore("show", path).stdout.splitlines()
    return [tuple(map(int, re.findall(r"=(\d+)", line)[:4])) for line in lines]


def sample(name: str) -> Path:
    """One of Composable Kernel's or Tensile's own files, which are not in this repository."""
    path = Path(os.environ.get("WAVETILE_SAMPLES", "/nonexistent")) / name
    if not path.exists():
        pytest.skip(f"WAVETILE_SAMPLES has no {name}")
    return path
