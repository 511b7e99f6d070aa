"""Each is refused before any kernel is compiled."""

import pytest
import torch
from machine import normal
from test_moe import layer

import wavetile_torch as wt

X, WEIGHT = normal(4, 64), normal(32, 64)


def short_of_scales():
    parts = WEIGHT.byte(), normal(31, dtype=torch.float32)
    return wt.Quantized("fp8/0", parts, 64, torch.bfloat16)


def moe_with(**changes):
    return wt.moe(**{name: changes.get(name, lambda t: t)(t) for name, t in layer().items()})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: wt.linear(X, WEIGHT[:, :60]), r"weight must be torch.bfloat16 \[32, 64\]"),
        (lambda: wt.linear(X, WEIGHT.half()), "weight must be torch.bfloat16"),
        (lambda: wt.linear(X, WEIGHT[None]), r"weight must be \[out, in\]"),
        (lambda: wt.linear(X, WEIGHT.to("meta")), "weight must be on"),
        (lambda: wt.linear(X, WEIGHT.to_sparse()), "weight must be a dense"),
        (lambda: wt.linear(X, short_of_scales()), r"the scales of weight must be .* \[32\]"),
        (lambda: wt.linear(X[0, 0], WEIGHT), "x must be"),
        (lambda: wt.linear(X.long(), WEIGHT), "x is torch.int64"),
        (lambda: wt.linear(X, WEIGHT, normal(31)), "bias must be"),
        (lambda: wt.linear(X, WEIGHT, normal(32).float()), "bias must be torch.bfloat16"),
        (lambda: wt.linear(X, WEIGHT, None, normal(2, 4, 32)), "residual must be"),
        (lambda: wt.linear(X, WEIGHT, activation="Gelu{}"), "activation is 'Gelu{}'"),
        (lambda: wt.linear(X, WEIGHT, gelu=True, activation="relu"), "only one of"),
        (lambda: wt.linear(X, WEIGHT, epilogue="acc; return 1"), "one C.. expression"),
        (lambda: wt.linear(X, WEIGHT, epilogue="acc) + (acc"), "one C.. expression"),
        (lambda: wt.linear(X, WEIGHT, epilogue="acc * d0"), "epilogue uses d0"),
        (lambda: wt.gated_linear(X, WEIGHT[:31]), "weight must have 2n rows"),
        (lambda: wt.gated_linear(X, (WEIGHT, WEIGHT[:8])), "weight must be"),
        (lambda: wt.gated_linear(X, (WEIGHT, WEIGHT), normal(32)), "bias must be a pair"),
        (lambda: wt.matmul(X, WEIGHT), r"a of \[4, 64\] cannot be multiplied by b"),
        (lambda: wt.matmul(normal(2, 4, 8), normal(3, 8, 4)), "cannot be multiplied"),
        (lambda: wt.matmul(X, WEIGHT.T, out_dtype=torch.int32), "out_dtype cannot be"),
        (lambda: wt.quantize(WEIGHT, "int3"), "format is 'int3'"),
        (lambda: wt.quantize(WEIGHT, "int4", 48), "group is 48"),
        (lambda: wt.quantize(WEIGHT, "mxfp4", "32>"), "group is '32>'"),
        (lambda: wt.quantize(WEIGHT[0], "int4"), "tensor must be"),
        (lambda: wt.fp8_linear(X, WEIGHT, X, X), "x must be rows of"),
        (lambda: moe_with(ids=lambda t: t.float()), "ids must be"),
        (lambda: moe_with(weights=lambda t: t[:, :1]), "weights must be"),
        (lambda: moe_with(down=lambda t: t.mT), "down must be"),
        (lambda: moe_with(up_bias=lambda t: t[1:]), "up_bias must be"),
        (lambda: wt.select("moe"), "operator is 'moe'"),
    ],
)
def test_a_wrong_argument_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_what_is_no_tensor():
    with pytest.raises(TypeError, match="weight must be a tensor, but is list"):
        wt.linear(X, [[1.0]])


@pytest.mark.parametrize(
    ("setting", "message"), [("", "x is on the CPU.*WAVETILE_SIMULATE"), ("yes", "is 'yes'")]
)
def test_cpu_tensors_need_the_simulator(setting, message, monkeypatch):
    wt.linear(X, WEIGHT)
    monkeypatch.setenv("WAVETILE_SIMULATE", setting)
    with pytest.raises(ValueError, match=message):
        wt.linear(X.cpu(), WEIGHT.cpu())
