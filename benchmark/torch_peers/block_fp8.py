"""Times block-scaled FP8 beside DeepGEMM, on the sizes that a seed draws.

Usage: block_fp8.py BUILD_FOLDER SEED. docs/performance.md describes the method.
"""

import multiprocessing
import re
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import timing
from timing import BLOCK, deep_gemm, torch

if TYPE_CHECKING:
    from torch import Tensor

Size = tuple[int, int, int]


class Operands(NamedTuple):
    x: "Tensor"
    x_scales: "Tensor"
    w: "Tensor"
    w_scales: "Tensor"
    y: "Tensor"


def random_operands(m: int, n: int, k: int) -> Operands:
    """The scales lie as DeepGEMM wants them, so that it needs no pass of its own."""

    def codes(rows: int) -> "Tensor":
        return (torch.randn(rows, k, device="cuda") * 100).clamp(-448, 448).to(torch.float8_e4m3fn)

    def scales(*extents: int) -> "Tensor":
        return (1 + torch.rand(extents, device="cuda")) / 1000

    x_scales = scales(k // BLOCK, -(-m // 4) * 4).t()[:m]
    y = timing.poisoned(m, n)
    return Operands(codes(m), x_scales, codes(n), scales(n // BLOCK, k // BLOCK), y)


def by_deep_gemm(operands: Operands) -> None:
    deep_gemm.fp8_gemm_nt(operands[:2], operands[2:4], operands.y)


def check(operands: Operands, sides: list[timing.Side]) -> None:
    """Against fp64, allowing for the 14 bits of the FP8 unit and the 8 of the result."""
    x = operands.x.double() * operands.x_scales.repeat_interleave(BLOCK, 1)
    w = operands.w.double() * operands.w_scales.repeat_interleave(BLOCK, 0).repeat_interleave(
        BLOCK, 1
    )
    exact = x @ w.t()
    bound = 2**-8 * exact.abs() + 2**-11 * (x.abs() @ w.abs().t())
    for who, side in zip(("Wavetile", "DeepGEMM"), sides, strict=True):
        operands.y.fill_(float("nan"))
        side(0)
        timing.require_close(who, operands.y, exact, bound)


def measure(library: timing.Library, size: Size) -> list[float]:
    m, n, k = size
    sets = [random_operands(*size) for _ in range(timing.sets_for((m + n) * k + 2 * m * n))]
    sides: list[timing.Side] = [
        lambda i: library("block_fp8", sets[i], *size, sets[i].x_scales.stride(1)),
        lambda i: by_deep_gemm(sets[i]),
    ]
    check(sets[0], sides)
    return timing.measure(sides, len(sets))


def compile_for(size: Size) -> None:
    by_deep_gemm(random_operands(*size))


def drawn_sizes(build: Path, seed: str) -> list[Size]:
    flags = ("--seed", seed, "--benchmark_list_tests", "--benchmark_filter=^blocks/")
    names = subprocess.check_output([build / "wavetile_benchmark", *flags], text=True)
    return [(int(m), int(n), int(k)) for m, n, k in re.findall(r"(\d+)x(\d+)x(\d+)", names)]


def main(build: Path, seed: str) -> None:
    sizes = drawn_sizes(build, seed)
    # DeepGEMM compiles a kernel for each size, and keeps it on the disk.
    with multiprocessing.get_context("spawn").Pool(min(multiprocessing.cpu_count(), 12)) as pool:
        pool.map(compile_for, sizes, chunksize=1)
    library = timing.Library(build)
    row = timing.Row("Block-scaled FP8 against DeepGEMM")
    for size in sizes:
        ours, theirs = measure(library, size)
        row.add("x".join(map(str, size)), ours, theirs)
    row.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
