"""wavetile_add_instances and wavetile_add_explorer, from the installed package."""

import json
import re
import shutil
from collections import defaultdict

import pytest
from compilers import ROOT, attempt, hip, run
from projects import FOR_HIP, build_example, install

SIM = "-DWAVETILE_BACKEND=sim"
SHARED_GENERATOR = f"-DWAVETILE_GENERATOR_DIR={ROOT}/build/generator"
DEFAULT = '"${wavetile_DATA_DIR}/default.json"'
TABLE = """# wavetile tuning table version 1
arch,device,m,n,k,batch,instance,split_k,speed
{arch},Any,768,384,768,1,gemm_fp16_rcc_auto_auto_auto_False_False_False_auto_128x64x0_0x0x0_0x0x0,2,0
{arch},Any,16,768,3072,1,gemm_fp16_rcr_auto_auto_auto_True_True_True_auto_64x64x0_0x0x0_0x0x0,1,0
gfx906,Any,16,768,3072,1,gemm_fp16_rcr_default,0,0
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install(tmp_path_factory.mktemp("installed"))


@pytest.fixture
def try_project(prefix, tmp_path):
    def configure_with(body, *options):
        (tmp_path / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.22)\nproject(user CXX)\n"
            f"find_package(wavetile REQUIRED)\n{body}\n"
        )
        found = (f"-DCMAKE_PREFIX_PATH={prefix}", SIM, SHARED_GENERATOR)
        return attempt(
            "cmake", "-S", tmp_path, "-B", tmp_path / "out", "-G", "Ninja", *found, *options
        )

    return configure_with


def names_built_in(directory):
    sources = directory.glob("*.instances/sources.txt")
    texts = [
        (path.parent / name).read_text() for path in sources for name in path.read_text().split(";")
    ]
    return re.findall(r'instance<"(\w[-\w]*)">', "".join(texts))


def test_a_config_becomes_a_library_of_many_files(try_project, tmp_path):
    result = try_project(
        f"wavetile_add_instances(my-kernels CONFIG {DEFAULT} DTYPES fp16 bf16 LAYOUTS ccr)"
    )
    assert result.returncode == 0, result.stdout
    assert "gfx942 bf16 ccr: 1536 combinations, 960 valid, 576 rejected" in result.stdout
    assert "1932 instances in 242 files" in result.stdout
    assert len(set(names_built_in(tmp_path / "out"))) == 2 * (960 + 6)
    assert (tmp_path / "out/my_kernels.instances/include/my_kernels.hpp").exists()


def test_a_configs_fp8_is_fnuz_on_gfx942(try_project, tmp_path):
    config = json.loads((ROOT / "benchmark/data/starter.json").read_text()) | {"datatype": "fp8"}
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert try_project("wavetile_add_instances(kernels CONFIG config.json)").returncode == 0
    assert {name.split("_")[1] for name in names_built_in(tmp_path / "out")} == {"fp8fnuz"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            f"CONFIG {DEFAULT} LAYOUTS rcr rrr ccr NO_DEFAULT",
            "2880 instances are more than the limit of 2000",
        ),
        (f"CONFIG {DEFAULT} MAX_INSTANCES 100", "966 instances are more than the limit of 100"),
        (f"CONFIG {DEFAULT} DTYPES int16", "dtype 'int16'"),
        (f"CONFIG {DEFAULT} DTYPES mxfp4 LAYOUTS rcrnrr", "no combination is valid"),
        ("CONFIG absent.json", "absent.json: cannot read"),
        ("TABLE CMakeLists.txt", "it is no tuning table"),
        ('TABLE "${wavetile_DATA_DIR}/hopper.csv"', "there is no instance for gfx942"),
        ("NAMES gemm_fp16_rcr_async_auto_auto_1_1_1_0_0x0x0_0x0x0_0x0x0", "async needs gfx950"),
        ('NAMES [[gemm_fp16_rcr_default_"<>]]', "its end is unknown"),
        ("DTYPES fp16", "needs a CONFIG, a TABLE or NAMES"),
    ],
)
def test_refusals(arguments, message, try_project):
    result = try_project(f"wavetile_add_instances(kernels {arguments})")
    assert result.returncode != 0
    assert message in " ".join(result.stdout.split())


def test_a_program_loads_a_table(prefix, tmp_path):
    program = build_example("tuned_gemm", prefix, tmp_path, SIM, SHARED_GENERATOR)
    assert run(program).count("gemm_fp16_rcr_default by the cost model") == 2
    assert "it is no tuning table" in attempt(program, tmp_path / "source/sizes.csv").stdout


def test_a_table_is_compiled_in_with_only_its_winners(prefix, tmp_path):
    (tmp_path / "table.csv").write_text(TABLE.format(arch="gfx942"))
    options = (SIM, SHARED_GENERATOR, f"-DTABLE={tmp_path}/table.csv")
    program = build_example("tuned_gemm", prefix, tmp_path, *options)
    (tmp_path / "table.csv").unlink()
    counts, exact, nearest = run(program).splitlines()
    assert counts == "2 instances, 2 tuned sizes"
    assert exact.endswith("128x64x0_0x0x0_0x0x0 by its own entry")
    assert nearest.endswith("64x64x0_0x0x0_0x0x0 by the nearest entry")


@pytest.mark.parametrize("backend", ["hip", pytest.param("cuda", marks=pytest.mark.full)])
def test_instances_for_a_gpu(backend, prefix, tmp_path):
    if backend == "cuda" and not shutil.which("nvcc"):
        pytest.skip("no nvcc")
    (tmp_path / "table.csv").write_text(
        TABLE.format(arch="gfx942" if backend == "hip" else "sm_90a")
    )
    options = [f"-DWAVETILE_BACKEND={backend}", SHARED_GENERATOR, f"-DTABLE={tmp_path}/table.csv"]
    if backend == "hip":
        options += [*FOR_HIP, "-DGPU_TARGETS=gfx942"]
    program = build_example("tuned_gemm", prefix, tmp_path, "-DCMAKE_BUILD_TYPE=Release", *options)
    assert "2 instances, 2 tuned sizes" in attempt(program).stdout


@pytest.mark.parametrize(
    ("name", "function"),
    [("blaslt", "hipblasLtMatmul"), ("rocblas", "rocblas_gemm_strided_batched_ex")],
)
def test_the_baselines_for_amd_compile(name, function, tmp_path):
    flags = ("--cuda-host-only", "-O0", "-Wall", "-Wextra", "-Werror", "-c", "-o", tmp_path / "o")
    run(*hip("gfx942"), *flags, ROOT / f"benchmark/harness/{name}.cpp")
    assert f"U {function}\n" in run("nm", tmp_path / "o")


def test_the_table_for_hopper_covers_resnet50_and_bert(try_project):
    if not shutil.which("nvcc"):
        pytest.skip("no nvcc")
    body = 'wavetile_add_instances(kernels TABLE "${wavetile_DATA_DIR}/hopper.csv")'
    assert "114 of its 114 entries" in try_project(body, "-DWAVETILE_BACKEND=cuda").stdout


@pytest.mark.full
@pytest.mark.parametrize(("target", "count"), [("gfx942", 80), ("gfx950", 128)])
def test_each_tile_shape_of_the_default_config(target, count, try_project, tmp_path):
    options = (f"-DGPU_TARGETS={target}", "-DCMAKE_CXX_FLAGS=-O1")
    assert (
        try_project(
            f"wavetile_add_instances(all_kernels CONFIG {DEFAULT} NO_DEFAULT)", *options
        ).returncode
        == 0
    )
    by_shape = defaultdict(list)
    for name in sorted(names_built_in(tmp_path / "out")):
        by_shape[re.search(r"(_\d+x\d+x\d+){3}", name)[0]].append(name)
    # 5 shares no factor with the 12 options, nor with the periods of the shapes.
    spread = [names[5 * i % len(names)] for i, names in enumerate(by_shape.values())]
    assert len(spread) == count
    assert len({re.sub(r"(_\d+x\d+x\d+){3}", "", name) for name in spread}) == 12

    body = f"wavetile_add_instances(kernels NAMES {' '.join(spread)})\n"
    body += "wavetile_add_explorer(explorer INSTANCES kernels)"
    assert try_project(body, *options).returncode == 0
    run("cmake", "--build", tmp_path / "out")
    size = ("-m", "512", "-n", "256", "-k", "192")
    run(
        tmp_path / "out/explorer",
        "profile",
        *size,
        "--format",
        "json",
        "-o",
        tmp_path / "results.json",
    )
    results = json.loads((tmp_path / "results.json").read_text())
    assert {result["instance"] for result in results if result["outcome"] == "verified"} == set(
        spread
    )
