"""Wavetile's GEMM kernels as PyTorch operators. Each kernel compiles on its first use."""

from ._activations import SwiGlu
from ._checkpoints import from_checkpoint
from ._compilers import CompileError
from ._convert import Report, convert
from ._linear import gated_linear, linear
from ._matmul import matmul
from ._modules import Linear
from ._moe import moe
from ._precompile import precompile
from ._quantized import Quantized, quantize
from ._scaled_linear import fp8_linear, mx_linear
from ._tuning import instances, load_table, profile, select, tune

__version__ = "0.2.0"

__all__ = [
    "CompileError",
    "Linear",
    "Quantized",
    "Report",
    "SwiGlu",
    "convert",
    "fp8_linear",
    "from_checkpoint",
    "gated_linear",
    "instances",
    "linear",
    "load_table",
    "matmul",
    "moe",
    "mx_linear",
    "precompile",
    "profile",
    "quantize",
    "select",
    "tune",
]
