from typing import Any

import torch


def plain(x: torch.Tensor, blockRows: int) -> Any:
    rows, columns = x.shape
    padded = torch.nn.functional.pad(x.float(), (0, -columns % 128, 0, -rows % blockRows))
    blocks = padded.view(-1, blockRows, padded.shape[1] // 128, 128)
    scales = blocks.abs().amax((1, 3), keepdim=True).clamp(min=1e-10) / 448
    q = (blocks / scales).view_as(padded)[:rows, :columns].to(torch.float8_e4m3fn)
    return q, scales[:, 0, :, 0]


def compiled(x: torch.Tensor, blockRows: int) -> Any:
    fused = torch.compile(plain, dynamic=False)
    return lambda: fused(x, blockRows)
