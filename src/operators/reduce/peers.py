from typing import Any

import torch


def total(x: torch.Tensor) -> Any:
    return x.sum(dtype=torch.float32)
