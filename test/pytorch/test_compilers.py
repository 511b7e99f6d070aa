"""The generated sources under the GPUs' own compilers. Nothing here runs them."""

import pytest
import torch
from machine import full, normal
from test_moe import layer

import wavetile_torch as wt
from wavetile_torch import _tables
from wavetile_torch._cache import library_for
from wavetile_torch._call import rehearsing
from wavetile_torch._compilers import find_compiler
from wavetile_torch._targets import TARGETS


@pytest.fixture(scope="module")
def sources():
    x, weight = normal(4, 128), normal(32, 128)
    with rehearsing() as kernels:
        wt.gated_linear(x, wt.quantize(weight, "int4"))
        wt.linear(x, weight, normal(32), epilogue="acc * tanhf(d0)")
        wt.moe(**layer()).sum().backward()
        with torch.no_grad():
            wt.moe(**layer())
    return {source.subject: source for source, _ in [*kernels, (_tables.SOURCE, None)]}


@pytest.mark.parametrize(
    ("target", "subject"),
    [
        ("gfx90a", "linear"),
        ("gfx942", "the gradient of moe's gate"),
        ("gfx942", "quantize to int4/128"),
        ("gfx950", "gated_linear"),
        ("sm_90a", "the sort of moe"),
        full("gfx942", "moe"),
        full("gfx942", "the reader of tuning tables"),
        full("gfx950", "the first product of moe"),
        full("sm_90a", "linear"),
    ],
)
def test_a_source_compiles(target, subject, sources):
    if find_compiler(TARGETS[target]) is None:
        pytest.skip(f"no compiler for {target}")
    binary = library_for(sources[subject], TARGETS[target]).read_bytes()
    assert b"__tvm_ffi_" in binary
    assert target.encode() in binary
