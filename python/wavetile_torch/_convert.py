"""Swapping a model's layers for Wavetile's."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from torch import Tensor, nn

from ._call import rehearsal
from ._checkpoints import check_kind
from ._formats import FLOATS, scheme_of
from ._layer_tensors import LayerTensors
from ._modules import Experts, GatedMlp, Linear, TransposedLinear, Weight, has_hooks
from ._operands import WIDE
from ._quantized import Quantized, quantize
from ._recognize import Unsuitable, gate_of_experts, gated_form, is_conv1d, is_experts

_NAMES_SHOWN = 3
# They read their layers' weights, and do not always call the layers.
_READERS_OF_WEIGHTS = (nn.MultiheadAttention, nn.TransformerEncoderLayer)


@dataclasses.dataclass
class Report:
    """What `convert` did, by the names of modules."""

    #: What each became.
    converted: dict[str, str] = dataclasses.field(default_factory=dict)
    #: Why each was not converted, or not quantised.
    left_alone: dict[str, str] = dataclasses.field(default_factory=dict)

    def __str__(self) -> str:
        lines = []
        for title, outcomes in (("Converted", self.converted), ("Left alone", self.left_alone)):
            groups = defaultdict(list)
            for name, outcome in outcomes.items():
                groups[outcome].append(name)
            for outcome, names in groups.items():
                more = f" and {len(names) - _NAMES_SHOWN} more" if names[_NAMES_SHOWN:] else ""
                lines.append(f"{title}: {', '.join(names[:_NAMES_SHOWN])}{more} ({outcome})")
        return "\n".join(lines) or "The model has no linear layers"


def _check_plain(module: nn.Module, types: Sequence[object]) -> None:
    if has_hooks(module):
        raise Unsuitable("it has hooks")
    for weight in module.parameters():
        if type(weight) is not nn.Parameter:
            raise Unsuitable(f"its weight is a {type(weight).__name__}")
        if weight.dtype not in types:
            raise Unsuitable(f"its weight is {weight.dtype}")


def _kind_of(weight: Weight) -> str:
    return weight.format if isinstance(weight, Quantized) else str(weight.dtype)[len("torch.") :]


class _Conversion:
    """Makes all new modules before any is put in place, so that an error changes nothing."""

    def __init__(
        self,
        model: nn.Module,
        format: str | None,
        group: int | None,
        checkpoint: LayerTensors | None,
        skip: Sequence[str],
    ) -> None:
        self.report = Report()
        self.swaps: list[tuple[nn.Module, str, nn.Module]] = []
        self._format, self._group, self._checkpoint, self._skip = format, group, checkpoint, skip
        self._made: dict[nn.Module, nn.Module] = {}
        self._uses = Counter(
            id(weight) for module in model.modules() for weight in module.parameters(recurse=False)
        )
        self._head = getattr(model, "get_output_embeddings", lambda: None)()

    def visit_children(self, parent: nn.Module, prefix: str) -> dict[str, nn.Module]:
        """Returns them as they will be."""
        children = {}
        for name, child in parent._modules.items():
            if child is None:
                continue
            if child not in self._made:
                self._made[child] = self._replacement(child, prefix + name, parent)
            children[name] = self._made[child]
            if children[name] is not child:
                children[name].training = child.training
                self.swaps.append((parent, name, children[name]))
        return children

    def _replacement(self, module: nn.Module, name: str, parent: nn.Module) -> nn.Module:
        try:
            if any(fnmatchcase(name, pattern) for pattern in self._skip):
                raise Unsuitable("it is in skip")
            if isinstance(module, Linear | TransposedLinear | GatedMlp | Experts):
                raise Unsuitable("it is converted already")
            if isinstance(module, nn.Linear) or is_conv1d(module):
                return self._linear(module, name, parent)
            if is_experts(module):
                return self._experts(module, name)
        except Unsuitable as reason:
            self.report.left_alone[name] = str(reason)
            return module
        form = None if has_hooks(module) else gated_form(module)
        children = self.visit_children(module, f"{name}.")
        if form is None or any(type(children[layer]) is not Linear for layer in form.names):
            return module
        self.report.converted[name] = f"gated MLP, {form.activation}"
        return GatedMlp(children, form.names, form.activation)

    def _weight(
        self, name: str, module: nn.Module, own: nn.Parameter, is_transposed: bool
    ) -> Weight:
        if self._format is None:
            return own
        if self._uses[id(own)] > 1:
            reason = "another module shares its weight"
        elif module is self._head:
            reason = "it gives the logits"
        elif own.dtype not in FLOATS:
            reason = f"it is {own.dtype}"
        else:
            try:
                return quantize(own.mT if is_transposed else own, self._format, self._group)
            except ValueError as error:
                raise ValueError(f"model: {name}: {error}") from error
        self.report.left_alone[name] = f"not quantised, as {reason}"
        return own

    @staticmethod
    def _in_place_of(name: str, stored: Quantized, own: Tensor, is_transposed: bool) -> Quantized:
        shape = (own.mT if is_transposed else own).shape
        if stored.shape != shape:
            raise ValueError(
                f"checkpoint: {name} is {list(stored.shape)}, but the model's is {list(shape)}"
            )
        return dataclasses.replace(stored, dtype=own.dtype)

    def _linear(self, module: nn.Module, name: str, parent: nn.Module) -> nn.Module:
        is_transposed = is_conv1d(module)
        if isinstance(parent, _READERS_OF_WEIGHTS):
            raise Unsuitable(f"{type(parent).__name__} reads its weight directly")
        if type(module) is not nn.Linear and not is_transposed:
            raise Unsuitable(f"{type(module).__name__} may compute more than nn.Linear")
        _check_plain(module, WIDE)
        own, bias = module._parameters.get("weight"), module._parameters.get("bias")
        if own is None:
            raise Unsuitable("its weight is no parameter")
        if self._checkpoint and (stored := self._checkpoint.weight(f"{name}.", own.device)):
            weight: Weight = self._in_place_of(name, stored, own, is_transposed)
        else:
            weight = self._weight(name, module, own, is_transposed)
        self.report.converted[name] = f"linear, {_kind_of(weight)}"
        return (
            TransposedLinear(own, bias) if is_transposed and weight is own else Linear(weight, bias)
        )

    def _experts(self, module: nn.Module, name: str) -> nn.Module:
        activation, is_interleaved = gate_of_experts(module)
        _check_plain(module, FLOATS)
        is_transposed = bool(getattr(module, "is_transposed", False))
        own = [module.get_parameter(part) for part in ("gate_up_proj", "down_proj")]
        stored = self._checkpoint and self._checkpoint.experts(
            f"{name}.", len(own[0]), own[0].device
        )
        weights: list[Weight] = [
            self._in_place_of(name, stored[i], weight, is_transposed)
            if stored
            else self._weight(name, module, weight, is_transposed)
            for i, weight in enumerate(own)
        ]
        biases = [module._parameters.get(f"{part}_bias") for part in ("gate_up_proj", "down_proj")]
        self.report.converted[name] = f"experts, {_kind_of(weights[0])}"
        return Experts(
            weights, biases, activation, is_interleaved=is_interleaved, is_transposed=is_transposed
        )


def _check_rest(model: nn.Module, rest: Mapping[str, Tensor]) -> None:
    own = model.state_dict()
    for name in own.keys() & rest.keys():
        theirs, is_float = rest[name], own[name].is_floating_point()
        if theirs.shape != own[name].shape or (is_float and theirs.dtype not in WIDE):
            raise ValueError(
                f"checkpoint: {name} is {theirs.dtype} {list(theirs.shape)}, but the model's is "
                f"{own[name].dtype} {list(own[name].shape)}"
            )


def _load_rest(model: nn.Module, rest: Mapping[str, Tensor], report: Report) -> None:
    own = dict(model.named_parameters(remove_duplicate=False))
    loaded = {id(weight) for name, weight in own.items() if name in rest}
    is_skeleton = any(weight.is_meta for weight in own.values())
    keys = model.load_state_dict(rest, strict=False, assign=is_skeleton)
    for name, weight in own.items():
        if name not in rest and (is_skeleton or id(weight) not in loaded):
            report.left_alone[name] = "the checkpoint lacks it"
    report.left_alone.update(dict.fromkeys(keys.unexpected_keys, "the model has no use for it"))


def convert(
    model: nn.Module,
    weights: str | None = None,
    *,
    group: int | None = None,
    checkpoint: Mapping[str, Tensor] | None = None,
    skip: str | Sequence[str] = (),
) -> Report:
    """Swaps the model's linear layers, gated MLPs and stacked experts, in place.

    `weights` is a format to quantise to, or None to keep their type. With a `checkpoint`, it is
    the kind of that, whose tensors are all loaded. `skip` has names, or patterns like "*.q_proj".
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be an nn.Module, but is {type(model).__name__}")
    if isinstance(model, nn.Linear) or is_experts(model):
        raise ValueError("model cannot be swapped in place, as it is one layer; wrap it in another")
    if group is not None and (weights is None or checkpoint is not None):
        raise ValueError("group is only for weights that are to be quantised")
    tensors = None
    if checkpoint is not None:
        check_kind(weights, "weights")
        tensors, weights = LayerTensors(str(weights), checkpoint), None
    elif weights is not None:
        scheme_of(weights, group, "weights")
        if rehearsal.get() is not None:
            raise RuntimeError("convert cannot quantise within precompile, which would give zeros")
    conversion = _Conversion(
        model, weights, group, tensors, [skip] if isinstance(skip, str) else skip
    )
    conversion.visit_children(model, "")
    if tensors and checkpoint is not None:
        if len(tensors.unused()) == len(checkpoint):
            raise ValueError(
                "checkpoint has no quantised tensors of that kind for the model's layers"
            )
        _check_rest(model, tensors.unused())
    for parent, name, module in conversion.swaps:
        parent.add_module(name, module)
    if tensors:
        _load_rest(model, tensors.unused(), conversion.report)
    return conversion.report
