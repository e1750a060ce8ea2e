"""Tells the tracer what PyTorch is doing at each launch: the module, the line and the tensors."""

from __future__ import annotations

import ctypes
import json
import os
import sys
import threading
import weakref
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

DTYPES = {
    **{
        f"{kind}int{bits}": f"{kind or 'i'}{bits}" for kind in ("", "u") for bits in (8, 16, 32, 64)
    },
    **{f"float{bits}": f"f{bits}" for bits in (16, 32, 64)},
    "bfloat16": "bf16",
    "float8_e4m3fn": "e4m3",
    "float8_e5m2": "e5m2",
    "bool": "u8",
}
NOT_THE_USERS = (
    os.path.dirname(torch.__file__) + os.sep,
    os.path.join(os.path.dirname(os.path.dirname(torch.__file__)), "triton", ""),
    os.path.dirname(__file__),
)


class Doing(threading.local):
    """`arguments` are those of the innermost operation. `answer` must outlive the tracer's call."""

    arguments: list[tuple[str, Any]] | None = None
    launches = 0
    answer: Any = None


doing = Doing()
paths: weakref.WeakKeyDictionary[Any, dict[int, str]] = weakref.WeakKeyDictionary()


def tensors_in(name: str, value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, (list, tuple)):
        for item in value:
            yield from tensors_in(name, item)
    elif type(value) in (torch.Tensor, torch.nn.Parameter) and torch._C._has_storage(value):
        yield {
            "variable": name,
            "address": hex(value.untyped_storage().data_ptr()),
            "dtype": DTYPES.get(str(value.dtype).removeprefix("torch.")),
            **({"shape": list(value.shape)} if value.is_contiguous() else {}),
        }


def path_of(module: Any, root: Any) -> str:
    if id(module) not in paths.get(root, {}):
        paths[root] = {id(own): path for path, own in root.named_modules()}
    return paths[root].get(id(module)) or type(module).__name__


def describe(frame: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    named = list(doing.arguments or [])
    modules = []
    while frame:
        code = frame.f_code
        if "file" not in found and not code.co_filename.startswith(NOT_THE_USERS):
            found.update(file=code.co_filename, line=frame.f_lineno)
            # The author's names come first. They are all that there is for a Triton kernel.
            named[:0] = frame.f_locals.items()
        if code.co_name == "_call_impl" and isinstance(frame.f_locals.get("self"), torch.nn.Module):
            modules.append(frame.f_locals["self"])
        frame = frame.f_back
    if modules:
        found["module"] = path = path_of(modules[0], modules[-1])
        named[:0] = modules[0].named_parameters(path, recurse=False)
    return {**found, "tensors": [one for pair in named for one in tensors_in(*pair)]}


@ctypes.CFUNCTYPE(ctypes.c_void_p)
def answer() -> int:
    doing.launches += 1
    try:
        with _disable_current_modes(), torch._C.DisableTorchFunction():
            said = describe(sys._getframe())
    except Exception:
        # Whatever the program holds, naming it must not disturb the program.
        said = {"tensors": []}
    doing.answer = ctypes.create_string_buffer(json.dumps(said).encode())
    return ctypes.addressof(doing.answer)


class Watcher(TorchDispatchMode):
    supports_higher_order_operators = True

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def __torch_dispatch__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = function.__name__.split(".")[0]
        outer, launches = doing.arguments, doing.launches
        doing.arguments = given = [(f"{name} input", v) for v in (*args, *(kwargs or {}).values())]
        try:
            result = function(*args, **(kwargs or {}))
        finally:
            doing.arguments = outer
        if doing.launches > launches:
            old = {one["address"] for pair in given for one in tensors_in(*pair)}
            new = [one for one in tensors_in(name, result) if one["address"] not in old]
            told = {"launches": doing.launches - launches, "tensors": new}
            tracer.kw_tell_results(json.dumps(told).encode())
        return result


tracer = ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"])
tracer.kw_ask_python(answer)
Watcher().__enter__()
