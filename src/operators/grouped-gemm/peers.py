from typing import Any

import torch


def grouped(a: torch.Tensor, b: torch.Tensor, ends: torch.Tensor, **shape: Any) -> Any:
    if shape["routing"] == "broken":
        raise ValueError("PyTorch does not survive ends that fall or pass m")
    left = a.t() if shape["pass"] == "weight-grad" else a
    right = b.transpose(1, 2) if shape["pass"] == "forward" else b
    return torch._grouped_mm(left, right, offs=ends)
