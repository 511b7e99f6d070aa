"""The figures by which a gfx9 kernel's code is judged, and their record in the docs."""

import itertools
import re
from typing import NamedTuple

import compilers
from assembly import Kernel, opcodes

RECORD = compilers.ROOT / "docs" / "gfx9-code.md"

# An instruction that is no multiply belongs to the first class that it matches.
CLASSES = {
    "AGPR moves": "v_accvgpr",
    "VALU": "v_",
    "LDS reads": "ds_read",
    "LDS writes": "ds_",
    "Loads": "buffer_|global_|scratch_|flat_",
    "Waits": "s_waitcnt|s_nop|s_barrier",
    "Scalar": "s_",
}

Row = dict[str, str]


class Case(NamedTuple):
    """The arguments of `compile_probe` for one list of default kernels."""

    target: str
    operands: str
    layouts: str

    def heading(self) -> str:
        return f"### {self.target}, `{self.operands}`, {self.layouts}"


def longest_run(loop: list[str], pattern: str, multiply: str) -> int:
    """The most instructions that match between two multiplies, round the loop's end too."""
    runs = itertools.groupby(2 * loop, lambda line: re.match(multiply, line) is not None)
    return max(len(opcodes(list(run), pattern)) for is_multiply, run in runs if not is_multiply)


def steps_in(loop: list[str], pipeline: str) -> int:
    return len(opcodes(loop, "s_barrier")) // (1 if pipeline == "compv4" else 2)


def row_of(kernel: Kernel) -> Row:
    """All figures of a default kernel but its bank conflicts, which the assembly does not show."""
    assert kernel.default is not None
    loop, multiply = kernel.main_loop.instructions, kernel.multiply
    classes = {"Multiplies": multiply} | CLASSES
    counts = dict.fromkeys(classes, 0)
    for line in loop:
        counts[next(name for name, pattern in classes.items() if re.match(pattern, line))] += 1
    steps = steps_in(loop, kernel.default.pipeline)
    row = {
        "Kernel": kernel.default.purpose,
        "Tile": "x".join(map(str, kernel.default.tile)),
        "Waves": kernel.default.waves,
        "Pipeline": kernel.default.pipeline,
        "VGPRs": kernel.vgprs,
        "AGPRs": kernel.agprs,
        "Scratch": kernel.scratch_bytes,
        "LDS": kernel.lds_bytes,
        "Occupancy": kernel.occupancy,
        **{name: -(-count // steps) for name, count in counts.items()},
        "Longest run": longest_run(loop, "", multiply),
    }
    return {name: str(value) for name, value in row.items()}


def regressions(row: Row, recorded: Row) -> list[str]:
    """The figures that are worse than their record, beyond what unrelated edits stir up."""

    def is_worse(name: str) -> bool:
        if name in ("Kernel", "Tile", "Waves", "Pipeline"):
            return row[name] != recorded[name]
        now, before = int(row[name]), int(recorded[name])
        if name == "Occupancy":
            return now < before
        if name in ("Scratch", "LDS", "Conflicts") or before == 0:
            return now > before
        return now > before + max(before // 16, 8 if name.endswith("GPRs") else 2)

    return [f"{name} {recorded[name]} -> {row[name]}" for name in row if is_worse(name)]


def table_of(rows: list[Row], *, is_aligned: bool) -> str:
    """In Markdown."""
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) if is_aligned else 1 for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(
        f"| {' | '.join(cell.rjust(width) for cell, width in zip(line, widths, strict=True))} |"
        for line in lines
    )


def parse_tables(text: str) -> dict[Case, list[Row]]:
    record = {}
    section = re.compile(r"^### (\w+), `(.*)`, (\w+)\n((?:\n\|.*)*)", re.MULTILINE)
    for target, operands, layouts, table in section.findall(text):
        lines = [[x.strip() for x in line.split("|")[1:-1]] for line in table.split("\n")[1:]]
        rows = [dict(zip(lines[0], line, strict=True)) for line in lines[2:]]
        record[Case(target, operands, layouts)] = rows
    return record


def read_record() -> dict[Case, list[Row]]:
    return parse_tables(RECORD.read_text())


def write_record(record: dict[Case, list[Row]]) -> None:
    """The tables are the end of the page."""
    text = RECORD.read_text()
    sections = (
        f"{case.heading()}\n\n{table_of(record[case], is_aligned=False)}\n"
        for case in sorted(record)
    )
    RECORD.write_text(text[: text.index("### gfx")] + "\n".join(sections))
