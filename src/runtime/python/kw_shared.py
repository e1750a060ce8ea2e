"""The workbench's tensors, as PyTorch's: through CUDA IPC on a GPU, and through files otherwise."""

from __future__ import annotations

import ctypes
import functools
import os
from typing import Any

from kw_calls import DTYPES

GUARD_BYTES = 1 << 16
LAZY_PEER_ACCESS = 1


class IpcHandle(ctypes.Structure):
    _fields_ = (("bytes", ctypes.c_ubyte * 64),)


@functools.cache
def driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def call_driver(name: str, *arguments: Any) -> None:
    if status := getattr(driver(), name)(*arguments):
        raise RuntimeError(f"{name} failed with CUDA error {status}")


def typed(torch: Any, raw: Any, spec: dict[str, Any]) -> Any:
    stored, view = raw.view(getattr(torch, DTYPES[spec["dtype"]])), spec.get("view")
    return stored.as_strided(view["shape"], view["strides"]) if view else stored.view(spec["shape"])


class Copied:
    """A file's contents, between two guards that show a write out of bounds."""

    def __init__(self, torch: Any, spec: dict[str, Any], index: int) -> None:
        # Large and finite in every type, and unlike the others', so that a copy shows too.
        self.paint = 0x61 + index % 24
        size = os.path.getsize(spec["file"])
        self.file = torch.from_file(spec["file"], shared=True, size=size, dtype=torch.uint8)
        self.whole = torch.full((size + 2 * GUARD_BYTES,), self.paint, dtype=torch.uint8)
        self.bytes = self.whole[GUARD_BYTES:-GUARD_BYTES].copy_(self.file)
        self.tensor = typed(torch, self.bytes, spec)

    def overrun(self) -> str | None:
        if (self.whole[:GUARD_BYTES] != self.paint).any():
            return "before the start"
        return "past the end" if (self.whole[-GUARD_BYTES:] != self.paint).any() else None


class DeviceBytes:
    def __init__(self, address: int, count: int) -> None:
        self.__cuda_array_interface__ = {
            "shape": (count,),
            "typestr": "|u1",
            "data": (address, False),
            "version": 2,
        }


class Shared:
    """Sets of tensors. A GPU's must be closed before the workbench frees them."""

    def __init__(self, torch: Any, sets: list[dict[str, Any]]) -> None:
        self.torch = torch
        self.bases: dict[str, int] = {}
        self.copies: list[tuple[str, Copied]] = []
        self.sets = [{name: self.open(name, spec) for name, spec in one.items()} for one in sets]

    def open(self, name: str, spec: dict[str, Any]) -> Any:
        if "file" in spec:
            self.copies.append((name, Copied(self.torch, spec, len(self.copies))))
            return self.copies[-1][1].tensor
        if spec["handle"] not in self.bases:
            base, handle = (
                ctypes.c_uint64(),
                IpcHandle.from_buffer_copy(bytes.fromhex(spec["handle"])),
            )
            call_driver("cuIpcOpenMemHandle_v2", ctypes.byref(base), handle, LAZY_PEER_ACCESS)
            self.bases[spec["handle"]] = base.value
        raw = DeviceBytes(self.bases[spec["handle"]] + spec["offset"], spec["bytes"])
        return typed(self.torch, self.torch.as_tensor(raw, device="cuda"), spec)

    def pull(self) -> None:
        for _, one in self.copies:
            one.bytes.copy_(one.file)

    def push(self) -> dict[str, str]:
        """Gives the tensors that were overrun, and where."""
        for _, one in self.copies:
            one.file.copy_(one.bytes)
        return {name: where for name, one in self.copies if (where := one.overrun())}

    def close(self) -> None:
        while self.bases:
            driver().cuCtxSynchronize()
            driver().cuIpcCloseMemHandle(ctypes.c_uint64(self.bases.popitem()[1]))
