"""What both examples need: a Llama with random weights, and a timer."""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AutoModelForCausalLM, LlamaConfig

# Hidden size, the MLP's size, heads, key heads and vocabulary.
SIZES = {
    "8b": (4096, 14336, 32, 8, 128256),
    "1b": (2048, 8192, 32, 8, 128256),
    "tiny": (128, 256, 2, 1, 256),
}
ON_GPU = torch.cuda.is_available()


def options_of(about: str | None, **defaults: Any) -> argparse.Namespace:
    """Each default becomes a flag."""
    parser = argparse.ArgumentParser(description=about)
    for name, value in defaults.items():
        choices = list(SIZES) if name == "size" else None
        parser.add_argument(f"--{name}", type=type(value), default=value, choices=choices)
    options = parser.parse_args()
    if not ON_GPU and options.size != "tiny":
        parser.error("PyTorch sees no GPU. --size tiny checks the results on the cpu device.")
    return options


def random_llama(size: str, layers: int) -> Any:
    torch.set_default_device("cuda" if ON_GPU else "cpu")
    torch.manual_seed(0)
    hidden, mlp, heads, key_heads, vocabulary = SIZES[size]
    config = LlamaConfig(
        hidden_size=hidden,
        intermediate_size=mlp,
        num_attention_heads=heads,
        num_key_value_heads=key_heads,
        vocab_size=vocabulary,
        num_hidden_layers=layers,
    )
    return AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """With no GPU it is only traced, which still shows that nothing breaks the graph."""
    return torch.compile(function, fullgraph=True, backend="inductor" if ON_GPU else "aot_eager")


def cudnn_first() -> Any:
    order = [
        SDPBackend.CUDNN_ATTENTION,
        SDPBackend.FLASH_ATTENTION,
        SDPBackend.EFFICIENT_ATTENTION,
        SDPBackend.MATH,
    ]
    return sdpa_kernel(order, set_priority=True)


def distance(ours: torch.Tensor, stock: torch.Tensor) -> float:
    return ((ours.float() - stock.float()).norm() / stock.float().norm()).item()


def seconds_of(work: Callable[[], object], span: float = 4) -> float:
    """Of one call, alone on the GPU. A first span brings the card to its sustained clock."""
    for _ in range(2):
        torch.cuda.synchronize()
        start, calls = time.perf_counter(), 0
        while time.perf_counter() - start < span:
            work()
            torch.cuda.synchronize()
            calls += 1
    return (time.perf_counter() - start) / calls
