"""What the workers share: loading a user's function, calling it, and answering requests."""

from __future__ import annotations

import inspect
import json
import os
import sys
import warnings
from collections.abc import Callable
from typing import Any

from kw_source import load_module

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

# Keeps the GPU busy while Python enqueues the round, so that neither Python's own time nor the
# switch between the two processes' contexts is charged to the function.
LEAD_IN_CYCLES = 200_000


def load_function(path: str, name: str, whole: bool = True) -> Any:
    if name in ("Model", "ModelNew"):
        from kw_kernelbench import as_function

        return as_function(path, name)
    found = getattr(load_module(path, None if whole else {name}), name)
    return applied(found) if isinstance(found, type) and hasattr(found, "setup_context") else found


def applied(function: Any) -> Callable[..., Any]:
    """A torch.autograd.Function, as a plain function of its forward's parameters."""
    signature = inspect.signature(function.forward)
    takes_context = function.setup_context.__module__.startswith("torch.")
    signature = signature.replace(parameters=[*signature.parameters.values()][takes_context:])

    def call(**values: Any) -> Any:
        bound = signature.bind(**values)
        bound.apply_defaults()
        return function.apply(*bound.args)

    call.__signature__ = signature  # type: ignore[attr-defined]
    return call


def taken_by(function: Callable[..., Any], values: dict[str, Any]) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters
    takes_all = any(p.kind == p.VAR_KEYWORD for p in parameters.values())
    return {key: value for key, value in values.items() if takes_all or key in parameters}


def bind(function: Callable[..., Any], values: dict[str, Any]) -> tuple[Callable[[], Any], Any]:
    """Calls with the tensors and shape keys that the function names. If it returns a function,
    the first call was set-up, and the returned one is the work."""
    values = taken_by(function, values)
    first = function(**values)
    return (first, first()) if callable(first) else (lambda: function(**values), first)


def by_name(result: Any, outputs: Any) -> dict[str, Any]:
    """What a function returned: a dict by name, or its outputs in the order declared."""
    if isinstance(result, dict):
        return result
    listed = result if isinstance(result, (tuple, list)) else [] if result is None else [result]
    return dict(zip(outputs, listed))


def serve(worker: Any, explain: Callable[[Exception, dict[str, Any]], dict[str, Any]]) -> None:
    """Requests and replies are JSON lines. A request's `do` names the worker's method."""
    # The function's own prints must not mix with the replies.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    for line in sys.stdin:
        request = json.loads(line)
        try:
            reply = {"result": getattr(worker, request.pop("do"))(**request)}
        except Exception as error:
            missing = isinstance(error, ModuleNotFoundError) and error.name == "torch"
            reply = {**explain(error, request), "noTorch": missing}
        print(json.dumps(reply), file=replies, flush=True)
