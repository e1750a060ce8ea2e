"""Calls a variant on sets of tensors, and times it as features/bench/timer.ts asks."""

from __future__ import annotations

import ctypes
import functools
import time
from collections.abc import Callable
from typing import Any

from kw_calls import LEAD_IN_CYCLES, by_name, taken_by
from kw_shared import Shared, call_driver

# How long outputs are watched for a write that comes after the call's end.
WATCH_SECONDS = 0.03


@functools.cache
def capturing_stream(torch: Any) -> Any:
    """It is a blocking stream, so a launch on the default one breaks a capture, and is not lost."""
    stream = ctypes.c_void_p()
    call_driver("cuStreamCreate", ctypes.byref(stream), 0)
    return torch.cuda.ExternalStream(stream.value)


class Rounds:
    def __init__(
        self,
        shared: Shared,
        function: Callable[..., Any],
        values: dict[str, Any],
        outputs: list[str],
        cuda: bool,
    ) -> None:
        self.torch, self.shared, self.function = shared.torch, shared, function
        self.outputs, self.cuda = outputs, cuda
        self.arguments = [taken_by(function, {**values, **one}) for one in shared.sets]
        self.returned: list[Any] = [None] * len(shared.sets)
        self.graph: Any = None
        self.launches = 0

    def call(self, index: int) -> None:
        self.returned[index] = None
        result = self.function(**self.arguments[index])
        self.returned[index] = result() if callable(result) else result

    def enqueue(self, launches: int) -> None:
        for i in range(launches):
            self.call(i % len(self.arguments))

    def wait(self) -> None:
        """For every stream."""
        if self.cuda:
            self.torch.cuda.synchronize()

    def rehearse(self) -> None:
        """An autotuner runs its kernel many times over, which must leave no trace."""
        outputs = [self.shared.sets[0][name] for name in self.outputs]
        saved = [one.clone() for one in outputs]
        self.call(0)
        self.wait()
        for one, before in zip(outputs, saved):
            one.copy_(before)
        self.wait()

    def deliver(self, index: int) -> None:
        """Copies what the function returned to the outputs. That is never timed."""
        self.wait()
        for name, given in by_name(self.returned[index], self.outputs).items():
            wanted, result = self.shared.sets[index][name], self.torch.as_tensor(given)
            if (result.dtype, result.numel()) != (wanted.dtype, wanted.numel()):
                raise ValueError(
                    f"it returns {result.dtype} {list(result.shape)} for {name},"
                    f" which is {wanted.dtype} {list(wanted.shape)}"
                )
            wanted.copy_(result.reshape(wanted.shape).clone())
        self.wait()

    def prepare(self, launches: int, capture: bool) -> bool:
        """False where a capture failed, after which PyTorch is not to be trusted."""
        self.launches, self.graph = launches, None
        if not capture:
            self.enqueue(1)
            return True
        cuda, stream = self.torch.cuda, capturing_stream(self.torch)
        with cuda.stream(stream):
            self.enqueue(len(self.arguments))
        self.graph = cuda.CUDAGraph()
        try:
            with cuda.graph(self.graph, stream=stream):
                self.enqueue(launches)
        except Exception:
            return False
        return True

    def timed(self, work: Callable[[], Any], times: int) -> float:
        """In microseconds."""
        if not self.cuda:
            began = time.perf_counter()
            for _ in range(times):
                work()
            return 1e6 * (time.perf_counter() - began)
        start, stop = (self.torch.cuda.Event(enable_timing=True) for _ in range(2))
        self.torch.cuda._sleep(LEAD_IN_CYCLES)
        start.record()
        for _ in range(times):
            work()
        if self.graph is None:
            self.wait()
        stop.record()
        self.wait()
        return 1e3 * start.elapsed_time(stop)

    def time(self, replays: int) -> float:
        if self.graph is None:
            return self.timed(lambda: self.enqueue(self.launches), replays)
        return self.timed(self.graph.replay, replays)

    def audit(self, index: int) -> dict[str, Any]:
        """Runs what is timed, on whatever one set now holds."""
        self.shared.pull()
        us = self.timed((lambda: self.call(index)) if self.graph is None else self.graph.replay, 1)

        def contents() -> list[Any]:
            results = {**self.shared.sets[index], **by_name(self.returned[index], self.outputs)}
            tensors = [self.torch.as_tensor(results[name]) for name in self.outputs]
            return [one.reshape(-1).clone().view(self.torch.uint8) for one in tensors]

        at_end = contents()
        time.sleep(WATCH_SECONDS)
        self.wait()
        late = [n for n, a, b in zip(self.outputs, at_end, contents()) if not a.equal(b)]
        self.deliver(index)
        self.shared.push()
        return {"us": us, "late": late}

    def close(self) -> None:
        self.graph, self.returned = None, []
        self.shared.close()
