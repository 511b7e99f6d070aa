"""Judges the library's choice of gfx9 kernel on the sizes that a seed draws. It is no timing."""

import csv
import importlib
import importlib.util
import statistics
from dataclasses import dataclass
from types import ModuleType

TARGETS = ("gfx942", "gfx950")
# The LDS in bytes, and the clock in kHz, of MI300X and MI355X. Each chiplet has 4 MiB of L2.
CHIPS = {"gfx942": (64 << 10, 2_100_000), "gfx950": (160 << 10, 2_400_000)}
# The broad default tiles of bf16, with the workgroups that a CU holds.
TILES = {(256, 256, 64): 1, (128, 128, 64): 2, (64, 64, 64): 4}
NOTABLE_LOSS = 0.10


@dataclass(frozen=True)
class Choice:
    size: tuple[int, int, int]
    tile: tuple[int, int, int]
    is_split: bool
    compute_units: int
    is_compute_bound: bool
    useful: float


def read(text: str) -> list[Choice]:
    """What choices.cpp prints."""
    return [
        Choice(
            (int(row["m"]), int(row["n"]), int(row["k"])),
            (int(row["tile_m"]), int(row["tile_n"]), int(row["tile_k"])),
            row["split_k"] != "1",
            int(row["compute_units"]),
            row["compute_bound"] == "1",
            float(row["useful"]),
        )
        for row in csv.DictReader(text.splitlines())
    ]


def origami_loss(origami: ModuleType, target: str, choice: Choice) -> tuple[float, int]:
    """How much longer AMD's model takes for our tile than for its favourite among our tiles, and
    the edge of that one."""
    lds, clock = CHIPS[target]
    architecture = getattr(origami.architecture_t, target)
    hardware = origami.get_hardware_for_arch(
        architecture, choice.compute_units, lds, 4 << 20, clock
    )
    # It is column-major, and so sees the transposed product.
    problem = origami.problem_t()
    tokens, n, k = choice.size
    problem.size, problem.batch = origami.dim3_t(n, tokens, k), 1
    problem.a_transpose, problem.b_transpose = origami.transpose_t.T, origami.transpose_t.N
    for name in ("a_dtype", "b_dtype", "c_dtype", "d_dtype", "mi_dtype"):
        setattr(problem, name, origami.data_type_t.BFloat16)

    def latency(tile: tuple[int, int, int], hints: tuple[int, int]) -> float:
        config = origami.config_t()
        config.mt = origami.dim3_t(*tile)
        config.mi = origami.dim3_t(16, 16, 32 if target == "gfx950" else 16)
        config.occupancy = TILES[tile]
        config.cache_hints_a, config.cache_hints_b = hints
        return float(origami.compute_total_latency(problem, hardware, config, choice.compute_units))

    # It insists on a hint for an operand that is read once or twice, and forbids it elsewhere.
    latencies = {
        tile: min(latency(tile, hints) for hints in ((0, 0), (4, 0), (0, 4))) for tile in TILES
    }
    favourite = min(latencies, key=latencies.__getitem__)
    return latencies[choice.tile] / latencies[favourite] - 1, favourite[0]


def print_summary(target: str, choices: list[Choice]) -> None:
    shares = [choice.useful for choice in choices if choice.is_compute_bound]
    print(f"\n{target}, {choices[0].compute_units} CUs, bf16 from 64 tokens on")
    print(
        f"Useful share of the MFMA work, on the {len(shares)} compute-bound sizes: "
        f"mean {statistics.mean(shares):.3f}, least {min(shares):.3f}"
    )
    if importlib.util.find_spec("origami") is None:
        print("SKIPPED: the comparison with Origami, as rocm-origami is not installed")
        return
    origami = importlib.import_module("origami")
    verdicts = {choice: origami_loss(origami, target, choice) for choice in choices}
    losses = {choice: loss for choice, (loss, _) in verdicts.items()}
    notable = sorted((c for c in losses if losses[c] > NOTABLE_LOSS), key=losses.__getitem__)
    print(
        f"Origami predicts a mean loss of {statistics.mean(losses.values()):.1%}, "
        f"and more than {NOTABLE_LOSS:.0%} for {len(notable)} of {len(losses)} sizes"
    )
    for choice in reversed(notable):
        size, tile = ("x".join(map(str, shape)) for shape in (choice.size, choice.tile))
        loss, edge = verdicts[choice]
        print(f"{size:>20} on {tile:<11} {loss:4.0%} over {edge}{', split' * choice.is_split}")
