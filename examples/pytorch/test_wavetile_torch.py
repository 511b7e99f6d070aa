"""Checks the operators against PyTorch in float64. The build directory must be on PYTHONPATH."""

import pytest

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("needs a GPU", allow_module_level=True)

import wavetile_torch as wt  # noqa: E402

E2M1 = [0, 0.5, 1, 1.5, 2, 3, 4, 6]


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(1)


def normal(*shape, dtype=torch.float32):
    return torch.randn(*shape, device="cuda").to(dtype)


def assert_product(y, x, weight, addends=(), gelu=False, unit=2**-23):
    """Allows `unit` of the products' magnitudes for each term, and then the rounding of y."""
    x, weight, addends = x.double(), weight.double(), [addend.double() for addend in addends]
    exact = sum(addends, x @ weight.T)
    magnitude = sum(map(abs, addends), x.abs() @ weight.abs().T)
    bound = unit * (x.shape[-1] + 8) * magnitude
    if gelu:
        exact, bound = torch.nn.functional.gelu(exact), 1.13 * bound
    limits = torch.finfo(y.dtype)
    bound += limits.eps / 2 * (exact.abs() + bound + limits.smallest_normal)
    assert y.shape == exact.shape
    assert ((y.double() - exact).abs() <= bound).all()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("gelu", [False, True])
@pytest.mark.parametrize("addend_count", [0, 1, 2])
@pytest.mark.parametrize(
    ("rows", "n", "k"), [((2, 192), 768, 256), ((1,), 512, 4096), ((49,), 131, 77)]
)
def test_linear(dtype, gelu, addend_count, rows, n, k):
    x, weight = normal(*rows, k, dtype=dtype), (normal(n, k) / k**0.5).to(dtype)
    addends = [normal(n, dtype=dtype), normal(*rows, n, dtype=dtype)][:addend_count]
    assert_product(
        torch.ops.wavetile.linear(x, weight, *addends, gelu=gelu), x, weight, addends, gelu
    )


def test_views_that_are_not_contiguous():
    x, weight = normal(64, 200, dtype=torch.half)[:, 8:136], normal(128, 96, dtype=torch.half).T
    bias = normal(192, dtype=torch.half)[::2]
    assert_product(wt.linear(x, weight, bias), x, weight, [bias])


def test_expanded_and_unfolded_views():
    x, weight = normal(1024, dtype=torch.half).unfold(0, 128, 16), normal(96, 128, dtype=torch.half)
    residual = normal(1, 96, dtype=torch.half).expand(len(x), 96)
    assert_product(wt.linear(x, weight, None, residual), x, weight, [residual])


def test_no_rows():
    assert wt.linear(normal(0, 64, dtype=torch.half), normal(32, 64, dtype=torch.half)).shape == (
        0,
        32,
    )


@pytest.mark.parametrize(("x_count", "weight_count"), [(1, 1), (100, 264), (100, 1)])
def test_fp8(x_count, weight_count):
    # Small integers, which even Hopper's FP8 unit adds exactly.
    x, weight = (normal(rows, 512).round().to(torch.float8_e4m3fn) for rows in (100, 264))
    x_scales, weight_scales = normal(x_count, 1).abs(), normal(weight_count, 1).abs()
    y = wt.fp8_linear(x, weight, x_scales, weight_scales)
    assert_product(y, x.double() * x_scales, weight.double() * weight_scales)


@pytest.mark.parametrize(("rows", "k"), [(8, 256), (300, 256), (8, 208)])
@pytest.mark.parametrize("is_fp4", [False, True])
def test_mx(rows, k, is_fp4):
    def operand(count):
        exponents = torch.randint(124, 130, (count, -(-k // 32)), device="cuda", dtype=torch.uint8)
        if is_fp4:
            codes = torch.randint(16, (count, k), device="cuda")
            values = torch.tensor(E2M1 + [-value for value in E2M1], device="cuda")[codes]
            stored = (codes[:, ::2] | codes[:, 1::2] << 4).byte().view(torch.float4_e2m1fn_x2)
        else:
            values = stored = normal(count, k, dtype=torch.float8_e4m3fn)
        scales = torch.exp2(exponents.double() - 127).repeat_interleave(32, dim=1)[:, :k]
        return stored, exponents.view(torch.float8_e8m0fnu), values.double() * scales

    (x, x_scales, x_values), (weight, weight_scales, weight_values) = operand(rows), operand(520)
    assert_product(wt.mx_linear(x, weight, x_scales, weight_scales), x_values, weight_values)


def test_the_current_stream_is_used():
    x, weight = normal(256, 512, dtype=torch.half), normal(128, 512, dtype=torch.half)
    wt.linear(x, weight)
    # A graph records only what is put on the current stream.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = wt.linear(x, weight)
    x.copy_(normal(256, 512))
    graph.replay()
    assert_product(y, x, weight)


def test_list_select_and_profile(tmp_path):
    x, weight = normal(384, 768, dtype=torch.half), normal(3072, 768, dtype=torch.half)
    times = wt.profile("linear", x, weight, gelu=True)
    assert len(times) == 2
    assert set(times) < set(wt.instances())
    assert min(times.values()) > 0
    for name in times:
        assert_product(wt.linear(x, weight, gelu=True, instance=name), x, weight, gelu=True)

    default = wt.select("linear", x, weight, gelu=True)
    (other,) = set(times) - {default}
    arch = torch.cuda.get_device_properties().gcnArchName[:6] if torch.version.hip else "sm_90a"
    (tmp_path / "table.csv").write_text(
        "# wavetile tuning table version 1\narch,device,m,n,k,batch,instance,split_k,speed\n"
        f"{arch},any,384,3072,768,1,{other},2,0\n"
    )
    wt.load_table(tmp_path / "table.csv")
    assert wt.select("linear", x, weight, gelu=True) == other
    assert_product(wt.linear(x, weight, gelu=True), x, weight, gelu=True)


def test_tracing():
    x, weight = normal(4, 64, dtype=torch.half), normal(32, 64, dtype=torch.half)
    compiled = torch.compile(
        lambda x: wt.linear(x, weight, gelu=True), fullgraph=True, backend="eager"
    )
    assert_product(compiled(x), x, weight, gelu=True)


def test_refusals():
    x, weight = normal(4, 64, dtype=torch.half), normal(32, 64, dtype=torch.half)
    with pytest.raises(ValueError, match=r"weight must be torch.float16 \[32, 64\]"):
        wt.linear(x, weight[:, :60])
    with pytest.raises(ValueError, match="bias must be"):
        wt.linear(x, weight, normal(32))
    with pytest.raises(RuntimeError, match="no instance of this name"):
        wt.linear(x, weight, instance="fastest")
    with pytest.raises(RuntimeError, match="the call is fp16_rcrn"):
        wt.linear(x, weight, instance="gemm_fp8-bf16_rcr_default")
