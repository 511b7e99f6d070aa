"""Writers of checkpoints' tensors, from the formats' descriptions. Each also gives the weights."""

import torch

E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6]).double()


def words(codes, bits=4):
    """Along the last dimension, the first code lowest."""
    each = codes.long().unflatten(-1, (-1, 32 // bits))
    return (each << torch.arange(0, 32, bits)).sum(-1).int()


def integers(out, columns, bits, groups):
    count = int(groups.max()) + 1
    codes, zeros = (torch.randint(1 << bits, (out, extent)) for extent in (columns, count))
    zeros[0] = 0
    scales = (torch.rand(out, count) / 64 + 0.001).bfloat16()
    return codes, zeros, scales, (codes - zeros[:, groups]) * scales.double()[:, groups]


def gptq(out, columns, bits=4, version=1, desc_act=False):
    g_idx = (torch.randperm(columns) if desc_act else torch.arange(columns)) // 32
    codes, zeros, scales, weights = integers(out, columns, bits, g_idx)
    offset = words(torch.ones(32 // bits), bits) if version == 1 else 0
    tensors = {"qweight": words(codes, bits).T, "qzeros": words(zeros.T, bits) - offset}
    return {**tensors, "scales": scales.T, "g_idx": g_idx.int()}, weights


def awq(out, columns):
    codes, zeros, scales, weights = integers(out, columns, 4, torch.arange(columns) // 32)
    order = (torch.arange(0, out, 8)[:, None] + torch.tensor([0, 2, 4, 6, 1, 3, 5, 7])).flatten()
    tensors = {"qweight": words(codes[order].T), "qzeros": words(zeros[order].T)}
    return {**tensors, "scales": scales.T}, weights


def eight_bits(out, columns, is_packed):
    codes, scales = torch.randint(-128, 128, (out, columns)), torch.rand(out, 1).bfloat16()
    packed = {"weight_packed": words(codes + 128, 8), "weight_shape": torch.tensor([out, columns])}
    tensors = packed if is_packed else {"weight": codes.to(torch.int8)}
    return {**tensors, "weight_scale": scales}, codes * scales.double()


def fp4(*shape):
    codes = torch.randint(16, shape)
    return (codes[..., ::2] | codes[..., 1::2] << 4).byte(), E2M1[codes]


def nvfp4(out, columns):
    weight, values = fp4(out, columns)
    scales, factor = torch.rand(out, columns // 16).to(torch.float8_e4m3fn), torch.rand(()) / 8
    weights = values * scales.double().repeat_interleave(16, -1) * factor
    return {"weight": weight, "weight_scale": scales, "weight_scale_2": factor}, weights


def gpt_oss(*shape):
    blocks, values = fp4(*shape[:-1], shape[-1] // 32, 32)
    scales = torch.randint(120, 124, blocks.shape[:-1], dtype=torch.uint8)
    weights = values * torch.exp2(scales.double() - 127)[..., None]
    return {"blocks": blocks, "scales": scales}, weights.flatten(-2)


def deepseek(out, columns):
    weight = torch.randn(out, columns).to(torch.float8_e4m3fn)
    scales = torch.rand(-(-out // 128), -(-columns // 128)) / 8
    spread = scales.repeat_interleave(128, 0).repeat_interleave(128, 1)[:out, :columns]
    return {"weight": weight, "weight_scale_inv": scales}, weight.double() * spread
