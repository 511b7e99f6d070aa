"""A quantised weight as a module, which a model can move, save and load."""

import json
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from ._formats import part_names, scheme_of
from ._quantized import Quantized, check_parts

_VERSION = 1
_RECORD = "format"


class StoredWeight(nn.Module):
    """Its state is the weight's tensors, and a record of their format as the bytes of some JSON."""

    def __init__(self, weight: Quantized) -> None:
        super().__init__()
        self.dtype = weight.dtype
        self._hold(weight)

    def _hold(self, weight: Quantized) -> None:
        self._scheme, self._columns = weight.scheme, weight.columns
        self._names = part_names(weight.scheme)
        self._buffers.clear()
        for name, tensor in weight.tensors().items():
            self.register_buffer(name, tensor)

    @property
    def quantized(self) -> Quantized:
        tensors: dict[str, Any] = self._buffers
        parts = tuple([tensors[name] for name in self._names])
        return Quantized(self._scheme, parts, self._columns, self.dtype, tensors.get("order"))

    @property
    def shape(self) -> torch.Size:
        return self.quantized.shape

    @property
    def device(self) -> torch.device:
        return self.quantized.device

    def extra_repr(self) -> str:
        return f"{self.quantized.format}, group={self.quantized.group}"

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        """A model's cast must not round the scales, so it is shown only their bytes."""

        def move(tensor: Tensor) -> Tensor:
            moved = fn(tensor.reshape(-1).view(torch.uint8))
            return moved.view(tensor.dtype).view(tensor.shape)

        self.dtype = fn(torch.empty(0, dtype=self.dtype, device=self.device)).dtype
        return super()._apply(move, recurse)  # type: ignore[no-untyped-call]

    def _save_to_state_dict(
        self, destination: dict[str, Any], prefix: str, keep_vars: bool
    ) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        weight = self.quantized
        record = {"version": _VERSION, "format": weight.format, "group": weight.group}
        text = json.dumps({**record, "shape": list(weight.shape)}).encode()
        destination[prefix + _RECORD] = torch.tensor(list(text), dtype=torch.uint8, device="cpu")

    def _saved_weight(self, state: dict[str, Any], prefix: str) -> Quantized:
        record = json.loads(bytes(state[prefix + _RECORD].tolist()))
        if record["version"] != _VERSION:
            raise ValueError(
                f"it has version {record['version']}, and this release reads {_VERSION}"
            )
        scheme = scheme_of(record["format"], record["group"])
        parts = tuple(state[prefix + name] for name in part_names(scheme))
        saved = Quantized(
            scheme, parts, record["shape"][-1], self.dtype, state.get(prefix + "order")
        )
        if saved.shape != self.shape:
            raise ValueError(f"it is {list(saved.shape)}, but the model's is {list(self.shape)}")
        check_parts("it", saved)
        return saved

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *others: Any) -> None:
        """Takes on the format that was saved. A state that is wrong changes nothing."""
        _, _, missing_keys, _, errors = others
        if not any(key.startswith(prefix) for key in state_dict):
            missing_keys += [prefix + name for name in (*self._buffers, _RECORD)]
            return
        try:
            saved = self._saved_weight(state_dict, prefix)
        except KeyError as error:
            errors.append(f"The quantised {prefix[:-1]} lacks {error}")
            return
        except (ValueError, TypeError, IndexError) as error:
            errors.append(f"The quantised {prefix[:-1]} cannot be loaded: {error}")
            return

        def layout(weight: Quantized) -> object:
            return weight.scheme, [(t.shape, t.dtype) for t in weight.tensors().values()]

        if layout(saved) != layout(self.quantized):
            self._hold(saved.mapped(lambda tensor: torch.empty_like(tensor, device=self.device)))
        own = {key: value for key, value in state_dict.items() if key != prefix + _RECORD}
        super()._load_from_state_dict(own, prefix, *others)
