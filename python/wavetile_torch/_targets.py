"""What kernels are compiled for: a GPU, or the simulator of one."""

import functools
import os
from typing import NamedTuple

import torch

GFX9 = ("gfx906", "gfx908", "gfx90a", "gfx942", "gfx950")
HOPPER = "sm_90a"


class Target(NamedTuple):
    arch: str
    is_simulated: bool = False

    def __str__(self) -> str:
        return f"sim_{self.arch}" if self.is_simulated else self.arch


TARGETS = {
    str(target): target
    for target in (*map(Target, (*GFX9, HOPPER)), *(Target(arch, True) for arch in GFX9))
}


def simulated() -> str:
    return os.environ.get("WAVETILE_SIMULATE", "")


@functools.cache
def _arch_of_gpu(index: int) -> str:
    properties = torch.cuda.get_device_properties(index)
    if torch.version.hip:
        return str(properties.gcnArchName.split(":")[0])
    return f"sm_{properties.major}{properties.minor}".replace("sm_90", HOPPER)


def target_of(device: torch.device, argument: str) -> Target:
    """The target that runs the tensors of a device. An error names `argument`."""
    if device.type == "cpu":
        if not simulated():
            raise ValueError(
                f"{argument} is on the CPU. Move it to a GPU, or set WAVETILE_SIMULATE=gfx942 to "
                "run on the simulator"
            )
        if simulated().lower() not in GFX9:
            raise ValueError(
                f"WAVETILE_SIMULATE is {simulated()!r}, but must be one of {', '.join(GFX9)}"
            )
        return TARGETS[f"sim_{simulated().lower()}"]
    arch = device.type
    if device.type == "cuda":
        arch = _arch_of_gpu(torch.cuda.current_device() if device.index is None else device.index)
    if arch not in TARGETS:
        raise ValueError(
            f"{argument} is on {device} ({arch}), but Wavetile runs on {', '.join(GFX9)} and Hopper"
        )
    return TARGETS[arch]


def default_target() -> Target:
    """That of the current GPU, unless the simulator is asked for."""
    has_gpu = not simulated() and torch.cuda.is_available()
    return target_of(torch.device("cuda" if has_gpu else "cpu"), "this process")


def device_name(device: torch.device) -> str:
    if device.type == "cpu":
        return f"simulated {simulated().lower()}"
    return torch.cuda.get_device_name(device)
