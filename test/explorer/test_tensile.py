"""`show`, `import` and `merge`: Tensile's files, and the tuning tables that they become."""

import csv
import json

import pytest
from explorer import (
    LOGIC,
    TABLE_HEADER,
    attempt,
    bare_explorer,
    explore,
    refusal,
    sample,
    sizes_in,
    succeeded,
    written,
)

# Solutions and sizes in logic/, base/ and merged/.
VEGA20 = {
    "Ailk_Bljk_HB": ("hgemm_resnet50_nn", (10, 14), (47, 167), (57, 178)),
    "Ailk_Bjlk_HB": ("hgemm_resnet50_nt", (9, 18), (16, 11), (24, 25)),
    "Alik_Bljk_HB": ("hgemm_resnet50_tn", (7, 9), (28, 108), (34, 115)),
    "Ailk_Bljk_SB": ("sgemm_resnet50_nn", (10, 14), (79, 179), (89, 190)),
    "Ailk_Bjlk_SB": ("sgemm_resnet50_nt", (10, 18), (25, 11), (35, 29)),
    "Alik_Bljk_SB": ("sgemm_resnet50_tn", (8, 9), (48, 112), (56, 121)),
}
PURGED = {
    "Ailk_Bjlk_HB": {(49, n, k, b) for n, k in ((512, 2048), (2048, 512)) for b in (64, 128)},
    "Alik_Bljk_HB": {(512, 2048, 49, 1), (2048, 512, 49, 1)},
}

CONFIG = """\
BenchmarkProblems:
  - - {OperationType: GEMM, DataType: s, TransposeA: False, TransposeB: True, Batched: True}
    - BenchmarkFinalParameters:
        - ProblemSizes:
"""


def entries_of(path):
    return list(csv.DictReader(path.read_text().splitlines()[1:]))


def assert_counts(path, solutions, sizes):
    result = explore("show", path)
    assert f"{solutions} solutions, {sizes} sizes" in result.stderr
    assert len(result.stdout.splitlines()) == sizes


@pytest.mark.parametrize("name", VEGA20)
def test_rocblas_resnet50_tuning_is_read_and_merged(name, tmp_path):
    config, *counts = VEGA20[name]
    files = [sample(f"tensile/{x}/vega20_Cijk_{name}.yaml") for x in ("logic", "base", "merged")]
    for path, (solutions, sizes) in zip(files, counts, strict=True):
        assert_counts(path, solutions, sizes)
    logic, base, merged = files
    assert sorted(sizes_in(sample(f"tensile/config/{config}.yaml"))) == sorted(sizes_in(logic))

    explore("import", base, "-o", tmp_path / "base")
    explore("import", logic, "-o", tmp_path / "logic")
    result = explore(
        "merge", tmp_path / "base", tmp_path / "logic", "-o", tmp_path / "out", "--force"
    )
    assert ", 0 dropped" in result.stderr
    assert sorted(sizes_in(tmp_path / "out")) == sorted([*sizes_in(merged), *PURGED.get(name, ())])
    assert all(entry in entries_of(tmp_path / "out") for entry in entries_of(tmp_path / "logic"))


@pytest.mark.parametrize(
    ("name", "solutions", "sizes"),
    [
        ("aldebaran_Cijk_Alik_Bljk_HHS_BH", 15, 22),
        ("aquavanjaram_Cijk_Alik_Bljk_HHS_BH_UserArgs", 41, 47),
    ],
)
def test_newer_logic_maps_exactly(name, solutions, sizes, tmp_path):
    logic = sample(f"tensile/newer/{name}.yaml")
    assert_counts(logic, solutions, sizes)
    assert (
        f"{solutions} of those map exactly" in explore("import", logic, "-o", tmp_path / "t").stderr
    )
    assert sizes_in(tmp_path / "t") == sizes_in(logic)


def test_import_maps_each_solution_and_says_where_it_is_not_exact(tmp_path):
    result = explore("import", written(tmp_path / "logic.yaml", LOGIC), "-o", tmp_path / "t")
    (remark,) = result.stdout.splitlines()
    assert "solution 1 is not exact: tile 24x64x24 becomes 32x64x32" in remark
    inexact, exact = (tmp_path / "t").read_text().splitlines()[2:]
    assert inexact.startswith("gfx942,Tensile madeup 304 CUs,100,200,400,3,gemm_bf16_rcc_compv3_")
    assert inexact.endswith(",5,50.5")
    assert exact.endswith(
        "512,256,64,1,gemm_bf16_rcc_compv4_cshuffle_intrawave_True_True_True_False_128x64x32_2x2x1_32x32x8,1,7000"
    )


def test_import_for_another_architecture_and_fusion(tmp_path):
    logic = written(tmp_path / "logic.yaml", LOGIC.replace("gfx942", "gfx1100"))
    assert "it is for 'gfx1100'" in refusal("import", logic, "-o", tmp_path / "t")
    explore("import", logic, "-o", tmp_path / "t", "--arch", "sm_90a", "--op", "Linear", "--ds", 1)
    entry = entries_of(tmp_path / "t")[0]
    assert entry["arch"] == "sm_90a"
    assert entry["instance"].endswith("_64x64x32_0x0x0_0x0x0_multid_Linear_d1")


@pytest.mark.parametrize(
    "text",
    [
        b"\xef\xbb\xbf" + LOGIC.replace("\n", "\r\n").encode(),
        f"# [[ a remark\n---\n{LOGIC}\n\n...\n",
        LOGIC.lower().replace("false", "No"),
        LOGIC.replace("  - {MacroTile0: 24,", '  - {<<: {MacroTile0: "24"},'),
        LOGIC.replace("GlobalSplitU: 5", "<<: [{}, {GlobalSplitU: 5}, {GlobalSplitU: 7}]"),
        f"# caf\xe9\n{LOGIC}---\n".encode("cp1252"),
        LOGIC.replace("\n", "\r"),
        LOGIC.replace(" ", "\N{NO-BREAK SPACE}"),
    ],
    ids=range(8),
)
def test_ordinary_variations_of_logic_read_the_same(text, tmp_path):
    explore("import", written(tmp_path / "clean.yaml", LOGIC), "-o", tmp_path / "clean")
    explore("import", written(tmp_path / "other.YML", text), "-o", tmp_path / "other")
    assert entries_of(tmp_path / "other") == entries_of(tmp_path / "clean")


AS_MAP = {
    "ScheduleName": "madeup",
    "ArchitectureName": "gfx950",
    "ProblemType": {"DataType": 7, "TransposeA": True, "TransposeB": False},
    "DefaultSolution": {"GlobalSplitU": 3, "DepthU": -1, "MacroTile1": 64},
    "Solutions": [{"MacroTile0": 128, "DepthU": 32}],
}
TABLE = [[[10, 20, 3, 40], [0, 5]]]


@pytest.mark.parametrize(
    "sizes", [{"ExactLogic": TABLE}, {"LibraryType": "Matching", "Library": {"table": TABLE}}]
)
def test_logic_in_the_form_of_a_map(sizes, tmp_path):
    logic = written(tmp_path / "logic.yaml", json.dumps(AS_MAP | sizes))
    explore("import", logic, "-o", tmp_path / "t")
    (entry,) = (tmp_path / "t").read_text().splitlines()[2:]
    assert entry.startswith("gfx950,Tensile madeup,10,20,40,3,gemm_bf16_rcc_")
    assert "_128x64x32_" in entry
    assert entry.endswith(",3,5")


@pytest.mark.parametrize(
    ("arch", "matching", "codes", "kind"),
    [
        ("gfx942", "null", "10, DestDataType: 4", "fp8fnuz"),
        ("gfx942", "null", "13, DestDataType: 0", "bf8fnuz-fp8fnuz-fp32"),
        ("gfx942", "Equality", "11, DestDataType: 4", "fp8fnuz"),
        ("gfx942", "Equality", "13, DestDataType: 7", "fp8fnuz-bf8fnuz-bf16"),
        ("gfx942", "Equality", "4, DataTypeA: 12", "bf8fnuz-fp16-fp16"),
        ("gfx942", "Equality", "8, DestDataType: 6", "int8"),
        ("gfx90a", "Equality", "8", "int8-int8"),
        ("gfx90a", "Equality", "1", "fp64"),
        ("gfx950", "Equality", "15", "fp8"),
        ("gfx950", "GridBased", "18, DestDataType: 7, UseScaleAB: Vector", "linebf8-linefp8-bf16"),
        ("gfx950", "Equality", "20, DestDataType: 0, MXBlockA: 32, MXBlockB: 32", "mxbf6-fp32"),
        ("gfx950", "Equality", "21, DestDataType: 7, MXBlockA: 32, MXBlockB: 32", "mxfp4-bf16"),
    ],
)
def test_the_numbers_of_types(arch, matching, codes, kind, tmp_path):
    text = LOGIC.replace("gfx942", arch).replace("DataType: 7", f"DataType: {codes}")
    logic = written(tmp_path / "logic.yaml", f"{text}- null\n- null\n- {matching}\n")
    result = explore("import", logic, "-o", tmp_path / "t")
    assert entries_of(tmp_path / "t")[0]["instance"].startswith(f"gemm_{kind}_rcc_")
    assert ("E is fp16 in place of fp8" in result.stderr) == (codes == "15")


def logic_in_brackets(count):
    sizes = "".join(f"  [[{m},8,3,8],[0,9]],\n" for m in range(1, count + 1))
    return LOGIC[: LOGIC.index("- - - [100")] + f"- &sizes [\n{sizes}  ]\n- null\n"


def test_long_lists_in_brackets(tmp_path):
    sizes = [(m, 8, 8, 3) for m in range(1, 5001)]
    assert sizes_in(written(tmp_path / "list.yaml", logic_in_brackets(5000))) == sizes
    table = [[[m, n, batch, k], [0, 9]] for m, n, k, batch in sizes]
    as_list = [{}, "a [", "gfx950", [], AS_MAP["ProblemType"], [], [], table, None]
    as_list[5].append(AS_MAP["DefaultSolution"] | AS_MAP["Solutions"][0])
    for logic in (as_list, AS_MAP | {"ExactLogic": table}):
        assert sizes_in(written(tmp_path / "json.yaml", json.dumps(logic, indent=1))) == sizes


@pytest.mark.full
def test_24_mb_of_logic_take_less_than_1_gb(tmp_path):
    logic = written(tmp_path / "logic.yaml", logic_in_brackets(960000))
    result = succeeded(attempt("prlimit", f"--as={10**9}", bare_explorer(), "show", logic))
    assert result.stdout.count("\n") == 960000


BOMB = "- &a0 [x, x, x, x, x, x, x, x]\n" + "".join(
    f"- &a{i + 1} [{f'*a{i}, ' * 8}]\n" for i in range(20)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            LOGIC.replace("[1, 50.5]", "[2, 50.5]"),
            ":16: the solution is '2', but must be a whole number from 0 to 1",
        ),
        (LOGIC.replace("50.5", "fast"), ":16: the speed is 'fast'"),
        (LOGIC.replace("200, 3, 400", "200"), ":15: a size must be [m, n, batch, k]"),
        (LOGIC.replace("    DepthU: 32\n", ""), ":6: DepthU is missing"),
        (
            LOGIC.replace("MacroTile1: 64\n", "DepthU: 64\n    MacroTile1: 64\n"),
            ":9: DepthU stands twice",
        ),
        (LOGIC.replace("DataType: 7", "DataType: 2"), "DataType '2' is not implemented"),
        (LOGIC.replace("*type", "*other"), ":12:18: it is not YAML"),
        (LOGIC[: LOGIC.index("  - - [512")], "or it is cut short"),
        (f"{CONFIG}          - Exact: [1, 2, 3]", "it has sizes but no solutions"),
        (LOGIC[: LOGIC.index("- - - [100")] + "- null\n" * 2, "it has no sizes"),
        (LOGIC + "- null\n- null\n- Range\n", "it has no sizes, as a library of the type Range"),
        (LOGIC.replace("DataType: 7", "DataType: 7, Sparse: 1"), "sparse operands"),
        (LOGIC.replace("DataType: 7", "DataType: 21, MXBlockA: 16"), "other than MX's"),
        (LOGIC.encode("utf-16"), "save it as UTF-8"),
        (
            LOGIC.replace("[2, 2]", "[2, 2"),
            ":11:23: it is not YAML: did not find expected ',' or ']' while parsing a flow "
            "sequence from line 10, in 'PrefetchGlobalRead: 2'",
        ),
        (LOGIC[: LOGIC.index("50.5")], ":16: it is not YAML"),
        (LOGIC.replace("madeup", "made\aup"), ":2: it is not YAML: control characters"),
        (f"{LOGIC}---\n---\n{LOGIC}", ":22: a second YAML document begins here"),
        (LOGIC.replace("  - {Macro", "\t- {Macro"), "Indent with spaces, not tabs"),
        (f"```yaml\n{LOGIC}```\n", "cannot start any token, in '```yaml'"),
        ("", "it is empty"),
        ("&a [*a]", "an alias lies inside its own anchor"),
        (BOMB, "with its aliases expanded, it has more than the limit of 10000000 values"),
        ("[" * 2**24, "nests deeper than the limit of 32"),
        ("- " * 2**20, "nests deeper than the limit of 32"),
    ],
    ids=range(25),
)
def test_wrong_logic_is_refused_and_writes_nothing(text, message, tmp_path):
    table = written(tmp_path / "table.csv", TABLE_HEADER)
    good, bad = written(tmp_path / "good.yaml", LOGIC), written(tmp_path / "bad.yaml", text)
    error = refusal("import", good, bad, "-o", table)
    assert "bad.yaml:" in error
    assert message in error
    assert table.read_text() == TABLE_HEADER


def test_a_huge_file_is_refused():
    assert "larger than the limit of 64 MiB" in refusal("show", "/dev/zero")


def test_an_output_that_is_no_table_is_left_alone(tmp_path):
    logic = written(tmp_path / "logic.yaml", LOGIC)
    assert "It is left as it is" in refusal("import", logic, "-o", logic)
    assert logic.read_text() == LOGIC


@pytest.mark.parametrize(
    ("item", "sizes"),
    [
        ("Exact: [1, 2, 3, 4]", [(1, 2, 4, 3)]),
        ("Exact: [1, 2, 4]", [(1, 2, 4, 1)]),
        ("Range: [[16, 48], 0, [2], [8]]", [(m, m, 8, 2) for m in (16, 32, 48)]),
        ("Range: [[1], [5, 10, 30], [1], 1]", [(1, n, n, 1) for n in (5, 15, 25)]),
        ("Range: [[1], [1], [1], [8, 8, 4, 44]]", [(1, 1, k, 1) for k in (8, 16, 28, 44)]),
    ],
)
def test_the_sizes_of_a_config(item, sizes, tmp_path):
    config = written(tmp_path / "config.yaml", f"{CONFIG}          - {item}\n")
    assert sizes_in(config) == sizes
    assert "fp32  crc" in explore("show", config).stdout


@pytest.mark.parametrize(
    ("item", "message"),
    [
        ("Range: [[1, 1, 1000], [1, 1, 1000], [1], [1]]", "more than the limit of 100000 sizes"),
        ("Range: [[1, 0, 9], 0, 0, 0]", "a range's number is '0'"),
        ("Range: [[1], 3, [1], [1]]", "the number of an earlier extent is '3'"),
        ("Exactly: [1, 2, 3, 4]", "must be Exact or Range"),
    ],
)
def test_wrong_sizes_in_a_config(item, message, tmp_path):
    error = refusal("show", written(tmp_path / "config.yaml", f"{CONFIG}          - {item}\n"))
    assert "config.yaml:5: " in error
    assert message in error


def table_with(path, *rows):
    """Each row is a device, m, a tile, whether it pads, and a speed."""
    lines = (
        f"gfx942,{device},{m},64,64,1,gemm_fp16_rcr_compv4_cshuffle_intrawave_{pads}_True_True_False_"
        f"{tile}x64x32_2x2x1_16x16x16,1,{speed}\n"
        for device, m, tile, pads, speed in rows
    )
    return written(path, TABLE_HEADER + "".join(lines))


@pytest.mark.parametrize(
    ("flags", "speeds"), [([], "30 20 10 5 99"), (["--force"], "30 15 10 5 99")]
)
def test_merge(flags, speeds, tmp_path):
    base = table_with(
        tmp_path / "base",
        *[("A", 64, 64, True, 10), ("A", 128, 64, True, 20), ("A", 49, 64, True, 10)],
        *[("A", 256, 64, True, 5), ("A", 512, 48, True, 1)],
    )
    increment = table_with(
        tmp_path / "increment",
        *[("A", 64, 32, True, 30), ("A", 128, 32, True, 15), ("A", 49, 64, False, 90)],
        ("B", 256, 32, True, 99),
    )
    result = explore("merge", base, increment, "-o", base, *flags)
    assert [entry["speed"] for entry in entries_of(base)] == speeds.split()
    invalid, unpadded = result.stdout.splitlines()
    assert "base: dropped 512x64x64" in invalid
    assert "policy.tile.m must be a multiple of warps.m" in invalid
    assert "increment: dropped 49x64x64" in unpadded
    assert "policy.pad.m is false" in unpadded
    assert "their speeds were not compared" in result.stderr
