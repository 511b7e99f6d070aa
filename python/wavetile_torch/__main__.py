"""python -m wavetile_torch: reports the set-up, and fills the cache of kernels."""

import argparse
import os
import sys
from pathlib import Path

import torch
import tvm_ffi

from . import __version__
from ._cache import Source, cache_folder, cached_kernels, cached_sources
from ._call import rehearsing
from ._compilers import PACKAGE, CompileError, find_compiler, no_compiler
from ._formats import FORMATS
from ._kernels import compile_all
from ._precompile import run_common_layers
from ._targets import TARGETS, default_target, device_name, simulated, target_of

_DTYPES = {
    "bf16": torch.bfloat16,
    "fp16": torch.float16,
    "fp32": torch.float32,
    "bfloat16": torch.bfloat16,
    "float16": torch.float16,
    "float32": torch.float32,
}


def _describe(device: torch.device) -> str:
    try:
        target = target_of(device, "a tensor")
    except ValueError as error:
        return f"cannot be used: {error}"
    compiler = find_compiler(target)
    if compiler is None:
        return f"{device_name(device)}, target {target}\n  {no_compiler(target)}"
    lines = compiler.version.splitlines()
    version = next((line for line in lines if "release" in line), lines[0] if lines else "")
    return f"{device_name(device)}, target {target}\n  {compiler.command[0]}: {version}"


def _info(_: argparse.Namespace) -> None:
    print(f"wavetile-torch {__version__}, torch {torch.__version__}, tvm-ffi {tvm_ffi.__version__}")
    print(f"headers: {PACKAGE / 'include'}")
    sizes = [path.stat().st_size for path in cached_kernels()]
    print(f"cache: {cache_folder()}, with {len(sizes)} kernels in {sum(sizes) / 1e6:.1f} MB")
    gpus = [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
    for device in [*gpus, torch.device("cpu")]:
        print(f"{device}: {_describe(device)}")


def _sources(options: argparse.Namespace) -> list[Source]:
    if options.like:
        sources = list(cached_sources(options.like))
        if not sources:
            raise ValueError(f"--like: {options.like} is no cache with kernels in it")
        return sources
    # Sources are the same for all targets, so CPU tensors can stand for a GPU's.
    os.environ["WAVETILE_SIMULATE"] = simulated() or "gfx942"
    with rehearsing() as kernels:
        run_common_layers([_DTYPES[name] for name in options.dtype], [None, *options.weights])
    return [source for source, _ in kernels]


def _precompile(options: argparse.Namespace) -> None:
    if not (options.target or simulated() or torch.cuda.is_available()):
        raise ValueError("this machine has no GPU, so name one with --target")
    if options.jobs is not None and options.jobs < 1:
        raise ValueError(f"--jobs is {options.jobs}, but must be at least 1")
    targets = [TARGETS[name] for name in options.target] or [default_target()]
    wanted = [(source, target) for source in _sources(options) for target in targets]
    compile_all(
        wanted,
        options.jobs,
        lambda source, target: print(f"{target}: {source.subject}", flush=True),
    )
    print(f"{len(set(wanted))} kernels are ready in {cache_folder()}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m wavetile_torch")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    commands.add_parser("info", help="report the devices, compilers and cache").set_defaults(
        run=_info
    )
    fill = commands.add_parser("precompile", help="fill the cache, for machines with no compiler")
    fill.set_defaults(run=_precompile)
    fill.add_argument(
        "--target", nargs="+", choices=TARGETS, default=[], help="by default, this machine's"
    )
    fill.add_argument(
        "--dtype", nargs="+", choices=_DTYPES, default=["bf16"], help="of activations"
    )
    fill.add_argument(
        "--weights", nargs="+", choices=FORMATS, default=[], help="formats beside plain weights"
    )
    fill.add_argument(
        "--like",
        type=Path,
        metavar="CACHE",
        help="compile the kernels that this cache has for any target, in place of common layers",
    )
    fill.add_argument("--jobs", type=int, help="compilers at once; by default, one for each core")
    return parser


def main() -> None:
    options = _parser().parse_args()
    try:
        options.run(options)
    except (CompileError, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
