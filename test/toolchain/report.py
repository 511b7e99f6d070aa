"""Prints the figures of the default gfx9 kernels: those that the tests hold, or any others."""

import argparse
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import choices
import compilers
import figures
from assembly import compile_probe, probe_definitions
from figures import Case, Row

NOTICE = """\
These figures judge the compiler's output. They are no timing: nothing here runs on an AMD GPU.
Instructions are counted for one wave and one K step. docs/gfx9-code.md explains each column."""

LIKE = "fp16, e4m3:mx, 'bf16 x uint4:g128' or 'bf16 + experts'"


class Simulator:
    """Its engine is compiled once, in `directory`, and serves every target."""

    # Unoptimised, it takes half of g++'s time.
    COMPILER = "clang++-22"

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._engine = directory / "engine.o"
        sources = sorted((compilers.INCLUDE / "wavetile" / "sim" / "engine").glob("*.cpp"))
        joined = directory / "engine.cpp"
        joined.write_text("".join(f'#include "{source}"\n' for source in sources))
        compilers.run(*compilers.simulator(self.COMPILER), "-c", joined, "-o", self._engine)

    def run(self, source: str, target: str, flags: Sequence[str], *arguments: str) -> str:
        program = Path(tempfile.mkdtemp(dir=self._directory)) / "program"
        inputs = (Path(__file__).with_name(source), self._engine)
        compilers.run(
            *compilers.simulator(self.COMPILER, target), *flags, "-pthread", *inputs, "-o", program
        )
        return compilers.run(program, *arguments)

    def bank_conflicts(self, case: Case) -> list[str]:
        """Of each default kernel, by its number."""
        flags = probe_definitions(case.operands, case.layouts)
        return self.run("conflicts.cpp", case.target, flags).split()


def print_choices(seed: int) -> None:
    print("These figures count work. They are no timing: nothing here runs on an AMD GPU.")
    with tempfile.TemporaryDirectory() as directory:
        simulator = Simulator(Path(directory))
        for target in choices.TARGETS:
            table = simulator.run("choices.cpp", target, [], str(seed))
            choices.print_summary(target, choices.read(table))


def measure(cases: Sequence[Case]) -> Iterator[tuple[Case, list[Row]]]:
    def rows_of(case: Case) -> list[Row]:
        kernels = {x.default.number: x for x in compile_probe(*case) if x.default}
        conflicts = simulator.bank_conflicts(case)
        return [
            figures.row_of(kernel)
            | figures.cycles_of(kernel, case.target)
            | {"Conflicts": conflicts[number]}
            for number, kernel in sorted(kernels.items())
        ]

    cores = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor(cores) as pool:
        simulator = Simulator(Path(directory))
        yield from zip(cases, pool.map(rows_of, cases), strict=True)


def print_table(case: Case, rows: list[Row]) -> None:
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    print(f"\n{case}")
    for line in lines:
        print("  ".join(map(str.rjust, line, widths)), flush=True)


def print_differences(case: Case, rows: list[Row], recorded: list[Row]) -> None:
    for row, before in zip(rows, recorded, strict=True):
        if changes := figures.differences(row, before):
            print(f"{case}, {row['Kernel']}: {', '.join(changes)}", flush=True)


def _operands(text: str) -> str:
    types = r"fp(16|32|64)|bf16|(e4m3|e5m2)(_fnuz)?|e2m3|e3m2|e2m1|u?int[48]"
    one = rf"({types})(:(mx|rows|columns|squares|g\d+))?"
    if not re.fullmatch(rf"{one}( x {one})?( \+ (gated|experts|quantized|sums))?", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not like {LIKE}")
    return text


def main(command_line: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="./dev report", description=__doc__)
    parser.add_argument("target", nargs="?", choices=compilers.TARGETS, help="only this one")
    parser.add_argument("operands", nargs="?", type=_operands, help=f"such as {LIKE}")
    parser.add_argument(
        "layouts",
        nargs="?",
        choices=("rc", "rr", "cr", "cc", "rp", "cp"),
        default="rc",
        help="A and B are row- or column-major, or B is prepacked (default: rc)",
    )
    data = figures.RECORD.name
    parser.add_argument("--diff", action="store_true", help=f"print only what differs from {data}")
    parser.add_argument("--write", action="store_true", help=f"record the figures in {data}")
    parser.add_argument(
        "--seed", type=int, help="judge the choice of kernel on drawn sizes instead"
    )
    arguments = parser.parse_args(command_line)
    if arguments.seed is not None:
        print_choices(arguments.seed)
        return

    record = figures.read_record()
    cases = [case for case in record if arguments.target in (None, case.target)]
    if arguments.operands:
        cases = [Case(arguments.target, arguments.operands, arguments.layouts)]
    if not arguments.diff:
        print(NOTICE, flush=True)
    elif cases[0] not in record:
        parser.error(f"{data} has no figures for {cases[0]}")
    for case, rows in measure(cases):
        if arguments.diff:
            print_differences(case, rows, record[case])
        else:
            print_table(case, rows)
        record[case] = rows
    if arguments.write:
        figures.write_record(record)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except RuntimeError as error:
        sys.exit(str(error))
