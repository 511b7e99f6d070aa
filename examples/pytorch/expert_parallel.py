"""Expert parallelism: each rank holds some of the experts, and some of the tokens.

torchrun --nproc-per-node 2 expert_parallel.py

Every rank sees all tokens, and gives `moe` an id of -1 for the experts of the others. The ranks'
results add up to the whole layer's. No size depends on the routing, so nothing waits for the host.
"""

import os

import torch
from torch import Tensor, distributed

import wavetile_torch as wt


def from_all_ranks(own: Tensor) -> Tensor:
    parts = [torch.empty_like(own) for _ in range(distributed.get_world_size())]
    distributed.all_gather(parts, own)
    return torch.cat(parts)


def parallel_moe(x: Tensor, ids: Tensor, weights: Tensor, up: Tensor, down: Tensor) -> Tensor:
    """All arguments are this rank's. The ranks have equal numbers of tokens, and of experts."""
    rank, experts = distributed.get_rank(), len(up)
    own_ids = from_all_ranks(ids) - rank * experts
    own_ids = torch.where((own_ids >= 0) & (own_ids < experts), own_ids, -1)
    y = wt.moe(from_all_ranks(x), own_ids, from_all_ranks(weights), up, down).float()
    distributed.all_reduce(y)
    return y[rank * len(x) : (rank + 1) * len(x)].to(x.dtype)


def main() -> None:
    has_gpu = not os.environ.get("WAVETILE_SIMULATE")
    device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if has_gpu else "cpu")
    distributed.init_process_group("nccl" if has_gpu else "gloo")
    rank, ranks = distributed.get_rank(), distributed.get_world_size()
    tokens, experts, top_k, k, n = 24, 4 * ranks, 2, 128, 64

    def normal(*shape: int, scale: float = 1) -> Tensor:
        return (scale * torch.randn(shape)).to(device, torch.bfloat16)

    # Only for the comparison at the end does each rank draw all experts.
    torch.manual_seed(0)
    up, down = normal(experts, 2 * n, k, scale=k**-0.5), normal(experts, k, n, scale=n**-0.5)
    torch.manual_seed(1 + rank)
    x = normal(tokens, k)
    weights, ids = normal(tokens, experts).float().softmax(-1).topk(top_k)

    y = parallel_moe(x, ids, weights, up.chunk(ranks)[rank], down.chunk(ranks)[rank])

    whole = wt.moe(x, ids, weights, up, down)
    difference = (y - whole).abs().max() / whole.abs().max()
    print(f"rank {rank}: differs from the whole layer by {difference:.1e} of its largest value")
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
