"""Compiling kernels ahead of their first use, on all cores."""

import itertools
from collections.abc import Callable, Sequence

import torch

from ._call import rehearsing
from ._kernels import compile_all
from ._linear import gated_linear, linear
from ._quantized import Quantized, quantize
from ._stored_weight import StoredWeight


def precompile(function: Callable[[], object], jobs: int | None = None) -> None:
    """Compiles all kernels that `function` needs. Its operators give zeros meanwhile."""
    with rehearsing() as kernels:
        function()
    compile_all(kernels, jobs)


def run_common_layers(dtypes: Sequence[torch.dtype], formats: Sequence[str | None]) -> None:
    """Calls what the linear layers and gated MLPs of a converted model call for inference."""
    for dtype, format in itertools.product(dtypes, formats):
        x, plain = torch.zeros(1, 256, dtype=dtype), torch.zeros(256, 256, dtype=dtype)
        given = quantize(plain, format) if format else plain
        # Layers of other sizes are not prepacked.
        for weight in (
            [given, StoredWeight(given).operand] if isinstance(given, Quantized) else [given]
        ):
            linear(x, weight)
            linear(x, weight, plain[0])
            gated_linear(x, (weight, weight))
