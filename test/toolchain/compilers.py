"""The commands that compile a source for each back end."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
INCLUDE = ROOT / "include"
HIP_ROOT = ROOT / "build" / "rocm"
CLANG20 = ROOT / "build" / "clang20" / "bin" / "clang++-20"
TARGETS = ("gfx906", "gfx908", "gfx90a", "gfx942", "gfx950")
PUBLIC_HEADERS = (
    "block_gemm.hpp",
    "gemm.hpp",
    "instance.hpp",
    "kernel_info.hpp",
    "gemm_list.hpp",
    "moe.hpp",
    "prepack.hpp",
    "quantize.hpp",
    "reference/estimate.hpp",
    "reference/verify.hpp",
    "registry.hpp",
    "registry/tuning_table.hpp",
    "wavetile.hpp",
)

Command = Sequence[str | Path]


def simulator(compiler: str = "g++", target: str = "gfx942") -> Command:
    return [
        compiler,
        "-std=c++20",
        f"-I{INCLUDE}",
        f"-I{INCLUDE}/wavetile/sim/include",
        f"-DWAVETILE_SIM_TARGET=0x{target.removeprefix('gfx')}",
    ]


def hip(*targets: str) -> Command:
    architectures = [f"--offload-arch={target}" for target in targets]
    return [HIP_ROOT / "hip-cxx", "-std=c++20", "-O3", f"-I{INCLUDE}", *architectures]


def clang20(target: str) -> Command:
    """That of ROCm 7.0. It cannot read newer device libraries, and so compiles but cannot link."""
    language = ["-x", "hip", f"--rocm-path={HIP_ROOT}", "-nogpulib", "-Qunused-arguments"]
    return [
        CLANG20,
        "--target=x86_64-linux-gnu",
        "--gcc-toolchain=/usr",
        *language,
        *hip(target)[1:],
    ]


def nvcc() -> Command:
    return [
        "nvcc",
        "-x",
        "cu",
        "-std=c++20",
        f"-I{INCLUDE}",
        "-gencode=arch=compute_90a,code=sm_90a",
    ]


def attempt(*command: str | Path) -> subprocess.CompletedProcess[str]:
    """Runs a command, with all that it prints in `stdout`."""
    return subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )


def run(*command: str | Path) -> str:
    """Runs a command that must succeed, and returns all that it printed."""
    result = attempt(*command)
    if result.returncode != 0:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{result.stdout}")
    return result.stdout
