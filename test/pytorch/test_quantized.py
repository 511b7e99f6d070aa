import pytest
import torch
from bounds import exact, weight_of
from machine import DEVICE, full, normal

import wavetile_torch as wt

# Hopper's FP8 unit keeps 14 bits of a sum.
FP8_UNIT = 2**-13


# How far a value may move, over the largest of its matrix: half of the widest step, or with the OCP
# rule what saturation takes. An integer's step also grows by the rounding of its scale.
@pytest.mark.parametrize(
    ("format", "group", "loss"),
    [
        ("int4", 32, 1 / 14),
        ("fp8_fnuz", None, 1 / 30),
        full("uint4", 32, 1 / 15),
        full("int8", None, 1 / 254),
        full("uint8", 0, 1 / 255),
        full("bf8", None, 1 / 14),
        full("fp8", 128, 1 / 28),
        full("fp8_block", None, 1 / 28),
        full("mxfp8", None, 1 / 8),
        full("mxfp6", None, 1 / 16),
        full("mxfp4", None, 1 / 4),
        full("nvfp4", None, 1 / 6),
    ],
)
def test_weights(format, group, loss):
    x, weight = normal(2, 5, 141), normal(141, 136).T
    quantized = wt.quantize(weight, format, group=group)
    assert (quantized.format, quantized.shape) == (format, weight.shape)
    moved = (quantized.dequantize(torch.float32) - weight).abs().max()
    assert 0 < moved <= (loss + 2**-7) * weight.abs().max()
    for _ in range(2):
        (exact(x) @ weight_of(quantized).t).check(wt.linear(x, quantized))


def test_a_batch_is_quantised_like_its_matrices():
    weights = normal(2, 3, 10, 72)
    all_at_once = wt.quantize(weights, "int4", 32).dequantize(torch.float32)
    assert torch.equal(
        all_at_once[1, 2], wt.quantize(weights[1, 2], "int4", 32).dequantize(torch.float32)
    )


@pytest.mark.parametrize(
    ("x_format", "weight_format"), [(("fp8_fnuz",), "fp8_fnuz"), full(("fp8", 128), "fp8_block")]
)
def test_quantised_activations(x_format, weight_format):
    x = wt.quantize(normal(2, 5, 256), *x_format)
    weight = wt.quantize(normal(136, 256), weight_format)
    a, b = (weight_of(operand, torch.float32) for operand in (x, weight))
    a.times(b.t, FP8_UNIT if DEVICE == "cuda" else 2**-23).check(wt.linear(x, weight))


def test_the_gradient_passes_a_quantised_weight():
    x, weight, dy = normal(9, 64, grad=True), wt.quantize(normal(24, 64), "int4", 32), normal(9, 24)
    wt.linear(x, weight).backward(dy)
    (exact(dy) @ weight_of(weight)).check(x.grad)


def test_float32_activations():
    x, weight = normal(9, 64, dtype=torch.float32), wt.quantize(normal(24, 64), "int4", 32)
    (exact(x) @ weight_of(weight, torch.float32).t).check(wt.linear(x, weight))


@pytest.mark.parametrize(("x_count", "weight_count"), [full(1, 1), (20, 24), (20, 1)])
def test_fp8_linear(x_count, weight_count):
    # Small integers, which even Hopper's FP8 unit adds exactly.
    x, weight = (normal(rows, 128).round().to(torch.float8_e4m3fnuz) for rows in (20, 24))
    scales = [normal(count, 1, dtype=torch.float32).abs() for count in (x_count, weight_count)]
    expected = (exact(x) * exact(scales[0])) @ (exact(weight) * exact(scales[1])).t
    expected.check(torch.ops.wavetile.fp8_linear(x, weight, *scales))


def test_mx_linear():
    magnitudes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6], device=DEVICE)

    def operand(rows, k=82):
        exponents = torch.randint(124, 130, (rows, 3), device=DEVICE, dtype=torch.uint8)
        codes = torch.randint(16, (rows, k), device=DEVICE)
        stored = (codes[:, ::2] | codes[:, 1::2] << 4).byte().view(torch.float4_e2m1fn_x2)
        scales = torch.exp2(exponents.double() - 127).repeat_interleave(32, dim=1)[:, :k]
        values = torch.cat([magnitudes, -magnitudes])[codes] * scales
        return stored, exponents.view(torch.float8_e8m0fnu), exact(values)

    (x, x_scales, a), (weight, weight_scales, b) = operand(8), operand(40)
    (a @ b.t).check(wt.mx_linear(x, weight, x_scales, weight_scales))
