"""What the simulator cannot see: the code that the real compiler makes."""

import functools
import itertools
import re

import compilers
import pytest
from assembly import PROBE, compile_probe, opcodes

DTYPES = ("fp16", "bf16", "fp32")
LAYOUTS = ("rc", "rr", "cr", "cc")

BEST_INSTRUCTION = {
    "gfx906": ("v_dot2_f32_f16", "v_fma", "v_fma"),
    "gfx908": ("v_mfma_f32_16x16x16f16", "v_mfma_f32_16x16x8bf16", "v_mfma_f32_16x16x4f32"),
    "gfx90a": ("v_mfma_f32_16x16x16f16", "v_mfma_f32_16x16x16bf16_1k", "v_mfma_f32_16x16x4f32"),
    "gfx942": ("v_mfma_f32_16x16x16_f16", "v_mfma_f32_16x16x16_bf16", "v_mfma_f32_16x16x4_f32"),
    "gfx950": ("v_mfma_f32_16x16x32_f16", "v_mfma_f32_16x16x32_bf16", "v_mfma_f32_16x16x4_f32"),
}


def default_cases():
    """Each target, type and layout, and more of the newest targets. --full takes more still."""
    for (i, target), (j, dtype), (k, layouts) in itertools.product(
        *map(enumerate, (compilers.TARGETS, DTYPES, LAYOUTS))
    ):
        turn = (i + j - k) % len(LAYOUTS)
        is_quick = turn == 0 and (
            j == i % len(DTYPES)
            or (j == 0 and target == "gfx950")
            or (j == 1 and target == "gfx942")
        )
        if turn % 2 == 0 or target == "gfx950":
            yield pytest.param(target, dtype, layouts, marks=[] if is_quick else [pytest.mark.full])


def assert_barriers_wait_for_lds(kernel):
    for block in kernel.blocks:
        for index, line in enumerate(block.instructions):
            if line == "s_barrier":
                earlier = [
                    x
                    for x in block.instructions[:index]
                    if re.match(r"ds_|s_waitcnt.*lgkmcnt\(0\)", x)
                ]
                assert earlier[-1].startswith("s_waitcnt")


def assert_loads_go_straight_into_lds(loop):
    """Each barrier waits for them, and nothing else does."""
    assert all(line.endswith(" lds") for line in loop if line.startswith("buffer_load_dwordx"))
    events = opcodes(loop, r"s_barrier|buffer_load|s_waitcnt.*vmcnt\(0\)")
    order = [kind for kind, _ in itertools.groupby(event.split("_")[1] for event in events)]
    assert order == 2 * ["waitcnt", "barrier", "load"]
    assert not opcodes(loop, "ds_write_b(64|96|128)")


def is_skinny(kernel):
    return re.search(r"7DefaultILi[34]E", kernel.symbol) is not None


def assert_steps_stay_in_flight(loop):
    """The loop takes two barriers for each step, and no wait is for more than one step's loads."""
    steps = len(opcodes(loop, "s_barrier")) // 2
    loads = len(opcodes(loop, "buffer_load"))
    waits = [int(count) for count in re.findall(r"vmcnt\((\d+)\)", "\n".join(loop))]
    assert 2 <= steps <= 8
    assert loads - loads // steps <= min(waits) < loads


def assert_unaligned_loads_are_wide(loop, multiply):
    assert opcodes(loop, multiply)
    assert opcodes(loop, "buffer_load_dwordx")
    assert not opcodes(loop, "buffer_load_[us]|global_|v_readfirstlane")


@pytest.mark.parametrize(("target", "dtype", "layouts"), list(default_cases()))
def test_default_kernels(target, dtype, layouts):
    multiply = BEST_INSTRUCTION[target][DTYPES.index(dtype)]
    kernels = compile_probe(target, dtype, layouts)
    assert [kernel.has_wide_loads for kernel in kernels].count(True) == 5
    assert len(kernels) == 6

    for kernel in kernels:
        assert kernel.scratch_bytes == 0
        assert not opcodes(kernel.instructions, "flat_|s_swappc")
        assert set(opcodes(kernel.instructions, "v_mfma")) == (
            {multiply} if target != "gfx906" else set()
        )
        assert_barriers_wait_for_lds(kernel)
        if not kernel.has_wide_loads:
            assert_unaligned_loads_are_wide(kernel.main_loop("buffer_load").instructions, multiply)
            continue
        loop = kernel.main_loop(multiply).instructions
        if is_skinny(kernel):
            assert_steps_stay_in_flight(loop)
            continue
        # The loop is two K steps, with no branch between them.
        assert len(opcodes(loop, multiply)) >= 16
        assert len(opcodes(loop, "s_barrier")) == 2
        # A K step of 64 x 32 halves gives a thread 16 bytes, which it can transpose only as two k.
        is_thin = (target, layouts[0], kernel.lds_bytes) == ("gfx906", "c", 2 * (64 + 128) * 64)
        halves = {"buffer_load_dwordx2"} if is_thin and dtype != "fp32" else set()
        assert set(opcodes(loop, "buffer_|global_")) == {"buffer_load_dwordx4"} | halves
        if target == "gfx950":
            assert_loads_go_straight_into_lds(loop)
        if target != "gfx950" or layouts == "rc":
            assert set(opcodes(loop, "ds_read")) == {"ds_read_b128"}
        elif dtype != "fp32":
            assert "ds_read_b64_tr_b16" in opcodes(loop)
        assert "global_store_dwordx4" in opcodes(kernel.instructions)


# What gfx942 and gfx950 multiply with. B is the instruction's first operand.
NARROW = {
    "e4m3": ("16x16x32_fp8_fp8", "16x16x128_f8f6f4"),
    "e4m3_fnuz x e5m2_fnuz": ("16x16x32_bf8_fp8", "fp16"),
    "e4m3:mx": ("bf16", "scale_f32_16x16x128_f8f6f4"),
    "e4m3:rows x e4m3:squares": ("16x16x32_fp8_fp8", "16x16x128_f8f6f4"),
    "e2m3:mx x e2m1:mx": ("bf16", "scale_f32_16x16x128_f8f6f4"),
    "e5m2:squares x e4m3:columns": ("fp16", "16x16x128_f8f6f4"),
    "e2m1:mx": ("bf16", "scale_f32_16x16x128_f8f6f4"),
    "bf16 x e4m3:mx": ("bf16", "bf16"),
    "fp16 x e3m2:mx": ("fp16", "fp16"),
}


def narrow_multiply(target, operands):
    if target in ("gfx942", "gfx950"):
        name = NARROW[operands][target == "gfx950"]
    elif "mx" in operands:
        name = "fp16" if "fp16" in operands else "bf16"
    else:
        name = "bf16" if target == "gfx90a" and "e5m2" in operands else "fp16"
    if name in DTYPES:
        return BEST_INSTRUCTION[target][DTYPES.index(name)]
    return f"v_mfma_{name}" if name.startswith("scale") else f"v_mfma_f32_{name}"


def narrow_cases():
    """The native instructions, and one route on each older target. --full takes more."""
    for (i, target), (j, operands) in itertools.product(
        *map(enumerate, (compilers.TARGETS, NARROW))
    ):
        layouts = "rc" if re.search("e2m|e3m", operands) else LAYOUTS[(i + j) % len(LAYOUTS)]
        is_quick = j in {"gfx942": (0, 1, 3), "gfx950": (2, 3, 4)}.get(target, [3 * i + 2])
        if is_quick or target in ("gfx942", "gfx950") or (i + j) % 2 == 1:
            marks = [] if is_quick else [pytest.mark.full]
            yield pytest.param(target, operands, layouts, marks=marks)


@pytest.mark.parametrize(("target", "operands", "layouts"), list(narrow_cases()))
def test_default_kernels_of_narrow_types(target, operands, layouts):
    multiply = narrow_multiply(target, operands)
    kernels = compile_probe(target, operands, layouts)
    assert len(kernels) == 6
    for kernel in kernels:
        assert kernel.scratch_bytes == 0
        assert not opcodes(kernel.instructions, "flat_|s_swappc")
        assert set(opcodes(kernel.instructions, "v_mfma")) <= {multiply}
        assert opcodes(kernel.instructions, multiply)
        assert_barriers_wait_for_lds(kernel)
        if kernel.has_wide_loads and "f8f6f4" in multiply and not is_skinny(kernel):
            loop = kernel.main_loop(multiply).instructions
            assert_loads_go_straight_into_lds(loop)
            assert ("ds_read_b64_tr_b8" in opcodes(loop)) == (layouts != "rc")


@pytest.mark.full
@pytest.mark.parametrize("layouts", ["rc", "cr"])
@pytest.mark.parametrize(
    ("target", "math"), [("gfx942", "tf32"), ("gfx942", "split_bf16"), ("gfx950", "split_bf16")]
)
def test_default_kernels_in_the_modes_of_fp32(target, math, layouts):
    kernels = compile_probe(target, "fp32", layouts, math=math)
    assert len(kernels) == 6
    for kernel in kernels:
        assert kernel.scratch_bytes == 0
        (multiply,) = set(opcodes(kernel.instructions, "v_mfma"))
        assert multiply.endswith("xf32" if math == "tf32" else "bf16")


def test_warp_tile_picks_among_the_fp8_instructions_of_gfx950():
    for warp_tile, multiply in {
        "32, 32, 64": "v_mfma_f32_32x32x64_f8f6f4",
        "32, 32, 32": "v_mfma_f32_32x32x16_fp8_fp8",
    }.items():
        policy = f".tile = {{64, 64}}, .warp_tile = {{{warp_tile}}}"
        for kernel in compile_probe("gfx950", "e4m3", policy=policy):
            assert set(opcodes(kernel.instructions, "v_mfma")) == {multiply}


BASE = {"tile": "{128, 128, 32}", "warps": "{2, 2, 1}", "warp_tile": "{16, 16, 16}"}
FIELDS = (
    "tile",
    "warps",
    "warp_tile",
    "pipeline",
    "scheduler",
    "epilogue",
    "pad",
    "persistent",
    "math",
)


@functools.cache
def kernel_with(target, operands="fp16", **changes):
    values = BASE | changes
    policy = ", ".join(f".{field} = {values[field]}" for field in FIELDS if field in values)
    return next(
        kernel for kernel in compile_probe(target, operands, policy=policy) if kernel.has_wide_loads
    )


NAMED_VALUES = [
    {},
    {"warps": "{2, 2, 2}"},
    {"warp_tile": "{32, 32, 8}"},
    {"pipeline": "Pipeline::compv3"},
    {"pipeline": "Pipeline::mem"},
    {"scheduler": "Scheduler::interwave"},
    {"epilogue": "Epilogue::direct"},
    {"pad": "{false, false, false}"},
    {"persistent": "true"},
]
OTHER_SIZES = [
    {"tile": "{64, 128, 32}"},
    {"tile": "{128, 64, 32}"},
    {"tile": "{128, 128, 64}"},
    {"warps": "{4, 1, 1}"},
    {"warps": "{1, 4, 1}"},
    {"warp_tile": "{16, 16, 32}"},
    {"warp_tile": "{16, 32, 16}"},
    {"warp_tile": "{32, 16, 16}"},
    {"warp_tile": "{32, 32, 16}"},
    {"warp_tile": "{32, 32, 32}"},
    {"pad": "{false, true, true}"},
    {"pad": "{true, false, true}"},
    {"pad": "{true, true, false}"},
]


def assert_all_differ(target, changes):
    programs = {tuple(kernel_with(target, **change).instructions) for change in changes}
    assert len(programs) == len(changes)


@pytest.mark.full
@pytest.mark.parametrize("target", ["gfx906", "gfx942", "gfx950"])
def test_no_policy_value_is_an_alias(target):
    not_async = [{"pipeline": "Pipeline::compv4"}] if target == "gfx950" else []
    assert_all_differ(target, NAMED_VALUES + OTHER_SIZES + not_async)


def loop_with(target, multiply="v_mfma", **changes):
    return kernel_with(target, **changes).main_loop(multiply).instructions


def phases(loop, pattern):
    """The kinds of instruction that match, with each run of one kind named once."""
    return [kind for kind, _ in itertools.groupby(re.findall(pattern, "\n".join(loop)))]


def assert_intrawave_spreads_memory_instructions(loop, steps):
    order = opcodes(loop, "v_mfma|ds_|buffer_")
    runs = [
        list(run) for is_mfma, run in itertools.groupby(order, lambda x: "mfma" in x) if not is_mfma
    ]
    assert sum(map(len, runs)) == steps * (8 + 4 + 4)
    assert max(map(len, runs)) <= 2


def assert_pipelines_have_their_structure():
    step_bytes = (128 + 128) * 32 * 2
    assert kernel_with("gfx942").lds_bytes == 2 * step_bytes
    assert_intrawave_spreads_memory_instructions(loop_with("gfx942"), steps=2)
    assert_intrawave_spreads_memory_instructions(
        loop_with("gfx942", pipeline="Pipeline::mem"), steps=4
    )

    for pipeline, steps in {"Pipeline::compv3": 1, "Pipeline::mem": 4}.items():
        assert kernel_with("gfx942", pipeline=pipeline).lds_bytes == step_bytes
        loop = loop_with("gfx942", pipeline=pipeline)
        one_step = ["s_barrier", "ds_write", "s_barrier", "ds_read"]
        assert phases(loop, "s_barrier|ds_write|ds_read") == steps * one_step
    assert_steps_stay_in_flight(loop_with("gfx942", pipeline="Pipeline::mem"))


def assert_interwave_raises_the_priority_of_multiplies_alone(target, multiply):
    loop = loop_with(target, multiply, scheduler="Scheduler::interwave")
    clusters = re.findall(r"s_setprio 1\n(.*?)s_setprio 0", "\n".join(loop), re.DOTALL)
    raised = "".join(clusters).splitlines()
    assert len(clusters) >= 2
    assert opcodes(raised, multiply) == opcodes(loop, multiply)
    assert not opcodes(raised, "ds_|buffer_|s_barrier")
    assert opcodes(loop, "buffer_load")


def assert_waves_along_k_share_each_step():
    shared = kernel_with("gfx942", warps="{2, 2, 2}")
    assert len(opcodes(loop_with("gfx942"), "v_mfma")) == 2 * 32
    assert len(opcodes(shared.main_loop("v_mfma").instructions, "v_mfma")) == 2 * 16
    # Their sums meet in a fixed order.
    assert not opcodes(shared.instructions, "ds_add|global_atomic")


# One test, so that one process compiles each of these kernels, and only once.
def test_policy_values_do_what_they_say():
    assert_all_differ("gfx942", NAMED_VALUES)
    assert_pipelines_have_their_structure()
    assert_interwave_raises_the_priority_of_multiplies_alone("gfx942", "v_mfma")
    assert_waves_along_k_share_each_step()
    base = kernel_with("gfx942")
    assert not opcodes(base.instructions, "s_setprio")

    wide_blocks = kernel_with("gfx942", warp_tile="{32, 32, 8}")
    assert set(opcodes(wide_blocks.instructions, "v_mfma")) == {"v_mfma_f32_32x32x8_f16"}

    # Only cshuffle writes fp32 sums to LDS, between barriers of its own.
    direct = kernel_with("gfx942", epilogue="Epilogue::direct")
    assert (
        len(opcodes(direct.instructions, "s_barrier"))
        == len(opcodes(base.instructions, "s_barrier")) - 2
    )
    four_halves = "global_store_dwordx2"
    assert four_halves in opcodes(direct.instructions)
    assert four_halves not in opcodes(base.instructions)

    unpadded = kernel_with("gfx942", pad="{false, false, false}")
    integer_comparison = r"v_cmp_\w+_[iu]\d\d"
    masks = [len(opcodes(kernel.instructions, integer_comparison)) for kernel in (unpadded, base)]
    assert masks[0] < masks[1] / 2

    assert base.main_loop("v_mfma").depth == 1
    assert kernel_with("gfx942", persistent="true").main_loop("v_mfma").depth == 2


@pytest.mark.full
def test_compv3_holds_a_tile_that_fills_lds_without_spilling():
    policy = {"tile": "{256, 256, 64}", "warps": "{2, 4, 1}", "warp_tile": "{16, 16, 32}"}
    kernel = kernel_with("gfx942", pipeline="Pipeline::compv3", **policy)
    assert (kernel.lds_bytes, kernel.scratch_bytes) == (64 * 1024, 0)


def test_compv4_on_gfx950_passes_through_registers():
    assert len(opcodes(loop_with("gfx950", pipeline="Pipeline::compv4"), "ds_write_b128")) == 2 * 4


def test_interwave_without_a_matrix_unit():
    assert_interwave_raises_the_priority_of_multiplies_alone("gfx906", "v_dot2")


@pytest.mark.parametrize(
    ("target", "math", "multiply", "per_block"),
    [
        ("gfx942", "tf32", "v_mfma_f32_32x32x4_xf32", 4),
        ("gfx950", "split_bf16", "v_mfma_f32_32x32x16_bf16", 6),
        pytest.param("gfx942", "split_bf16", "v_mfma_f32_32x32x8_bf16", 12, marks=pytest.mark.full),
        pytest.param("gfx950", "tf32", "v_mfma_f32_32x32x2_f32", 8, marks=pytest.mark.full),
    ],
)
def test_the_modes_of_fp32(target, math, multiply, per_block):
    policy = {
        "tile": "{128, 128, 16}",
        "warp_tile": "{32, 32, 16}",
        "math": f"Math::{math}",
        "pipeline": "Pipeline::compv4",
    }
    # The loop is two K steps, and a wave has four blocks.
    loop = loop_with(target, operands="fp32", **policy)
    assert opcodes(loop, "v_mfma") == 2 * 4 * per_block * [multiply]


@pytest.mark.full
@pytest.mark.parametrize("target", compilers.TARGETS[:-1])
@pytest.mark.parametrize(
    "source", [PROBE, compilers.ROOT / "examples/scaled_fp8/scaled_fp8.cpp"], ids=["fp16", "fp8"]
)
def test_the_compiler_of_the_oldest_supported_rocm(target, source):
    """ROCm 6.4 has clang 19, which cannot read newer device libraries, and we call none."""
    compiler = ["clang++-19", "-x", "hip", f"--rocm-path={compilers.HIP_ROOT}", "-nogpulib"]
    flags = [*compilers.hip(target)[1:], "-Wall", "-Wextra", "-Werror", "--cuda-device-only"]
    output = compilers.run(*compiler, *flags, "-Qunused-arguments", "-S", "-o", "-", source)
    is_fp16 = source == PROBE
    assert (BEST_INSTRUCTION[target][0] if is_fp16 else narrow_multiply(target, "e4m3")) in output
