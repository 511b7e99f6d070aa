"""Finding a layer's quantised tensors among all those of a checkpoint."""

from collections.abc import Mapping

import torch
from torch import Tensor

from ._checkpoints import READERS, from_checkpoint, stacked, tensor_names
from ._quantized import Quantized

# The gate, up and down of an expert whose matrices are stored apart.
_EXPERT_LAYERS = (("gate_proj", "up_proj", "down_proj"), ("w1", "w3", "w2"))


class LayerTensors:
    def __init__(self, kind: str, tensors: Mapping[str, Tensor]) -> None:
        self._kind, self._tensors = kind, tensors
        self._forms = [tensor_names(reader) for reader in READERS[kind]]
        self._used: set[str] = set()

    def unused(self) -> dict[str, Tensor]:
        return {name: self._tensors[name] for name in self._tensors if name not in self._used}

    def _keys(self, prefix: str) -> dict[str, str]:
        for needed, optional in self._forms:
            if all(prefix + name in self._tensors for name in needed):
                names = [name for name in (*needed, *optional) if prefix + name in self._tensors]
                return {name: prefix + name for name in names}
        return {}

    def weight(self, prefix: str, device: torch.device) -> Quantized | None:
        """None if the checkpoint has not quantised it."""
        keys = self._keys(prefix)
        if not keys:
            return None
        self._used.update(keys.values())
        tensors = {name: self._tensors[key] for name, key in keys.items()}
        if device.type != "meta":
            tensors = {name: tensor.to(device) for name, tensor in tensors.items()}
        try:
            return from_checkpoint(self._kind, **tensors)
        except ValueError as error:
            raise ValueError(f"checkpoint: {prefix[:-1]}: {error}") from error

    def experts(self, prefix: str, count: int, device: torch.device) -> list[Quantized] | None:
        """Their up and their down."""
        both = [self.weight(f"{prefix}{name}_", device) for name in ("gate_up_proj", "down_proj")]
        if all(both):
            return [weight for weight in both if weight]
        for names in _EXPERT_LAYERS:
            if self._keys(f"{prefix}0.{names[0]}."):
                experts = [
                    [self._needed(f"{prefix}{number}.{name}.", device) for name in names]
                    for number in range(count)
                ]
                return [
                    stacked([own[:2] for own in experts]),
                    stacked([own[2:] for own in experts]),
                ]
        return None

    def _needed(self, prefix: str, device: torch.device) -> Quantized:
        if weight := self.weight(prefix, device):
            return weight
        raise ValueError(f"checkpoint lacks the tensors of {prefix[:-1]}")
