"""One GRPO step, forward and backward: stock PyTorch beside Kernelwright's attention and loss."""

from __future__ import annotations

import sys
from collections.abc import Callable

import torch
from kernelwright import nn
from llama import ON_GPU, compiled, cudnn_first, distance, options_of, random_llama, seconds_of
from torch import Tensor
from transformers import AttentionInterface

BETA, CLIP = 0.04, 0.2
# Both sides round every layer to bf16, in different places.
TOLERANCE = 0.03

options = options_of(__doc__, size="1b", layers=4, sequences=8, length=2048, prompt=0.25)
model = random_llama(options.size, options.layers)
weights = list(model.parameters())
nn.register_with_transformers()

tokens = torch.randint(model.config.vocab_size, (options.sequences, options.length + 1))
inputs, targets = tokens[:, :-1].contiguous(), tokens[:, 1:].contiguous()
mask = (torch.arange(options.length) >= options.prompt * options.length).expand(targets.shape)
advantages = torch.randn(options.sequences)


def hidden_states() -> Tensor:
    return model.model(inputs, use_cache=False).last_hidden_state


with torch.no_grad():
    current = nn.linear_logp(hidden_states(), model.lm_head.weight, targets)
    old_logp = current + 0.02 * torch.randn_like(current)
    ref_logp = current + 0.5 * torch.randn_like(current)


def stock_loss() -> Tensor:
    logits = model.lm_head(hidden_states()).float()
    logp = logits.gather(-1, targets[..., None])[..., 0] - logits.logsumexp(-1)
    ratio, gap = (logp - old_logp).exp(), ref_logp - logp
    each = advantages[:, None]
    gain = torch.min(ratio * each, ratio.clamp(1 - CLIP, 1 + CLIP) * each)
    return ((BETA * (gap.exp() - gap - 1) - gain) * mask).sum() / mask.sum()


def our_loss() -> Tensor:
    given = (targets, old_logp, advantages, mask, ref_logp)
    settings = {"beta": BETA, "clip_low": CLIP, "clip_high": CLIP}
    return nn.grpo_loss(hidden_states(), model.lm_head.weight, *given, **settings).loss


def run(name: str, attention: str, loss_of: Callable[[], Tensor]) -> list[Tensor]:
    """Gives the loss and then the gradients, off the GPU."""
    # Compiled, transformers builds a dense mask for every attention that has a mask function.
    # Under a second name it has none, and is simply causal.
    AttentionInterface.register(f"causal_{name}", AttentionInterface()[attention])
    model.set_attn_implementation(f"causal_{name}")
    forward = compiled(loss_of)

    def step() -> list[Tensor]:
        loss = forward()
        return [loss.detach(), *torch.autograd.grad(loss, weights)]

    with cudnn_first():
        results = [tensor.cpu() for tensor in step()]
        figures = f"loss {results[0].item():.5f}"
        if ON_GPU:
            held = torch.cuda.memory_allocated()
            torch.cuda.reset_peak_memory_stats()
            figures += f", {1e3 * seconds_of(step):.1f} ms"
            peak = (torch.cuda.max_memory_allocated() - held) / 2**30
            figures += f", {peak:.2f} GiB above the weights"
    print(f"{name:13}{figures}")
    return results


stock = run("PyTorch", "sdpa", stock_loss)
ours = run("Kernelwright", "kernelwright", our_loss)
worst = torch.tensor([distance(*pair) for pair in zip(ours, stock)]).max().item()
print(f"The loss and every gradient agree within {worst:.2%}.")
sys.exit(0 if worst < TOLERANCE else f"That is more than {TOLERANCE:.0%}.")
