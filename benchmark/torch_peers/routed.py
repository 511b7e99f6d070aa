"""Layers of experts with random weights and uneven routing, and what they must compute."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import timing
from timing import BLOCK, torch

if TYPE_CHECKING:
    from torch import Tensor


class Shape(NamedTuple):
    experts: int
    top_k: int
    hidden: int
    inner: int
    # The ids are drawn among so many times the experts, and those of other ranks are -1.
    ranks: int = 1

    def case(self, tokens: int) -> str:
        return f"{self.experts}, {self.top_k}, {self.hidden}, {self.inner}: {tokens}"

    @property
    def weights_of_expert(self) -> int:
        return 3 * self.hidden * self.inner


SHAPES = (
    Shape(128, 8, 2048, 768),
    Shape(32, 4, 2880, 2880),
    Shape(8, 2, 4096, 14336),
    Shape(32, 8, 7168, 2048, 8),
)


class Routing:
    """Some experts are chosen several times as often as others."""

    def __init__(self, shape: Shape, tokens: int) -> None:
        popularity = torch.randn(shape.experts * shape.ranks, device="cuda").mul(0.5).exp()
        chosen = torch.multinomial(popularity.expand(tokens, -1), shape.top_k)
        self.ids = torch.where(chosen < shape.experts, chosen, -1).int()
        self.weights = torch.randn(tokens, shape.top_k, device="cuda").softmax(1)
        self.sizes = torch.bincount(chosen.flatten(), minlength=shape.experts)[
            : shape.experts
        ].int()
        self.ends = self.sizes.cumsum(0).int()
        self.rows = int(self.ends[-1])
        self.chosen_experts = int((self.sizes > 0).sum())


class Quantized(NamedTuple):
    """FP8, with a scale for each block of the last two extents."""

    codes: "Tensor"
    scales: "Tensor"

    @classmethod
    def random(cls, extents: tuple[int, ...], block_rows: int, scale: float = 1) -> "Quantized":
        *batch, rows, columns = extents
        codes = timing.normal(*extents, scale=64).to(torch.float8_e4m3fn)
        grid = (*batch, -(-rows // block_rows), -(-columns // BLOCK))
        return cls(codes, (1 + torch.rand(grid, device="cuda")) * (scale / 96))

    def exact(self, *matrix: int) -> "Tensor":
        codes, scales = self.codes[matrix], self.scales[matrix]
        rows, columns = codes.shape
        scales = scales.repeat_interleave(1 if len(scales) == rows else BLOCK, 0)
        return codes.double() * scales.repeat_interleave(BLOCK, 1)[:rows, :columns]


def check_layer(
    results: dict[str, "Tensor"],
    x: "Tensor",
    routing: Routing,
    weights_of: Callable[[int], tuple["Tensor", "Tensor"]],
    rounding: float,
) -> None:
    """Against fp64. The hidden values are off by up to `rounding` of themselves, each on its own,
    so their errors add up as a random walk, of which seven deviations are allowed."""
    exact = torch.zeros_like(x)
    variance = torch.zeros_like(x)
    for expert in routing.sizes.nonzero().flatten().tolist():
        up, down = weights_of(expert)
        tokens, choices = (routing.ids == expert).nonzero(as_tuple=True)
        gates, ups = (x[tokens] @ up.t()).chunk(2, 1)
        hidden = torch.nn.functional.silu(gates) * ups * routing.weights[tokens, choices, None]
        rows = hidden @ down.t()
        exact.index_add_(0, tokens, rows)
        own = rounding**2 * (hidden.square() @ down.square().t()) + 2**-16 * rows.square()
        variance.index_add_(0, tokens, own / 3)
    for who, y in results.items():
        timing.require_close(who, y, exact, 2**-8 * exact.abs() + 7 * variance.sqrt())
