"""That each value of a policy changes the compiler's code as its name says."""

import itertools
import re

import figures
import pytest
import waits
from assembly import compile_probe, opcodes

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


def kernels_with(target, operands="fp16", **changes):
    values = BASE | changes
    policy = ", ".join(f".{field} = {values[field]}" for field in FIELDS if field in values)
    return compile_probe(target, operands, policy=policy)


def kernel_with(*arguments, **changes):
    return next(kernel for kernel in kernels_with(*arguments, **changes) if kernel.has_wide_loads)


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
    changes = NAMED_VALUES + OTHER_SIZES + not_async
    if target == "gfx906":
        # Its thousands of multiplies take long to schedule, so the tiles have half the rows.
        lower = {"{128, 128, 32}": "{64, 128, 32}", "{64, 128, 32}": "{32, 128, 32}"}
        lower |= {"{128, 64, 32}": "{64, 64, 32}", "{128, 128, 64}": "{64, 64, 64}"}
        changes = [change | {"tile": lower[(BASE | change)["tile"]]} for change in changes]
    assert_all_differ(target, changes)


def loop_with(target, **changes):
    return kernel_with(target, **changes).main_loop.instructions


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

    for pipeline, steps in {"Pipeline::compv3": 2, "Pipeline::mem": 4}.items():
        assert kernel_with("gfx942", pipeline=pipeline).lds_bytes == step_bytes
        loop = loop_with("gfx942", pipeline=pipeline)
        one_step = ["s_barrier", "ds_write", "s_barrier", "ds_read"]
        assert phases(loop, "s_barrier|ds_write|ds_read") == steps * one_step
    assert waits.steps_stay_in_flight(loop_with("gfx942", pipeline="Pipeline::mem"))


def assert_interwave_raises_the_priority_of_multiplies_alone(target, multiply):
    loop = loop_with(target, scheduler="Scheduler::interwave")
    clusters = re.findall(r"s_setprio 1\n(.*?)s_setprio 0", "\n".join(loop), re.DOTALL)
    raised = "".join(clusters).splitlines()
    assert len(clusters) >= 2
    assert opcodes(raised, multiply) == opcodes(loop, multiply)
    assert not opcodes(raised, "ds_|buffer_|s_barrier")
    assert opcodes(loop, "buffer_load")


def assert_waves_along_k_share_each_step():
    shared = kernel_with("gfx942", warps="{2, 2, 2}")
    assert len(opcodes(loop_with("gfx942"), "v_mfma")) == 2 * 32
    assert len(opcodes(shared.main_loop.instructions, "v_mfma")) == 2 * 16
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

    assert base.main_loop.depth == 1
    assert kernel_with("gfx942", persistent="true").main_loop.depth == 2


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


def test_flush_subnormals_leaves_gfx90a_the_bare_multiplies():
    kernel = kernel_with("gfx90a", math="Math::flush_subnormals")
    assert set(opcodes(kernel.instructions, "v_mfma")) == {"v_mfma_f32_16x16x16f16"}
    assert not opcodes(kernel.main_loop.instructions, "v_(?!mfma)")


@pytest.mark.parametrize("warps", ["{2, 2, 1}", "{4, 2, 1}"])
def test_lifting_on_gfx90a_leaves_the_sums_in_their_registers(warps):
    """Four waves hold them in accumulation registers, which more waves would copy in each step."""
    kernel = kernel_with("gfx90a", warps=warps)
    assert (kernel.agprs > 0) == (warps == "{2, 2, 1}")
    assert not opcodes(kernel.main_loop.instructions, "v_accvgpr")


def test_compv4_has_a_tight_loop_on_the_tile_of_composable_kernel():
    """Whose best loop has 88 other instructions beside the 64 MFMAs of a K step."""
    policy = {"tile": "{256, 256, 32}", "warp_tile": "{32, 32, 8}", "pipeline": "Pipeline::compv4"}
    loop = kernel_with("gfx942", **policy).main_loop.instructions
    steps = figures.steps_in(loop, "compv4")
    # Its twin for unaligned operands too.
    assert [kernel.scratch_bytes for kernel in kernels_with("gfx942", **policy)] == [0, 0]
    assert not opcodes(loop, "v_accvgpr")
    assert opcodes(loop, "v_mfma") == steps * 64 * ["v_mfma_f32_32x32x8_f16"]
    assert len(loop) <= steps * (64 + 50)


def test_warp_tile_picks_among_the_fp8_instructions_of_gfx950():
    for warp_tile, multiply in {
        "32, 32, 64": "v_mfma_f32_32x32x64_f8f6f4",
        "32, 32, 32": "v_mfma_f32_32x32x16_fp8_fp8",
    }.items():
        policy = f".tile = {{64, 64}}, .warp_tile = {{{warp_tile}}}"
        for kernel in compile_probe("gfx950", "e4m3", policy=policy):
            assert set(opcodes(kernel.instructions, "v_mfma")) == {multiply}


@pytest.mark.parametrize(
    ("target", "warps", "warp_tile", "pipeline", "scheduler", "epilogue"),
    [
        ("gfx942", "4, 4", "16, 16, 32", "compv4", "intrawave", "direct"),
        *(
            pytest.param(*case, marks=pytest.mark.full)
            for case in (
                ("gfx942", "2, 4", "16, 16, 16", "compv4", "intrawave", "cshuffle"),
                ("gfx942", "4, 2", "32, 32, 16", "compv3", "interwave", "cshuffle"),
                ("gfx942", "4, 1", "32, 32, 8", "mem", "interwave", "direct"),
                ("gfx950", "1, 4", "16, 16, 32", "async", "interwave", "direct"),
                ("gfx950", "4, 4", "32, 32, 8", "compv3", "intrawave", "cshuffle"),
            )
        ),
    ],
)
def test_a_tile_of_256_by_256_does_not_spill(
    target, warps, warp_tile, pipeline, scheduler, epilogue
):
    kernels = kernels_with(
        target,
        tile="{256, 256, 32}",
        warps=f"{{{warps}, 1}}",
        warp_tile=f"{{{warp_tile}}}",
        pipeline=f"Pipeline::{pipeline}",
        scheduler=f"Scheduler::{scheduler}",
        epilogue=f"Epilogue::{epilogue}",
    )
    assert [kernel.scratch_bytes for kernel in kernels] == [0, 0]
