"""scaled_dot_product_attention, held to one back end."""

from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.bias import causal_lower_right


def through(backend: Any) -> Any:
    def attention(
        q: torch.Tensor,
        k: torch.Tensor,
        v: torch.Tensor,
        seq: int,
        kvSeq: int,
        causal: bool,
        layout: str,
        scale: float,
        lengths: Any,
        **options: Any,
    ) -> Any:
        if options["softCap"] or options["sinks"] is not False or options["masking"] != "none":
            raise ValueError("it takes no soft cap, sinks or mask")
        if lengths is not False:
            raise ValueError("it takes no per-sequence key lengths")
        heads_first = (lambda t: t) if layout == "bhsd" else (lambda t: t.transpose(1, 2))
        if options["page"]:
            # It has no pages, so it is given the same keys in order, gathered outside the timing.
            k, v = (
                heads_first(t[options["table"]].flatten(1, 2)[:, :kvSeq].transpose(1, 2))
                for t in (k, v)
            )
            dense = (q, k.contiguous(), v.contiguous(), seq, kvSeq, causal, layout, scale, lengths)
            return lambda: attention(*dense, **{**options, "page": 0})
        q, k, v = map(heads_first, (q, k, v))
        if options["window"]:
            if backend == SDPBackend.CUDNN_ATTENTION:
                raise ValueError("PyTorch gives cuDNN no window; --peer flash2 has one")
            rows_first = [t.transpose(1, 2) for t in (q, k, v)]
            window = {
                "window_size_left": options["window"] - 1,
                "window_size_right": 0 if causal else kvSeq,
            }
            sizes = (None, None, seq, kvSeq, 0.0, causal, False)
            o = torch.ops.aten._flash_attention_forward(
                *rows_first, *sizes, scale=scale or None, **window
            )[0]
            return heads_first(o.transpose(1, 2))
        options = {"scale": scale or None, "enable_gqa": q.shape[1] != k.shape[1]}
        if causal and seq == kvSeq:
            options["is_causal"] = True
        elif causal and seq > 1:
            if backend == SDPBackend.CUDNN_ATTENTION:
                raise ValueError(
                    "PyTorch gives cuDNN an explicit mask where seq and kvSeq differ,"
                    " which is no fair race; --peer flash2 is one"
                )
            options["attn_mask"] = causal_lower_right(seq, kvSeq)
        with sdpa_kernel(backend):
            return heads_first(torch.nn.functional.scaled_dot_product_attention(q, k, v, **options))

    return attention


cudnn = through(SDPBackend.CUDNN_ATTENTION)
flash2 = through(SDPBackend.FLASH_ATTENTION)
