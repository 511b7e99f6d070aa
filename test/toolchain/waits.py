"""Follows a wave's global loads through the waits of its main loop."""

import re
from dataclasses import dataclass

from assembly import opcodes


@dataclass(frozen=True)
class Barrier:
    """The loads in flight as a wave reaches an `s_barrier`, and those that it issued since the one
    before. Each is its place in the order of issue, and its instruction."""

    in_flight: list[tuple[int, str]]
    issued: list[tuple[int, str]]


def vmcnt_of(line: str) -> int | None:
    wait = re.match(r"s_waitcnt.*vmcnt\((\d+)\)", line)
    return int(wait[1]) if wait else None


def into_lds(loads: list[tuple[int, str]]) -> list[int]:
    return [place for place, line in loads if line.endswith(" lds")]


def barriers_of(loop: list[str]) -> list[Barrier]:
    """Those of one iteration, once the loop is in its stride. Loads return in order, and may take
    for ever: only a wait ends their flight."""
    in_flight: list[tuple[int, str]] = []
    issued: list[tuple[int, str]] = []
    barriers = []
    for place, line in enumerate(3 * loop):
        if re.match("buffer_|global_|scratch_", line):
            in_flight = [*in_flight, (place, line)]
            issued.append((place, line))
        elif (count := vmcnt_of(line)) is not None:
            in_flight = in_flight[max(len(in_flight) - count, 0) :]
        elif line == "s_barrier":
            barriers.append(Barrier(in_flight, issued))
            issued = []
    return barriers[-len(barriers) // 3 :]


def steps_stay_in_flight(loop: list[str]) -> bool:
    """The loop takes two barriers for each step, and no wait is for more than one step's loads."""
    steps = len(opcodes(loop, "s_barrier")) // 2
    loads = len(opcodes(loop, "buffer_load"))
    counts = [count for count in map(vmcnt_of, loop) if count is not None]
    return 2 <= steps <= 8 and loads - loads // steps <= min(counts) < loads
