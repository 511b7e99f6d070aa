"""Times layers of experts and their weights' gradients, on the token counts that a seed draws.

Usage: experts.py BUILD_FOLDER SEED [ROW...]. docs/performance.md describes the method.
"""

import functools
import multiprocessing
import random
import statistics
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import timing
from routed import SHAPES, Quantized, Routing, Shape, check_layer
from timing import BLOCK, deep_gemm, torch

if TYPE_CHECKING:
    from torch import Tensor

# With few tokens the cache could keep the chosen experts, so calls choose anew.
ROUTINGS = 16


def routings_for(shape: Shape, tokens: int) -> list[Routing]:
    """A layer with no token of its own would have nothing to read."""
    torch.manual_seed(tokens)
    routings: list[Routing] = []
    while len(routings) < (ROUTINGS if tokens <= 16 else 2 if tokens <= 256 else 1):
        if (routing := Routing(shape, tokens)).rows > 0:
            routings.append(routing)
    return routings


def extents_of(shape: Shape, tokens: int) -> tuple[int, ...]:
    return tokens, shape.inner, shape.hidden, shape.experts, shape.top_k


def by_torch(
    x: "Tensor", ids: "Tensor", weights: "Tensor", up: "Tensor", down: "Tensor"
) -> "Tensor":
    experts = len(up)
    keys, order = torch.where(ids < 0, experts, ids).flatten().sort(stable=True)
    ends = torch.searchsorted(keys, torch.arange(experts, device=x.device), right=True).int()
    gates, ups = torch._grouped_mm(x[order // ids.shape[1]], up.mT, offs=ends).chunk(2, 1)
    rows = torch._grouped_mm(torch.nn.functional.silu(gates) * ups, down.mT, offs=ends)
    places = torch.empty_like(order).scatter_(0, order, torch.arange(len(order), device=x.device))
    terms = rows[places.view(ids.shape)] * weights[..., None]
    return torch.where(ids[..., None] < 0, 0, terms).sum(1).to(x.dtype)


class Bf16Layer:
    def __init__(self, library: timing.Library, shape: Shape) -> None:
        self._library = library
        self._shape = shape
        self.up = timing.normal(
            shape.experts, 2 * shape.inner, shape.hidden, scale=shape.hidden**-0.5
        )
        self.down = timing.normal(shape.experts, shape.hidden, shape.inner, scale=shape.inner**-0.5)

    def ours(self, x: "Tensor", routings: list[Routing]) -> timing.Side:
        y = timing.poisoned(*x.shape)

        def side(i: int) -> None:
            tensors = [x, routings[i].ids, routings[i].weights, self.up, self.down, y]
            self._library("layer_bf16", tensors, *extents_of(self._shape, len(x)))

        side(0)
        self.check("Wavetile", y, x, routings[0], 2**-8)
        return side

    def compiled(self, x: "Tensor", routing: Routing) -> timing.Side:
        layer = torch.compile(by_torch, dynamic=False)
        arguments = (x, routing.ids, routing.weights, self.up, self.down)
        # It rounds gate and up too.
        self.check("PyTorch", layer(*arguments), x, routing, 2**-7)
        return lambda _: layer(*arguments)

    def plain_products(self, routing: Routing) -> timing.Side:
        """The tests verify these kernels, of which the second is the layer's own."""
        rows = routing.ids.numel()
        products = [
            [
                timing.normal(rows, weights.shape[2]),
                weights,
                routing.ends,
                timing.poisoned(rows, weights.shape[1]),
            ]
            for weights in (self.up, self.down)
        ]

        def side(_: int) -> None:
            for tensors in products:
                experts, n, k = tensors[1].shape
                self._library("grouped_bf16", tensors, routing.rows, n, k, experts)

        return side

    def check(self, who: str, y: "Tensor", x: "Tensor", routing: Routing, rounding: float) -> None:
        check_layer(
            {who: y},
            x.double(),
            routing,
            lambda e: (self.up[e].double(), self.down[e].double()),
            rounding,
        )


def few_tokens(library: timing.Library, draws: random.Random) -> None:
    bandwidth = library.copy_bandwidth()
    row = timing.Row(f"A bf16 layer against reading its experts at {bandwidth / 1000:.0f} GB/s")
    for shape in SHAPES:
        layer = Bf16Layer(library, shape)
        for tokens in timing.log_uniform(draws, 1, 256, 4):
            routings = routings_for(shape, tokens)
            (ours,) = timing.measure(
                [layer.ours(timing.normal(tokens, shape.hidden), routings)], len(routings), 2
            )
            chosen = statistics.mean(routing.chosen_experts for routing in routings)
            row.add(shape.case(tokens), ours, 2 * chosen * shape.weights_of_expert / bandwidth)
    row.close()


def compile_torch(case: tuple[Shape, int]) -> None:
    shape, tokens = case
    experts, _, hidden, inner, _ = shape
    routing = Routing(shape, tokens)
    weights = timing.poisoned(experts, 2 * inner, hidden), timing.poisoned(experts, hidden, inner)
    torch.compile(by_torch, dynamic=False)(
        timing.normal(tokens, hidden), routing.ids, routing.weights, *weights
    )


def many_tokens(library: timing.Library, draws: random.Random, with_torch: bool) -> None:
    counts = {shape: timing.log_uniform(draws, 2048, 16384, 2) for shape in SHAPES}
    if with_torch:
        # Both peers keep their kernels on the disk.
        with multiprocessing.get_context("spawn").Pool(8) as pool:
            pool.map(
                compile_torch, [(shape, tokens) for shape in SHAPES for tokens in counts[shape]], 1
            )
    rows = [timing.Row("A bf16 layer against our two plain grouped GEMMs")]
    rows += [timing.Row("A bf16 layer against PyTorch")] * with_torch
    for shape in SHAPES:
        layer = Bf16Layer(library, shape)
        for tokens in counts[shape]:
            x = timing.normal(tokens, shape.hidden)
            (routing,) = routings_for(shape, tokens)
            sides = [layer.ours(x, [routing]), layer.plain_products(routing)]
            if with_torch:
                torch.compiler.reset()
                sides.append(layer.compiled(x, routing))
            ours, *theirs = timing.measure(sides, 1, 2)
            rate = f"{2e-6 * routing.rows * shape.weights_of_expert / ours:.0f} TFLOP/s"
            for row, time in zip(rows, theirs, strict=True):
                row.add(shape.case(tokens), ours, time, rate)
    for row in rows:
        row.close()


def deep_gemm_sides(weights: Sequence[Quantized], routings: list[Routing]) -> list[timing.Side]:
    """Its two products on rows that are sorted and padded, and for few tokens masked too."""
    experts = len(routings[0].sizes)
    padded = [-(-routing.sizes // BLOCK) * BLOCK for routing in routings]
    owners = [torch.arange(experts, device="cuda").int().repeat_interleave(x) for x in padded]
    most = max(int(sizes.max()) for sizes in padded)

    def operands(*rows: int) -> list[tuple[Quantized, Quantized, "Tensor"]]:
        products = []
        for b in weights:
            _, n, k = b.codes.shape
            a = Quantized.random((*rows, k), 1)
            products.append(
                (Quantized(a.codes, a.scales.mT.contiguous().mT), b, timing.poisoned(*rows, n))
            )
        return products

    sorted_rows = {rows: operands(rows) for rows in set(map(len, owners))}

    def contiguous(i: int) -> None:
        for a, b, e in sorted_rows[len(owners[i])]:
            deep_gemm.m_grouped_fp8_gemm_nt_contiguous(tuple(a), tuple(b), e, owners[i])

    if most > 2 * BLOCK:
        return [contiguous]
    batches = operands(experts, most)
    expected = max(routings[0].rows // experts, 1)

    def masked(i: int) -> None:
        for a, b, e in batches:
            deep_gemm.m_grouped_fp8_fp4_gemm_nt_masked(
                tuple(a), tuple(b), e, routings[i].sizes, expected
            )

    return [contiguous, masked]


def fp8_weights(shape: Shape) -> list[Quantized]:
    experts, _, hidden, inner, _ = shape
    return [
        Quantized.random((experts, n, k), BLOCK, k**-0.5)
        for n, k in ((2 * inner, hidden), (hidden, inner))
    ]


def compile_deep_gemm(case: tuple[Shape, int]) -> None:
    routings = routings_for(*case)
    for side in deep_gemm_sides(fp8_weights(case[0]), routings):
        for i in range(len(routings)):
            side(i)


def time_fp8(
    library: timing.Library, shape: Shape, tokens: int, weights: list[Quantized]
) -> tuple[float, float]:
    up, down = weights
    routings = routings_for(shape, tokens)
    x = Quantized.random((tokens, shape.hidden), 1)
    y = timing.poisoned(tokens, shape.hidden)

    def ours(i: int) -> None:
        tensors = [*x, routings[i].ids, routings[i].weights, *up, *down, y]
        library("layer_fp8", tensors, *extents_of(shape, tokens))

    ours(0)
    check_layer(
        {"Wavetile": y}, x.exact(), routings[0], lambda e: (up.exact(e), down.exact(e)), 2**-4
    )
    theirs = deep_gemm_sides(weights, routings)
    for side in theirs:
        for i in range(len(routings)):
            side(i)
    time, *times = timing.measure([ours, *theirs], len(routings), 2)
    return time, min(times)


def fp8(library: timing.Library, draws: random.Random) -> None:
    counts = {shape: timing.log_uniform(draws, 1, 16384, 4) for shape in SHAPES}
    with multiprocessing.get_context("spawn").Pool(8) as pool:
        pool.map(
            compile_deep_gemm, [(shape, tokens) for shape in SHAPES for tokens in counts[shape]], 1
        )
    row = timing.Row("A block-scaled FP8 layer against DeepGEMM's two GEMMs")
    for shape in SHAPES:
        weights = fp8_weights(shape)
        for tokens in counts[shape]:
            row.add(shape.case(tokens), *time_fp8(library, shape, tokens, weights))
    row.close()


def time_gradients(library: timing.Library, routing: Routing, m: int, n: int) -> list[float]:
    experts = len(routing.sizes)
    dy, x = timing.normal(routing.rows, m), timing.normal(routing.rows, n)
    dw = timing.poisoned(experts, m, n)
    sides: list[timing.Side] = [
        lambda _: library(
            "weight_gradients", [dy, x, routing.ends, dw], m, n, routing.rows, experts
        ),
        lambda _: torch._grouped_mm(dy.t(), x, offs=routing.ends),
    ]
    sides[0](0)
    results = {"Wavetile": dw, "PyTorch": torch._grouped_mm(dy.t(), x, offs=routing.ends)}
    sizes = routing.sizes.tolist()
    for expert, (left, right) in enumerate(zip(dy.split(sizes), x.split(sizes), strict=True)):
        exact = left.double().t() @ right.double()
        bound = 2**-8 * exact.abs() + len(left) * 2**-23 * (
            left.abs().float().t() @ right.abs().float()
        )
        for who, result in results.items():
            timing.require_close(who, result[expert], exact, bound)
    return timing.measure(sides, 1, 2)


def gradients(library: timing.Library, draws: random.Random) -> None:
    row = timing.Row("The experts' weight gradients against PyTorch")
    for shape in SHAPES:
        for tokens in timing.log_uniform(draws, 2048, 16384, 2):
            (routing,) = routings_for(shape, tokens)
            for name, m, n in (
                ("up", 2 * shape.inner, shape.hidden),
                ("down", shape.hidden, shape.inner),
            ):
                ours, theirs = time_gradients(library, routing, m, n)
                row.add(f"{shape.case(tokens)} {name}", ours, theirs)
    row.close()


ROWS: dict[str, Callable[[timing.Library, random.Random], None]] = {
    "few": few_tokens,
    "many": functools.partial(many_tokens, with_torch=True),
    "fp8": fp8,
    "gradients": gradients,
    # As "many", without the minute that PyTorch takes to compile.
    "plain": functools.partial(many_tokens, with_torch=False),
}


def main(build: Path, seed: str, names: Sequence[str]) -> None:
    library = timing.Library(build)
    for name in names or ("few", "many", "fp8", "gradients"):
        ROWS[name](library, random.Random(seed + name))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
