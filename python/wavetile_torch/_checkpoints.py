"""The tensors of quantised checkpoints, unscrambled into our formats. No value is rounded."""

import inspect
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ._formats import BLOCK, FLOATS, ceil_div, row_bytes, scheme_of
from ._operands import HALVES, check_tensor
from ._quantized import Quantized, check_parts
from ._scaled_linear import FP8_FORMATS

_WORD_BITS = 32
# For each column of an AWQ word, the nibble that holds it.
_AWQ_NIBBLES = [0, 4, 1, 5, 2, 6, 3, 7]


def _require(name: str, tensor: Tensor, dtypes: Sequence[torch.dtype], *shape: int | None) -> None:
    """None is any extent."""
    fits = tensor.dim() == len(shape) and all(
        own > 0 and wanted in (None, own) for own, wanted in zip(tensor.shape, shape, strict=True)
    )
    if not fits or tensor.dtype not in dtypes:
        extents = ", ".join("any" if extent is None else str(extent) for extent in shape)
        raise ValueError(
            f"{name} must be {' or '.join(map(str, dtypes))} [{extents}], but is {tensor.dtype} "
            f"{list(tensor.shape)}"
        )


def _bytes(tensor: Tensor) -> Tensor:
    return tensor.reshape(-1).view(torch.uint8).view(*tensor.shape[:-1], -1)


def _codes(words: Tensor, bits: int) -> Tensor:
    """One in each byte, along the last dimension."""
    packed = _bytes(words)
    return packed if bits == 8 else torch.stack([packed & 15, packed >> 4], -1).flatten(-2)


def _packed(codes: Tensor, bits: int) -> Tensor:
    if bits == 8:
        return codes.contiguous()
    padded = torch.nn.functional.pad(
        codes, (0, 2 * row_bytes(codes.shape[-1], 4) - codes.shape[-1])
    )
    return (padded[..., ::2] | padded[..., 1::2] << 4).contiguous()


def _group_size(name: str, columns: int, groups: int, may_be_partial: bool = False) -> int:
    if groups == 1:
        return 0
    size = 1 << (ceil_div(columns, groups) - 1).bit_length()
    fits = ceil_div(columns, size) == groups if may_be_partial else size * groups == columns
    if not fits or size < 16:
        raise ValueError(
            f"{name} has {groups} groups for {columns} inputs, but the size of a group must be a "
            "power of two from 16"
        )
    return size


def _integers(
    codes: Tensor,
    scales: Tensor,
    zeros: Tensor | None,
    bits: int,
    group: int,
    g_idx: tuple[str, Tensor | None] = ("", None),
) -> Quantized:
    """From unsigned codes of [out, in]. With no zeros, the middle code is 0."""
    (name, groups), order, columns = g_idx, None, codes.shape[1]
    if groups is not None:
        _require(name, groups, [torch.int32, torch.int64], columns)
        plain = torch.arange(columns, device=groups.device) // (group or columns)
        if not torch.equal(groups.long(), plain):
            sorted_groups, order = groups.long().sort(stable=True)
            if not torch.equal(sorted_groups, plain):
                raise ValueError(f"{name} must give each group {group or columns} inputs")
            codes = codes[:, order]
    middle, scales = 1 << (bits - 1), scales.contiguous()
    parts: tuple[Tensor, ...]
    if zeros is None or bool((zeros == middle).all()):
        has_lines = bits == 8 and group == 0
        format, parts = (
            f"int{bits}",
            (_packed(codes ^ middle, bits), scales[:, 0] if has_lines else scales),
        )
    else:
        format, parts = f"uint{bits}", (_packed(codes, bits), scales, _packed(zeros, bits))
    return Quantized(scheme_of(format, group), parts, columns, scales.dtype, order)


def _gptq_v2(
    qweight: Tensor, scales: Tensor, qzeros: Tensor, g_idx: Tensor | None = None, *, bias: int = 0
) -> Quantized:
    _require("qweight", qweight, [torch.int32], None, None)
    _require("scales", scales, FLOATS, None, qweight.shape[1])
    groups, out = scales.shape
    _require("qzeros", qzeros, [torch.int32], groups, None)
    widths = [bits for bits in (4, 8) if ceil_div(out * bits, _WORD_BITS) == qzeros.shape[1]]
    if not widths:
        raise ValueError(
            f"qzeros has {qzeros.shape[1]} words for {out} outputs: not 4 or 8 bits each"
        )
    bits = widths[0]
    codes = _codes(qweight.T, bits)
    if g_idx is not None and 0 <= codes.shape[1] - g_idx.numel() < _WORD_BITS // bits:
        codes = codes[:, : g_idx.numel()]
    # By whole words, since a zero of 0 has borrowed from its neighbour.
    ones = sum(1 << shift for shift in range(0, _WORD_BITS, bits))
    zeros = _codes((qzeros.long() + bias * ones).int(), bits)[:, :out].T
    group = _group_size("scales", codes.shape[1], groups, may_be_partial=True)
    return _integers(codes, scales.T, zeros, bits, group, ("g_idx", g_idx))


def _gptq(
    qweight: Tensor, scales: Tensor, qzeros: Tensor, g_idx: Tensor | None = None
) -> Quantized:
    return _gptq_v2(qweight, scales, qzeros, g_idx, bias=1)


def _awq(qweight: Tensor, scales: Tensor, qzeros: Tensor) -> Quantized:
    _require("qweight", qweight, [torch.int32], None, None)
    columns, words = qweight.shape
    _require("scales", scales, FLOATS, None, words * 8)
    _require("qzeros", qzeros, [torch.int32], len(scales), words)
    codes, zeros = (
        _codes(tensor, 4).unflatten(1, (words, 8))[..., _AWQ_NIBBLES].flatten(1).T
        for tensor in (qweight, qzeros)
    )
    return _integers(codes, scales.T, zeros, 4, _group_size("scales", columns, len(scales)))


def _packed_integers(
    weight_packed: Tensor,
    weight_scale: Tensor,
    weight_shape: Tensor | None = None,
    weight_zero_point: Tensor | None = None,
    weight_g_idx: Tensor | None = None,
) -> Quantized:
    _require("weight_packed", weight_packed, [torch.int32], None, None)
    out, words = weight_packed.shape
    _require("weight_scale", weight_scale, FLOATS, out, None)
    shape = [out, words * 8] if weight_shape is None else weight_shape.tolist()
    widths = [bits for bits in (4, 8) if [out, words] == [shape[0], ceil_div(shape[-1] * bits, 32)]]
    if not widths:
        raise ValueError(f"weight_packed is {[out, words]}: not 4 or 8 bits for each of {shape}")
    bits, columns, groups, zeros = widths[0], shape[-1], weight_scale.shape[1], None
    if weight_zero_point is not None:
        rows = ceil_div(out * bits, _WORD_BITS)
        _require("weight_zero_point", weight_zero_point, [torch.int32], rows, groups)
        zeros = _codes(weight_zero_point.T, bits)[:, :out].T
    codes, group = (
        _codes(weight_packed, bits)[:, :columns],
        _group_size("weight_scale", columns, groups),
    )
    return _integers(codes, weight_scale, zeros, bits, group, ("weight_g_idx", weight_g_idx))


def _dtype_for(scales: Tensor) -> torch.dtype:
    return scales.dtype if scales.dtype in HALVES else torch.bfloat16


def _fp4(names: Sequence[str], values: Tensor, scales: Tensor, factor: Tensor) -> Quantized:
    _require(names[0], values, [torch.uint8, torch.float4_e2m1fn_x2], None, None)
    out, columns = len(values), 2 * values.shape[1]
    _require(names[1], scales, [torch.float8_e4m3fn, torch.uint8], out, ceil_div(columns, 16))
    _require(names[2], factor.reshape(-1), FLOATS, 1)
    parts = _bytes(values), _bytes(scales), factor.reshape(()).float()
    return Quantized("nvfp4/16", parts, columns, torch.bfloat16)


def _model_optimizer_fp4(weight: Tensor, weight_scale: Tensor, weight_scale_2: Tensor) -> Quantized:
    return _fp4(["weight", "weight_scale", "weight_scale_2"], weight, weight_scale, weight_scale_2)


def _packed_fp4(
    weight_packed: Tensor, weight_scale: Tensor, weight_global_scale: Tensor
) -> Quantized:
    names = ["weight_packed", "weight_scale", "weight_global_scale"]
    return _fp4(names, weight_packed, weight_scale, 1 / weight_global_scale.float())


def _fp8_blocks(name: str, weight: Tensor, scales: Tensor) -> Quantized:
    if weight.dim() < 2:
        _require("weight", weight, list(FP8_FORMATS), None, None)
    *batch, out, columns = weight.shape
    _require("weight", weight, list(FP8_FORMATS), *weight.shape)
    types = [*FLOATS, torch.float8_e8m0fnu]
    _require(name, scales, types, *batch, ceil_div(out, BLOCK), ceil_div(columns, BLOCK))
    scheme = scheme_of(f"{FP8_FORMATS[weight.dtype]}_block", None)
    return Quantized(scheme, (_bytes(weight), scales.float()), columns, _dtype_for(scales))


def _deepseek(weight: Tensor, weight_scale_inv: Tensor) -> Quantized:
    return _fp8_blocks("weight_scale_inv", weight, weight_scale_inv)


def _eight_bits(
    weight: Tensor, weight_scale: Tensor, weight_zero_point: Tensor | None = None
) -> Quantized:
    if weight_zero_point is not None and weight_zero_point.float().any():
        raise ValueError("weight_zero_point must be all zeros beside a weight that is not packed")
    _require("weight", weight, [*FP8_FORMATS, torch.int8], None, None)
    out, columns = weight.shape
    if weight_scale.numel() != 1 and weight_scale.shape not in ((out,), (out, 1)):
        return _fp8_blocks("weight_scale", weight, weight_scale)
    _require("weight_scale", weight_scale.reshape(-1), FLOATS, None)
    scales = weight_scale.float().reshape(-1).expand(out).contiguous()
    scheme = scheme_of(FP8_FORMATS.get(weight.dtype, "int8"), 0)
    return Quantized(scheme, (_bytes(weight), scales), columns, _dtype_for(weight_scale))


def _gpt_oss(blocks: Tensor, scales: Tensor) -> Quantized:
    _require("blocks", blocks, [torch.uint8], *[None] * max(blocks.dim() - 1, 2), 16)
    _require("scales", scales, [torch.uint8, torch.float8_e8m0fnu], *blocks.shape[:-1])
    parts = blocks.flatten(-2), _bytes(scales)
    return Quantized("mxfp4/32", parts, 32 * scales.shape[-1], torch.bfloat16)


#: Each reader's parameters are the checkpoint's own names.
READERS: dict[str, Sequence[Callable[..., Quantized]]] = {
    "gptq": [_gptq],
    "gptq_v2": [_gptq_v2],
    "awq": [_awq],
    "compressed-tensors": [_packed_fp4, _packed_integers, _eight_bits],
    "nvfp4": [_model_optimizer_fp4, _packed_fp4],
    "deepseek-fp8": [_deepseek],
    "gpt-oss": [_gpt_oss],
}


def tensor_names(reader: Callable[..., Quantized]) -> tuple[list[str], list[str]]:
    """Those that it needs, and those that it may be given."""
    own = inspect.signature(reader).parameters.values()
    return (
        [name.name for name in own if name.default is name.empty],
        [name.name for name in own if name.default is None],
    )


def check_kind(kind: object, argument: str) -> None:
    if not isinstance(kind, str) or kind not in READERS:
        raise ValueError(f"{argument} is {kind!r}, but a checkpoint is one of {', '.join(READERS)}")


def from_checkpoint(kind: str, /, **tensors: Tensor | None) -> Quantized:
    """A weight of [out, in], from one layer's tensors as a checkpoint of that kind stores them."""
    check_kind(kind, "kind")
    given = {name: tensor for name, tensor in tensors.items() if tensor is not None}
    forms = [(reader, *tensor_names(reader)) for reader in READERS[kind]]
    for reader, needed, optional in forms:
        if set(needed) <= given.keys() <= {*needed, *optional}:
            check_tensor(needed[0], given[needed[0]])
            for name, tensor in given.items():
                check_tensor(
                    name, tensor, None if name == "weight_shape" else given[needed[0]].device
                )
            weight = reader(**{name: tensor.detach() for name, tensor in given.items()})
            check_parts("the weight", weight)
            return weight
    wanted = "; or ".join(
        ", ".join([*needed, *(f"[{name}]" for name in optional)]) for _, needed, optional in forms
    )
    raise ValueError(f"{kind} takes {wanted}; but was given {', '.join(given) or 'nothing'}")


def stacked(experts: Sequence[Sequence[Quantized]]) -> Quantized:
    """[experts, rows, columns], from matrices whose rows follow each other within each expert."""
    matrices = [matrix for expert in experts for matrix in expert]
    first = matrices[0]
    if any(
        m.scheme != first.scheme or m.shape != first.shape or m.order is not None for m in matrices
    ):
        raise ValueError("experts must have one format and shape, and no sorted inputs")
    if first.format.endswith("_block") and len(experts[0]) > 1 and first.shape[0] % BLOCK:
        raise ValueError(f"the gate's {first.shape[0]} rows must be whole blocks of scales")

    def part(matrix: Quantized, number: int) -> Tensor:
        # Each matrix of NVFP4 has a factor of its own, which so goes to its rows.
        tensor = matrix.parts[number]
        return tensor if tensor.dim() else tensor.expand(matrix.shape[0])

    parts = tuple(
        torch.cat([part(matrix, number) for matrix in matrices]).unflatten(0, (len(experts), -1))
        for number in range(len(first.parts))
    )
    return Quantized(first.scheme, parts, first.columns, first.dtype)
