"""PyTorch's backward kernels, on the forward's results as they are given."""

from typing import Any

import torch

aten = torch.ops.aten


def through(name: str) -> Any:
    def backward(causal: bool, layout: str, scale: float, **given: Any) -> Any:
        if (
            any(given[key] is not False for key in ("lengths", "sinks"))
            or given["masking"] != "none"
        ):
            raise ValueError("it takes no lengths, sinks or mask")
        if given["window"] or given["softCap"] or (causal and given["seq"] != given["kvSeq"]):
            raise ValueError("it takes no window or soft cap, and only a square causal mask")
        heads_first = (lambda t: t) if layout == "bhsd" else (lambda t: t.transpose(1, 2))
        q, k, v, o, d_o = (heads_first(given[key]) for key in ("q", "k", "v", "o", "dO"))
        scaled = {"scale": scale or None}
        if name == "cudnn":
            ahead = aten._scaled_dot_product_cudnn_attention(
                q, k, v, None, True, 0, causal, **scaled
            )
            rest = (*ahead[6:8], None, *ahead[2:6], 0.0, causal)
        else:
            ahead = aten._scaled_dot_product_flash_attention(q, k, v, 0.0, causal, **scaled)
            rest = (*ahead[2:6], 0.0, causal, *ahead[6:8])
        kernel = getattr(aten, f"_scaled_dot_product_{name}_attention_backward")
        lse = given["lse"].view_as(ahead[1])
        return lambda: tuple(map(heads_first, kernel(d_o, q, k, v, o, lse, *rest, **scaled)))

    return backward


cudnn, flash2 = through("cudnn"), through("flash")
