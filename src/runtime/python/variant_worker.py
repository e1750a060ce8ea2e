"""Runs a Python variant on CPU tensors, with Triton's kernels under its interpreter.

Each tensor travels as a file, and lies between two guards, which show a write out of bounds.
"""

from __future__ import annotations

import faulthandler
import importlib.util
import os
import threading
import time
import traceback
from typing import Any

from kw_as_if_cuda import prepare_triton, pretend
from kw_calls import DTYPES, bind, by_name, load_function, serve
from kw_kernelbench import problem_at, shrunk, sizes_of

GUARD_BYTES = 1 << 16
NEEDS_A_GPU = ("not compiled with CUDA", "no NVIDIA driver", "active drivers", "CUDA_HOME")


class Unsupported(Exception):
    """What the interpreter would get wrong."""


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


class Guarded:
    def __init__(self, torch: Any, spec: dict[str, Any], index: int) -> None:
        # Large and finite in every type, and unlike the others', so that a copy shows too.
        self.paint = 0x61 + index % 24
        size = os.path.getsize(spec["file"])
        self.file = torch.from_file(spec["file"], shared=True, size=size, dtype=torch.uint8)
        self.whole = torch.full((size + 2 * GUARD_BYTES,), self.paint, dtype=torch.uint8)
        self.bytes = self.whole[GUARD_BYTES:-GUARD_BYTES].copy_(self.file)
        stored, view = self.bytes.view(getattr(torch, DTYPES[spec["dtype"]])), spec.get("view")
        if view:
            self.tensor = stored.as_strided(view["shape"], view["strides"])
        else:
            self.tensor = stored.view(spec["shape"])

    def overrun(self) -> str | None:
        if (self.whole[:GUARD_BYTES] != self.paint).any():
            return "before the start"
        return "past the end" if (self.whole[-GUARD_BYTES:] != self.paint).any() else None


class Worker:
    def load(self, file: str, function: str) -> str:
        import torch

        self.torch = torch
        torch.set_grad_enabled(False)
        pretend(torch)
        triton = importlib.util.find_spec("triton") and importlib.import_module("triton")
        if triton:
            prepare_triton(torch)
            refuse_wrong_arithmetic()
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

    def run(
        self, values: dict[str, Any], tensors: dict[str, Any], outputs: list[str], file: str
    ) -> dict[str, str]:
        """Gives the tensors that were overrun, and where."""
        held = {name: Guarded(self.torch, tensors[name], i) for i, name in enumerate(tensors)}
        given = {name: one.tensor for name, one in held.items()}
        for name, result in by_name(bind(self.function, {**values, **given})[1], outputs).items():
            wanted, result = given[name], self.torch.as_tensor(result)
            if (result.dtype, result.numel()) != (wanted.dtype, wanted.numel()):
                raise ValueError(
                    f"it returns {result.dtype} {list(result.shape)} for {name},"
                    f" which is {wanted.dtype} {list(wanted.shape)}"
                )
            wanted.copy_(result.reshape(wanted.shape).clone())
        for one in held.values():
            one.file.copy_(one.bytes)
        return {name: where for name, one in held.items() if (where := one.overrun())}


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
    }


def end_with(parent: int) -> None:
    """A variant that hangs costs its worker, which cannot then end this process."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


os.environ["TRITON_INTERPRET"] = "1"
faulthandler.enable()
threading.Thread(target=end_with, args=(os.getppid(),), daemon=True).start()
serve(Worker(), explain)
