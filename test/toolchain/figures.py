"""The figures by which a gfx9 kernel's code is judged, and the file that records them."""

import csv
import itertools
import re
import subprocess
from typing import NamedTuple

import compilers
from assembly import Kernel, opcodes

RECORD = compilers.ROOT / "test" / "data" / "gfx9_code.csv"
CASE_COLUMNS = ("Target", "Operands", "Layouts")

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

    def __str__(self) -> str:
        return ", ".join(self)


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


def _with_true_length(line: str) -> str:
    """llvm-mca gives every f8f6f4 the passes of FP4. With an FP8 operand it has twice as many, as
    has the fp32 instruction that then stands in for it."""
    parts = re.match(
        r"v_mfma\w*_(\d+)x\d+x\d+_f8f6f4 (\S+), (.)\[(\d+)\S+ (.)\[(\d+)\S+ ([^\s,]+)", line
    )
    if parts is None or len(re.findall(r"(cbsz|blgp):[234]", line)) == 2:
        return line
    shape = {"16": "16x16x4", "32": "32x32x2"}[parts[1]]
    return parts.expand(rf"v_mfma_f32_{shape}_f32 \2, \3\4, \5\6, \7")


def _total_cycles(target: str, instructions: list[str], iterations: int) -> int:
    summary = subprocess.run(
        [
            *("llvm-mca-22", "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={target}"),
            *(f"-iterations={iterations}", "-all-views=0", "-summary-view"),
        ],
        input="\n".join(
            _with_true_length(line) for line in instructions if not re.match("s_c?branch", line)
        ),
        capture_output=True,
        text=True,
        check=False,
    )
    total = re.search(r"Total Cycles: +(\d+)", summary.stdout)
    if total is None:
        raise RuntimeError(f"llvm-mca failed:\n{summary.stderr}")
    return int(total[1])


def _modelled_cycles(target: str, instructions: list[str]) -> float:
    """Of one iteration of a loop, by llvm-mca. Its total also waits for the last loads to land."""
    few, more = (_total_cycles(target, instructions, iterations) for iterations in (2, 6))
    return (more - few) / 4


def cycles_of(kernel: Kernel, target: str) -> Row:
    """For one wave and one K step: of the whole loop, and of its multiplies alone."""
    assert kernel.default is not None
    loop, multiply = kernel.main_loop.instructions, kernel.multiply
    multiplies = [line for line in loop if re.match(multiply, line)]
    steps = steps_in(loop, kernel.default.pipeline)
    return {
        name: str(round(_modelled_cycles(target, instructions) / steps))
        for name, instructions in (("Cycles", loop), ("Multiply cycles", multiplies))
    }


def _change(name: str, row: Row, recorded: Row) -> str:
    return f"{name} {recorded[name]} -> {row[name]}"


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

    return [_change(name, row, recorded) for name in row if is_worse(name)]


def differences(row: Row, recorded: Row) -> list[str]:
    """Every figure that is not its record, for better or worse."""
    return [_change(name, row, recorded) for name in row if row[name] != recorded[name]]


def read_record() -> dict[Case, list[Row]]:
    record: dict[Case, list[Row]] = {}
    with RECORD.open(newline="") as file:
        for row in csv.DictReader(file):
            record.setdefault(Case(*map(row.pop, CASE_COLUMNS)), []).append(row)
    return record


def write_record(record: dict[Case, list[Row]]) -> None:
    rows = [
        dict(zip(CASE_COLUMNS, case, strict=True)) | row
        for case in sorted(record)
        for row in record[case]
    ]
    with RECORD.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
