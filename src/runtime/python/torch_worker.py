"""Runs a declaration's Python function on PyTorch tensors, as a peer or as a reference.

Tensors travel as raw files. Timing follows
features/bench/timer.ts: events around a CUDA graph that rotates through the input sets.
"""

from __future__ import annotations

import importlib.util
import os
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kw_arrays import run_on_arrays, write_array
from kw_calls import DTYPES, LEAD_IN_CYCLES, bind, by_name, load_function, serve
from kw_shared import typed


def read_tensor(torch: Any, spec: dict[str, Any], device: str) -> Any:
    raw = torch.from_file(spec["file"], size=os.path.getsize(spec["file"]), dtype=torch.uint8)
    return typed(torch, raw.to(device, copy=True), spec)


def write_tensor(torch: Any, tensor: Any, path: str) -> None:
    raw = tensor.detach().contiguous().reshape(-1).view(torch.uint8)
    torch.from_file(path, shared=True, size=raw.numel(), dtype=torch.uint8).copy_(raw)


class Worker:
    def reference(self, **request: Any) -> dict[str, Any]:
        """On tensors where PyTorch is installed and the function takes them; else on arrays."""
        uses_numpy = b"numpy" in Path(request["file"]).read_bytes()
        if not uses_numpy or importlib.util.find_spec("torch"):
            try:
                return self.load(**request)
            except Exception:
                if not uses_numpy or b"torch" in Path(request["file"]).read_bytes():
                    raise
        function = load_function(request["file"], request["function"])
        [specs] = request["sets"]
        return {"outputs": run_on_arrays(function, request["shape"], specs, request["outputs"])}

    def load(
        self,
        file: str,
        function: str,
        device: str,
        shape: dict[str, Any],
        sets: list[dict[str, Any]],
        outputs: dict[str, str],
        is_reference: bool,
    ) -> dict[str, Any]:
        """Prepares each input set, and writes the outputs that the first one gives."""
        import torch

        self.torch, self.cuda = torch, device != "cpu"
        if self.cuda:
            if not torch.cuda.is_available():
                raise RuntimeError("this build of PyTorch has no CUDA")
            torch.cuda.set_device(device)
        # A reference may call backward(); a peer is timed, and must not record a graph.
        torch.set_grad_enabled(is_reference)
        target = load_function(file, function)
        self.calls: list[Callable[[], Any]] = []
        self.graph: Any = None
        written = {}
        for specs in sets:
            tensors = {name: read_tensor(torch, spec, device) for name, spec in specs.items()}
            call, result = bind(target, {**shape, **tensors})
            if not self.calls:
                written = self.write_outputs(result, tensors, outputs)
            self.calls.append(call)
        return {"version": "PyTorch " + torch.__version__, "outputs": written}

    def write_outputs(
        self, result: Any, tensors: dict[str, Any], outputs: dict[str, str]
    ) -> dict[str, Any]:
        result = by_name(result, outputs)
        names = {getattr(self.torch, name, None): key for key, name in reversed(DTYPES.items())}
        written = {}
        for name, path in outputs.items():
            tensor = result.get(name, tensors.get(name))
            if tensor is None:
                continue
            if not self.torch.is_tensor(tensor):
                written[name] = write_array(tensor, path)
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


def explain(error: Exception, request: dict[str, Any]) -> dict[str, Any]:
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.filename == request.get("file")]
    where = f" at {own[-1].filename}:{own[-1].lineno}" if own else ""
    return {"error": f"{type(error).__name__}{where}: {error}"[:600]}


serve(Worker(), explain)
