"""Projects outside the checkout, and the options that limit a build."""

import json
import re
import shutil
import tarfile
from pathlib import Path

import pytest
from compilers import PUBLIC_HEADERS, ROOT, TARGETS, attempt, run, simulator
from projects import FOR_HIP, MANUAL, build_example, configure, install

EXAMPLES = sorted(path.parent.name for path in ROOT.glob("examples/*/CMakeLists.txt"))
BUILT_BY_OTHER_TESTS = {
    "custom_functor",
    "explicit_policy",
    "fused_gemm",
    "gemm_mx_fp8",
    "scaled_fp8",
    "tuned_gemm",
}
# All but the first have many kernels, and the quick checks build them only inside the checkout.
SIMULATED_ALONE = ("minimal_gemm", "blas_gemm", "grouped_gemm")
LAYERS = ("mlp_training", "moe_fp8", "moe_mxfp4")
OTHER_EXAMPLES = sorted(set(EXAMPLES) - BUILT_BY_OTHER_TESTS - {*SIMULATED_ALONE, *LAYERS})
NO_ROCM_CMAKE = "-DCMAKE_DISABLE_FIND_PACKAGE_ROCmCMakeBuildTools=ON"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install(tmp_path_factory.mktemp("rocm_cmake"))


@pytest.mark.parametrize(
    "name",
    [
        SIMULATED_ALONE[0],
        *(pytest.param(name, marks=pytest.mark.full) for name in SIMULATED_ALONE[1:]),
    ],
)
def test_an_example_runs_alone(name, prefix, tmp_path):
    assert attempt(build_example(name, prefix, tmp_path, "-DWAVETILE_BACKEND=sim")).returncode == 0


def test_gemm_mx_fp8(tmp_path):
    options = ("-DWAVETILE_BACKEND=sim", "-DGPU_TARGETS=gfx950", "-DCMAKE_CXX_FLAGS_RELEASE=-O1")
    program = build_example("gemm_mx_fp8", install(tmp_path, "-DDTYPES=fp8"), tmp_path, *options)
    output = run(program)
    assert "a small default size, as this is the simulator" in output
    assert output.count("Verified") == 5
    assert "FLOP" not in output
    assert "All instances match" in run(program, "33", "70", "90", "99", "112", "71")

    for arguments, message in {
        "64 64 64": "usage: gemm_mx_fp8",
        "64 64 64 32 64 64": "StrideA must be at least K",
        "64 -1 64 64 64 64": "N is '-1'",
        "64 64 64 64 64 6x": "StrideC is '6x'",
    }.items():
        result = attempt(program, *arguments.split())
        assert result.returncode != 0
        assert message in result.stdout


def test_fibers_of_other_processors(prefix, tmp_path):
    options = ("-DWAVETILE_BACKEND=sim", "-DCMAKE_CXX_FLAGS=-DWAVETILE_SIM_UCONTEXT")
    assert "elements match" in run(build_example("custom_functor", prefix, tmp_path, *options))


def test_plain_install(tmp_path):
    options = ("-DWAVETILE_BACKEND=sim", "-DGPU_TARGETS=gfx90a", "-DCMAKE_BUILD_TYPE=Release")
    program = build_example("fused_gemm", install(tmp_path, NO_ROCM_CMAKE), tmp_path, *options)
    assert "all 3500 elements match" in run(program, "50", "70", "90")
    assert "'x' is not a whole number" in attempt(program, "50", "x", "90").stdout


@pytest.mark.parametrize(
    ("name", "targets"),
    [
        ("explicit_policy", ("gfx90a", "gfx950")),
        ("scaled_fp8", TARGETS),
        *((name, ("gfx942", "gfx950")) for name in OTHER_EXAMPLES),
        ("moe_mxfp4", ("gfx950",)),
        *(pytest.param(name, ("gfx942",), marks=pytest.mark.full) for name in LAYERS),
        pytest.param("gemm_mx_fp8", ("gfx906",), marks=pytest.mark.full),
    ],
)
def test_installed_package_with_hip(name, targets, prefix, tmp_path):
    options = (*FOR_HIP, f"-DGPU_TARGETS={';'.join(targets)}")
    code = build_example(name, prefix, tmp_path, *options).read_bytes()
    assert tuple(target for target in TARGETS if f"amdhsa--{target}".encode() in code) == targets


@pytest.mark.skipif(not shutil.which("nvcc"), reason="no nvcc")
def test_installed_package_with_nvcc(prefix, tmp_path):
    program = build_example("explicit_policy", prefix, tmp_path, "-DWAVETILE_BACKEND=cuda")
    assert b"sm_90a" in program.read_bytes()


@pytest.mark.parametrize("options", [[], [NO_ROCM_CMAKE]], ids=["rocm-cmake", "plain"])
def test_packages(options, tmp_path):
    configure(ROOT, tmp_path, "-DWAVETILE_BUILD_EXAMPLES=OFF", *options)
    uses_rocm_cmake = "ROCM_USE_DEV_COMPONENT" in (tmp_path / "CMakeCache.txt").read_text()
    assert uses_rocm_cmake == (not options)
    run("cmake", "--build", tmp_path, "--target", "package")

    in_debs = "".join(run("dpkg", "--contents", deb) for deb in tmp_path.glob("*.deb"))
    in_archives = ""
    for path in tmp_path.glob("*.tar.gz"):
        with tarfile.open(path) as archive:
            in_archives += "\n".join(archive.getnames())
    for name in (
        "wavetile/gemm.hpp",
        "sim/engine/grid.cpp",
        "explorer/generate.cpp",
        "wavetile-config.cmake",
        "LICENSE",
        f"{MANUAL}/README.md",
        f"{MANUAL}/docs/building.md",
        f"{MANUAL}/examples/fused_gemm/fused_gemm.cpp",
    ):
        assert name in in_debs
        assert name in in_archives


@pytest.mark.parametrize("options", [[], [NO_ROCM_CMAKE]], ids=["rocm-cmake", "plain"])
def test_the_package_and_the_headers_have_one_version(options, tmp_path):
    installed = install(tmp_path, *options)
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.22)
        project(user CXX)
        find_package(wavetile 0.1 REQUIRED)
        message(STATUS "Found version ${wavetile_VERSION}")
    """)
    output = configure(tmp_path, tmp_path / "out", f"-DCMAKE_PREFIX_PATH={installed}")
    major, minor, patch = map(int, re.search(r"Found version (\d+)\.(\d+)\.(\d+)", output).groups())
    (tmp_path / "user.cpp").write_text(f"""
        #if WAVETILE_VERSION != {major * 10000 + minor * 100 + patch} || \\
            WAVETILE_VERSION_MAJOR != {major} || WAVETILE_VERSION_MINOR != {minor} || \\
            WAVETILE_VERSION_PATCH != {patch} || WAVETILE_VERSION < 200
        #error
        #endif
    """)
    for header in PUBLIC_HEADERS if options else ["version.hpp"]:
        flags = ("-Werror=undef", "-include", f"wavetile/{header}", "-E", "-o", "/dev/null")
        assert attempt(*simulator(), *flags, tmp_path / "user.cpp").returncode == 0, header


@pytest.mark.parametrize("options", [[], [NO_ROCM_CMAKE]], ids=["rocm-cmake", "plain"])
def test_the_docs_and_the_examples_are_installed(options, tmp_path):
    def files_in(root):
        paths = (*root.glob("docs/*"), *root.glob("examples/*/*"))
        return {path.relative_to(root) for path in paths if path.is_file()}

    manual = install(tmp_path, *options) / MANUAL
    assert files_in(manual) == files_in(ROOT)
    assert (manual / "README.md").exists()
    # That one works only as a part of the checkout's build.
    assert not (manual / "examples/CMakeLists.txt").exists()


def chosen_backend(directory, options, environment=()):
    """What `auto` prints. The choice is made before a language is enabled, which takes seconds."""
    (directory / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.22)
        project(user NONE)
        include("{ROOT}/cmake/WavetileBackend.cmake")
        _wavetile_choose_backend()
    """)
    return run("env", *environment, "cmake", "-S", directory, "-B", directory / "out", *options)


needs_no_gpu = pytest.mark.skipif(
    Path("/dev/kfd").exists() or Path("/dev/nvidiactl").exists(), reason="this machine has a GPU"
)


@needs_no_gpu
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", "sim, for gfx942"),
        ("-DCMAKE_HIP_COMPILER=clang++ -DGPU_TARGETS=gfx950", "hip, for gfx950"),
        ("-DCMAKE_HIP_COMPILER=clang++ -DCMAKE_HIP_ARCHITECTURES=gfx90a", "hip, for gfx90a"),
        ("-DCMAKE_HIP_COMPILER=clang++", "hip, for gfx942"),
        ("-DCMAKE_HIP_COMPILER=clang++ -DGPU_TARGETS=gfx950 -DWAVETILE_BACKEND=sim", "sim, for"),
        ("-DCMAKE_CUDA_COMPILER=nvcc", "CUDA"),
        (
            "-DCMAKE_CUDA_COMPILER=nvcc -DCMAKE_HIP_COMPILER=c -DCMAKE_CUDA_ARCHITECTURES=90a",
            "CUDA",
        ),
    ],
)
def test_a_build_without_a_gpu_gets_the_back_end_that_it_names(options, expected, tmp_path):
    output = chosen_backend(tmp_path, options.split())
    assert f"Wavetile back end: {expected}" in output
    assert "Wavetile found no" not in output


@needs_no_gpu
def test_gpu_targets_find_a_rocm_that_is_not_on_the_path(tmp_path):
    compiler = tmp_path / "rocm/llvm/bin/clang++"
    compiler.parent.mkdir(parents=True)
    compiler.touch(0o755)
    output = chosen_backend(tmp_path, ["-DGPU_TARGETS=gfx950"], [f"ROCM_PATH={tmp_path}/rocm"])
    assert "Wavetile back end: hip, for gfx950" in output


@needs_no_gpu
def test_gpu_targets_without_a_hip_compiler_are_simulated_with_a_warning(tmp_path):
    output = chosen_backend(tmp_path, ["-DGPU_TARGETS=gfx950"], [f"HIPCXX={tmp_path}/missing"])
    assert "Wavetile found no HIP compiler" in output
    assert "Wavetile back end: sim, for gfx950" in output


def test_fetch_content(tmp_path):
    repository = tmp_path / "wavetile"
    shutil.copytree(ROOT, repository, symlinks=True, ignore=shutil.ignore_patterns("build", ".*"))
    git = ("git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost")
    run(*git, "init", "--initial-branch=main")
    run(*git, "add", ".")
    run(*git, "commit", "--message=Snapshot")

    shutil.copy(ROOT / "examples/fused_gemm/fused_gemm.cpp", tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.22)
        project(user CXX)
        include(FetchContent)
        FetchContent_Declare(wavetile GIT_REPOSITORY file://{repository} GIT_TAG main)
        FetchContent_MakeAvailable(wavetile)
        add_executable(user fused_gemm.cpp)
        target_link_libraries(user PRIVATE wavetile::sim_gfx950)
    """)
    configure(tmp_path, tmp_path / "out")
    output = run("cmake", "--build", tmp_path / "out")
    assert "examples" not in output
    assert "elements match" in run(tmp_path / "out" / "user", "40", "50", "60")


def test_gpu_targets_and_dtypes_limit_the_build(tmp_path):
    configure(
        ROOT,
        tmp_path,
        "-DWAVETILE_BACKEND=sim",
        "-DWAVETILE_BUILD_TESTS=ON",
        "-DDTYPES=fp8;FP16",
        "-DGPU_TARGETS=gfx908;gfx90a:xnack-",
        "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
    )
    commands = [
        entry["command"] for entry in json.loads((tmp_path / "compile_commands.json").read_text())
    ]
    kernels = [command for command in commands if "/kernels.cpp" in command]
    assert len(kernels) == 2
    assert all("BUILD_FP16=1" in x and "BUILD_BF16=0" in x and "BUILD_FP32=0" in x for x in kernels)
    assert any("fused_gemm" in command for command in commands)
    assert any("gemm_mx_fp8" in command for command in commands)
    assert not any("minimal_gemm" in command or "0x942" in command for command in commands)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("-DDTYPES=fp16;fp17", "DTYPES names 'fp17'"),
        ("-DGPU_TARGETS=gfx1100", "GPU_TARGETS names 'gfx1100'"),
        ("-DWAVETILE_BACKEND=metal", "WAVETILE_BACKEND is 'metal'"),
    ],
)
def test_bad_options_are_named(option, message, tmp_path):
    result = attempt("cmake", "-S", ROOT, "-B", tmp_path, option)
    assert result.returncode != 0
    assert message in result.stdout
