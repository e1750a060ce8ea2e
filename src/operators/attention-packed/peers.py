"""FlashAttention 2's kernels for packed sequences, as PyTorch ships them."""

from typing import Any

import torch

aten = torch.ops.aten


def arguments_of(given: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    if given["softCap"] or given["sinks"] is not False:
        raise ValueError("it takes no soft cap or sinks")
    starts, causal = given["starts"], given["causal"]
    longest = int(starts.diff().max())
    named = {"scale": given["scale"] or None}
    if given["window"]:
        named.update(
            window_size_left=given["window"] - 1, window_size_right=0 if causal else longest
        )
    return (starts, starts, longest, longest, 0.0, causal), named


def forward(q: Any, k: Any, v: Any, **given: Any) -> Any:
    sizes, named = arguments_of(given)
    return lambda: aten._flash_attention_forward(q, k, v, *sizes, False, **named)[0]


def backward(q: Any, k: Any, v: Any, o: Any, lse: Any, dO: Any, **given: Any) -> Any:
    sizes, named = arguments_of(given)
    random = aten._flash_attention_forward(q, k, v, *sizes, False, **named)[2:4]
    return lambda: aten._flash_attention_backward(dO, q, k, v, o, lse, *sizes, *random, **named)
