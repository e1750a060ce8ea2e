from typing import Any

import torch


def append(k: Any, v: Any, kCache: Any, vCache: Any, table: Any, lengths: Any, page: int) -> None:
    places = lengths[:, None] - k.shape[1] + torch.arange(k.shape[1], device=k.device)
    pages = table.gather(1, places // page)
    kCache[pages, places % page], vCache[pages, places % page] = k, v
