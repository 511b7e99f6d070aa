"""Where the tests run: on the GPU if there is one, and else on the simulator."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

ROOT = Path(__file__).parents[2]
if not torch.cuda.is_available():
    os.environ.setdefault("WAVETILE_SIMULATE", "gfx942")
DEVICE = "cpu" if os.environ.get("WAVETILE_SIMULATE") else "cuda"

needs_gpu = pytest.mark.skipif(DEVICE == "cpu", reason="needs a GPU")
needs_simulator = pytest.mark.skipif(DEVICE != "cpu", reason="needs the simulator")


def full(*values):
    """A case that has kernels of its own, which take too long to compile in every run."""
    return pytest.param(*values, marks=pytest.mark.full)


def normal(*shape, dtype=torch.bfloat16, scale=1.0, grad=False):
    return (scale * torch.randn(shape)).to(DEVICE, dtype).requires_grad_(grad)


def python(*arguments, **variables):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        env={**os.environ, **{name: str(value) for name, value in variables.items()}},
        capture_output=True,
        text=True,
        check=False,
    )
