"""Converts a model from Hugging Face, and continues a prompt with it.

python generate.py --weights int4 distilbert/distilgpt2 "The history of the city"
"""

import argparse

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import wavetile_torch as wt


def main() -> None:
    parser = argparse.ArgumentParser(description="Continues a prompt with a converted model.")
    parser.add_argument("model")
    parser.add_argument("prompt")
    parser.add_argument("--weights", help="a format such as int4; by default they stay bf16")
    parser.add_argument("--tokens", type=int, default=8)
    options = parser.parse_args()

    device = "cuda" if torch.cuda.is_available() else "cpu"
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    model = AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.bfloat16).to(device)
    print(wt.convert(model, weights=options.weights))

    inputs = tokenizer(options.prompt, return_tensors="pt").to(device)
    with torch.no_grad():
        # Optional: the kernels then compile side by side, and not one after another.
        wt.precompile(lambda: model(**inputs))
    tokens = model.generate(**inputs, max_new_tokens=options.tokens, do_sample=False)
    print(tokenizer.decode(tokens[0]))


if __name__ == "__main__":
    main()
