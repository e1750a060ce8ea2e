"""scaled_dot_product_attention, held to one back end."""
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.bias import causal_lower_right


def through(backend):
    def attention(q, k, v, seq, kvSeq, causal, layout, scale, lengths):
        if lengths is not False:
            raise ValueError("it takes no per-sequence key lengths")
        heads_first = (lambda t: t) if layout == "bhsd" else (lambda t: t.transpose(1, 2))
        q, k, v = map(heads_first, (q, k, v))
        options = {"scale": scale or None, "enable_gqa": q.shape[1] != k.shape[1]}
        if causal and seq == kvSeq:
            options["is_causal"] = True
        elif causal and seq > 1:
            options["attn_mask"] = causal_lower_right(seq, kvSeq)
        with sdpa_kernel(backend):
            return heads_first(torch.nn.functional.scaled_dot_product_attention(q, k, v, **options))

    return attention


cudnn = through(SDPBackend.CUDNN_ATTENTION)
flash2 = through(SDPBackend.FLASH_ATTENTION)
