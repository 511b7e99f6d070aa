"""A quantised weight as a module, which a model can move, save and load."""

import contextlib
import dataclasses
import json
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from . import _prepacking
from ._formats import in_order, order_in, part_names, read_scheme, scheme_of
from ._quantized import Quantized, check_parts
from ._targets import target_of

_VERSION = 1
_RECORD = "format"


def _in_order(weight: Quantized, order: str) -> Quantized:
    scheme, parts = in_order(weight.scheme, weight.parts, order)
    return dataclasses.replace(weight, scheme=scheme, parts=tuple(parts))


def _buffers_of(weight: Quantized) -> dict[str, Tensor]:
    """Other names keep tools that set buffers from putting a saved tensor among prepacked ones."""
    prefix = "prepacked_" if order_in(weight.scheme) else ""
    return {prefix + name: tensor for name, tensor in weight.tensors().items()}


class StoredWeight(nn.Module):
    """Its state is the weight's tensors, and a record of their format as the bytes of some JSON.

    Its buffers may be prepacked for their device, but its state never is.
    """

    def __init__(self, weight: Quantized, *, may_prepack: bool = True) -> None:
        super().__init__()
        self.dtype, self._may_prepack = weight.dtype, may_prepack
        self._hold(self._fastest(weight))

    def _fastest(self, weight: Quantized) -> Quantized:
        order = ""
        is_nibbles = read_scheme(weight.scheme)[0].bits == 4
        if self._may_prepack and is_nibbles and _prepacking.fits(weight.parts[0], weight.columns):
            # A model may rest on a device that cannot run it.
            with contextlib.suppress(ValueError):
                order = _prepacking.order_of(target_of(weight.device, "the weight"))
        return _in_order(weight, order)

    def _hold(self, weight: Quantized) -> None:
        self._scheme, self._columns = weight.scheme, weight.columns
        self._buffers.clear()
        for name, tensor in _buffers_of(weight).items():
            self.register_buffer(name, tensor)
        self._names, self._part_count = list(self._buffers), len(weight.parts)

    @property
    def operand(self) -> Quantized:
        """For this package's operators alone."""
        tensors: list[Any] = [self._buffers[name] for name in self._names]
        parts, order = tensors[: self._part_count], tensors[self._part_count :]
        return Quantized(self._scheme, tuple(parts), self._columns, self.dtype, *order)

    @property
    def quantized(self) -> Quantized:
        return _in_order(self.operand, "")

    @property
    def shape(self) -> torch.Size:
        return self.operand.shape

    @property
    def device(self) -> torch.device:
        return self.operand.device

    def extra_repr(self) -> str:
        return f"{self.operand.format}, group={self.operand.group}"

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        """A model's cast must not round the scales, so it is shown only their bytes."""

        def move(tensor: Tensor) -> Tensor:
            moved = fn(tensor.reshape(-1).view(torch.uint8))
            return moved.view(tensor.dtype).view(tensor.shape)

        self.dtype = fn(torch.empty(0, dtype=self.dtype, device=self.device)).dtype
        self._hold(self._fastest(self.operand.mapped(move)))
        return self

    def _save_to_state_dict(
        self, destination: dict[str, Any], prefix: str, keep_vars: bool
    ) -> None:
        weight = self.quantized
        # The GPU may have no room for a second copy of the model.
        if order_in(self._scheme):
            weight = weight.to("cpu")
        destination.update({prefix + name: tensor for name, tensor in weight.tensors().items()})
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
        metadata, _, missing_keys, _, errors = others
        if not any(key.startswith(prefix) for key in state_dict):
            missing_keys += [prefix + name for name in (*self.operand.tensors(), _RECORD)]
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

        is_assigned = metadata.get("assign_to_params_buffers", False)
        wanted = self._fastest(saved if is_assigned else saved.to(self.device))
        if layout(wanted) != layout(self.operand):
            self._hold(wanted.mapped(torch.empty_like))
        used = {prefix + name for name in (*saved.tensors(), _RECORD)}
        own = {key: value for key, value in state_dict.items() if key not in used}
        own |= {prefix + name: tensor for name, tensor in _buffers_of(wanted).items()}
        super()._load_from_state_dict(own, prefix, *others)
