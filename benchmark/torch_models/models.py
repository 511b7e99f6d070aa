"""The Python package against PyTorch on a GPU: python models.py [host first layers training]

Each ratio is PyTorch's time over ours, so that below 1 is a loss.
"""

import argparse
import copy
import itertools
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import LlamaConfig, LlamaModel

import wavetile_torch as wt

HIDDEN, INNER = 4096, 14336
ROUNDS = 9
Side = Callable[[], Any]

FIRST_CALL = """
import time, torch, wavetile_torch as wt
x = torch.ones(32, 4096, dtype=torch.bfloat16, device="cuda")
torch.cuda.synchronize()
start = time.perf_counter()
y = wt.linear(x, x)
torch.cuda.synchronize()
print(time.perf_counter() - start)
assert (y == 4096).all()
"""


def normal(*shape: int, scale: float = 1) -> Tensor:
    return torch.empty(shape, dtype=torch.bfloat16, device="cuda").normal_(0, scale)


def verify(case: str, ours: Tensor, theirs: Tensor, precise: Tensor) -> None:
    """Both sides round alike, so no element of ours may be off by over twice PyTorch's worst."""
    own, peer = ((side.to(precise.dtype) - precise).abs().max() for side in (ours, theirs))
    if not own <= 2 * peer:
        raise RuntimeError(f"{case}: our error is {own:.3g}, and PyTorch's {peer:.3g}")


def report(case: str, watches: Sequence[Callable[[], float]]) -> None:
    """Our stopwatch and PyTorch's take turns. The first two rounds warm up."""
    rounds = [[watch() for watch in watches] for _ in range(2 + ROUNDS)][2:]
    ours, theirs = (statistics.median(times) for times in zip(*rounds, strict=True))
    print(f"{case:<40} {ours:9.1f} us, PyTorch {theirs:9.1f} us, ratio {theirs / ours:.3f}")


def host_time(side: Side, calls: int = 200) -> float:
    """Too few calls to fill the stream's queue."""
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        side()
    return (time.perf_counter() - start) * 1e6 / calls


def device_time(side: Side, calls: int = 3) -> float:
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    for _ in range(calls):
        side()
    stop.record()
    stop.synchronize()
    return float(start.elapsed_time(stop)) * 1000 / calls


@torch.no_grad()
def host() -> None:
    weight = normal(HIDDEN, HIDDEN, scale=HIDDEN**-0.5)
    for tokens, bias in ((1, None), (32, None), (32, normal(HIDDEN))):
        case = f"host time, {tokens} tokens, {'no ' if bias is None else ''}bias"
        x = normal(tokens, HIDDEN)
        sides = [partial(wt.linear, x, weight, bias), partial(functional.linear, x, weight, bias)]
        precise = x.double() @ weight.double().T + (0 if bias is None else bias)
        verify(case, sides[0](), sides[1](), precise)
        report(case, [partial(host_time, side) for side in sides])


def first() -> None:
    with tempfile.TemporaryDirectory() as cache:
        for state in ("an empty", "a warm"):
            variables = {**os.environ, "WAVETILE_CACHE_DIR": cache}
            seconds = subprocess.check_output([sys.executable, "-c", FIRST_CALL], env=variables)
            print(f"the first call with {state} cache: {float(seconds):.2f} s")


def run_layers(model: Any, x: Tensor) -> Tensor:
    rotation = model.rotary_emb(x, torch.arange(x.shape[1], device="cuda")[None])
    for layer in model.layers:
        x = layer(x, position_embeddings=rotation)
    return x


def run_products(model: Any, x: Tensor) -> Tensor:
    """Only what `convert` swaps: no norms, rotations, attention or residuals."""
    results = []
    for layer in model.layers:
        attention = layer.self_attn
        query, key, value = attention.q_proj(x), attention.k_proj(x), attention.v_proj(x)
        results = [key, value, layer.mlp(attention.o_proj(query))]
    return torch.cat(results, -1)


def captured(side: Side) -> tuple[Side, Tensor]:
    side()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = side()
    graph.replay()
    return graph.replay, result


def llama(layer_count: int) -> Any:
    sizes: dict[str, Any] = {"hidden_size": HIDDEN, "intermediate_size": INNER, "vocab_size": 8}
    heads = {"num_attention_heads": 32, "num_key_value_heads": 8, "num_hidden_layers": layer_count}
    with torch.device("cuda"):
        model: nn.Module = LlamaModel(LlamaConfig(**sizes, **heads))
    return model.bfloat16().eval()


@torch.no_grad()
def layers() -> None:
    """Four layers, whose weights are many times the size of the cache."""
    original, parts = llama(4), {"layers": run_layers, "products": run_products}
    for weights, token_counts in ((None, (1, 32, 2000)), ("int4", (1, 32))):
        converted = copy.deepcopy(original)
        wt.convert(converted, weights)
        if weights:
            for layer in original.layers.modules():
                if isinstance(layer, nn.Linear):
                    layer.weight.copy_(wt.quantize(layer.weight, weights).dequantize())
        precise = copy.deepcopy(original).float()
        wt.precompile(partial(run_layers, converted, normal(1, 1, HIDDEN)))
        for (part, run), tokens in itertools.product(parts.items(), token_counts):
            case = f"Llama-8B {part}, {weights or 'bf16'}, {tokens} tokens"
            x = normal(1, tokens, HIDDEN)
            sides = [captured(partial(run, model, x)) for model in (converted, original)]
            verify(case, sides[0][1], sides[1][1], run(precise, x.float()))
            report(case, [partial(device_time, replay) for replay, _ in sides])


def step(forward: Side, inputs: Sequence[Tensor], dy: Tensor) -> list[Tensor]:
    y = forward()
    return [y.detach(), *torch.autograd.grad(y, inputs, dy.to(y.dtype))]


def compare_steps(case: str, ours: Side, theirs: Side, precise: Side) -> None:
    wt.precompile(ours)
    for results in zip(ours(), theirs(), precise(), strict=True):
        verify(case, *results)
    report(case, [partial(device_time, side) for side in (ours, theirs)])


def train_mlp(tokens: int) -> None:
    original = llama(1).layers[0].mlp
    holder = nn.Sequential(copy.deepcopy(original))
    wt.convert(holder)
    x, dy = normal(tokens, HIDDEN), normal(tokens, HIDDEN)

    def side(model: Any, x: Tensor) -> Side:
        return partial(step, partial(model, x.requires_grad_()), [x, *model.parameters()], dy)

    precise = side(copy.deepcopy(original).float(), x.float())
    sides = side(holder, x), side(torch.compile(original), x), precise
    compare_steps(f"training a gated MLP, {tokens} tokens", *sides)


def grouped_moe(x: Tensor, ids: Tensor, weights: Tensor, up: Tensor, down: Tensor) -> Tensor:
    chosen, order = ids.flatten().sort(stable=True)
    experts = torch.arange(len(up), device="cuda")
    ends = torch.searchsorted(chosen, experts, right=True, out_int32=True)
    gate, linear = torch._grouped_mm(x[order // ids.shape[1]], up.mT, ends).chunk(2, -1)
    rows = torch._grouped_mm(functional.silu(gate) * linear, down.mT, ends)[order.argsort()]
    return (rows.view(*ids.shape, -1) * weights[..., None]).sum(1).to(x.dtype)


def looped_moe(x: Tensor, ids: Tensor, weights: Tensor, up: Tensor, down: Tensor) -> Tensor:
    y = torch.zeros_like(x)
    for expert, (own_up, own_down) in enumerate(zip(up.unbind(), down.unbind(), strict=True)):
        tokens, choices = torch.where(ids == expert)
        gate, linear = (x[tokens] @ own_up.T).chunk(2, -1)
        rows = (functional.silu(gate) * linear) @ own_down.T
        y = y.index_add(0, tokens, rows * weights[tokens, choices, None])
    return y


def train_experts(tokens: int, experts: int, top_k: int, k: int, n: int) -> None:
    weights, ids = normal(tokens, experts).float().softmax(-1).topk(top_k)
    up, down = (
        normal(experts, 2 * n, k, scale=1 / math.sqrt(k)),
        normal(experts, k, n, scale=n**-0.5),
    )
    inputs, dy = [normal(tokens, k), weights, up, down], normal(tokens, k)

    def side(layer: Callable[..., Tensor], tensors: Sequence[Tensor]) -> Side:
        own = [tensor.detach().requires_grad_() for tensor in tensors]
        return partial(step, partial(layer, own[0], ids, *own[1:]), own, dy)

    theirs = side(torch.compile(grouped_moe, dynamic=False), inputs)
    precise = side(looped_moe, [tensor.float() for tensor in inputs])
    case = f"training {top_k} of {experts} experts, {k} x {n}"
    compare_steps(case, side(wt.moe, inputs), theirs, precise)


def training(tokens: int = 8192) -> None:
    train_mlp(tokens)
    train_experts(tokens, 128, 8, 2048, 768)  # Qwen3-30B
    train_experts(tokens, 8, 2, HIDDEN, INNER)  # Mixtral


def main() -> None:
    parts = {part.__name__: part for part in (host, first, layers, training)}
    parser = argparse.ArgumentParser(description="Times the Python package against PyTorch.")
    parser.add_argument("parts", nargs="*", help=f"among {', '.join(parts)}; by default all")
    chosen = parser.parse_args().parts or list(parts)
    if not set(chosen) <= set(parts):
        parser.error(f"the parts are {', '.join(parts)}")
    if not torch.cuda.is_available():
        parser.error("this needs a GPU, as the simulator's time means nothing")
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    torch.manual_seed(0)
    for name in chosen:
        parts[name]()


if __name__ == "__main__":
    main()
