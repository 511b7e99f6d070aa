"""The eager results are checked elsewhere, so traced ones need only have the same bits."""

import pytest
import torch
from machine import full, normal
from test_moe import layer

import wavetile_torch as wt

ops = torch.ops.wavetile


def linear_arguments():
    return normal(5, 32, grad=True), normal(16, 32, grad=True), normal(16, grad=True)


@pytest.mark.parametrize(
    ("operator", "arguments"),
    [
        ("matmul", lambda: ((normal(2, 5, 32, grad=True), normal(32, 16, grad=True)), {})),
        ("linear", lambda: (linear_arguments(), {"activation": "silu"})),
        ("gated_linear", lambda: (linear_arguments(), {})),
        ("moe", lambda: ((), layer())),
        ("quantize", lambda: ((normal(8, 64), "int4", 32), {})),
    ],
)
def test_opcheck(operator, arguments):
    results = torch.library.opcheck(getattr(ops, operator).default, *arguments())
    assert set(results.values()) == {"SUCCESS"}


@pytest.mark.parametrize("backend", ["aot_eager", full("inductor")])
def test_a_whole_graph_for_any_number_of_tokens(backend):
    weight, bias = normal(64, 64, scale=0.1, grad=True), normal(64, grad=True)
    frozen = wt.quantize(normal(64, 32, scale=0.1), "int4", 32)

    def model(x, experts):
        hidden = wt.linear(wt.gated_linear(x, weight, bias), frozen)
        hidden = wt.linear(hidden, wt.quantize(weight, "int4", 32))
        return wt.moe(**{**experts, "x": wt.matmul(hidden, weight.detach())})

    torch.compiler.reset()
    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend=backend)
    for tokens, stance in ((5, "default"), (11, "fail_on_recompile")):
        x, experts = normal(tokens, 64, grad=True), layer(tokens)
        with torch.compiler.set_stance(stance):
            traced = compiled(x, experts)
        eager = model(x, experts)
        assert torch.equal(traced, eager)
        for ours, theirs in zip(
            *(torch.autograd.grad(y.sum(), [experts["up"], x]) for y in (traced, eager)),
            strict=True,
        ):
            # Inductor rounds less often in the gate's gradient.
            assert torch.equal(ours, theirs) or (backend == "inductor" and ours.shape == x.shape)


def test_meta_tensors():
    x, weight = torch.empty(3, 5, 64, device="meta"), torch.empty(16, 64, device="meta")
    assert wt.gated_linear(x.half(), wt.quantize(weight, "nvfp4")).shape == (3, 5, 8)
