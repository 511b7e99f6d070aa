"""What the simulator cannot see: the code that the real compiler makes of the default kernels."""

import itertools
import math
import re
import shutil
from pathlib import Path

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

# The report's test runs in the process that has already compiled its kernels.
REPORTED = Case("gfx90a", "fp32", "rc")
with_the_report = pytest.mark.xdist_group("report")

BEST_INSTRUCTION = {
    "gfx906": ("v_dot2_f32_f16", "v_fma", "v_fma"),
    "gfx908": ("v_mfma_f32_16x16x16f16", "v_mfma_f32_16x16x8bf16", "v_mfma_f32_16x16x4f32"),
    "gfx90a": ("v_mfma_f32_16x16x16f16", "v_mfma_f32_16x16x16bf16_1k", "v_mfma_f32_16x16x4f32"),
    "gfx942": ("v_mfma_f32_16x16x16_f16", "v_mfma_f32_16x16x16_bf16", "v_mfma_f32_16x16x4_f32"),
    "gfx950": ("v_mfma_f32_16x16x32_f16", "v_mfma_f32_16x16x32_bf16", "v_mfma_f32_16x16x4_f32"),
}

# What each is multiplied as, and the vector instructions that widening a weight may take.
WEIGHTS = {
    "int8": ("i32_", 0),
    "fp64": ("f64_", 0),
    "fp16 x uint4:g128": ("f32_.*_?f16", 2),
    "bf16 x int4:g128": ("f32_.*bf16", 3),
    "bf16 x e2m1:g16": ("f32_.*bf16", 3),
    "bf16 x e2m1:mx": ("f32_.*bf16", 3),
}


def kind_of(case):
    if case.operands in WEIGHTS or case.layouts[1] == "p":
        return "weights"
    return "layer" if " + " in case.operands else "wide" if case.operands in DTYPES else "narrow"


def with_recorded(cases, kind):
    """The cases that are recorded, and then the others for --full."""
    recorded = [
        pytest.param(*case, marks=[with_the_report] if case == REPORTED else [])
        for case in RECORD
        if kind_of(case) == kind
    ]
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


def lifts(case):
    """Whether the kernel guards against gfx90a's flush of subnormals."""
    return case.target == "gfx90a" and "fp16" in case.operands.split(" x ")


def is_skinny(kernel):
    return kernel.default.pipeline == "mem"


def operands_of(case):
    """The bits of A's and B's elements, and whether each is contiguous along m or n."""
    a, _, b = case.operands.partition(" x ")
    names = [re.match(r"(?:[fb][pf]|u?int)(\d+)|e(\d)m(\d)", operand) for operand in (a, b or a)]
    bits = [int(name[1]) if name[1] else 1 + int(name[2]) + int(name[3]) for name in names]
    return list(zip(bits, (case.layouts[0] == "c", case.layouts[1] == "r"), strict=True))


def vectors_per_lane(kernel, case):
    """Of A and of B, in one step. A vector is 16 bytes, or 12 of fp6."""
    *extents, depth = kernel.default.tile
    return [
        rows * depth / (16 if bits == 6 else 128 // bits) / (64 * kernel.default.waves)
        for rows, (bits, _) in zip(extents, operands_of(case), strict=True)
    ]


def wide_loads_per_step(kernel):
    loop = kernel.main_loop.instructions
    steps = figures.steps_in(loop, kernel.default.pipeline)
    return len(opcodes(loop, "buffer_load_dwordx[34]")) / steps


def assert_loads_are_spread(loop, group):
    """Over a quarter of each step at least, or at most a `group` at a time."""
    even_share = -(-4 * len(opcodes(loop, "buffer_load")) // len(opcodes(loop, "v_mfma")))
    assert figures.longest_run(loop, "buffer_load_dwordx", "v_mfma") <= max(even_share + 1, group)


def assert_loads_cross_each_barrier(kernel):
    loop = kernel.main_loop.instructions
    per_step = len(opcodes(loop, "buffer_load")) // figures.steps_in(loop, kernel.default.pipeline)
    assert all(2 * len(barrier.in_flight) >= per_step for barrier in waits.barriers_of(loop))


def assert_matrix_unit_is_fed_well(kernel, case):
    """docs/gfx9-code.md gives the reasons for the exceptions."""
    assert "global_store_dwordx4" in opcodes(kernel.instructions)
    assert_loads_cross_each_barrier(kernel)
    is_staged = kernel.default.pipeline != "async"
    transposed = [bits for bits, is_turned in operands_of(case) if is_turned and is_staged]
    if 8 not in transposed:
        assert wide_loads_per_step(kernel) == sum(vectors_per_lane(kernel, case))
    if not is_skinny(kernel):
        has_chains = re.search(":(rows|columns|squares)", case.operands)
        assert_loads_are_spread(
            kernel.main_loop.instructions, 6 if transposed and has_chains else 1
        )


def assert_no_worse_than_its_record(kernel, case):
    if case in RECORD:
        recorded = RECORD[case][kernel.default.number]
        worse = figures.regressions(figures.row_of(kernel), recorded)
        assert not worse, f"{recorded['Kernel']}: if this is meant, run ./dev report --write"


def check_defaults(case, multiply):
    """What all default kernels have in common. Returns them."""
    kernels = compile_probe(*case)
    assert [kernel.has_wide_loads for kernel in kernels].count(True) == 5
    assert len(kernels) == 6
    for kernel in kernels:
        assert kernel.scratch_bytes == 0
        assert not opcodes(kernel.instructions, "flat_|s_swappc")
        usual = [line for block in kernel.usual_blocks for line in block.instructions]
        assert len(set(opcodes(usual, "v_mfma"))) <= 1
        assert all(re.fullmatch(multiply, name) for name in opcodes(usual, "v_mfma"))
        assert any(block.is_exact_path for block in kernel.blocks) == lifts(case)
        assert opcodes(kernel.main_loop.instructions, multiply)
        assert_barriers_wait_for_lds(kernel)
        if kernel.has_wide_loads and case.target != "gfx906":
            assert_matrix_unit_is_fed_well(kernel, case)
        if kernel.default.pipeline == "async":
            assert_loads_go_straight_into_lds(kernel)
        assert_no_worse_than_its_record(kernel, case)
    return kernels


def assert_unaligned_loads_are_wide(loop):
    assert opcodes(loop, "buffer_load_dwordx")
    assert not opcodes(loop, "buffer_load_[us]|global_|v_readfirstlane")


@pytest.mark.parametrize(Case._fields, with_recorded(default_cases(), "wide"))
def test_default_kernels(target, operands, layouts):
    multiply = BEST_INSTRUCTION[target][DTYPES.index(operands)]
    case = Case(target, operands, layouts)
    for kernel in check_defaults(case, multiply):
        loop = kernel.main_loop.instructions
        if not kernel.has_wide_loads:
            assert_unaligned_loads_are_wide(loop)
            continue
        if is_skinny(kernel):
            assert waits.steps_stay_in_flight(loop)
            continue
        # The loop has no branch but its last instruction, and those to the exact path.
        assert lifts(case) or opcodes(loop, "s_c?branch") == opcodes(loop[-1:])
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
    "e4m3:mx": ("bf16", "scale_f32_(16x16x128|32x32x64)_f8f6f4"),
    "e4m3:rows x e4m3:squares": ("16x16x32_fp8_fp8", "16x16x128_f8f6f4"),
    "e2m3:mx x e2m1:mx": ("bf16", "scale_f32_(16x16x128|32x32x64)_f8f6f4"),
    "e5m2:squares x e4m3:columns": ("fp16", "16x16x128_f8f6f4"),
    "e2m1:mx": ("bf16", "scale_f32_(16x16x128|32x32x64)_f8f6f4"),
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


@pytest.mark.parametrize(Case._fields, with_recorded(narrow_cases(), "narrow"))
def test_default_kernels_of_narrow_types(target, operands, layouts):
    multiply = narrow_multiply(target, operands)
    for kernel in check_defaults(Case(target, operands, layouts), multiply):
        if kernel.has_wide_loads and "f8f6f4" in multiply and not is_skinny(kernel):
            assert kernel.default.pipeline == "async"
            reads = opcodes(kernel.main_loop.instructions)
            assert ("ds_read_b64_tr_b8" in reads) == (layouts != "rc")


def weight_cases():
    for (i, target), (j, operands) in itertools.product(
        *map(enumerate, (compilers.TARGETS[1:], WEIGHTS))
    ):
        if target in ("gfx942", "gfx950") and (i + j) % 2 == 0:
            yield Case(target, operands, "rp")
    yield Case("gfx908", "int8", "rc")
    yield Case("gfx90a", "fp64", "cr")
    yield Case("gfx90a", "bf16 x int4:g128", "rp")


@pytest.mark.parametrize(Case._fields, with_recorded(weight_cases(), "weights"))
def test_default_kernels_of_weights(target, operands, layouts):
    case = Case(target, operands, layouts)
    multiply, allowed = WEIGHTS.get(operands, ("", 0))
    allowed = 1 if (target, operands) == ("gfx950", "bf16 x e2m1:mx") else allowed
    for kernel in compile_probe(*case):
        loop = kernel.main_loop.instructions
        assert kernel.scratch_bytes == 0
        assert not opcodes(kernel.instructions, "flat_|s_swappc")
        assert opcodes(loop, "v_mfma") == opcodes(loop, f"v_mfma_{multiply}") != []
        assert_barriers_wait_for_lds(kernel)
        assert_no_worse_than_its_record(kernel, case)
        if not kernel.has_wide_loads:
            continue
        row = figures.row_of(kernel)
        of_a, of_b = vectors_per_lane(kernel, case)
        assert wide_loads_per_step(kernel) == of_a + of_b
        if layouts[1] == "p":
            assert int(row["LDS writes"]) == of_a
        if allowed and target in ("gfx942", "gfx950"):
            assert int(row["VALU"]) <= allowed * 32 * of_b, row["Kernel"]


def layer_cases():
    uses = ("gated", "experts", "quantized", "sums")
    for i, target in enumerate(compilers.TARGETS):
        yield Case(target, f"{DTYPES[i % 2]} + {uses[i % len(uses)]}", "rc")
    for target in compilers.TARGETS[-2:]:
        yield Case(target, "e4m3:rows x e4m3:squares + experts", "rc")
        yield Case(target, "bf16 x e2m1:mx + experts", "rc")


def instructions_in(row):
    return sum(int(row[name]) for name in ("Multiplies", *figures.CLASSES))


@pytest.mark.parametrize(Case._fields, with_recorded(layer_cases(), "layer"))
def test_default_kernels_of_layers(target, operands, layouts):
    case = Case(target, operands, layouts)
    plain = case._replace(operands=operands.partition(" + ")[0])
    plain_rows = RECORD.get(plain) or [figures.row_of(x) for x in compile_probe(*plain)]
    plain_loops = {(row["Kernel"], row["Tile"]): instructions_in(row) for row in plain_rows}
    too_long = []
    for kernel in compile_probe(*case):
        assert kernel.scratch_bytes == 0
        assert not opcodes(kernel.instructions, "flat_|s_swappc")
        assert_barriers_wait_for_lds(kernel)
        assert_no_worse_than_its_record(kernel, case)
        if not kernel.has_wide_loads or target == "gfx906":
            continue
        # A widened tile may leave lanes idle, and a gate's half may have less than a vector each.
        of_a, of_b = vectors_per_lane(kernel, plain)
        is_halved = operands.endswith(("gated", "experts")) and of_b < 2
        assert wide_loads_per_step(kernel) == math.ceil(of_a) + (
            0 if is_halved else math.ceil(of_b)
        )
        row = figures.row_of(kernel)
        count = plain_loops.get((row["Kernel"], row["Tile"]), math.inf)
        if instructions_in(row) - 1 >= 1.1 * count:
            too_long.append(row["Kernel"])
    if "e2m1" in operands and too_long and "large" not in too_long:
        pytest.xfail(f"beside gated MXFP4, these loops are over a tenth longer: {too_long}")
    assert not too_long


@pytest.fixture(scope="module")
def measured():
    return dict(report.measure([REPORTED]))


@pytest.fixture
def run_report(measured, monkeypatch, tmp_path, capsys):
    """With the figures measured once, and a copy of the record."""
    monkeypatch.setattr(report, "measure", lambda cases: [(x, measured[x]) for x in cases])
    monkeypatch.setattr(figures, "RECORD", Path(shutil.copy(figures.RECORD, tmp_path)))

    def run(*flags):
        report.main([*REPORTED, *flags])
        return capsys.readouterr().out

    return run


@with_the_report
def test_the_report_prints_every_figure_and_says_what_it_judges(run_report):
    notice, table = run_report().split(f"\n{REPORTED}\n")
    assert "no timing" in notice
    header, *lines = (re.split("  +", line.strip()) for line in table.splitlines())
    assert header == list(RECORD[REPORTED][0])
    for line, recorded in zip(lines, RECORD[REPORTED], strict=True):
        assert not figures.regressions(dict(zip(header, line, strict=True)), recorded)


@with_the_report
def test_the_report_prints_what_differs_until_it_is_written(run_report, measured):
    large, *others = measured[REPORTED]
    figures.write_record(RECORD | {REPORTED: [large | {"Scratch": "4"}, *others]})
    assert run_report("--diff") == "gfx90a, fp32, rc, large: Scratch 4 -> 0\n"
    run_report("--write")
    assert figures.read_record() == RECORD | measured
    assert run_report("--diff") == ""


def test_only_worse_figures_are_regressions():
    recorded = {"Tile": "64x64x64", "VGPRs": "128", "Scratch": "0", "Occupancy": "2", "VALU": "32"}
    assert not figures.regressions(recorded | {"VGPRs": "64", "Occupancy": "4"}, recorded)
    worse = {"Tile": "64x64x32", "VGPRs": "140", "Scratch": "4", "Occupancy": "1", "VALU": "35"}
    assert len(figures.regressions(worse, recorded)) == len(worse)


@pytest.fixture(scope="module")
def simulator(tmp_path_factory):
    return report.Simulator(tmp_path_factory.mktemp("simulator"))


@pytest.mark.full
@pytest.mark.parametrize("case", RECORD, ids=str)
def test_the_recorded_kernels_have_no_bank_conflicts(case, simulator):
    assert simulator.bank_conflicts(case) == ["0"] * len(RECORD[case])


@pytest.mark.full
@pytest.mark.parametrize("layouts", ["rc", "cr"])
@pytest.mark.parametrize(
    ("target", "mode"), [("gfx942", "tf32"), ("gfx942", "split_bf16"), ("gfx950", "split_bf16")]
)
def test_default_kernels_in_the_modes_of_fp32(target, mode, layouts):
    kernels = compile_probe(target, "fp32", layouts, math=mode)
    assert len(kernels) == 6
    for kernel in kernels:
        assert kernel.scratch_bytes == 0
        (multiply,) = set(opcodes(kernel.instructions, "v_mfma"))
        assert multiply.endswith("xf32" if mode == "tf32" else "bf16")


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
