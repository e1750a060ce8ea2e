"""Decoding in one CUDA graph: PyTorch's int4 product and sampling beside Kernelwright's."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable
from typing import Any

import torch
from kernelwright import nn
from llama import ON_GPU, compiled, cudnn_first, distance, options_of, random_llama, seconds_of
from torch import Tensor
from transformers import StaticCache

GROUP, TOP_K, TEMPERATURE = 128, 50, 0.8
# Both sides hold the same codes, and round each weight to bf16 in different ways.
TOLERANCE = 0.05


class StockInt4(torch.nn.Module):
    """PyTorch's own kernel, as torchao calls it."""

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        groups = linear.weight.float().view(linear.out_features, -1, GROUP)
        low, high = groups.aminmax(dim=-1, keepdim=True)
        step, low = ((high - low) / 15).bfloat16(), low.bfloat16()
        codes = ((groups - low) / step).round().clamp(0, 15).int().flatten(1)
        self.scales = torch.cat([step, low + 8 * step], -1).transpose(0, 1).contiguous()
        if ON_GPU:
            pairs = (codes[:, ::2] << 4 | codes[:, 1::2]).to(torch.uint8)
            self.codes = torch._convert_weight_to_int4pack(pairs, 8)
        else:
            self.codes = torch._convert_weight_to_int4pack_for_cpu(codes, 1)

    def forward(self, x: Tensor) -> Tensor:
        product = torch._weight_int4pack_mm if ON_GPU else torch._weight_int4pack_mm_for_cpu
        rows = x.reshape(-1, x.shape[-1]).contiguous()
        return product(rows, self.codes, GROUP, self.scales).view(*x.shape[:-1], -1)


def stock_sample(logits: Tensor) -> Tensor:
    best, tokens = logits.topk(TOP_K)
    chances = (best.float() / TEMPERATURE).softmax(-1)
    drawn = (chances / torch.empty_like(chances).exponential_()).argmax(-1, keepdim=True)
    return tokens.gather(-1, drawn)[..., 0]


def our_sample(logits: Tensor) -> Tensor:
    return nn.sample(logits, temperature=TEMPERATURE, top_k=TOP_K)


def quantised(model: Any, convert: Callable[[torch.nn.Linear], torch.nn.Module]) -> Any:
    model = copy.deepcopy(model)
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if isinstance(child, torch.nn.Linear):
                setattr(parent, name, convert(child))
    return model


def run(name: str, model: Any, sample: Callable[[Tensor], Tensor]) -> Tensor:
    """Gives the logits of the first decoded step."""
    cache = StaticCache(model.config, max_cache_len=options.prompt + options.tokens)
    token = prompts[:, -1:].clone()
    model(prompts[:, :-1], past_key_values=cache, logits_to_keep=1)

    @compiled
    def step() -> Tensor:
        logits = model(token, past_key_values=cache).logits
        token.copy_(sample(logits))
        return logits

    first = step().clone()
    if not ON_GPU:
        print(f"{name:13}drew {token.flatten().tolist()}")
        return first
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()

    def decode() -> None:
        for layer in cache.layers:
            layer.cumulative_length.fill_(options.prompt)
        for _ in range(options.tokens):
            graph.replay()

    print(f"{name:13}{options.batch * options.tokens / seconds_of(decode):.0f} tokens a second")
    return first


options = options_of(__doc__, size="8b", layers=32, batch=16, prompt=128, tokens=128)
original = random_llama(options.size, options.layers).eval()
prompts = torch.randint(original.config.vocab_size, (options.batch, options.prompt))
with torch.no_grad(), cudnn_first():
    stock = run("PyTorch", quantised(original, StockInt4), stock_sample)
    ours = run(
        "Kernelwright", quantised(original, lambda own: nn.Int4Linear(own, GROUP)), our_sample
    )
apart = distance(ours, stock)
print(f"The first step's logits agree within {apart:.2%}.")
sys.exit(0 if apart < TOLERANCE else f"That is more than {TOLERANCE:.0%}.")
