import pytest
import torch
from layers import ExpertsReference
from machine import DEVICE, full, needs_gpu, normal

import wavetile_torch as wt

EXPERTS, K, N = 4, 64, 32


@pytest.fixture(autouse=True)
def new_tensors_hold_nan():
    torch.use_deterministic_algorithms(True, warn_only=True)
    yield
    torch.use_deterministic_algorithms(False)


def layer(tokens=13, dtype=torch.bfloat16, has_biases=True, k=K):
    def drawn(*shape, scale=1.0):
        return normal(*shape, dtype=dtype, scale=scale, grad=True)

    # The last expert gets no token, and -1 belongs to another rank.
    tensors = {
        "x": drawn(tokens, k),
        "ids": torch.randint(-1, EXPERTS - 1, (tokens, 2), device=DEVICE),
        "weights": torch.rand(tokens, 2, device=DEVICE).requires_grad_(),
        "up": drawn(EXPERTS, 2 * N, k, scale=k**-0.5),
        "down": drawn(EXPERTS, k, N, scale=N**-0.5),
    }
    if has_biases:
        tensors |= {"up_bias": drawn(EXPERTS, 2 * N), "down_bias": drawn(EXPERTS, k)}
        tensors["add"] = drawn(tokens, k)
    return tensors


@pytest.mark.parametrize("tokens", [0, 1, 13])
@pytest.mark.parametrize("interleaved", [False, True])
def test_inference(tokens, interleaved):
    for _ in range(2):
        tensors = layer(tokens, has_biases=False)
        with torch.no_grad():
            y = wt.moe(**tensors, interleaved=interleaved)
        ExpertsReference(**tensors, interleaved=interleaved).y.check(y)


@pytest.mark.parametrize("format", [full("int4"), full("fp8_block")])
def test_quantised_experts(format):
    tensors = layer()
    tensors |= {name: wt.quantize(tensors[name], format) for name in ("up", "down")}
    with torch.no_grad():
        y = wt.moe(**tensors, interleaved=True)
    ExpertsReference(**tensors, interleaved=True).y.check(y)


@pytest.mark.parametrize(
    ("dtype", "has_biases", "options"),
    [
        (torch.bfloat16, True, {}),
        (torch.bfloat16, True, {"interleaved": True, "activation": wt.SwiGlu(1.702, 1, 1)}),
        full(torch.float32, False, {"activation": "gelu_tanh"}),
    ],
)
def test_gradients(dtype, has_biases, options):
    tensors, dy = layer(dtype=dtype, has_biases=has_biases), normal(13, K, dtype=dtype)
    y, reference = wt.moe(**tensors, **options), ExpertsReference(**tensors, **options)
    reference.y.check(y)
    y.backward(dy)
    for name, expected in reference.gradients(dy, EXPERTS).items():
        if name in tensors:
            expected.check(tensors[name].grad)
    assert not has_biases or torch.equal(tensors["add"].grad, dy)


@pytest.mark.parametrize("k", [50, 2600])
def test_gradients_of_unaligned_and_long_rows(k):
    tensors, dy = layer(3, k=k), normal(3, k)
    y, reference = wt.moe(**tensors), ExpertsReference(**tensors)
    reference.y.check(y)
    y.backward(dy)
    for name, expected in reference.gradients(dy, EXPERTS).items():
        expected.check(tensors[name].grad)


@pytest.mark.parametrize("trained", ["x", "weights", "up", "down", "down_bias"])
def test_one_gradient_beside_frozen_tensors(trained):
    tensors = {name: t if name == trained else t.detach() for name, t in layer().items()}
    dy = normal(13, K)
    wt.moe(**tensors).backward(dy)
    ExpertsReference(**tensors).gradients(dy, EXPERTS)[trained].check(tensors[trained].grad)


def test_training_on_no_tokens():
    tensors = layer(0)
    wt.moe(**tensors).sum().backward()
    assert torch.equal(tensors["up"].grad, torch.zeros_like(tensors["up"]))


@pytest.mark.parametrize("is_training", [False, True])
def test_a_wrong_id_gives_nan(is_training):
    tensors = layer(has_biases=is_training)
    tensors["ids"][3, 1] = EXPERTS
    with torch.set_grad_enabled(is_training):
        assert wt.moe(**tensors).isnan().all()


@needs_gpu
@torch.no_grad()
def test_a_graph_follows_the_ids():
    tensors = layer(has_biases=False)
    wt.moe(**tensors)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = wt.moe(**tensors)
    tensors["ids"].random_(EXPERTS)
    graph.replay()
    ExpertsReference(**tensors).y.check(y)
