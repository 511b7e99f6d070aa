"""A model's perplexity with each format of weights: python perplexity.py MODEL TEXT_FILE

Wavetile rounds the weights of the linear layers, and PyTorch runs the model on them in fp32. So the
figures hold for any device, and the simulator can give them.
"""

import argparse
import math
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.pytorch_utils import Conv1D

import wavetile_torch as wt

FORMATS = ("int8", "fp8", "fp8_block", "mxfp8", "mxfp6", "nvfp4", "mxfp4", "uint4", "int4")
WINDOW = 512


def perplexity(model: Any, windows: Tensor) -> float:
    losses = [float(model(window, labels=window).loss) for window in windows.split(1)]
    return math.exp(sum(losses) / len(losses))


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description="Measures perplexity with quantised weights.")
    parser.add_argument("model")
    parser.add_argument("text", type=Path)
    options = parser.parse_args()

    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32).to(device)
    text = " ".join(options.text.read_text(encoding="utf-8").split())
    tokens = AutoTokenizer.from_pretrained(options.model)(text, return_tensors="pt").input_ids[0]
    if len(tokens) < WINDOW:
        parser.error(f"{options.text} has fewer than {WINDOW} tokens")
    windows = tokens.unfold(0, WINDOW, WINDOW).to(device)
    weights = [
        layer.weight.T if isinstance(layer, Conv1D) else layer.weight
        for layer in model.modules()
        if isinstance(layer, nn.Linear | Conv1D) and layer is not model.get_output_embeddings()
    ]
    originals = [weight.bfloat16() for weight in weights]

    print(f"{windows.numel()} tokens\n{'original':>10} {perplexity(model, windows):8.2f}")
    for format in FORMATS:
        for weight, original in zip(weights, originals, strict=True):
            weight.copy_(wt.quantize(original, format).dequantize(torch.float32))
        print(f"{format:>10} {perplexity(model, windows):8.2f}", flush=True)


if __name__ == "__main__":
    main()
