"""The host's time for a warm call from Python. Needs a GPU.

Run after a build: PYTHONPATH=python python benchmarks/python_call.py
"""

import statistics
import time
from collections.abc import Callable

import kernelwright
import torch

CALLS = 200


def host_us(call: Callable[[], object]) -> float:
    """So few calls never fill the driver's queue."""
    samples = []
    for _ in range(21):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(CALLS):
            call()
        samples.append(1e6 * (time.perf_counter() - start) / CALLS)
    return statistics.median(samples)


a, b = torch.randn(2, 256, 256, device="cuda", dtype=torch.bfloat16)
x = torch.randn(4096, device="cuda")
gemm, reduce = kernelwright.load("gemm"), kernelwright.load("reduce")
for name, call in {
    "gemm": lambda: gemm(a=a, b=b),
    "reduce": lambda: reduce(x=x),
    "torch.mm": lambda: torch.mm(a, b),
}.items():
    print(f"{name}: {host_us(call):.1f} us")
