"""Times 4-bit weights, int8, doubles and batch-invariant results, on the sizes that a seed draws.

Usage: weights.py BUILD_FOLDER SEED [ROW...]. docs/performance.md describes the method.
"""

import random
import statistics
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import timing
from epilogues import ROUNDING, Projection, Size, drawn_sizes
from experts import extents_of, routings_for
from four_bits import FORMATS, HAS_HUMMING, INT4, Format, Weights
from routed import SHAPES, check_layer
from timing import torch

if TYPE_CHECKING:
    from torch import Tensor

# Humming compiles its kernels anew for each.
LAYERS = 3


def drawn_layers(draws: random.Random) -> list[tuple[int, int]]:
    """n and k, of 2^23 to 2^28 weights."""
    layers: list[tuple[int, int]] = []
    for weights in timing.log_uniform(draws, 1 << 23, 1 << 28, LAYERS):
        k = 256 * timing.log_uniform(draws, 8, 64, 1)[0]
        layers.append((256 * max(weights // k // 256, 1), k))
    return layers


class Layer:
    """Enough copies of some weights to overflow the cache."""

    def __init__(self, library: timing.Library, form: Format, n: int, k: int, x_type: str) -> None:
        library("forget_prepacked", [])
        self._library = library
        self._has_fp8 = x_type != "bfloat16"
        self.sets = [Weights(form, n, k) for _ in range(timing.sets_for(n * k // 2))]
        self._peers = [weights.in_humming(x_type) for weights in self.sets if HAS_HUMMING]
        self._exact = self.sets[0].exact()

    def sides(self, m: int) -> list[timing.Side]:
        """Ours and Humming's, if it is installed, both verified."""
        n, k = self._exact.shape
        x, y = timing.normal(m, k), timing.poisoned(m, n)
        scales = torch.ones(m, 1, device="cuda") if self._has_fp8 else None
        name = "fp8_by_int4" if self._has_fp8 else f"by_{self.sets[0].form.name}"
        x = x.to(torch.float8_e4m3fn) if self._has_fp8 else x

        def ours(i: int) -> None:
            codes, own, factor = self.sets[i].tensors
            self._library(name, [x, y, codes, own, factor if scales is None else scales], m, n, k)

        # The first call prepacks.
        for i in range(len(self.sets)):
            ours(i)
        sides: list[timing.Side] = [ours]
        if self._peers:
            sides.append(lambda i: self._peers[i](x, y, scales))
        exact = x.double() @ self._exact.t()
        # Each weight may be rounded, and those errors are a random walk. Humming also adds up the
        # parts of a split of K in bf16, which gets room for four more roundings of a large sum.
        spread = (x.double().square() @ self._exact.square().t()).sqrt()
        for who, walks, side in zip(("Wavetile", "Humming"), (1, 5), sides, strict=False):
            y.fill_(float("nan"))
            side(0)
            timing.require_close(who, y, exact, ROUNDING * (2 * exact.abs() + 7 * walks * spread))
        return sides

    def measure(self, sides: Sequence[timing.Side], m: int) -> list[float]:
        return timing.measure(sides, len(self.sets), 1 if m > 512 else 8)


def four_bits(library: timing.Library, draws: random.Random) -> None:
    few = timing.Row("4-bit weights against Humming, 1 to 63 tokens")
    many = timing.Row("4-bit weights against Humming, 64 to 4096 tokens")
    wide = timing.Row("4-bit weights against cuBLASLt on bf16, 200 to 4096 tokens")
    for n, k in drawn_layers(draws):
        counts = timing.log_uniform(draws, 1, 63, 3) + timing.log_uniform(draws, 64, 4096, 4)
        vendor = {m: vendors_time(library, (m, n, k)) for m in counts if m >= 200}
        for form in FORMATS:
            layer = Layer(library, form, n, k, "bfloat16")
            for m in counts:
                ours, *theirs = layer.measure(layer.sides(m), m)
                case = f"{form.name} {m}x{n}x{k}"
                if theirs:
                    (few if m < 64 else many).add(case, ours, theirs[0])
                if m in vendor:
                    wide.add(case, ours, vendor[m], "(cuBLASLt)")
    for row in (few, many, wide) if HAS_HUMMING else (wide,):
        row.close()


def vendors_time(library: timing.Library, size: Size) -> float:
    work = Projection(library, size, 1, list)
    side = work.vendors_best("vendor_bf16")
    work.run(side, 2)
    work.require_product("cuBLASLt", work.first[2], work.exact)
    return work.measure([side])[0]


def fp8_tokens(library: timing.Library, draws: random.Random) -> None:
    if not HAS_HUMMING:
        return
    row = timing.Row("FP8 by int4 against Humming")
    for n, k in drawn_layers(draws):
        layer = Layer(library, INT4, n, k, "float8e4m3")
        for m in timing.log_uniform(draws, 1, 4096, 5):
            ours, theirs = layer.measure(layer.sides(m), m)
            row.add(f"{m}x{n}x{k}", ours, theirs)
    row.close()


def experts(library: timing.Library, draws: random.Random) -> None:
    bandwidth = library.copy_bandwidth()
    row = timing.Row(f"An int4 layer against reading its experts at {bandwidth / 1000:.0f} GB/s")
    for shape in SHAPES:
        library("forget_prepacked", [])
        up = Weights(INT4, shape.experts, 2 * shape.inner, shape.hidden)
        down = Weights(INT4, shape.experts, shape.hidden, shape.inner)
        for tokens in timing.log_uniform(draws, 1, 256, 4):
            routings = routings_for(shape, tokens)
            x, y = timing.normal(tokens, shape.hidden), timing.poisoned(tokens, shape.hidden)
            calls = [
                [x, each.ids, each.weights, *up.tensors[:2], *down.tensors[:2], y]
                for each in routings
            ]
            side = layer_side(library, calls, extents_of(shape, tokens))
            side(0)
            check_layer({"Wavetile": y}, x.double(), routings[0], exact_of(up, down), 2**-7)
            (ours,) = timing.measure([side], len(routings), 2)
            chosen = statistics.mean(routing.chosen_experts for routing in routings)
            size = chosen * shape.weights_of_expert * (1 / 2 + 2 / INT4.group)
            row.add(shape.case(tokens), ours, size / bandwidth)
    row.close()


def layer_side(
    library: timing.Library, calls: list[list["Tensor"]], extents: Sequence[int]
) -> timing.Side:
    return lambda i: library("layer_int4", calls[i], *extents)


def exact_of(up: Weights, down: Weights) -> Callable[[int], tuple["Tensor", "Tensor"]]:
    return lambda expert: (up.exact(expert), down.exact(expert))


def cube(library: timing.Library, name: str, size: int) -> tuple[float, float]:
    if name == "int8":
        a, b = torch.randint(-128, 128, (2, size, size), dtype=torch.int8, device="cuda")
    else:
        a, b = torch.randn(2, size, size, dtype=torch.double, device="cuda")
    e = torch.empty(size, size, dtype=torch.int32 if name == "int8" else a.dtype, device="cuda")
    exact = a.double() @ b.double().t()
    bound = 0 * exact if name == "int8" else size * 2**-52 * (a.abs() @ b.abs().t())

    def side_of(function: str, algorithm: int) -> timing.Side:
        return lambda _: library(function, [a, b, e], size, size, size, algorithm)

    sides = [side_of(name, 0), *timing.all_that_run(lambda i: side_of(f"vendor_{name}", i))]
    for side in sides:
        e.fill_(1 << 30)
        side(0)
        timing.require_close(name, e, exact, bound)
    ours, *theirs = timing.measure(sides, 1, 1 if name == "fp64" else 4)
    return ours, min(theirs)


def cubes(library: timing.Library, _: random.Random) -> None:
    for name in ("int8", "fp64"):
        row = timing.Row(f"{name} against cuBLASLt")
        for size in (4096, 8192):
            ours, theirs = cube(library, name, size)
            row.add(f"{size} cubed", ours, theirs, f"{2 * size**3 / ours / 1e6:.0f} TOP/s")
        row.close()


def invariant(library: timing.Library, draws: random.Random) -> None:
    row = timing.Row("batch_invariant against the default")
    for size in drawn_sizes(draws, 1, 1, 4096):
        work = Projection(library, size, 1, list)
        sides = [work.side("batch_invariant"), work.side("plain")]
        for side in sides:
            work.run(side, 2)
            work.require_product("Wavetile", work.first[2], work.exact)
        ours, theirs = work.measure(sides)
        row.add("x".join(map(str, size)), ours, theirs)
    row.close()


ROWS = {
    "four_bits": four_bits,
    "fp8": fp8_tokens,
    "experts": experts,
    "cubes": cubes,
    "invariant": invariant,
}


def main(build: Path, seed: str, names: Sequence[str]) -> None:
    if not HAS_HUMMING:
        print("SKIPPED: the rows against Humming, as it is not installed")
    library = timing.Library(build)
    for name in names or ROWS:
        ROWS[name](library, random.Random(seed + name))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
