"""The modules that `convert` puts into a model. Their state has the names of those they replace."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ._activations import ACTIVATIONS, SwiGlu
from ._gated_mlp import train_gated_mlp
from ._linear import can_be_paired, gated_linear, linear
from ._moe import moe
from ._operands import Operand, needs_gradient
from ._quantized import Quantized
from ._stored_weight import StoredWeight

Weight = nn.Parameter | Quantized


def _held(weight: Weight, *, may_prepack: bool = True) -> nn.Parameter | StoredWeight:
    return (
        StoredWeight(weight, may_prepack=may_prepack) if isinstance(weight, Quantized) else weight
    )


def _operand(weight: Tensor | nn.Module) -> Operand:
    return weight.operand if isinstance(weight, StoredWeight) else weight  # type: ignore[return-value]


def has_hooks(module: nn.Module) -> bool:
    forward = module._forward_hooks or module._forward_pre_hooks or "forward" in module.__dict__
    return bool(forward or module._backward_hooks or module._backward_pre_hooks)


class Linear(nn.Linear):
    """It is an nn.Linear so that tools for LoRA and tensor parallelism take it."""

    def __init__(self, weight: Weight, bias: nn.Parameter | None = None) -> None:
        nn.Module.__init__(self)
        self.out_features, self.in_features = weight.shape
        self.weight = _held(weight)  # type: ignore[assignment]
        self.register_parameter("bias", bias)

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, _operand(self.weight), self.bias)


class TransposedLinear(nn.Module):
    """With a weight of [in, out], as in GPT-2."""

    def __init__(self, weight: nn.Parameter, bias: nn.Parameter | None = None) -> None:
        super().__init__()
        self.weight, self.bias = weight, bias

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight.T, self.bias)


class GatedMlp(nn.Module):
    """down(activation(gate(x)) up(x)). `names` are those of gate, up and down, or of two layers."""

    def __init__(
        self, children: dict[str, nn.Module], names: Sequence[str], activation: str
    ) -> None:
        super().__init__()
        for name, child in children.items():
            self.add_module(name, child)
        self._names, self._activation = tuple(names), activation

    def forward(self, x: Tensor) -> Tensor:
        *firsts, down = [getattr(self, name) for name in self._names]
        # Layers that have since been wrapped, as by LoRA, must be called.
        if not all(type(layer) is Linear and not has_hooks(layer) for layer in (*firsts, down)):
            return self._call_each(x, firsts, down)
        pairs = [(_operand(layer.weight), layer.bias) for layer in firsts]
        if len(pairs) == 1:
            weight, bias = pairs[0]
        else:
            (gate, gate_bias), (up, up_bias) = pairs
            if not can_be_paired(gate, up) or (gate_bias is None) != (up_bias is None):
                return self._call_each(x, firsts, down)
            weight, bias = (gate, up), (gate_bias, up_bias)  # type: ignore[assignment]
        if torch.is_grad_enabled() and needs_gradient([x, *self.parameters()]):
            return train_gated_mlp(x, pairs, (_operand(down.weight), down.bias), self._activation)
        hidden = gated_linear(x, weight, bias, activation=self._activation)
        return linear(hidden, _operand(down.weight), down.bias)

    def _call_each(self, x: Tensor, firsts: Sequence[nn.Module], down: nn.Module) -> Tensor:
        gate, up = [layer(x) for layer in firsts] if len(firsts) == 2 else firsts[0](x).chunk(2, -1)
        result: Tensor = down(ACTIVATIONS[self._activation].apply(gate) * up)
        return result


class Experts(nn.Module):
    """Stacked experts, as Transformers has them. Plain weights may be [experts, in, out]."""

    def __init__(
        self,
        weights: Sequence[Weight],
        biases: Sequence[nn.Parameter | None],
        activation: str | SwiGlu,
        *,
        is_interleaved: bool,
        is_transposed: bool,
    ) -> None:
        super().__init__()
        # No stride can part the branches of a prepacked weight.
        self.gate_up_proj = _held(weights[0], may_prepack=not is_interleaved)
        self.down_proj = _held(weights[1])
        self.gate_up_proj_bias, self.down_proj_bias = biases
        self.num_experts = weights[0].shape[0]
        self._activation = activation
        self._is_interleaved, self._is_transposed = is_interleaved, is_transposed

    def forward(self, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor) -> Tensor:
        up, down = [
            weight.mT if self._is_transposed and isinstance(weight, Tensor) else _operand(weight)
            for weight in (self.gate_up_proj, self.down_proj)
        ]
        return moe(
            hidden_states,
            top_k_index,
            top_k_weights,
            up,
            down,
            up_bias=self.gate_up_proj_bias,
            down_bias=self.down_proj_bias,
            interleaved=self._is_interleaved,
            activation=self._activation,
        )
