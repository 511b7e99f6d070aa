"""Times block-scaled FP8 beside DeepGEMM, on the sizes that a seed draws.

Usage: compare.py BUILD_FOLDER SEED. docs/performance.md describes the method.
"""

import ctypes
import importlib
import importlib.util
import multiprocessing
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

BLOCK = 128
PAST_THE_CACHE = 200 << 20
ROUNDS = 15
WARM_UP_SECONDS = 0.08

if not all(map(importlib.util.find_spec, ("torch", "deep_gemm"))):
    print("SKIPPED: block-scaled FP8 against DeepGEMM, as torch or deep_gemm is not installed")
    sys.exit(0)
torch = importlib.import_module("torch")
deep_gemm = importlib.import_module("deep_gemm")

Size = tuple[int, int, int]


@dataclass(frozen=True)
class Operands:
    x: "Tensor"
    x_scales: "Tensor"
    w: "Tensor"
    w_scales: "Tensor"
    y: "Tensor"


Multiply = Callable[[Operands], None]


def random_operands(m: int, n: int, k: int) -> Operands:
    """The scales lie as DeepGEMM wants them, so that it needs no pass of its own."""

    def codes(rows: int) -> "Tensor":
        return (torch.randn(rows, k, device="cuda") * 100).clamp(-448, 448).to(torch.float8_e4m3fn)

    def scales(*extents: int) -> "Tensor":
        return (1 + torch.rand(extents, device="cuda")) / 1000

    x_scales = scales(k // BLOCK, -(-m // 4) * 4).t()[:m]
    y = torch.empty(m, n, dtype=torch.bfloat16, device="cuda")
    return Operands(codes(m), x_scales, codes(n), scales(n // BLOCK, k // BLOCK), y)


def by_deep_gemm(operands: Operands) -> None:
    deep_gemm.fp8_gemm_nt(
        (operands.x, operands.x_scales), (operands.w, operands.w_scales), operands.y
    )


def by_wavetile(build: Path) -> Multiply:
    function = ctypes.CDLL(str(build / "libwavetile_block_fp8.so")).multiply
    function.argtypes = [ctypes.c_void_p] * 7 + [ctypes.c_int64] * 5
    function.restype = ctypes.c_char_p
    workspace = torch.empty(64 << 20, dtype=torch.uint8, device="cuda")

    def multiply(operands: Operands) -> None:
        pointers = [tensor.data_ptr() for tensor in (*vars(operands).values(), workspace)]
        stream = torch.cuda.current_stream().cuda_stream
        extents = (operands.x_scales.stride(1), *operands.y.shape, operands.x.shape[1])
        if message := function(*pointers, stream, workspace.numel(), *extents):
            raise RuntimeError(message.decode())

    return multiply


def check(operands: Operands, sides: list[Multiply]) -> None:
    """Against fp64, allowing for the 14 bits of the FP8 unit and the 8 of the result."""
    x = operands.x.double() * operands.x_scales.repeat_interleave(BLOCK, 1)
    w = operands.w.double() * operands.w_scales.repeat_interleave(BLOCK, 0).repeat_interleave(
        BLOCK, 1
    )
    exact = x @ w.t()
    bound = 2**-8 * exact.abs() + 2**-11 * (x.abs() @ w.abs().t())
    for multiply in sides:
        operands.y.fill_(float("nan"))
        multiply(operands)
        if not ((operands.y.double() - exact).abs() <= bound).all():
            raise RuntimeError(f"{multiply.__name__}: elements are wrong")


def stopwatch(multiply: Multiply, sets: list[Operands], ballast: "Tensor") -> Callable[[], float]:
    """Each use empties L2, and gives the microseconds of one call in a graph of many."""
    calls = sets * -(-8 // len(sets))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for operands in calls:
            multiply(operands)
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))

    def run() -> float:
        ballast.sum()
        start.record()
        graph.replay()
        stop.record()
        stop.synchronize()
        return float(start.elapsed_time(stop)) * 1000 / len(calls)

    return run


def measure(size: Size, sides: list[Multiply]) -> list[float]:
    m, n, k = size
    count = min(-(-PAST_THE_CACHE // ((m + n) * k + 2 * m * n)), 256)
    sets = [random_operands(*size) for _ in range(count)]
    check(sets[0], sides)
    ballast = torch.zeros(PAST_THE_CACHE // 4, device="cuda")
    watches = [stopwatch(multiply, sets, ballast) for multiply in sides]
    start = time.monotonic()
    while time.monotonic() - start < WARM_UP_SECONDS:
        for watch in watches:
            watch()
    rounds = [[watch() for watch in watches] for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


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
    sides = [by_wavetile(build), by_deep_gemm]
    ratios = []
    for size in sizes:
        ours, theirs = measure(size, sides)
        ratios.append(theirs / ours)
        name = "x".join(map(str, size))
        print(f"{name:>20} {ours:9.1f} us, DeepGEMM {theirs:9.1f} us, ratio {ratios[-1]:.3f}")
    print(
        f"Block-scaled FP8 against DeepGEMM on {torch.cuda.get_device_name()}: "
        f"ratio {statistics.geometric_mean(ratios):.3f}, worst {min(ratios):.3f}"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
