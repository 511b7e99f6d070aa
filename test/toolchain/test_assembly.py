"""What the simulator cannot see: the code that the real compiler makes."""

import functools
import itertools
import re
import sys

import compilers
import figures
import pytest
import report
import waits
from assembly import PROBE, compile_probe, opcodes
from figures import Case

DTYPES = ("fp16", "bf16", "fp32")
LAYOUTS = ("rc", "rr", "cr", "cc")
RECORD = figures.read_record()

BEST_INSTRUCTION = {
    "gfx906": ("v_dot2_f32_f16", "v_fma", "v_fma"),
    "gfx908": ("v_mfma_f32_16x16x16f16", "v_mfma_f32_16x16x8bf16", "v_mfma_f32_16x16x4f32"),
    "gfx90a": ("v_mfma_f32_16x16x16f16", "v_mfma_f32_16x16x16bf16_1k", "v_mfma_f32_16x16x4f32"),
    "gfx942": ("v_mfma_f32_16x16x16_f16", "v_mfma_f32_16x16x16_bf16", "v_mfma_f32_16x16x4_f32"),
    "gfx950": ("v_mfma_f32_16x16x32_f16", "v_mfma_f32_16x16x32_bf16", "v_mfma_f32_16x16x4_f32"),
}


def with_recorded(cases, is_narrow):
    """The cases that the docs record, and then the others for --full."""
    recorded = [case for case in RECORD if (case.operands not in DTYPES) == is_narrow]
    others = [pytest.param(*case, marks=pytest.mark.full) for case in cases if case not in RECORD]
    return recorded + others


def default_cases():
    """Each target and type in two layouts, and in all four where the large tile is square."""
    for (i, target), (j, dtype), (k, layouts) in itertools.product(
        *map(enumerate, (compilers.TARGETS, DTYPES, LAYOUTS))
    ):
        if (i + j - k) % 2 == 0 or target == "gfx950" or (target, dtype) == ("gfx942", "fp16"):
            yield Case(target, dtype, layouts)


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


def assert_loads_go_straight_into_lds(kernel):
    """The pipeline counts its own waits for these. Before each step is read, exactly the loads of
    the step after it may be in flight: more would be a race, and fewer a stall."""
    loop = kernel.main_loop.instructions
    assert all(line.endswith(" lds") for line in loop if line.startswith("buffer_load_dwordx"))
    assert not opcodes(loop, "ds_write_b(64|96|128)")
    barriers = waits.barriers_of(loop)
    publishing = [barrier for barrier in barriers if waits.into_lds(barrier.issued)]
    assert (len(barriers), len(publishing)) == (4, 2)
    per_step = len(waits.into_lds(publishing[0].issued))
    for barrier in publishing:
        assert waits.into_lds(barrier.in_flight) == waits.into_lds(barrier.issued)
    assert all(len(waits.into_lds(barrier.in_flight)) == per_step for barrier in barriers)

    # Before the loop, the second step's loads come with a wait for the first's.
    for block in kernel.blocks:
        places = waits.into_lds(list(enumerate(block.instructions)))
        after = block.instructions[places[-1] :] if len(places) >= per_step else []
        if block.depth == 0 and per_step in map(waits.vmcnt_of, after):
            return
    pytest.fail(f"no wait leaves {per_step} loads in flight before the loop")


def is_skinny(kernel):
    return kernel.default.pipeline == "mem"


def operands_of(case):
    """The bits of A's and B's elements, and whether each is contiguous along m or n."""
    a, _, b = case.operands.partition(" x ")
    names = [re.match(r"[fb][pf](16|32)|e(\d)m(\d)", operand) for operand in (a, b or a)]
    bits = [int(name[1]) if name[1] else 1 + int(name[2]) + int(name[3]) for name in names]
    return list(zip(bits, (case.layouts[0] == "c", case.layouts[1] == "r"), strict=True))


def assert_elements_come_16_bytes_at_a_time(kernel, case):
    """Or 12 of fp6."""
    loop = kernel.main_loop.instructions
    *extents, depth = kernel.default.tile
    pieces = sum(
        rows * depth // (16 if bits == 6 else 128 // bits)
        for rows, (bits, _) in zip(extents, operands_of(case), strict=True)
    )
    steps = figures.steps_in(loop, kernel.default.pipeline)
    assert (
        len(opcodes(loop, "buffer_load_dwordx[34]")) * 64 * kernel.default.waves == steps * pieces
    )


def assert_loads_are_spread(loop, patch):
    """Over a quarter of each step at least, or in the groups of a `patch`."""
    even_share = -(-4 * len(opcodes(loop, "buffer_load")) // len(opcodes(loop, "v_mfma")))
    assert figures.longest_run(loop, "buffer_load_dwordx", "v_mfma") <= max(even_share + 1, patch)


def assert_loads_cross_each_barrier(kernel):
    loop = kernel.main_loop.instructions
    per_step = len(opcodes(loop, "buffer_load")) // figures.steps_in(loop, kernel.default.pipeline)
    assert all(2 * len(barrier.in_flight) >= per_step for barrier in waits.barriers_of(loop))


def assert_matrix_unit_is_fed_well(kernel, case):
    """docs/gfx9-code.md gives the reasons for the exceptions."""
    assert "global_store_dwordx4" in opcodes(kernel.instructions)
    assert_loads_cross_each_barrier(kernel)
    transposes_fp8 = (8, True) in operands_of(case) and kernel.default.pipeline != "async"
    if not transposes_fp8:
        assert_elements_come_16_bytes_at_a_time(kernel, case)
    if not transposes_fp8 and not is_skinny(kernel):
        operands = operands_of(case)
        widens = kernel.default.pipeline != "async" and min(operands)[0] < 16
        transposes = any(is_turned for _, is_turned in operands)
        assert_loads_are_spread(kernel.main_loop.instructions, 4 if widens and transposes else 1)


def check_defaults(case, multiply):
    """What all default kernels have in common. Returns them."""
    kernels = compile_probe(*case)
    assert [kernel.has_wide_loads for kernel in kernels].count(True) == 5
    assert len(kernels) == 6
    for kernel in kernels:
        assert kernel.scratch_bytes == 0
        assert not opcodes(kernel.instructions, "flat_|s_swappc")
        assert set(opcodes(kernel.instructions, "v_mfma")) <= {multiply}
        assert opcodes(kernel.main_loop.instructions, multiply)
        assert_barriers_wait_for_lds(kernel)
        if kernel.has_wide_loads and case.target != "gfx906":
            assert_matrix_unit_is_fed_well(kernel, case)
        if kernel.default.pipeline == "async":
            assert_loads_go_straight_into_lds(kernel)
        if case in RECORD:
            recorded = RECORD[case][kernel.default.number]
            worse = figures.regressions(figures.row_of(kernel), recorded)
            assert not worse, f"{recorded['Kernel']}: if this is meant, run ./dev report --write"
    return kernels


def assert_steps_stay_in_flight(loop):
    """The loop takes two barriers for each step, and no wait is for more than one step's loads."""
    steps = len(opcodes(loop, "s_barrier")) // 2
    loads = len(opcodes(loop, "buffer_load"))
    counts = [int(count) for count in re.findall(r"vmcnt\((\d+)\)", "\n".join(loop))]
    assert 2 <= steps <= 8
    assert loads - loads // steps <= min(counts) < loads


def assert_unaligned_loads_are_wide(loop):
    assert opcodes(loop, "buffer_load_dwordx")
    assert not opcodes(loop, "buffer_load_[us]|global_|v_readfirstlane")


@pytest.mark.parametrize(Case._fields, with_recorded(default_cases(), is_narrow=False))
def test_default_kernels(target, operands, layouts):
    multiply = BEST_INSTRUCTION[target][DTYPES.index(operands)]
    for kernel in check_defaults(Case(target, operands, layouts), multiply):
        loop = kernel.main_loop.instructions
        if not kernel.has_wide_loads:
            assert_unaligned_loads_are_wide(loop)
            continue
        if is_skinny(kernel):
            assert_steps_stay_in_flight(loop)
            continue
        # The loop has no branch but its last instruction.
        assert opcodes(loop, "s_c?branch") == opcodes(loop[-1:])
        assert len(opcodes(loop, multiply)) >= 16
        # A K step of 64 x 32 halves gives a thread 16 bytes, which it can transpose only as two k.
        is_thin = (target, layouts[0], kernel.lds_bytes) == ("gfx906", "c", 2 * (64 + 128) * 64)
        halves = {"buffer_load_dwordx2"} if is_thin and operands != "fp32" else set()
        assert set(opcodes(loop, "buffer_|global_")) == {"buffer_load_dwordx4"} | halves
        assert (kernel.default.pipeline == "async") == (target == "gfx950")
        if target != "gfx950" or layouts == "rc":
            assert set(opcodes(loop, "ds_read")) == {"ds_read_b128"}
        elif operands != "fp32":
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
    """Every route of the newest targets, and half of the others'."""
    for (i, target), (j, operands) in itertools.product(
        *map(enumerate, (compilers.TARGETS, NARROW))
    ):
        layouts = "rc" if re.search("e2m|e3m", operands) else LAYOUTS[(i + j) % len(LAYOUTS)]
        if target in ("gfx942", "gfx950") or (i + j) % 2 == 1:
            yield Case(target, operands, layouts)


@pytest.mark.parametrize(Case._fields, with_recorded(narrow_cases(), is_narrow=True))
def test_default_kernels_of_narrow_types(target, operands, layouts):
    multiply = narrow_multiply(target, operands)
    for kernel in check_defaults(Case(target, operands, layouts), multiply):
        if kernel.has_wide_loads and "f8f6f4" in multiply and not is_skinny(kernel):
            assert kernel.default.pipeline == "async"
            reads = opcodes(kernel.main_loop.instructions)
            assert ("ds_read_b64_tr_b8" in reads) == (layouts != "rc")


def test_the_report_prints_every_figure_and_says_what_it_judges():
    case = Case("gfx90a", "fp32", "rc")
    output = compilers.run(sys.executable, "-B", report.__file__, *case)
    assert "no timing" in output
    rows = figures.parse_tables(output)[case]
    assert [list(row) for row in rows] == [list(row) for row in RECORD[case]]
    assert not any(map(figures.regressions, rows, RECORD[case]))


def test_the_record_has_every_target_and_no_scratch_or_conflicts():
    assert {case.target for case in RECORD} == set(compilers.TARGETS)
    rows = [row for rows in RECORD.values() for row in rows]
    assert {(row["Scratch"], row["Conflicts"]) for row in rows} == {("0", "0")}


def test_only_worse_figures_are_regressions():
    recorded = {"Tile": "64x64x64", "VGPRs": "128", "Scratch": "0", "Occupancy": "2", "VALU": "32"}
    assert not figures.regressions(recorded | {"VGPRs": "64", "Occupancy": "4"}, recorded)
    worse = {"Tile": "64x64x32", "VGPRs": "140", "Scratch": "4", "Occupancy": "1", "VALU": "35"}
    assert len(figures.regressions(worse, recorded)) == len(worse)


@pytest.mark.full
def test_the_recorded_kernels_have_no_bank_conflicts(tmp_path):
    simulator = report.Simulator(tmp_path)
    for case, rows in RECORD.items():
        assert simulator.bank_conflicts(case) == [row["Conflicts"] for row in rows], case


def test_compv4_has_a_tight_loop_on_the_tile_of_composable_kernel():
    """Whose best loop has 88 other instructions beside the 64 MFMAs of a K step."""
    kernel = kernel_with(
        "gfx942", tile="{256, 256, 32}", warp_tile="{32, 32, 8}", pipeline="Pipeline::compv4"
    )
    loop = kernel.main_loop.instructions
    steps = figures.steps_in(loop, "compv4")
    assert kernel.scratch_bytes == 0
    assert not opcodes(loop, "v_accvgpr")
    assert opcodes(loop, "v_mfma") == steps * 64 * ["v_mfma_f32_32x32x8_f16"]
    assert len(loop) <= steps * (64 + 50)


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
    assert_steps_stay_in_flight(loop_with("gfx942", pipeline="Pipeline::mem"))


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
