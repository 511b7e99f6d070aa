"""Reads the GEMM kernels out of the gfx9 assembly that clang writes."""

import re
from dataclasses import dataclass
from pathlib import Path

import compilers

PROBE = Path(__file__).with_name("probe.cpp")


@dataclass(frozen=True)
class Block:
    """A basic block. Clang's comments say how deep in loops it is."""

    depth: int
    instructions: list[str]


def opcodes(instructions: list[str], pattern: str = "") -> list[str]:
    """The opcodes that start with the regular expression `pattern`, in order."""
    return [line.split()[0] for line in instructions if re.match(pattern, line)]


@dataclass(frozen=True)
class Kernel:
    symbol: str
    blocks: list[Block]
    scratch_bytes: int
    lds_bytes: int

    @property
    def has_wide_loads(self) -> bool:
        return "6AccessE0" in self.symbol

    @property
    def instructions(self) -> list[str]:
        return [line for block in self.blocks for line in block.instructions]

    def main_loop(self, multiply: str) -> Block:
        """The looping block with the most instructions that match `multiply`."""
        loops = [block for block in self.blocks if block.depth > 0]
        return max(loops, key=lambda block: len(opcodes(block.instructions, multiply)))


def _parse_block(text: str) -> Block:
    depths = [
        int(depth) for depth in re.findall(r"(?:Header: |in Loop: Header=\w+ )Depth=(\d+)", text)
    ]
    lines = re.findall(r"^\t([a-z][^;\n]*)", text, re.MULTILINE)
    return Block(max(depths, default=0), [line.strip() for line in lines])


def parse(assembly: str) -> list[Kernel]:
    kernel = re.compile(
        r"^(_Z\w*gemm_kernel\w*):(.*?)^\t\.section.*?; ScratchSize: (\d+).*?; LDSByteSize: (\d+)",
        re.MULTILINE | re.DOTALL,
    )
    block_start = re.compile(r"^(?=\.LBB|; %bb\.)", re.MULTILINE)
    return [
        Kernel(
            symbol, [_parse_block(text) for text in block_start.split(body)], int(scratch), int(lds)
        )
        for symbol, body, scratch, lds in kernel.findall(assembly)
    ]


def _operand(description: str, layout: str, extents: str) -> str:
    """The C++ for a type with optional scales, such as `fp16`, `e2m1:mx` or `e4m3:squares`."""
    dtype, _, scales = description.partition(":")
    view = {"r": "row_major", "c": "col_major"}[layout]
    element = "float" if dtype == "fp32" else dtype
    return f"{'with_' + scales if scales else 'plain'}({view}<{element}>(data, {extents}))"


def compile_probe(
    target: str,
    operands: str = "fp16",
    layouts: str = "rc",
    policy: str = "",
    math: str = "precise",
) -> list[Kernel]:
    """The kernels of one fused call, with a `policy` such as `.tile = {64, 64}` or the defaults
    for `math`.

    `operands` describes both A and B, or each, as in `bf16 x e2m1:mx`.
    """
    a, _, b = operands.partition(" x ")
    output = {"bf16": "bf16", "fp32": "float"}.get(a, "fp16")
    definitions = [
        f"-DPROBE_A={_operand(a, layouts[0], 'm, k')}",
        f"-DPROBE_B={_operand(b or a, layouts[1], 'k, n')}",
        f"-DPROBE_OUTPUT={output}",
        f"-DPROBE_GEMM=gemm<Policy{{{policy}}}>" if policy else f"-DPROBE_GEMM=gemm<Math::{math}>",
    ]
    return parse(
        compilers.run(
            *compilers.hip(target), *definitions, "--cuda-device-only", "-S", "-o", "-", PROBE
        )
    )
