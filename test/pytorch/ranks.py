"""What each process of test_distributed.py runs, on the simulator."""

import copy
import os
import runpy
import sys

import torch
from bounds import ACTIVATIONS, applied, branches, exact, gate_of, slopes
from layers import ExpertsReference
from machine import ROOT, normal
from torch import distributed, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

import wavetile_torch as wt

BF16 = torch.bfloat16


def check_placements(mesh):
    x, weight, bias = normal(6, 32), normal(16, 32), normal(16)
    product = exact(x) @ exact(weight).t

    def spread(*pairs):
        return [distribute_tensor(tensor, mesh, [placement]) for tensor, placement in pairs]

    y = wt.linear(*spread((x, Replicate()), (weight, Shard(0)), (bias, Shard(0))))
    assert y.placements == (Shard(1),)
    (product + exact(bias)).check(y.full_tensor())

    c = wt.matmul(*spread((x, Shard(1)), (weight.T.contiguous(), Shard(0))))
    assert c.placements == (Partial(),)
    in_halves(exact(x), exact(weight).t).check(c.full_tensor())

    up = normal(16, 32)
    whole, *pair = spread((x, Replicate()), (weight, Shard(0)), (up, Shard(0)))
    y = wt.gated_linear(whole, (pair[0].requires_grad_(), pair[1]))
    assert y.placements == (Shard(1),)
    both = product, exact(x) @ exact(up).t
    applied(gate_of("silu"), *both).check(y.full_tensor())
    y.full_tensor().sum().backward()
    of_gate = slopes(gate_of("silu"), *(z.rounded(BF16) for z in both))[0].rounded(BF16)
    (of_gate.t @ exact(x)).check(pair[0].grad.full_tensor())
    # Halves of one weight must not be cut between the ranks.
    y = wt.gated_linear(*spread((x, Replicate()), (weight, Shard(0)), (bias, Shard(0))))
    applied(gate_of("silu"), *branches(product + exact(bias), False)).check(y.full_tensor())

    # An activation must never be applied to a partial sum.
    operands = spread((x, Shard(1)), (weight, Shard(1)), (bias, Replicate()))
    assert wt.linear(*operands).placements == (Partial(),)
    operands[0].requires_grad_()
    y = wt.linear(*operands, activation="silu")
    z = product + exact(bias)
    applied(ACTIVATIONS["silu"], z).check(y.full_tensor())
    y.full_tensor().sum().backward()
    dz = slopes(ACTIVATIONS["silu"], z.rounded(BF16))[0].rounded(BF16)
    in_halves(dz, exact(weight)).check(operands[0].grad.full_tensor())


def in_halves(a, b, bias=None):
    """Each of the two ranks rounds its part of the sum."""
    parts = [
        a.map(lambda t, i=i: t.chunk(2, -1)[i]) @ b.map(lambda t, i=i: t.chunk(2, 0)[i])
        for i in (0, 1)
    ]
    first, second = ((p if bias is None else p + exact(bias / 2)).rounded(BF16) for p in parts)
    return first + second


def check_parallel_layers(mesh):
    model = nn.Sequential(nn.Linear(32, 48), nn.Linear(48, 16)).to(BF16)
    w1, b1, w2, b2 = copy.deepcopy(model).parameters()
    wt.convert(model)
    parallelize_module(model, mesh, {"0": ColwiseParallel(), "1": RowwiseParallel()})
    x, dy = normal(2, 3, 32, grad=True), normal(2, 3, 16)
    y = model(x)
    y.backward(dy)
    hidden, dh = (
        (exact(x) @ exact(w1).t + exact(b1)).rounded(BF16),
        (exact(dy) @ exact(w2)).rounded(BF16),
    )
    in_halves(hidden, exact(w2).t, b2).check(y)
    in_halves(dh, exact(w1)).check(x.grad)
    for layer, dz, given in ((model[0], dh, exact(x)), (model[1], exact(dy), hidden)):
        assert layer.weight.grad.placements == layer.weight.placements
        dz, given = (own.map(lambda t: t.flatten(0, 1)) for own in (dz, given))
        (dz.t @ given).check(layer.weight.grad.full_tensor())
        dz.sum(0).check(layer.bias.grad.full_tensor())


def check_expert_parallelism(rank):
    parallel_moe = runpy.run_path(ROOT / "examples/pytorch/expert_parallel.py")["parallel_moe"]
    up, down = normal(4, 32, 64, scale=0.125), normal(4, 64, 16, scale=0.25)
    torch.manual_seed(rank)
    x, ids, weights = normal(7, 64), torch.randint(4, (7, 2)), torch.rand(7, 2)
    first, second = (
        ExpertsReference(x, torch.where(ids // 2 == i, ids, -1), weights, up, down).y
        for i in (0, 1)
    )
    (first + second).check(parallel_moe(x, ids, weights, up.chunk(2)[rank], down.chunk(2)[rank]))


if __name__ == "__main__":
    store, rank = sys.argv[1], int(sys.argv[2])
    distributed.init_process_group("gloo", f"file://{store}", world_size=2, rank=rank)
    torch.manual_seed(1)
    mesh = init_device_mesh("cpu", (2,))
    check_placements(mesh)
    check_parallel_layers(mesh)
    check_expert_parallelism(rank)
    distributed.barrier()
    # DTensor's caches keep gloo's threads alive past destroy_process_group, and one that frees a
    # tensor while Python shuts down aborts the process.
    os._exit(0)
