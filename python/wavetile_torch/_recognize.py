"""Telling what a model's modules compute. Nothing here imports Transformers."""

import copy
import operator
from typing import NamedTuple

from torch import fx, nn
from torch.nn import functional

from ._activations import SwiGlu

_ACTIVATION_CLASSES = {
    "ReLU": "relu",
    "SiLU": "silu",
    "SiLUActivation": "silu",
    "GELU": "gelu",
    "GELUActivation": "gelu",
    "FastGELUActivation": "gelu_tanh",
    "GELUTanh": "gelu_tanh",
    "NewGELUActivation": "gelu_tanh",
}
_ACTIVATION_FUNCTIONS: dict[object, str] = {
    functional.relu: "relu",
    functional.silu: "silu",
    functional.gelu: "gelu",
}


class Unsuitable(Exception):
    """Why a module is left alone."""


class GatedForm(NamedTuple):
    names: list[str]
    activation: str


def _comes_from(value: object, *packages: str) -> bool:
    return type(value).__module__.partition(".")[0] in packages


def is_conv1d(module: nn.Module) -> bool:
    """Transformers' linear layer with a weight of [in, out]."""
    return type(module).__name__ == "Conv1D" and _comes_from(module, "transformers")


def is_experts(module: nn.Module) -> bool:
    return any(
        "proj" in name and weight.dim() == 3
        for name, weight in module.named_parameters(recurse=False)
    )


def _with_approximation(name: str, approximate: object) -> str:
    return "gelu_tanh" if name == "gelu" and approximate == "tanh" else name


def _activation_of(function: object) -> str:
    name = _ACTIVATION_FUNCTIONS.get(function, "")
    if not name and _comes_from(function, "torch", "transformers"):
        name = _ACTIVATION_CLASSES.get(type(function).__name__, "")
    return _with_approximation(name, getattr(function, "approximate", None))


def gate_of_experts(module: nn.Module) -> tuple[str | SwiGlu, bool]:
    """Their activation, and whether gate and up are interleaved."""
    names = {name for name, _ in module.named_parameters()} - {
        "gate_up_proj_bias",
        "down_proj_bias",
    }
    gate = getattr(getattr(module, "_apply_gate", None), "__qualname__", "")
    if names != {"gate_up_proj", "down_proj"} or getattr(module, "has_post_expert_norm", False):
        raise Unsuitable("these experts are not just gate_up_proj and down_proj")
    if gate == "GptOssExperts._apply_gate":
        return SwiGlu(vars(module)["alpha"], vars(module)["limit"], 1.0), True
    activation = _activation_of(getattr(module, "act_fn", None))
    if gate != "_default_apply_gate" or not activation:
        raise Unsuitable("these experts have a gate of their own")
    return activation, False


class _ChildTracer(fx.Tracer):
    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return True


def _is_layer_on(module: nn.Module, node: object, source: object) -> bool:
    return (
        isinstance(node, fx.Node)
        and node.op == "call_module"
        and type(module.get_submodule(str(node.target))) is nn.Linear
        and node.args == (source,)
    )


def _activation_in(module: nn.Module, node: fx.Node) -> str:
    if node.op == "call_module":
        return _activation_of(module.get_submodule(str(node.target)))
    name = _activation_of(node.target) if node.op == "call_function" else ""
    return _with_approximation(name, node.kwargs.get("approximate"))


def _first_layers(module: nn.Module, gate: object, up: object, x: fx.Node) -> list[str]:
    """Two layers, or one whose result is cut in halves."""
    if not (isinstance(gate, fx.Node) and isinstance(up, fx.Node)):
        return []
    if _is_layer_on(module, gate, x) and _is_layer_on(module, up, x):
        return [str(gate.target), str(up.target)]
    chunk = gate.args[0] if gate.args else None
    are_halves = (
        isinstance(chunk, fx.Node)
        and gate.target is up.target is operator.getitem
        and (gate.args, up.args) == ((chunk, 0), (chunk, 1))
        and chunk.target == "chunk"
        and (*chunk.args[1:], *chunk.kwargs.values()) == (2, -1)
        and _is_layer_on(module, chunk.args[0], x)
    )
    return [str(chunk.args[0].target)] if are_halves else []  # type: ignore[union-attr]


def gated_form(module: nn.Module) -> GatedForm | None:
    """By tracing, since models give the same names to MLPs that compute different things."""
    children = list(module.children())
    layers = sum(type(child) is nn.Linear for child in children)
    own_state = [*module.parameters(recurse=False), *module.buffers(recurse=False)]
    if layers not in (2, 3) or len(children) > layers + 1 or own_state:
        return None
    try:
        x, *steps, output = _ChildTracer().trace(copy.copy(module)).nodes
    except Exception:  # A forward that cannot be traced is not this simple.
        return None
    if len(steps) != (5 if layers == 3 else 7) or output.args != (steps[-1],):
        return None
    product, down = steps[-2:]
    if product.target is not operator.mul or not _is_layer_on(module, down, product):
        return None
    for activated, up in (product.args, product.args[::-1]):
        if isinstance(activated, fx.Node) and (activation := _activation_in(module, activated)):
            names = _first_layers(module, activated.args[0], up, x)
            return GatedForm([*names, str(down.target)], activation) if names else None
    return None
