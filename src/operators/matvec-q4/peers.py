from typing import Any

import torch


def int4pack(
    x: torch.Tensor, weights: torch.Tensor, scales: torch.Tensor, n: int, k: int, group: int
) -> Any:
    """PyTorch's own int4 kernel. Repacking into its layout happens once, outside the timing."""
    shifts = torch.arange(0, 32, 4, dtype=torch.int32, device=x.device)
    nibbles = ((weights.view(torch.int32)[..., None] >> shifts) & 15).to(torch.uint8)
    # [tile, k/64, g, u, w>>1, w&1, i>>2, (i>>1)&1, i&1] to rows and columns: see problem.cuh.
    split = nibbles.view(weights.shape[0], -1, 8, 4, 2, 2, 2, 2, 2)
    codes = split.permute(0, 8, 2, 1, 4, 3, 5, 7, 6).reshape(16 * weights.shape[0], -1)[:n, :k]
    pairs = (
        scales.view(scales.shape[0], -1, 8, 2, 2)
        .permute(1, 0, 3, 2, 4)
        .reshape(scales.shape[1], -1, 2)
    )
    scale, bias = pairs[: k // group, :n].float().unbind(-1)
    scales_and_zeros = torch.stack([scale, bias + 8 * scale], -1).to(x.dtype).contiguous()
    packed = torch._convert_weight_to_int4pack(
        (codes[:, ::2] << 4 | codes[:, 1::2]).contiguous(), 8
    )
    return lambda: torch._weight_int4pack_mm(x, packed, group, scales_and_zeros)
