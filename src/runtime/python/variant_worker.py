"""Runs a Python variant on the device that its argument names."""

from __future__ import annotations

import faulthandler
import importlib.util
import os
import sys
import threading
import time
import traceback
from contextlib import closing, nullcontext
from typing import Any

from kw_as_if_cuda import prepare_triton, pretend
from kw_calls import load_function, serve
from kw_kernelbench import problem_at, shrunk, sizes_of
from kw_rounds import Rounds
from kw_shared import Shared

DEVICE = sys.argv[1]
ON_GPU = DEVICE != "cpu"
NEEDS_A_GPU = ("not compiled with CUDA", "no NVIDIA driver", "active drivers", "CUDA_HOME")


class Unsupported(Exception):
    """What this device cannot run, or would get wrong."""


def refuse_wrong_arithmetic() -> None:
    """The interpreter holds bf16 as integers, and computes with those."""
    from triton.runtime.interpreter import InterpreterBuilder

    def guarded(method: Any) -> Any:
        def checked(builder: Any, a: Any, b: Any, *rest: Any, **named: Any) -> Any:
            if a.dtype.is_bf16() or b.dtype.is_bf16():
                raise Unsupported("Triton's interpreter gets arithmetic in bf16 wrong")
            return method(builder, a, b, *rest, **named)

        return checked

    for name in ("create_dot", "binary_op"):
        setattr(InterpreterBuilder, name, guarded(getattr(InterpreterBuilder, name)))


class Worker:
    def load(self, file: str, function: str) -> str:
        import torch

        self.torch = torch
        torch.set_grad_enabled(False)
        self.held: dict[int, Rounds] = {}
        triton = importlib.util.find_spec("triton") and importlib.import_module("triton")
        if not ON_GPU:
            pretend(torch)
            if triton:
                prepare_triton(torch)
                refuse_wrong_arithmetic()
        elif torch.cuda.is_available():
            torch.cuda.set_device(DEVICE)
            torch.zeros(1, device=DEVICE)
        else:
            raise Unsupported("this build of PyTorch has no CUDA")
        self.function = load_function(file, function, whole=False)
        return f"PyTorch {torch.__version__}" + (f", Triton {triton.__version__}" if triton else "")

    def sizes(self, file: str, most: int) -> dict[str, Any]:
        """Of a KernelBench problem: as it is written, and small enough for the cpu device."""
        written = sizes_of(file)
        return {"written": written, "small": shrunk(file, written, most)}

    def describe(self, file: str, sizes: dict[str, int]) -> dict[str, Any]:
        return problem_at(file, tuple(sizes.items())).describe()["tensors"]

    def draw(self, file: str, sizes: dict[str, int], seed: int, name: str, to: str) -> None:
        tensor = problem_at(file, tuple(sizes.items())).inputs(seed)[name].double().reshape(-1)
        self.torch.from_file(to, shared=True, size=tensor.numel(), dtype=tensor.dtype).copy_(tensor)

    def rounds(self, values: dict[str, Any], sets: list[Any], outputs: list[str]) -> Rounds:
        return Rounds(Shared(self.torch, sets), self.function, values, outputs, ON_GPU)

    def run(self, file: str, first: bool, profiled: bool, **call: Any) -> dict[str, str]:
        """Gives the tensors that were overrun, and where."""
        with closing(self.rounds(**call)) as rounds:
            if first:
                rounds.rehearse()
            with self.torch.cuda.profiler.profile() if profiled else nullcontext():
                rounds.call(0)
                rounds.wait()
            rounds.deliver(0)
            return rounds.shared.push()

    def hold(self, file: str, number: int, **call: Any) -> None:
        self.held[number] = self.rounds(**call)

    def use(self, file: str, number: int, method: str, arguments: list[Any]) -> Any:
        rounds = self.held.pop(number) if method == "close" else self.held[number]
        return getattr(rounds, method)(*arguments)


def lost_the_gpu() -> bool:
    """After a kernel has crashed, every CUDA call fails."""
    try:
        sys.modules["torch"].cuda.synchronize()
    except Exception:
        return True
    return False


def explain(error: BaseException, request: dict[str, Any]) -> dict[str, Any]:
    """The first cause, with the user's own frames: Triton wraps what a kernel raises."""
    frames = list(traceback.extract_tb(error.__traceback__))
    while error.__cause__:
        error = error.__cause__
        frames += traceback.extract_tb(error.__traceback__)
    folder = os.path.dirname(request["file"])
    own = [f for f in frames if f.filename.startswith(folder) and "-packages" not in f.filename]
    return {
        "error": f"{type(error).__name__}: {error}"[:600],
        "frames": [[f.filename, f.lineno, f.name, f.line] for f in own[-8:]],
        "unsupported": isinstance(error, (Unsupported, NotImplementedError, ModuleNotFoundError))
        or any(words in str(error) for words in NEEDS_A_GPU),
        "broken": ON_GPU and lost_the_gpu(),
    }


def end_with(parent: int) -> None:
    """A variant that hangs costs its worker, which cannot then end this process."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


os.environ["TRITON_INTERPRET"] = "0" if ON_GPU else "1"
faulthandler.enable()
threading.Thread(target=end_with, args=(os.getppid(),), daemon=True).start()
serve(Worker(), explain)
