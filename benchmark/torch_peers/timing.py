"""What the scripts in this folder share: calls into C++, and the stopwatch."""

import ctypes
import importlib
import importlib.util
import math
import random
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

BLOCK = 128
PAST_THE_CACHE = 200 << 20
ROUNDS = 15
WARM_UP_SECONDS = 0.08
# Long calls need fewer rounds.
MOST_SECONDS = 0.5

if not all(map(importlib.util.find_spec, ("torch", "deep_gemm"))):
    print(f"SKIPPED: {Path(sys.argv[0]).name}, as torch or deep_gemm is not installed")
    sys.exit(0)
torch = importlib.import_module("torch")
deep_gemm = importlib.import_module("deep_gemm")

# It enqueues one call on the operands of that number.
Side = Callable[[int], object]


class _Call(ctypes.Structure):
    """As in call.hpp."""

    _fields_ = (
        ("tensors", ctypes.c_void_p * 12),
        ("extents", ctypes.c_int64 * 5),
        ("stream", ctypes.c_void_p),
        ("workspace", ctypes.c_void_p),
        ("workspace_bytes", ctypes.c_size_t),
    )


class Library:
    """The C++ functions of this folder, as they were built in `build`."""

    def __init__(self, build: Path) -> None:
        self._functions = ctypes.CDLL(str(build / "libwavetile_torch_peers.so"))
        self._workspace = torch.empty(4 << 30, dtype=torch.uint8, device="cuda")

    def __call__(self, name: str, tensors: Sequence["Tensor"], *extents: int) -> None:
        function = self._functions[name]
        function.restype = ctypes.c_char_p
        call = _Call(
            tuple(tensor.data_ptr() for tensor in tensors),
            extents,
            torch.cuda.current_stream().cuda_stream,
            self._workspace.data_ptr(),
            self._workspace.numel(),
        )
        if message := function(ctypes.byref(call)):
            raise RuntimeError(f"{name}: {message.decode()}")

    def copy_bandwidth(self) -> float:
        """Bytes read and written in a microsecond by a large copy."""
        size = 512 << 20
        both = torch.randint(256, (2, size), dtype=torch.uint8, device="cuda")
        return 2 * size / measure([lambda _: self("copy_memory", list(both), size)], 1, 2)[0]


def normal(*extents: int, scale: float = 1) -> "Tensor":
    return torch.empty(extents, dtype=torch.bfloat16, device="cuda").normal_(0, scale)


def poisoned(*extents: int) -> "Tensor":
    return torch.full(extents, math.nan, dtype=torch.bfloat16, device="cuda")


def sets_for(size: int) -> int:
    """How many sets of operands of so many bytes overflow the cache."""
    return min(-(-PAST_THE_CACHE // size), 256)


def log_uniform(draws: random.Random, least: int, most: int, count: int) -> list[int]:
    """One from each of `count` equal parts of the doublings."""
    span = (most + 1) / least
    return [min(int(least * span ** ((i + draws.random()) / count)), most) for i in range(count)]


def require_close(who: str, actual: "Tensor", exact: "Tensor", bound: "Tensor") -> None:
    if not ((actual.double() - exact).abs() <= bound).all():
        raise RuntimeError(f"{who}: elements are wrong")


def all_that_run(side_of: Callable[[int], Side]) -> list[Side]:
    """The vendor's algorithms, of which there are from one to eight."""
    sides: list[Side] = []
    for algorithm in range(8):
        try:
            side_of(algorithm)(0)
        except RuntimeError:
            if not sides:
                raise
            break
        sides.append(side_of(algorithm))
    return sides


def _stopwatch(side: Side, calls: list[int], ballast: "Tensor") -> Callable[[], float]:
    """Each use empties L2, and gives the microseconds of one call in a graph of many."""
    graph = torch.cuda.CUDAGraph()
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        graph.capture_begin()
        for number in calls:
            side(number)
        graph.capture_end()
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))

    def run() -> float:
        ballast.sum()
        start.record()
        graph.replay()
        stop.record()
        stop.synchronize()
        return float(start.elapsed_time(stop)) * 1000 / len(calls)

    return run


def measure(sides: Sequence[Side], sets: int, least_calls: int = 8) -> list[float]:
    """The median microseconds of each side, which take turns and go through all sets."""
    calls = list(range(sets)) * -(-least_calls // sets)
    ballast = torch.zeros(PAST_THE_CACHE // 4, device="cuda")
    watches = [_stopwatch(side, calls, ballast) for side in sides]
    start = time.monotonic()
    while time.monotonic() - start < WARM_UP_SECONDS:
        for watch in watches:
            watch()
    rounds: list[list[float]] = []
    while len(rounds) < (ROUNDS if time.monotonic() - start < MOST_SECONDS else 5):
        rounds.append([watch() for watch in watches])
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


class Row:
    """The peer's time over ours, for each case of one kind of work."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._ratios: list[float] = []

    def add(self, case: str, ours: float, theirs: float, remark: str = "") -> None:
        self._ratios.append(theirs / ours)
        times = f"{ours:9.1f} us, peer {theirs:9.1f} us"
        print(f"{case:>32} {times}, ratio {theirs / ours:.3f} {remark}", flush=True)

    def close(self) -> None:
        mean, worst = statistics.geometric_mean(self._ratios), min(self._ratios)
        device = torch.cuda.get_device_name()
        print(f"{self._name}, on {device}: ratio {mean:.3f}, worst {worst:.3f}", flush=True)
