import packing
import pytest
import torch
from bounds import exact
from machine import DEVICE, ROOT, full, normal

import wavetile_torch as wt


def read(kind, tensors):
    return wt.from_checkpoint(kind, **{name: t.to(DEVICE) for name, t in tensors.items()})


@pytest.mark.parametrize(
    ("kind", "write"),
    [
        ("gptq", lambda: packing.gptq(16, 80)),
        ("gptq", lambda: packing.gptq(16, 96, desc_act=True)),
        ("gptq_v2", lambda: packing.gptq(16, 96, version=2)),
        full("gptq", lambda: packing.gptq(16, 96, bits=8)),
        ("awq", lambda: packing.awq(24, 64)),
        full("compressed-tensors", lambda: packing.eight_bits(6, 20, is_packed=True)),
        full("compressed-tensors", lambda: packing.eight_bits(6, 20, is_packed=False)),
        ("nvfp4", lambda: packing.nvfp4(12, 48)),
        ("deepseek-fp8", lambda: packing.deepseek(130, 140)),
        full("gpt-oss", lambda: packing.gpt_oss(2, 8, 64)),
    ],
)
def test_the_weights_are_those_that_were_stored(kind, write):
    tensors, weights = write()
    exact(weights).rounded(torch.float32).check(read(kind, tensors).dequantize(torch.float32))


def test_sorted_inputs():
    tensors, weights = packing.gptq(16, 96, desc_act=True)
    weight, expected = read("gptq", tensors), exact(weights).rounded(torch.bfloat16)
    for _ in range(2):
        x = normal(5, 96)
        (exact(x) @ expected.t).check(wt.linear(x, weight))


@pytest.mark.parametrize("name", ["symmetric", "asymmetric", "nvfp4"])
def test_what_compressed_tensors_itself_wrote(name):
    lines = map(str.split, (ROOT / "test/data/checkpoints.txt").read_text().splitlines())
    stored = {key: [int(word, 16) for word in rest] for own, key, *rest in lines if own == name}
    expected = torch.tensor(stored.pop("decompressed")).int().view(torch.float32).view(12, 96)
    is_fp4 = name == "nvfp4"
    forms = {
        "weight_packed": (torch.uint8 if is_fp4 else torch.int32, (12, -1)),
        "weight_scale": (torch.float8_e4m3fn if is_fp4 else torch.bfloat16, (12, -1)),
        "weight_zero_point": (torch.int32, (2, 3)),
        "weight_global_scale": (torch.float32, (1,)),
    }
    tensors = {
        key: torch.tensor(codes, dtype=torch.uint8).view(forms[key][0]).view(forms[key][1])
        for key, codes in stored.items()
    }
    # The package rounds its weights to bf16.
    ours = read("compressed-tensors", tensors).dequantize(torch.float32)
    exact(ours).rounded(torch.float32).check(expected.bfloat16())


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        ("ggml", {}, "kind is 'ggml'"),
        ("awq", {}, "awq takes qweight, scales, qzeros; but was given"),
        ("gptq", {"qweight": torch.zeros(12, 16)}, "qweight must be torch.int32"),
        ("gptq", {"scales": torch.ones(3, 15)}, "scales must be"),
        ("gptq", {"qzeros": torch.zeros(3, 1).int()}, "not 4 or 8 bits"),
        ("gptq", {"g_idx": torch.zeros(96).int()}, "g_idx must give each group 32"),
    ],
)
def test_wrong_tensors(kind, change, message):
    with pytest.raises(ValueError, match=message):
        read(kind, packing.gptq(16, 96)[0] | change)
