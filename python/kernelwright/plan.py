"""Runs one plan on tensors. `kw` has packed the arguments, so only addresses are filled in here."""

from __future__ import annotations

import importlib.util
import inspect
import threading
from collections.abc import Sequence
from typing import Any

import torch

from .errors import error_of
from .on_cpu import CpuLaunches
from .on_gpu import GpuLaunches

DTYPES = {
    **{f"{kind[0]}{bits}": f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "bf16": "bfloat16",
    "e4m3": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
    "bool": "bool",
}
NAMES = {getattr(torch, theirs): ours for ours, theirs in DTYPES.items()}
# PyTorch can do little with wide unsigned types, so their bits are given in signed ones.
STORED_AS = {"tf32": "f32", "u16": "i16", "u32": "i32", "u64": "i64"}
ALIGNMENT, SCRATCH_ALIGNMENT = 16, 512


def holds(given: str, wanted: str) -> bool:
    return given in (wanted, STORED_AS.get(wanted))


def dtype_of(spec: dict[str, Any]) -> torch.dtype:
    return getattr(torch, DTYPES[STORED_AS.get(spec["dtype"], spec["dtype"])])


def empty(spec: dict[str, Any], shape: Sequence[Any], device: torch.device) -> torch.Tensor:
    if spec["strides"]:
        return torch.empty_strided(shape, spec["strides"], dtype=dtype_of(spec), device=device)
    return torch.empty(shape, dtype=dtype_of(spec), device=device)


def layout_of(spec: dict[str, Any]) -> tuple[tuple[int, ...], tuple[int, ...], torch.dtype]:
    model = empty(spec, spec["shape"], torch.device("meta"))
    return tuple(model.shape), model.stride(), model.dtype


class Scratch:
    """The offsets of some of a plan's scratch spaces, in one block."""

    def __init__(self, specs: dict[str, Any], zeroed: bool) -> None:
        self.offsets, self.bytes = {}, 0
        for name, spec in specs.items():
            if spec["zeroed"] == zeroed:
                self.offsets[name] = self.bytes
                self.bytes += -(-spec["bytes"] // SCRATCH_ALIGNMENT) * SCRATCH_ALIGNMENT


class Plan:
    """`names` are those of the tensors that calls give, in their order."""

    def __init__(self, name: str, data: Any, names: Sequence[str], device: torch.device) -> None:
        self.name, self.data, self.names, self.device = name, data, list(names), device
        specs = data["tensors"]
        self.outputs = [key for key, spec in specs.items() if spec["role"] != "in"]
        self.made = [key for key in self.outputs if key not in names]
        self.layouts = [layout_of(specs[key]) for key in self.made]
        self.plain, self.zeroed = Scratch(data["scratch"], False), Scratch(data["scratch"], True)
        self.clears = any(spec["cleared"] for spec in data["scratch"].values())
        self.kept: dict[int, torch.Tensor] = {}
        self.lock = threading.Lock()
        places = [*names, *self.made, *self.plain.offsets, *self.zeroed.offsets]
        kind = CpuLaunches if data["cpu"] else GpuLaunches
        self.launches = kind(data, places, device) if data["launches"] else None
        self.function = self.load_python(data["python"]) if data["python"] else None

    def load_python(self, python: dict[str, Any]) -> Any:
        spec: Any = importlib.util.spec_from_file_location("kernelwright_variant", python["file"])
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return getattr(module, python["name"])

    def require_layouts(self, tensors: Sequence[torch.Tensor]) -> None:
        for name, tensor in zip(self.names, tensors):
            wanted = self.data["tensors"][name]["strides"]
            steps = zip(tensor.shape, tensor.stride(), wanted or ())
            if all(n == 1 or a == b for n, a, b in steps) if wanted else tensor.is_contiguous():
                continue
            layout = f"have the strides {wanted}" if wanted else "be contiguous"
            message = f"{self.name}: {name} must {layout}, and has {list(tensor.stride())}."
            raise error_of("bad-argument", message, f"Pass a copy, such as {name}.contiguous().")

    def zeroed_block(self, stream: int, capturing: bool) -> torch.Tensor:
        """Kernels leave it zero, so a stream keeps its own. A graph zeroes one for itself."""
        block = None if capturing else self.kept.get(stream)
        if block is None:
            block = torch.zeros(self.zeroed.bytes, dtype=torch.uint8, device=self.device)
            if not capturing:
                self.kept[stream] = block
        return block

    def realigned(self, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """A slice may start anywhere, and kernels load 16 bytes at a time."""
        for name, tensor in zip(self.names, tensors):
            if tensor.data_ptr() % ALIGNMENT and name in self.outputs:
                message = f"{self.name}: {name} does not start at a multiple of {ALIGNMENT} bytes."
                raise error_of("bad-argument", message, "Pass a tensor that is not a slice.")
        return [one.clone() if one.data_ptr() % ALIGNMENT else one for one in tensors]

    def run_python(self, tensors: Sequence[torch.Tensor]) -> None:
        named = dict(zip([*self.names, *self.made], tensors))
        values = {**self.data["python"]["values"], **named}
        function: Any = self.function
        parameters = inspect.signature(function).parameters
        takes_all = any(one.kind == one.VAR_KEYWORD for one in parameters.values())
        result = function(**{k: v for k, v in values.items() if takes_all or k in parameters})
        result = result() if callable(result) else result
        listed = result if isinstance(result, (tuple, list)) else [result]
        for name, value in (
            result.items() if isinstance(result, dict) else zip(self.outputs, listed)
        ):
            if value is not None and value is not named[name]:
                named[name].copy_(value.view_as(named[name]))

    def __call__(self, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """Gives the outputs that it made."""
        device, launches = self.device, self.launches
        # PyTorch reads these arguments in half the time that it takes over those of `empty`.
        made = [
            torch.empty_strided(shape, strides, dtype=dtype, device=device)
            for shape, strides, dtype in self.layouts
        ]
        if launches is None:
            self.run_python([*tensors, *made])
            return made
        addresses = [one.data_ptr() for one in tensors]
        for address in addresses:
            if address % ALIGNMENT:
                return self(self.realigned(tensors))
        addresses += [one.data_ptr() for one in made]
        stream = launches.stream()
        if self.plain.bytes:
            make = torch.zeros if self.clears else torch.empty
            plain = make(self.plain.bytes, dtype=torch.uint8, device=device)
            addresses += [plain.data_ptr() + offset for offset in self.plain.offsets.values()]
        if self.zeroed.bytes:
            zeroed = self.zeroed_block(stream, launches.capturing())
            addresses += [zeroed.data_ptr() + offset for offset in self.zeroed.offsets.values()]
        with self.lock:
            launches.run(addresses, stream)
        return made
