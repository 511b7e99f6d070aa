"""Times gated projections and the outputs beyond a plain E, on the sizes that a seed draws.

Usage: epilogues.py BUILD_FOLDER SEED [ROW...]. docs/performance.md describes the method.
"""

import functools
import random
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import timing
from timing import BLOCK, torch

if TYPE_CHECKING:
    from torch import Tensor

Size = tuple[int, int, int]
# It gives our time, the peer's, and a note.
Measure = Callable[[timing.Library, Size], tuple[float, float, str]]
CASES = 16
# Of a bf16 result, and of an activation's slope times that of its input.
ROUNDING = 2**-8


def drawn_sizes(
    draws: random.Random, least_tokens: int, branches: int, most_tokens: int = 8192
) -> list[Size]:
    """As the main benchmark's projections: at most 2^28 weights, in multiples of 128."""
    sizes = []
    for m in timing.log_uniform(draws, least_tokens, most_tokens, CASES):
        n = k = 1 << 15
        while branches * n * k > 1 << 28:
            n, k = (BLOCK * timing.log_uniform(draws, 4, 256, 1)[0] for _ in range(2))
        sizes.append((m, n, k))
    return sizes


class Projection:
    """Sets of x, the weights and y, each followed by those that `extra` makes."""

    def __init__(
        self,
        library: timing.Library,
        size: Size,
        branches: int,
        extra: Callable[[], list["Tensor"]],
    ) -> None:
        m, n, k = self.size = size
        self._library = library
        self.sets = [
            [
                timing.normal(m, k),
                timing.normal(branches * n, k, scale=k**-0.5),
                timing.poisoned(m, n),
                *extra(),
            ]
            for _ in range(timing.sets_for(2 * (m * k + branches * n * k + m * n)))
        ]
        self.first = self.sets[0]
        x, w = (tensor.double() for tensor in self.first[:2])
        self.exact = x @ w.t()
        # What fp32 sums lose, if their errors add up as a random walk.
        self.error = (k**0.5 + 32) * 2**-23 * (x.abs() @ w.abs().t())

    def side(self, name: str, algorithm: int = 0) -> timing.Side:
        return lambda i: self._library(name, self.sets[i], *self.size, algorithm)

    def vendors_best(self, name: str) -> timing.Side:
        sides = timing.all_that_run(lambda algorithm: self.side(name, algorithm))
        times = self.measure(sides)
        return sides[times.index(min(times))]

    def run(self, side: timing.Side, *outputs: int) -> None:
        for output in outputs:
            self.first[output].fill_(float("nan"))
        side(0)

    def require_product(self, who: str, tensor: "Tensor", exact: "Tensor") -> None:
        timing.require_close(who, tensor, exact, ROUNDING * exact.abs() + 2 * self.error)

    def measure(self, sides: Sequence[timing.Side]) -> list[float]:
        m, n, k = self.size
        return timing.measure(sides, len(self.sets), 1 if m * n * k > 1 << 37 else 8)


def swiglu(library: timing.Library, size: Size) -> tuple[float, float, str]:
    m, n, _ = size
    work = Projection(library, size, 2, lambda: [timing.poisoned(m, 2 * n)])
    sides = [work.side("swiglu"), work.vendors_best("vendor_swiglu")]
    gate, up = work.exact.chunk(2, 1)
    exact = torch.nn.functional.silu(gate) * up
    for who, side, rounding in zip(("Wavetile", "cuBLASLt"), sides, (0, ROUNDING), strict=True):
        work.run(side, 2)
        gate_error, up_error = (work.error + rounding * work.exact.abs()).chunk(2, 1)
        error = 1.13 * gate_error * (up.abs() + up_error) + gate.abs() * up_error
        timing.require_close(who, work.first[2], exact, ROUNDING * (exact.abs() + error) + error)
    ours, theirs, helper = work.measure([*sides, work.side("vendor_gating")])
    return ours, theirs, f"helper {6 * m * n / helper / 1000:.0f} GB/s"


def kept_input(library: timing.Library, size: Size) -> tuple[float, float, str]:
    m, n, _ = size
    work = Projection(library, size, 1, lambda: [timing.normal(n), timing.poisoned(m, n)])
    sides = [work.side("gelu_keeping_input"), work.vendors_best("vendor_gelu_keeping_input")]
    exact = work.exact + work.first[3]
    activated = torch.nn.functional.gelu(exact, approximate="tanh")
    # cuBLASLt's tanh is good to 11 bits, and it may round the input first.
    for who, side, slack in zip(("Wavetile", "cuBLASLt"), sides, (2**-21, 2**-7), strict=True):
        work.run(side, 2, 4)
        work.require_product(who, work.first[4], exact)
        bound = ROUNDING * activated.abs() + 2 * work.error + slack * exact.abs()
        timing.require_close(who, work.first[2], activated, bound)
    ours, theirs = work.measure(sides)
    return ours, theirs, ""


def against_plain(name: str, library: timing.Library, size: Size) -> tuple[float, float, str]:
    m, n, _ = size
    floats = m * n // BLOCK if name == "quantized" else n
    work = Projection(library, size, 1, lambda: [torch.empty(floats, device="cuda")])
    y, own = work.first[2:]
    work.run(work.side("plain"), 2)
    work.require_product("Wavetile", y, work.exact)
    work.run(work.side(name), 2, 3)
    if name == "quantized":
        scales = own.view(m, -1).repeat_interleave(BLOCK, 1)
        codes = y.view(torch.float8_e4m3fn).flatten()[: m * n].view(m, n)
        bound = 2**-4 * work.exact.abs() + 2**-10 * scales + 2 * work.error
        timing.require_close(name, codes.double() * scales, work.exact, bound)
    else:
        work.require_product(name, y, work.exact)
        timing.require_close(name, own, work.exact.sum(0), 2 * work.error.sum(0))
    ours, theirs = work.measure([work.side(name), work.side("plain")])
    return ours, theirs, ""


# Each has its title, its least tokens, its branches, and what measures one size.
ROWS: dict[str, tuple[str, int, int, Measure]] = {
    "swiglu": ("SwiGLU against cuBLASLt and one kernel", 1, 2, swiglu),
    "quantized": (
        "A quantised E against a plain one",
        64,
        1,
        functools.partial(against_plain, "quantized"),
    ),
    "sums": (
        "column_sums against a plain E",
        64,
        1,
        functools.partial(against_plain, "with_column_sums"),
    ),
    "kept": ("Bias and GELU with the input kept against cuBLASLt", 64, 1, kept_input),
}


def main(build: Path, seed: str, names: Sequence[str]) -> None:
    library = timing.Library(build)
    print(f"A copy moves {library.copy_bandwidth() / 1000:.0f} GB/s")
    for name in names or ROWS:
        title, least_tokens, branches, measure = ROWS[name]
        row = timing.Row(title)
        for size in drawn_sizes(random.Random(seed + name), least_tokens, branches):
            row.add("x".join(map(str, size)), *measure(library, size))
        row.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
