from typing import Any

import torch


def sample(logits: torch.Tensor, topK: int, topP: float, temperature: float, **more: Any) -> Any:
    """topk if there is one, else a sort. It draws its own noise, so it returns nothing."""
    if more["minP"] or more["perRow"] or more["logp"]:
        raise ValueError("it takes one top-k, top-p and temperature, and gives only tokens")
    scaled = logits.float() / (temperature or 1)
    values, indices = (
        scaled.topk(min(topK, scaled.shape[-1])) if topK else scaled.sort(descending=True)
    )
    probabilities = values.softmax(-1)
    kept = probabilities.masked_fill(probabilities.cumsum(-1) - probabilities >= topP, 0)
    indices.gather(-1, (kept / torch.empty_like(kept).exponential_()).argmax(-1, keepdim=True))
