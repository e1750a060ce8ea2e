from typing import Any

import torch


def rmsnorm(x: torch.Tensor, weight: torch.Tensor, columns: int) -> Any:
    return torch.nn.functional.rms_norm(x, (columns,), weight, eps=1e-5)
