import pytest
import torch
from bounds import (
    ACTIVATIONS,
    applied,
    branches,
    exact,
    gate_of,
    slopes,
    through_gate,
)
from machine import DEVICE, full, needs_gpu, normal

import wavetile_torch as wt

GPT_OSS = wt.SwiGlu(1.702, 0.75, 1)


@pytest.mark.parametrize(
    ("rows", "n", "k"), [((2, 19), 96, 64), ((), 40, 2048), ((49,), 131, 77), ((0,), 32, 64)]
)
def test_bias_residual_and_gelu(rows, n, k):
    for _ in range(2):
        x, weight = normal(*rows, k), normal(n, k, scale=k**-0.5)
        bias, residual = normal(n), normal(*rows, n)
        z = exact(x) @ exact(weight).t + exact(bias)
        z.check(wt.linear(x, weight, bias))
        if rows:
            y = wt.linear(x, weight, bias, residual, gelu=True)
            applied(ACTIVATIONS["gelu"], z + exact(residual)).check(y)
            assert torch.equal(y, torch.ops.wavetile.linear(x, weight, bias, residual, True))


def test_views_that_are_not_contiguous():
    x, weight = normal(6, 4, 200)[:, 1:3, 8:136], normal(96, 256)[:, ::2]
    bias, residual = normal(192)[::2], normal(2, 96).expand(6, 2, 96)
    z = exact(x) @ exact(weight).t + exact(bias) + exact(residual)
    applied(ACTIVATIONS["gelu"], z).check(wt.linear(x, weight, bias, residual, activation="gelu"))


def test_an_epilogue():
    x, weight = normal(2, 5, 64), normal(24, 64)
    d0, d1 = normal(5, 1, dtype=torch.float32), normal(2, 5, 24)
    expected = (exact(x) @ exact(weight).t) * exact(d0) + applied(torch.tanh, exact(d1))
    y = wt.linear(x.requires_grad_(), weight, d0, d1, epilogue="acc * d0 + tanhf(d1)")
    expected.check(y)
    with pytest.raises(RuntimeError, match="no gradient with an epilogue"):
        y.sum().backward()


def test_an_epilogue_that_does_not_compile():
    with pytest.raises(wt.CompileError, match="no_such_function"):
        wt.linear(normal(2, 8), normal(8, 8), epilogue="no_such_function(acc)")


@pytest.mark.parametrize(
    ("dtype", "activation"),
    [
        (torch.bfloat16, None),
        (torch.bfloat16, "silu"),
        full(torch.float16, "gelu_tanh"),
        full(torch.float32, "relu"),
    ],
)
def test_gradients(dtype, activation):
    x, weight, bias = (
        normal(*shape, dtype=dtype, scale=0.5, grad=True) for shape in ((21, 40), (24, 40), (24,))
    )
    dy, function = normal(21, 24, dtype=dtype), ACTIVATIONS[activation]
    y = wt.linear(x, weight, bias, activation=activation)
    y.backward(dy)
    z = exact(x) @ exact(weight).t + exact(bias)
    applied(function, z).check(y)
    dz = (exact(dy) * slopes(function, z.rounded(dtype))[0]).rounded(dtype)
    (dz @ exact(weight)).check(x.grad)
    (dz.t @ exact(x)).check(weight.grad)
    dz.sum(0).check(bias.grad)


def test_a_second_derivative():
    x, weight, dy = normal(8, 16, grad=True), normal(24, 16, grad=True), normal(8, 24)
    (dx,) = torch.autograd.grad(wt.linear(x, weight), x, dy, create_graph=True)
    ddx = normal(8, 16)
    dx.backward(ddx)
    (exact(dy).t @ exact(ddx)).check(weight.grad)


@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize("activation", ["silu", GPT_OSS, full("gelu")], ids=str)
def test_a_gate_and_its_gradients(activation, interleaved):
    x, weight, bias = (
        normal(*shape, scale=0.4, grad=True) for shape in ((21, 40), (48, 40), (48,))
    )
    z, dy = exact(x) @ exact(weight).t + exact(bias), normal(21, 24)
    for is_training in (False, True):
        with torch.set_grad_enabled(is_training):
            y = wt.gated_linear(x, weight, bias, activation=activation, interleaved=interleaved)
        applied(gate_of(activation), *branches(z, interleaved)).check(y)
    y.backward(dy)
    dz = through_gate(activation, z, exact(dy), x.dtype, interleaved)
    (dz @ exact(weight)).check(x.grad)
    (dz.t @ exact(x)).check(weight.grad)
    dz.sum(0).check(bias.grad)


def test_autocast():
    x, weight, bias = (
        normal(*shape, dtype=torch.float32, grad=True) for shape in ((5, 32), (16, 32), (16,))
    )
    with torch.autocast(DEVICE, torch.bfloat16):
        y, c = wt.linear(x, weight, bias), wt.matmul(x, weight.T)
    assert y.dtype == c.dtype == torch.bfloat16
    a, b = exact(x.bfloat16()), exact(weight.bfloat16())
    (a @ b.t).check(c)
    (a @ b.t + exact(bias.bfloat16())).check(y)
    y.sum().backward()
    assert weight.grad.dtype == torch.float32
    (exact(torch.ones(16, 5)) @ a).rounded(torch.bfloat16).check(weight.grad)


@needs_gpu
@pytest.mark.parametrize("k", [512, 4099])
def test_a_graph_on_the_current_stream(k):
    x, weight = normal(256, k), normal(128, k)
    wt.linear(x, weight)
    # A graph records only what is put on the current stream.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = wt.linear(x, weight)
    x.copy_(normal(256, k))
    graph.replay()
    (exact(x) @ exact(weight).t).check(y)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_a_device_that_is_not_current():
    x, weight = normal(8, 64).to("cuda:1"), normal(16, 64).to("cuda:1")
    (exact(x) @ exact(weight).t).check(wt.linear(x, weight))
    assert torch.cuda.current_device() == 0
