"""Random weights of 4 bits in each format, as Wavetile and as Humming take them."""

import importlib
import importlib.util
from typing import TYPE_CHECKING, NamedTuple, cast

from timing import torch

if TYPE_CHECKING:
    from collections.abc import Callable

    from torch import Tensor

    # It takes x, y, and any scales of x.
    Layer = Callable[[Tensor, Tensor, Tensor | None], object]

HAS_HUMMING = importlib.util.find_spec("humming") is not None
FP4 = (0, 0.5, 1, 1.5, 2, 3, 4, 6)


class Format(NamedTuple):
    name: str
    group: int
    scale: str

    @property
    def values(self) -> list[float]:
        """Of each code."""
        return [*range(8), *range(-8, 0)] if self.name == "int4" else [*FP4, *(-x for x in FP4)]


INT4 = Format("int4", 128, "bfloat16")
FORMATS = (INT4, Format("mxfp4", 32, "float8_e8m0fnu"), Format("nvfp4", 16, "float8_e4m3fn"))


class Weights:
    """Of any batch of n x k, which keep the size of what they multiply."""

    def __init__(self, form: Format, *extents: int) -> None:
        *lines, k = extents
        self.form = form
        self.codes = torch.randint(256, (*lines, k // 2), dtype=torch.uint8, device="cuda")
        factor = k**-0.5 / 6
        self.factor = torch.full((1,), factor if form.name == "nvfp4" else 1.0, device="cuda")
        drawn = 1 + 2 * torch.rand(*lines, -(-k // form.group), device="cuda")
        self.scales = (drawn * factor / self.factor).to(getattr(torch, form.scale))

    @property
    def tensors(self) -> list["Tensor"]:
        return [self.codes, self.scales, self.factor]

    def exact(self, *matrix: int) -> "Tensor":
        codes = self.codes[matrix].int()
        table = torch.tensor(self.form.values, dtype=torch.double, device="cuda")
        values = table[torch.stack((codes & 15, codes >> 4), -1).flatten(-2)]
        scales = self.scales[matrix].float().repeat_interleave(self.form.group, -1)
        return values * scales[..., : values.shape[-1]] * self.factor

    def in_humming(self, activations: str) -> "Layer":
        n, half_k = self.codes.shape
        is_int4 = self.form.name == "int4"
        config = {
            "dtype": "int4" if is_int4 else "float4e2m1",
            "group_size": self.form.group,
            "scale_dtype": self.form.scale.replace("_", "").removesuffix("u").removesuffix("fn"),
        } | ({"scale_2_type": "tensor"} if self.form.name == "nvfp4" else {})
        layer = importlib.import_module("humming.layer").HummingLayer(
            n, 2 * half_k, config, {"dtype": activations}, torch_dtype=torch.bfloat16
        )
        # Its integers are stored plus 8.
        words = (self.codes ^ (0x88 if is_int4 else 0)).view(torch.int32)
        layer.cuda().load_from_tensors(
            {"weight": words, "weight_scale": self.scales, "weight_scale_2": self.factor}
        )
        layer.transform()
        return cast("Layer", layer)
