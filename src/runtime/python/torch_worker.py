"""Runs a declaration's Python function on PyTorch tensors, as a peer or as a reference.

Requests and replies are JSON lines, and tensors travel as raw files. Timing follows
features/bench/timer.ts: events around a CUDA graph that rotates through the input sets.
"""

from __future__ import annotations

import importlib.util
import inspect
import json
import os
import sys
import time
import traceback
import warnings
from collections.abc import Callable
from typing import Any

# The function's own prints must not mix with the replies.
replies = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
warnings.simplefilter("ignore")

DTYPES = {
    "f64": "float64",
    "f32": "float32",
    "tf32": "float32",
    "f16": "float16",
    "bf16": "bfloat16",
    "e4m3": "float8_e4m3fn",
    "i8": "int8",
    "u8": "uint8",
    "i16": "int16",
    "u16": "uint16",
    "i32": "int32",
    "u32": "uint32",
    "i64": "int64",
    "u64": "uint64",
    "e5m2": "float8_e5m2",
    "bool": "bool",
}


def read_tensor(torch: Any, spec: dict[str, Any], device: str) -> Any:
    raw = torch.from_file(spec["file"], size=os.path.getsize(spec["file"]), dtype=torch.uint8)
    stored = raw.to(device, copy=True).view(getattr(torch, DTYPES[spec["dtype"]]))
    view = spec.get("view")
    return (
        stored.as_strided(view["shape"], view["strides"]) if view else stored.reshape(spec["shape"])
    )


def write_tensor(torch: Any, tensor: Any, path: str) -> None:
    raw = tensor.detach().contiguous().reshape(-1).view(torch.uint8)
    torch.from_file(path, shared=True, size=raw.numel(), dtype=torch.uint8).copy_(raw)


def load_function(path: str, name: str) -> Any:
    sys.path.insert(0, os.path.dirname(path))
    spec = importlib.util.spec_from_file_location("kernelwright_peer", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return getattr(module, name)


def bind(function: Callable[..., Any], values: dict[str, Any]) -> tuple[Callable[[], Any], Any]:
    """Calls with the tensors and shape keys that the function names. If it returns a function,
    the first call was set-up, and the returned one is the work."""
    parameters = inspect.signature(function).parameters
    if not any(p.kind == p.VAR_KEYWORD for p in parameters.values()):
        values = {key: value for key, value in values.items() if key in parameters}
    first = function(**values)
    return (first, first()) if callable(first) else (lambda: function(**values), first)


class Worker:
    def load(
        self,
        file: str,
        function: str,
        device: str,
        shape: dict[str, Any],
        sets: list[dict[str, Any]],
        outputs: dict[str, str],
        widen: bool,
    ) -> dict[str, Any]:
        """Prepares each input set, and writes the outputs that the first one gives."""
        import torch

        self.torch, self.cuda = torch, device != "cpu"
        if self.cuda:
            if not torch.cuda.is_available():
                raise RuntimeError("this build of PyTorch has no CUDA")
            torch.cuda.set_device(device)
        # A reference may call backward(); a peer is timed, and must not record a graph.
        torch.set_grad_enabled(widen)
        target = load_function(file, function)
        self.calls: list[Callable[[], Any]] = []
        self.graph: Any = None
        written = {}
        for specs in sets:
            tensors = {name: read_tensor(torch, spec, device) for name, spec in specs.items()}
            if widen:
                tensors = {
                    n: t.double() if t.is_floating_point() else t for n, t in tensors.items()
                }
            call, result = bind(target, {**shape, **tensors})
            if not self.calls:
                written = self.write_outputs(result, tensors, outputs)
            self.calls.append(call)
        return {"version": "PyTorch " + torch.__version__, "outputs": written}

    def write_outputs(
        self, result: Any, tensors: dict[str, Any], outputs: dict[str, str]
    ) -> dict[str, Any]:
        if not isinstance(result, dict):
            listed = (
                result if isinstance(result, (tuple, list)) else [] if result is None else [result]
            )
            result = dict(zip(outputs, listed))
        names = {getattr(self.torch, name, None): key for key, name in reversed(DTYPES.items())}
        written = {}
        for name, path in outputs.items():
            tensor = result.get(name, tensors.get(name))
            if tensor is None:
                continue
            if tensor.dtype not in names:
                tensor = tensor.double()
            write_tensor(self.torch, tensor, path)
            written[name] = {"dtype": names[tensor.dtype], "count": tensor.numel()}
        return written

    def enqueue(self) -> None:
        for i in range(self.launches):
            self.calls[i % len(self.calls)]()

    def prepare(self, launches: int) -> None:
        self.launches, self.graph = launches, None
        if self.cuda:
            self.graph = self.torch.cuda.CUDAGraph()
            with self.torch.cuda.graph(self.graph):
                self.enqueue()

    def time(self, replays: int) -> float:
        """Microseconds for so many rounds."""
        if not self.cuda:
            start = time.perf_counter()
            for _ in range(replays):
                self.enqueue()
            return 1e6 * (time.perf_counter() - start)
        start, stop = (self.torch.cuda.Event(enable_timing=True) for _ in range(2))
        self.torch.cuda._sleep(LEAD_IN_CYCLES)
        start.record()
        for _ in range(replays):
            self.graph.replay()
        stop.record()
        stop.synchronize()
        return 1e3 * start.elapsed_time(stop)


# Keeps the GPU busy while Python enqueues the round, so that neither Python's own time nor the
# switch between the two processes' contexts is charged to the peer.
LEAD_IN_CYCLES = 200_000


def main() -> None:
    worker = Worker()
    for line in sys.stdin:
        request = json.loads(line)
        try:
            reply = {"result": getattr(worker, request.pop("do"))(**request)}
        except Exception as error:
            own = [
                f
                for f in traceback.extract_tb(error.__traceback__)
                if f.filename == request.get("file")
            ]
            where = f" at {own[-1].filename}:{own[-1].lineno}" if own else ""
            missing = isinstance(error, ModuleNotFoundError) and error.name == "torch"
            reply = {"error": f"{type(error).__name__}{where}: {error}"[:600], "noTorch": missing}
        print(json.dumps(reply), file=replies, flush=True)


main()
