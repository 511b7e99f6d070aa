"""Reads the GEMM kernels out of the gfx9 assembly that clang writes."""

import functools
import re
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import compilers

PROBE = Path(__file__).with_name("probe.cpp")
_SCRATCH = tempfile.TemporaryDirectory()

# In the order of the enumerations in gfx9/target/defaults.hpp and policy.hpp.
PURPOSES = ("large", "medium", "small", "few rows", "few columns", "unaligned")
CPP_TYPES = {"fp32": "float", "fp64": "double", "int8": "std::int8_t", "uint8": "std::uint8_t"}
PIPELINES = ("automatic", "compv4", "async", "compv3", "mem")


@dataclass(frozen=True)
class Block:
    """A basic block. Clang's comments say how deep in loops it is, and name the innermost."""

    depth: int
    loop: str
    instructions: list[str]
    label: str

    @property
    def is_exact_path(self) -> bool:
        """Whether it is gfx90a's loop that multiplies a slice of fp16 as fp32."""
        return self.depth > 0 and all(
            opcodes(self.instructions, x) for x in ("ds_read_u16", r"v_mfma\w*x[24]f32")
        )


def opcodes(instructions: list[str], pattern: str = "") -> list[str]:
    """The opcodes that start with the regular expression `pattern`, in order."""
    return [line.split()[0] for line in instructions if re.match(pattern, line)]


def _reachable(nodes: set[int], edges: list[tuple[int, int]]) -> set[int]:
    while further := {to for start, to in edges if start in nodes} - nodes:
        nodes = nodes | further
    return nodes


@dataclass(frozen=True)
class Default:
    """Which of the library's own kernels this is, and its policy."""

    number: int
    tile: tuple[int, int, int]
    waves: int
    pipeline: str

    @property
    def purpose(self) -> str:
        return PURPOSES[self.number]


@dataclass(frozen=True)
class Kernel:
    symbol: str
    blocks: list[Block]
    vgprs: int
    agprs: int
    scratch_bytes: int
    lds_bytes: int
    occupancy: int
    default: Default | None

    @property
    def has_wide_loads(self) -> bool:
        return "6AccessE0" in self.symbol

    @property
    def instructions(self) -> list[str]:
        return [line for block in self.blocks for line in block.instructions]

    @functools.cached_property
    def usual_blocks(self) -> list[Block]:
        """Those on some way through the kernel that avoids the exact path."""
        numbers = {block.label: i for i, block in enumerate(self.blocks)}
        edges = []
        for i, block in enumerate(self.blocks):
            if block.is_exact_path:
                continue
            targets = re.findall(r"s_c?branch\w* \.L(\w+)", "\n".join(block.instructions))
            edges += [(i, numbers[target]) for target in targets]
            if not opcodes(block.instructions[-1:], "s_branch|s_endpgm"):
                edges.append((i, i + 1))
        ends = {i for i, block in enumerate(self.blocks) if "s_endpgm" in block.instructions}
        usual = _reachable({0}, edges) & _reachable(ends, [(to, start) for start, to in edges])
        return [self.blocks[i] for i in sorted(usual)]

    @property
    def multiply(self) -> str:
        """The pattern of its multiplies."""
        return "v_mfma" if opcodes(self.instructions, "v_mfma") else "v_dot[24]|v_fma"

    @property
    def main_loop(self) -> Block:
        """The blocks of the loop over K, as one. Other loops multiply only a tile's last steps."""
        loops: dict[tuple[int, str], list[str]] = defaultdict(list)
        for block in self.usual_blocks:
            if block.depth > 0:
                loops[block.depth, block.loop] += block.instructions
        multiply = self.multiply
        return max(
            (Block(depth, loop, lines, loop) for (depth, loop), lines in loops.items()),
            key=lambda loop: (
                bool(opcodes(loop.instructions, "buffer_load")),
                len(opcodes(loop.instructions, multiply)),
            ),
        )


def _parse_block(text: str) -> Block:
    lines = [line.strip() for line in re.findall(r"^\t([a-z][^;\n]*)", text, re.MULTILINE)]
    label = text[2:].partition(":")[0]
    if header := re.search(r"Header: Depth=(\d+)", text):
        return Block(int(header[1]), label, lines, label)
    if member := re.search(r"in Loop: Header=(\w+) Depth=(\d+)", text):
        return Block(int(member[2]), member[1], lines, label)
    return Block(0, "", lines, label)


def _parse_defaults(assembly: str) -> dict[int, Default]:
    rows = ([int(x, 0) for x in row.split()] for row in re.findall("; default (.*)", assembly))
    return {
        number: Default(number, (m, n, k), waves, PIPELINES[pipeline])
        for number, m, n, k, waves, pipeline in rows
    }


def _parse_kernel(symbol: str, body: str, summary: str, defaults: dict[int, Default]) -> Kernel:
    facts = {name: int(value) for name, value in re.findall(r"; (\w+): (\d+)", summary)}
    number = re.search(r"7DefaultILi(\d)E", symbol)
    return Kernel(
        symbol,
        [_parse_block(text) for text in re.split(r"^(?=\.LBB|; %bb\.)", body, flags=re.MULTILINE)],
        vgprs=facts["NumVgprs"],
        agprs=facts.get("NumAgprs", 0),
        scratch_bytes=facts["ScratchSize"],
        lds_bytes=facts["LDSByteSize"],
        occupancy=facts["Occupancy"],
        default=defaults[int(number[1])] if number else None,
    )


def parse(assembly: str) -> list[Kernel]:
    kernel = re.compile(
        r"^(_Z\w*gemm_kernel\w*):(.*?)^\t\.section(.*?; Occupancy: \d+)", re.MULTILINE | re.DOTALL
    )
    defaults = _parse_defaults(assembly)
    return [
        _parse_kernel(symbol, body, summary, defaults)
        for symbol, body, summary in kernel.findall(assembly)
    ]


def _operand(description: str, layout: str, rows: str, columns: str, other: str) -> str:
    """The C++ for a type with optional scales, such as `fp16`, `e2m1:mx` or `e4m3:squares`. Weights
    like `uint4:g128` have scales of the `other` type, or e4m3 as NVFP4. If unsigned, they
    have zeros too."""
    dtype, _, scales = description.partition(":")
    view = {"r": "row_major", "c": "col_major"}[layout]
    element = CPP_TYPES.get(dtype, f"wavetile::{dtype}")
    values = f"{view}<{element}>(data, {rows}, {columns})"
    if not scales:
        return values
    if scales.startswith("g"):
        grid = f"(scales, detail::ceil_div(k, {scales[1:]}), n)"
        scale = "e4m3" if dtype == "e2m1" else other if other == "fp16" else "bf16"
        zeros = f", row_major<{element}>{grid[:-1]}, n + n % 2)" if dtype.startswith("u") else ""
        return f"group_scaled<{scales[1:]}>({values}, row_major<{scale}>{grid}{zeros})"
    tall, wide = {
        "mx": (1, 32) if columns == "k" else (32, 1),
        "rows": (1, 128),
        "columns": (128, 1),
        "squares": (128, 128),
    }[scales]
    extents = f"detail::ceil_div({rows}, {tall}), detail::ceil_div({columns}, {wide})"
    if scales == "mx":
        return f"mx({values}, {view}<e8m0>(scales, {extents}))"
    return f"block_scaled<{tall}, {wide}>({values}, {view}<float>(scales, {extents}))"


def probe_definitions(operands: str, layouts: str, math: str = "precise") -> list[str]:
    """For probe.hpp. `operands` describes both A and B, or each, as in `bf16 x e2m1:mx`, and may
    end with a use, as in `bf16 + experts`. B's layout may be `p`, for prepacked."""
    operands, _, use = operands.partition(" + ")
    a, _, b = operands.partition(" x ")
    output = {"bf16": "bf16", "fp32": "float", "fp64": "double"}.get(a, "fp16")
    b_view = _operand(b or a, layouts[1].replace("p", "c"), "k", "n", a)
    if layouts[1] == "p":
        # Only `data` is ever off the grid, which a prepacked B never is.
        b_view = b_view.replace("(data,", "(scales,")
    return [
        f"-DPROBE_A={_operand(a, layouts[0], 'm', 'k', b)}",
        f"-DPROBE_B={b_view}",
        f"-DPROBE_PREPACKED={str(layouts[1] == 'p').lower()}",
        f"-DPROBE_OUTPUT={output}",
        f"-DPROBE_MATH=Math::{math}",
        f"-DPROBE_USE=Use::{use or 'plain'}",
    ]


def _device_pass(target: str) -> compilers.Command:
    return [*compilers.hip(target), "-Werror", "--cuda-device-only", "-S"]


@functools.cache
def _precompiled_library(target: str) -> Path:
    """Reading the headers would be a quarter of each probe's time."""
    path = Path(tempfile.mkdtemp(dir=_SCRATCH.name)) / "wavetile.pch"
    include = ("-include", "wavetile/wavetile.hpp", "/dev/null")
    compilers.run(*_device_pass(target), "-Xclang", "-emit-pch", *include, "-o", path)
    return path


@functools.cache
def compile_probe(
    target: str,
    operands: str = "fp16",
    layouts: str = "rc",
    policy: str = "",
    math: str = "precise",
) -> list[Kernel]:
    """The kernels of one fused call, with a `policy` such as `.tile = {64, 64}` or the defaults
    for `math`."""
    flags = [
        *probe_definitions(operands, layouts, math),
        "-include-pch",
        str(_precompiled_library(target)),
    ]
    if policy:
        flags.append(f"-DPROBE_HOW=Policy{{{policy}}}")
    return parse(compilers.run(*_device_pass(target), *flags, "-o", "-", PROBE))
