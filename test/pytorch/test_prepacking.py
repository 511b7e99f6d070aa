import copy

import pytest
import torch
from bounds import applied, exact, gate_of, weight_of
from layers import ExpertsReference
from machine import DEVICE, full, needs_simulator, normal
from torch import nn

import wavetile_torch as wt
from wavetile_torch._modules import Experts, GatedMlp

FORMATS = [("uint4", 32), full("int4", 128), full("int4", 0), full("mxfp4", 32), full("nvfp4", 16)]


def quantized(*shape, format="uint4", group=32):
    return wt.quantize(normal(*shape, scale=shape[-1] ** -0.5), format, group)


def is_prepacked(weight):
    return "prepacked_values" in dict(weight.named_buffers())


@pytest.mark.parametrize(("format", "group"), FORMATS)
def test_a_layer_and_its_gradient(format, group):
    weight = quantized(192, 768, format=format, group=group)
    layer = wt.Linear(weight)
    assert is_prepacked(layer.weight)
    for tokens in (1, 1, 70):
        x = normal(tokens, 768)
        (exact(x) @ weight_of(weight).t).check(layer(x))
    dy = normal(70, 192)
    layer(x.requires_grad_()).backward(dy)
    (exact(dy) @ weight_of(weight)).check(x.grad)


@pytest.mark.parametrize("shape", [(96, 256), (64, 384)])
def test_a_weight_that_would_need_padding_stays_plain(shape):
    assert not is_prepacked(wt.Linear(quantized(*shape)).weight)


@pytest.mark.parametrize(("format", "group"), [full("uint4", 32), full("mxfp4", 32)])
@torch.no_grad()
def test_a_gated_mlp(format, group):
    gate, up, down = (quantized(256, 256, format=format, group=group) for _ in range(3))
    layers = {"gate": wt.Linear(gate), "up": wt.Linear(up), "down": wt.Linear(down)}
    x = normal(5, 256)
    z = exact(x) @ weight_of(gate).t, exact(x) @ weight_of(up).t
    expected = applied(gate_of("silu"), *z).rounded(x.dtype) @ weight_of(down).t
    expected.check(GatedMlp(layers, list(layers), "silu")(x))


@pytest.mark.parametrize("interleaved", [full(False), full(True)])
@torch.no_grad()
def test_experts(interleaved):
    up, down = quantized(3, 512, 256), quantized(3, 64, 256)
    experts = Experts(
        [up, down], [None] * 2, "silu", is_interleaved=interleaved, is_transposed=False
    )
    assert is_prepacked(experts.down_proj)
    assert is_prepacked(experts.gate_up_proj) != interleaved
    inputs = normal(9, 256), torch.randint(3, (9, 2), device=DEVICE), normal(9, 2).softmax(-1)
    ExpertsReference(*inputs, up, down, interleaved=interleaved).y.check(experts(*inputs))


@pytest.mark.parametrize("assign", [False, True])
def test_the_state_is_never_prepacked(assign):
    weight, x = quantized(192, 768), normal(1, 768)
    layer, other = wt.Linear(weight), wt.Linear(quantized(192, 768))
    state = layer.state_dict()
    assert list(state) == [f"weight.{name}" for name in ("values", "scales", "zeros", "format")]
    for name, tensor in weight.tensors().items():
        assert torch.equal(state[f"weight.{name}"], tensor.cpu())
    before = other.weight.prepacked_values.data_ptr()
    other.load_state_dict(state, assign=assign)
    assert assign or other.weight.prepacked_values.data_ptr() == before
    for twin in (other.to(DEVICE), copy.deepcopy(layer).cpu().to(DEVICE)):
        assert is_prepacked(twin.weight)
        assert torch.equal(twin(x), layer(x))


@needs_simulator
def test_a_model_is_prepacked_once_it_is_on_a_device(monkeypatch):
    weight, x = quantized(192, 768), normal(1, 768)
    with monkeypatch.context() as no_device:
        no_device.delenv("WAVETILE_SIMULATE")
        model = nn.Sequential(wt.Linear(weight))
        assert not is_prepacked(model[0].weight)
    assert is_prepacked(model.cpu()[0].weight)
    (exact(x) @ weight_of(weight).t).check(model(x))


@needs_simulator
def test_a_model_that_was_pickled_on_another_vendors_gpu(monkeypatch):
    weight, x = quantized(192, 768), normal(1, 768)
    with monkeypatch.context() as on_hopper:
        on_hopper.setattr("wavetile_torch._prepacking.order_of", lambda _: "sm_90a")
        layer = wt.Linear(weight)
    for _ in range(2):
        (exact(x) @ weight_of(weight).t).check(layer(x))
