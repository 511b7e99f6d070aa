"""Installs the library, and builds projects with it as its users do."""

import shutil
from pathlib import Path

from compilers import HIP_ROOT, ROOT, run

MANUAL = Path("share/doc/wavetile")
# Device code as in a release. The host's is never timed, and so is not worth optimising.
FOR_HIP = (
    f"--toolchain={HIP_ROOT}/toolchain.cmake",
    "-DCMAKE_BUILD_TYPE=Release",
    "-DCMAKE_HIP_FLAGS_RELEASE=-O3 -Xarch_host -O0",
)


def configure(source: Path, build: Path, *options: str) -> str:
    return run("cmake", "-S", source, "-B", build, "-G", "Ninja", *options)


def install(directory: Path, *options: str) -> Path:
    """Installs, and then moves the installation, which must not mind."""
    configure(ROOT, directory / "build", "-DWAVETILE_BUILD_EXAMPLES=OFF", *options)
    run("cmake", "--install", directory / "build", "--prefix", directory / "first")
    return (directory / "first").rename(directory / "a prefix")


def build_example(name: str, prefix: Path, directory: Path, *options: str) -> Path:
    """Builds a copy of the installed example."""
    source = shutil.copytree(prefix / MANUAL / "examples" / name, directory / "source")
    configure(source, directory / "out", f"-DCMAKE_PREFIX_PATH={prefix}", *options)
    run("cmake", "--build", directory / "out")
    return directory / "out" / name
