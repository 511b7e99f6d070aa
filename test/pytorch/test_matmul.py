import pytest
import torch
from bounds import exact
from machine import DEVICE, full, normal

import wavetile_torch as wt


def check_matmul(a, b):
    # The second call repeats the first one's launch.
    for _ in range(2):
        (exact(a) @ exact(b)).check(wt.matmul(a, b))


@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [
        ((33, 77), (77, 50)),
        ((24,), (24,)),
        ((24,), (3, 24, 8)),
        ((2, 3, 5, 16), (16, 8)),
        ((5, 16), (3, 16, 8)),
        ((2, 1, 5, 16), (3, 16, 8)),
        ((2, 1, 2, 5, 16), (2, 1, 16, 8)),
        ((0, 16), (16, 8)),
        ((4, 0), (0, 8)),
        ((0, 5, 16), (1, 16, 8)),
    ],
)
def test_shapes(a_shape, b_shape):
    check_matmul(normal(*a_shape), normal(*b_shape))


def test_strides():
    a, b = normal(40, 64), normal(64, 48)
    check_matmul(a[:, 3:35], b[1:33, 5:])
    check_matmul(a[::2, ::2], b[::2, ::3])
    check_matmul(a.T, normal(40, 16))
    check_matmul(a, normal(24, 64).T)
    check_matmul(a[:1].expand(7, 64), b[:, :1].expand(64, 9))
    check_matmul(a.flatten().unfold(0, 64, 24), b)
    heads = normal(2, 10, 3, 16).transpose(1, 2)
    check_matmul(heads, heads.mT)


def test_a_repeated_launch_reads_the_new_operands():
    square = normal(16, 16)
    check_matmul(square, square)
    check_matmul(normal(16, 16), normal(16, 16))
    check_matmul(normal(16 * 16 + 1)[1:].view(16, 16), square)


@pytest.mark.parametrize(
    "dtype",
    [
        torch.int8,
        full(torch.float64),
        full(torch.float16),
        full(torch.float8_e4m3fn),
        full(torch.float8_e5m2fnuz),
    ],
    ids=str,
)
def test_small_integers_are_exact_in_every_type(dtype):
    a, b = (torch.randint(-2, 3, (rows, 48), device=DEVICE).to(dtype) for rows in (9, 20))
    c = wt.matmul(a, b.T)
    assert c.dtype == {1: torch.bfloat16 if a.is_floating_point() else torch.int32}.get(
        dtype.itemsize, dtype
    )
    assert torch.equal(c.double(), a.double() @ b.double().T)


def test_out_dtype():
    a, b = normal(9, 48), normal(20, 48).T
    c = wt.matmul(a, b, out_dtype=torch.float32)
    assert c.dtype == torch.float32
    (exact(a) @ exact(b)).check(c)


@pytest.mark.parametrize("b_shape", [(24, 16), (2, 24, 16), (1, 24, 16)])
def test_gradients(b_shape):
    a, b, dc = normal(2, 9, 24, grad=True), normal(*b_shape, grad=True), normal(2, 9, 16)
    wt.matmul(a, b).backward(dc)
    (exact(dc) @ exact(b).t).check(a.grad)
    of_b = (exact(a).t @ exact(dc)).rounded(b.dtype)
    (of_b if b_shape == (2, 24, 16) else of_b.sum(0).map(lambda t: t.view(b_shape))).check(b.grad)


@pytest.mark.parametrize("name", ["mm", "bmm", "matmul", "nn.functional.linear"])
def test_the_samples_of_opinfo(name):
    from torch.testing._internal.common_methods_invocations import op_db

    info = next(info for info in op_db if info.name == name)
    samples = list(info.sample_inputs(DEVICE, torch.float32))
    assert samples
    for sample in samples:
        first, (second, *bias) = sample.input, sample.args
        if name.endswith("linear"):
            expected = sum(map(exact, bias), exact(first) @ exact(second).t)
            expected.check(wt.linear(first, second, *bias))
        else:
            check_matmul(first, second)
