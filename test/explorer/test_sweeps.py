"""`profile` and `tune`, on this machine's GPU or else the simulator."""

import csv
import json
import signal
import subprocess
from xml.etree import ElementTree

import pytest
from explorer import (
    BUILD,
    ROOT,
    TABLE_HEADER,
    attempt,
    bare_explorer,
    dev_explore,
    explore,
    refusal,
    sizes_in,
    succeeded,
    written,
)

# They all rebuild one program.
pytestmark = pytest.mark.xdist_group("explorer build")

SIZES = """name,m,n,k,batch,trans_a,trans_b,dtype
<b>&wïde,40,136,72,2,T,N,fp16
"=tall, thin",200,8,264,1,T,N,fp16
whole,128,128,64,1,T,N,fp16
"""


def is_simulator():
    bare_explorer()
    return (BUILD / "backend.txt").read_text() == "sim\n"


@pytest.fixture
def sizes(tmp_path):
    (tmp_path / "sizes.csv").write_text(SIZES)
    return tmp_path / "sizes.csv"


@pytest.fixture
def config(tmp_path):
    """One tile, with and without padding."""
    values = json.loads((ROOT / "benchmark/data/starter.json").read_text())
    values["tile_config"] |= {"tile_m": 64, "tile_n": 128}
    values["trait_config"]["pad_m"] = [True, False]
    (tmp_path / "config.json").write_text(json.dumps(values))
    return tmp_path / "config.json"


def test_profile_prints_a_sorted_table(config):
    arguments = ("-m", 100, "-n", 200, "-k", 64, "--layout", "rcc", "--config", config)
    title, headings, *rows = (
        succeeded(dev_explore("profile", *arguments)).stdout.strip().splitlines()
    )
    assert title.startswith("fp16_rcc 100x200x64 on ")
    assert ("bank conflicts" if is_simulator() else "TFLOP/s") in headings
    assert is_simulator() == ("FLOP" not in headings)
    figures = [float(row.split()[0]) for row in rows[:-1]]
    assert len(figures) >= 2
    assert figures == sorted(figures)
    assert all("verified" in row for row in rows[:-1])
    assert "unsupported" in rows[-1]
    assert "m = 100 is not a multiple of policy.tile.m = 64" in rows[-1]


def test_profile_as_csv_json_and_a_chart(sizes, config, tmp_path):
    command = ("profile", sizes, "--config", config, "--format")
    records = json.loads(succeeded(dev_explore(*command, "json")).stdout)
    succeeded(
        dev_explore(*command, "CSV", "-o", tmp_path / "out.csv", "--chart", tmp_path / "chart.svg")
    )
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [list(row) for row in rows] == [list(record) for record in records]
    assert {row["name"] for row in rows} == {"<b>&wïde", "'=tall, thin", "whole"}
    ours = [record for record in records if record["instance"].startswith("gemm_")]
    assert sum(record["outcome"] == "verified" for record in ours) == 7
    if is_simulator():
        assert min(x["bytes_written"] for x in ours if x["name"] == "whole") == 128 * 128 * 2
    labels = [element.text for element in ElementTree.parse(tmp_path / "chart.svg").iter()]
    assert "<b>&wïde" in labels


@pytest.mark.parametrize(
    "options",
    [
        "--dtype blockfp8-squarefp8-bf16 --layout crc --op FastGelu --ds 1",
        "--dtype linebf8-fp8-fp32 --layout rrrmscn --op MultiDMultiply --batch 2",
        "--dtype bf16-mxfp6-bf16 --layout rcrn --op Linear",
        "--dtype bf16 --layout rcrn --op SwiGlu --groups rows --batch 5",
        "--dtype fp16-g32uint4xfp16z-fp16 --layout rpr --op SwiGlu",
        pytest.param("--dtype bf16-nvfp4-bf16 --layout ccc --batch 2", marks=pytest.mark.full),
        pytest.param("--dtype int8 --layout rpr --split-k 2", marks=pytest.mark.full),
        pytest.param("--dtype oneint8-lineint8xbf16-int8 --op Relu", marks=pytest.mark.full),
        pytest.param("--dtype fp64 --layout crr --op Gelu --ds 1", marks=pytest.mark.full),
        pytest.param("--dtype blockfp8xe8m0-g0int8xbf16-bf16", marks=pytest.mark.full),
        pytest.param("--dtype blockfp8-bf16 --groups depth --batch 3", marks=pytest.mark.full),
        pytest.param("--dtype linefp8 --groups Columns --batch 4 --ds 1", marks=pytest.mark.full),
        pytest.param("--dtype bf16-mxfp4-bf16 --op GeGlu --ds 1 --batch 2", marks=pytest.mark.full),
        pytest.param("--dtype mxfp4 --layout ccr --op Relu --split-k 2", marks=pytest.mark.full),
        pytest.param("--dtype fp32 --math split_bf16 --op Gelu --ds 2", marks=pytest.mark.full),
        pytest.param("--dtype fp8fnuz --math fast_accumulate", marks=pytest.mark.full),
    ],
)
def test_profile_with_scales_and_fusions(options, config):
    size = ("-m", 70, "-n", 150, "-k", 288)
    result = dev_explore(
        "profile", *size, *options.split(), "--config", config, "--filter", "True_True_True"
    )
    assert "verified  gemm_" in succeeded(result).stdout


def test_tune_keeps_gated_groups_apart_from_a_batch(config, tmp_path):
    entry = "gfx942,Card,70,64,96,5,gemm_bf16_rcrn_default_multid_SwiGlu_d1,0,5\n"
    table = written(tmp_path / "table.csv", TABLE_HEADER + entry)
    options = "-m 70 -n 64 -k 96 --dtype bf16 --layout rcrn --op SwiGlu --groups rows --batch 5"
    common = (*options.split(), "--config", config, "--filter", "True_True_True")
    succeeded(dev_explore("tune", *common, "-o", table))
    first, second = table.read_text().splitlines()[2:]
    assert first == entry.strip()
    assert ",70,64,96,5,gemm_bf16_rcrn_" in second
    assert "_multid_SwiGlu_d1_grouped_rows," in second
    assert ", 0 dropped" in explore("merge", table, table, "-o", tmp_path / "same.csv").stderr


def test_tune_resumes_after_an_interruption(sizes, config, tmp_path):
    table = tmp_path / "table.csv"
    sizes.write_text(SIZES + "".join(f"row,{m},512,512,1,T,N,fp16\n" for m in range(200, 205)))
    command = ["tune", sizes, "--config", config, "-o", table]
    with subprocess.Popen(
        [ROOT / "dev", "explore", *command], stderr=subprocess.PIPE, text=True
    ) as process:
        next(line for line in process.stderr if line.startswith("[2/8, "))
        process.send_signal(signal.SIGTERM)
    before = table.read_text()
    done = len(sizes_in(table))
    assert 1 <= done < 8

    result = succeeded(dev_explore(*command))
    assert f"{done} sizes are in" in result.stderr
    assert f"[1/{8 - done}, " in result.stderr
    assert table.read_text().startswith(before)
    assert sizes_in(table) == sizes_in(sizes)
    assert ", 0 dropped" in explore("merge", table, table, "-o", tmp_path / "same.csv").stderr
    speeds = [float(line.split(",")[-1]) for line in table.read_text().splitlines()[2:]]
    assert all((speed == 0) == is_simulator() for speed in speeds)


def test_two_tunes_at_once_keep_all_that_the_table_has(config, tmp_path):
    before = TABLE_HEADER.replace("speed", "speed,owner").replace("\n", "\n# Ours.\n", 1)
    before += "gfx942,Card,1,1,1,1,gemm_fp16_rcr_default,0,5,Kim\n"
    table = written(tmp_path / "table.csv", before)
    processes = []
    for k in (16, 32):
        rows = "".join(f"{m},16,{k},TN\n" for m in range(1, 21))
        sizes = written(tmp_path / f"{k}.csv", "m,n,k,layout\n" + rows)
        command = [ROOT / "dev", "explore", "tune", sizes, "--config", config, "-o", table]
        processes.append(subprocess.Popen(command))
    assert [process.wait() for process in processes] == [0, 0]
    assert table.read_text().startswith(before)
    assert len(sizes_in(table)) == 41


def test_profile_replaces_only_its_own_reports(sizes, config, tmp_path):
    command = ("profile", "-m", 16, "-n", 16, "-k", 16, "--layout", "rcc", "--config", config)
    report, chart = tmp_path / "report", tmp_path / "chart"
    succeeded(dev_explore(*command, "-o", report, "--chart", chart))
    program = BUILD / "benchmark/explorer/wavetile-explorer"
    for form, start in {"csv": "device,", "json": "[", "table": "fp16_rcc"}.items():
        succeeded(attempt(program, *command, "--format", form, "-o", report, "--chart", chart))
        assert report.read_text().startswith(start)
    for path in (written(tmp_path / "table.csv", TABLE_HEADER), config, sizes):
        before = path.read_text()
        for option in ("-o", "--chart"):
            assert "It is left as it is" in attempt(program, *command, option, path).stderr
        assert path.read_text() == before
    assert "cannot hold both" in attempt(program, *command, "-o", chart, "--chart", chart).stderr


def test_tune_takes_a_tensile_config(config, tmp_path):
    (tmp_path / "tensile.yaml").write_text(
        "BenchmarkProblems: [[{DataType: h, TransposeA: True, TransposeB: False},\n"
        "  {BenchmarkFinalParameters: [ProblemSizes: [Exact: [49, 64, 2, 49]]]}]]\n"
    )
    succeeded(
        dev_explore("tune", tmp_path / "tensile.yaml", "--config", config, "-o", tmp_path / "t")
    )
    assert sizes_in(tmp_path / "t") == [(49, 64, 49, 2)]


def test_wrong_instances_are_noticed_and_never_win(sizes, tmp_path):
    bare_explorer()
    succeeded(
        attempt("flock", BUILD / "lock", "cmake", "--build", BUILD, "--target", "faulty-explorer")
    )
    program = BUILD / "test/explorer/faulty-explorer"
    result = attempt(program, "profile", "-m", 50, "-n", 60, "-k", 70)
    assert result.returncode == 1
    assert " 1 elements are wrong" in result.stdout
    assert " 3000 elements are wrong" in result.stdout

    # These sizes are the transposed products of the instances' own.
    assert attempt(program, "tune", sizes, "-o", tmp_path / "table.csv").returncode == 1
    assert sizes_in(tmp_path / "table.csv") == [(n, m, k, b) for m, n, k, b in sizes_in(sizes)]
    assert (tmp_path / "table.csv").read_text().count("gemm_fp16_rcr_auto_") == 3

    for arguments, message in {
        ("tune", sizes, "-o", sizes): "It is left as it is",
        ("tune", sizes, "-o", tmp_path / "absent/table.csv"): "cannot write",
        ("profile", sizes, "--chart", sizes): "it is the input",
        ("profile", sizes, "--op", "Relu"): "This explorer was built with fp16_rcr",
        ("profile", sizes, "--dtype", "bf16"): "it has no size of the type bf16",
        ("profile", "-m", 0, "-n", 1, "-k", 1): "must be at least 1",
    }.items():
        result = attempt(program, *arguments)
        assert result.returncode == 1
        assert message in result.stderr
    assert sizes.read_text() == SIZES


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + SIZES.replace("\n", "\r\n"),
        "sep=;\nMy sizes;;\n"
        + SIZES.replace(",", ";").replace("tall;", "tall,").replace("\n", "\n;;;\n"),
        SIZES.replace("name,m,n,k,batch,trans_a", "Name, M, N, K, Batch, TransA").replace(
            "T,N,fp16", "t,n,FP16"
        ),
    ],
    ids=range(3),
)
def test_ordinary_variations_of_sizes_read_the_same(text, sizes, tmp_path):
    (tmp_path / "other.csv").write_text(text, newline="")
    assert explore("show", tmp_path / "other.csv").stdout == explore("show", sizes).stdout


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",k,", ",depth,", ": the header row lacks k"),
        (",264,", ",26.4,", ":3: k is '26.4', but must be a whole number"),
        (",264,", ",,", ":3: k is ''"),
        (",64,1,T", ",64,1,X", ":4: trans_a is 'X', but must be N or T"),
        ("2,T,N,fp16", "2,T,N,int16", ":2: dtype is 'int16'"),
        ("128,128", "9999999,9999999", ":4: A, B and E may each have at most 2^40 elements"),
    ],
)
def test_wrong_sizes_are_named_with_their_line(old, new, message, sizes):
    sizes.write_text(SIZES.replace(old, new))
    assert f"sizes.csv{message}" in refusal("show", sizes)
