"""Lets code that is written for a GPU run on CPU tensors, as it is."""

from __future__ import annotations

import sys
from types import SimpleNamespace
from typing import Any

INTERPRETED = SimpleNamespace(backend="cuda", arch=80, warp_size=32)
PROPERTIES = {"multiprocessor_count": 108, "max_num_regs": 65536, "max_shared_mem": 166912}


def call_on(torch: Any, device: str, function: Any, args: Any, kwargs: Any) -> Any:
    """Calls one of PyTorch's functions, with this device in the place of CUDA."""

    def moved(value: Any) -> Any:
        is_device = isinstance(value, (str, torch.device))
        return device if is_device and str(value).split(":")[0] == "cuda" else value

    if function is torch.Tensor.cuda:
        return args[0]
    if function is torch.device:
        return function(*args, **(kwargs or {}))
    named = {key: moved(value) for key, value in (kwargs or {}).items()}
    return function(*map(moved, args), **named)


def pretend(torch: Any) -> None:
    """Every tensor says that it is on CUDA, and every request for CUDA gives the CPU."""

    class AsIfCuda(torch.overrides.TorchFunctionMode):
        def __torch_function__(
            self, function: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            # PyTorch's own Python must go on seeing the truth.
            asker = sys._getframe(1).f_globals.get("__name__", "")
            if function == torch.Tensor.is_cuda.__get__ and not asker.startswith("torch."):
                return True
            return call_on(torch, "cpu", function, args, kwargs)

    AsIfCuda().__enter__()
    torch.cuda.synchronize = lambda *_, **__: None


def prepare_triton(torch: Any) -> None:
    """There is no driver to ask, and no time to tune by: an autotuner takes its first choice."""
    import triton
    from triton.runtime.autotuner import Autotuner

    utils = SimpleNamespace(get_device_properties=lambda _: {**PROPERTIES, "warpSize": 32})
    triton.runtime.driver.set_active(
        SimpleNamespace(
            get_active_torch_device=lambda: torch.device("cpu"),
            get_current_target=lambda: INTERPRETED,
            get_current_device=lambda: 0,
            get_benchmarker=lambda: None,
            utils=utils,
        )
    )
    Autotuner._bench = lambda *_, **__: [0.0]
