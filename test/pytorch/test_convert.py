import copy

import packing
import pytest
import safetensors.torch
import torch
import transformers
from bounds import applied, branches, exact, gate_of, through_gate, weight_of
from layers import ExpertsReference
from machine import DEVICE, full, normal
from torch import nn

import wavetile_torch as wt

SIZES = {
    "hidden_size": 64,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 32,
    "vocab_size": 48,
    "initializer_range": 0.15,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
MLP = "model.layers.0.mlp"


def small(kind, device=DEVICE, **options):
    config = transformers.AutoConfig.for_model(kind, **SIZES, **options)
    return transformers.AutoModelForCausalLM.from_config(config).to(device, torch.bfloat16)


def mlp_reference(x, gate, up, down):
    z = exact(x) @ weight_of(gate).t, exact(x) @ weight_of(up).t
    hidden = applied(gate_of("silu"), *z).rounded(x.dtype)
    return hidden @ weight_of(down).t


def test_a_gated_mlp_and_its_gradients():
    model = small("llama")
    keys = list(model.state_dict())
    report = wt.convert(model)
    assert report.converted[MLP] == "gated MLP, silu"
    assert (len(report.converted), report.left_alone) == (9, {})
    assert list(model.state_dict()) == keys
    mlp, x, dy = model.get_submodule(MLP), normal(7, 64, grad=True), normal(7, 64)
    gate, up, down = mlp.parameters()
    with torch.no_grad():
        mlp_reference(x, gate, up, down).check(mlp(x))
    y = mlp(x)
    mlp_reference(x, gate, up, down).check(y)
    y.backward(dy)
    z = exact(x) @ exact(torch.cat([gate, up])).t
    dzs = branches(through_gate("silu", z, exact(dy) @ exact(down), x.dtype), False)
    (exact(dy).t @ applied(gate_of("silu"), *branches(z, False)).rounded(x.dtype)).check(down.grad)
    (dzs[0].t @ exact(x)).check(gate.grad)
    (dzs[1].t @ exact(x)).check(up.grad)
    ((dzs[0] @ exact(gate)).rounded(x.dtype) + dzs[1] @ exact(up)).check(x.grad)


def test_a_converted_model_compiles():
    model, tokens = small("llama"), torch.arange(6, device=DEVICE)[None]
    wt.convert(model)
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    weight = model.get_submodule(MLP).up_proj.weight
    losses = [run(tokens, labels=tokens, use_cache=False).loss for run in (model, compiled)]
    assert torch.equal(*losses)
    assert torch.equal(*(torch.autograd.grad(loss, weight)[0] for loss in losses))


def test_a_layer_that_is_wrapped_later_is_called():
    model, seen = small("llama"), []
    wt.convert(model)
    mlp = model.get_submodule(MLP)
    mlp.up_proj.register_forward_hook(lambda *_: seen.append(1))
    mlp(normal(3, 64))
    assert seen == [1]


@pytest.mark.parametrize(
    ("kind", "module", "outcome"),
    [
        ("gemma", MLP, "gated MLP, gelu_tanh"),
        ("phi3", MLP, "gated MLP, silu"),
        ("qwen3_moe", f"{MLP}.experts", "experts, bfloat16"),
    ],
)
def test_other_models(kind, module, outcome):
    options = {"num_experts": 2, "moe_intermediate_size": 8} if "moe" in kind else {}
    assert wt.convert(small(kind, "meta", **options)).converted[module] == outcome


class ClampedMlp(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate_proj, self.up_proj, self.down_proj = (nn.Linear(8, 8) for _ in range(3))
        self.act_fn = nn.SiLU()

    def forward(self, x):
        return self.down_proj(self.act_fn(self.gate_proj(x)) * self.up_proj(x).clamp(-1, 1))


def test_what_is_left_alone_and_why():
    class Scaled(nn.Linear):
        pass

    with torch.device("meta"):
        names = ("hooked", "skipped", "tied", "twin")
        model = nn.ModuleDict({name: nn.Linear(8, 8) for name in names})
        model.update({"own": Scaled(8, 8), "mlp": ClampedMlp()})
        model["attention"] = nn.MultiheadAttention(8, 1)
    model.hooked.register_forward_hook(lambda *_: None)
    model.twin.weight = model.tied.weight
    report = wt.convert(model, "int8", skip="skip*")
    assert report.left_alone == {
        "hooked": "it has hooks",
        "skipped": "it is in skip",
        "tied": "not quantised, as another module shares its weight",
        "twin": "not quantised, as another module shares its weight",
        "own": "Scaled may compute more than nn.Linear",
        "attention.out_proj": "MultiheadAttention reads its weight directly",
    }
    assert model.twin.weight is model.tied.weight
    assert type(model.mlp) is ClampedMlp
    assert "mlp.gate_proj, mlp.up_proj, mlp.down_proj (linear, int8)" in str(report)


@torch.no_grad()
def test_a_quantised_model_saves_and_loads(tmp_path):
    model, other, x = small("llama"), small("llama"), normal(7, 64)
    weights = [wt.quantize(w, "int4", 32) for w in model.get_submodule(MLP).parameters()]
    assert "lm_head" in wt.convert(model, "int4", group=32).left_alone
    mlp_reference(x, *weights).check(model.get_submodule(MLP)(x))
    safetensors.torch.save_file(model.state_dict(), tmp_path / "state")
    state = safetensors.torch.load_file(tmp_path / "state")
    record = b'{"version": 1, "format": "int4", "group": 32, "shape": [32, 64]}'
    assert bytes(state[f"{MLP}.up_proj.weight.format"].tolist()) == record

    wt.convert(other.to("meta"), "nvfp4")
    other.to_empty(device=DEVICE).load_state_dict(state)
    # Neither cast may round the scales.
    loaded = other.get_submodule(MLP).half().bfloat16()
    assert torch.equal(loaded(x), model.get_submodule(MLP)(x))

    newer = torch.tensor(list(record.replace(b"1", b"2")), dtype=torch.uint8)
    with pytest.raises(RuntimeError, match="it has version 2"):
        other.load_state_dict({**state, f"{MLP}.up_proj.weight.format": newer})


def checkpoint_of(model, written):
    """The model's state, with quantised tensors in place of some weights."""
    state = {k: t for k, t in model.state_dict().items() if not k.startswith(tuple(written))}
    for prefix, (tensors, _) in written.items():
        state |= {prefix + name: tensor for name, tensor in tensors.items()}
    return state


@torch.no_grad()
def test_a_gptq_checkpoint():
    model, x = small("llama"), normal(3, 64)
    written = {f"{MLP}.up_proj.": packing.gptq(32, 64, desc_act=True)}
    checkpoint = checkpoint_of(small("llama"), written)
    before = copy.deepcopy(model.state_dict())
    with pytest.raises(ValueError, match=r"checkpoint: lm_head.weight is"):
        wt.convert(model, "gptq", checkpoint={**checkpoint, "lm_head.weight": x})
    assert type(model.lm_head) is nn.Linear
    assert all(torch.equal(tensor, before[key]) for key, tensor in model.state_dict().items())

    assert wt.convert(model, "gptq", checkpoint=checkpoint).left_alone == {}
    assert torch.equal(model.lm_head.weight, checkpoint["lm_head.weight"])
    weights = exact(written[f"{MLP}.up_proj."][1]).rounded(x.dtype)
    (exact(x) @ weights.t).check(model.get_submodule(MLP).up_proj(x))


def routed():
    ids = torch.randint(2, (9, 2), device=DEVICE)
    return normal(9, 64), ids, normal(9, 2).softmax(-1)


@torch.no_grad()
def test_the_experts_of_mixtral():
    model, inputs = small("mixtral", num_local_experts=2), routed()
    original = copy.deepcopy(model.get_submodule(f"{MLP}.experts"))
    wt.convert(model)
    expected = ExpertsReference(*inputs, original.gate_up_proj, original.down_proj).y
    expected.check(model.get_submodule(f"{MLP}.experts")(*inputs))


@torch.no_grad()
def test_a_gpt_oss_checkpoint():
    model, inputs = small("gpt_oss", num_local_experts=2, num_experts_per_tok=2), routed()
    original = model.get_submodule(f"{MLP}.experts")
    up, down = packing.gpt_oss(2, 64, 64), packing.gpt_oss(2, 64, 32)
    biases = original.gate_up_proj_bias.normal_(), original.down_proj_bias.normal_()
    checkpoint = {k: t for k, t in model.state_dict().items() if not k.endswith("_proj")}
    for name, (tensors, weights) in (("gate_up_proj", up), ("down_proj", down)):
        checkpoint |= {f"{MLP}.experts.{name}_{key}": tensor for key, tensor in tensors.items()}
        getattr(original, name).copy_(weights.mT)
    options = {"interleaved": True, "activation": wt.SwiGlu(1.702, 7, 1)}
    options |= {"up_bias": biases[0], "down_bias": biases[1]}
    expected = ExpertsReference(*inputs, up[1], down[1], **options).y
    # Transformers itself agrees with the reference.
    in_float32 = copy.deepcopy(original).float()
    in_float32.config._experts_implementation = "eager"
    expected.check(in_float32(inputs[0].float(), inputs[1], inputs[2].float()))

    assert wt.convert(model, "gpt-oss", checkpoint=checkpoint).left_alone == {}
    expected.check(model.get_submodule(f"{MLP}.experts")(*inputs))


@pytest.mark.parametrize("runs", [False, full(True)])
@torch.no_grad()
def test_experts_that_are_stored_one_by_one(runs):
    model, prefix = small("mixtral", num_local_experts=2), f"{MLP}.experts."
    shapes = {"w1": (32, 64), "w3": (32, 64), "w2": (64, 32)}
    written = {
        f"{prefix}{number}.{name}.": packing.nvfp4(*shape)
        for number in range(2)
        for name, shape in shapes.items()
    }
    checkpoint = checkpoint_of(model, {**written, prefix: ({}, None)})
    assert wt.convert(model, "nvfp4", checkpoint=checkpoint).left_alone == {}
    up, down = (
        torch.stack([torch.cat([written[f"{prefix}{e}.{n}."][1] for n in names]) for e in (0, 1)])
        for names in (("w1", "w3"), ("w2",))
    )
    experts = model.get_submodule(prefix[:-1])
    assert (experts.gate_up_proj.shape, experts.down_proj.shape) == (up.shape, down.shape)
    if runs:
        inputs = routed()
        ExpertsReference(*inputs, up, down).y.check(experts(*inputs))


@pytest.mark.pretrained
@pytest.mark.parametrize("generates", [False, full(True)])
@torch.no_grad()
def test_distilgpt2_gives_the_same_tokens(generates):
    name = "distilbert/distilgpt2"
    model = transformers.AutoModelForCausalLM.from_pretrained(name).to(DEVICE, torch.float32)
    prompt = transformers.AutoTokenizer.from_pretrained(name)(
        "The history of the city", return_tensors="pt"
    )
    options = {**prompt.to(DEVICE), "do_sample": False, "max_new_tokens": 2 if generates else 11}
    expected = model.generate(**options)
    report = wt.convert(model)
    assert (len(report.converted), report.left_alone) == (25, {})
    if generates:
        assert torch.equal(model.generate(**options), expected)
    else:
        # One pass shows the token that each prefix would be given.
        chosen = model(expected[:, :-1]).logits.argmax(-1)
        assert torch.equal(chosen[:, -11:], expected[:, -11:])
