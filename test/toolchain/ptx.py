"""Reads the kernels out of the PTX that nvcc writes."""

import re


def parse(text: str) -> dict[str, list[str]]:
    """The lines of each kernel, by its symbol."""
    kernels = re.findall(r"\.entry (\w+)(.*?)(?=\.entry |\Z)", text, re.DOTALL)
    return {name: [line.strip() for line in body.splitlines()] for name, body in kernels}


def reached_without(lines: list[str], instruction: str, start: int = 0) -> list[str]:
    """The lines that some path from line `start` reaches before it meets `instruction`."""
    labels = {line[:-1]: index for index, line in enumerate(lines) if line.endswith(":")}
    reached: set[int] = set()
    pending = [start]
    while pending:
        index = pending.pop()
        if index in reached or lines[index].startswith(instruction):
            continue
        reached.add(index)
        if branch := re.search(r"\bbra(?:\.uni)?\s+(\$\w+);", lines[index]):
            pending.append(labels[branch[1]])
        if not re.match(r"bra(\.uni)?\s+\$|(ret|exit|trap);", lines[index]):
            pending.append(index + 1)
    return [lines[index] for index in sorted(reached)]
