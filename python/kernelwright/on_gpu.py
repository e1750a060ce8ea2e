"""Launches through the CUDA driver, on PyTorch's current stream."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from .errors import error_of
from .packed import Packed

MAX_DYNAMIC_SHARED, NON_PORTABLE_CLUSTER = 8, 14
CLUSTER, OVERLAP = 4, 6
CONFIG_BYTES, ATTRIBUTE_BYTES, STREAM_AT = 56, 72, 32
PER_THREAD_STREAM, WITHOUT_TIMING = 2, 2
Word = ctypes.c_void_p


@functools.cache
def driver() -> Any:
    return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")


def require(status: int, what: str) -> None:
    if status:
        text = ctypes.c_char_p()
        driver().cuGetErrorString(status, ctypes.byref(text))
        message = f"{what} failed: {(text.value or b'').decode() or status}."
        raise error_of("kernel-fault", message, "Run `kw check` at this shape.")


def received(name: str, *arguments: Any) -> ctypes.c_void_p:
    handle = Word()
    require(getattr(driver(), name)(ctypes.byref(handle), *arguments), name)
    return handle


@functools.cache
def context_of(index: int) -> ctypes.c_void_p:
    device = received("cuDeviceGet", index).value or 0
    return received("cuDevicePrimaryCtxRetain", device)


@functools.cache
def module_of(binary: str, index: int) -> ctypes.c_void_p:
    return received("cuModuleLoadData", Path(binary).read_bytes())


class TensorMap:
    def __init__(self, spec: dict[str, Any], packed: Packed, places: list[str]) -> None:
        self.place, self.offset, self.current = places.index(spec["tensor"]), spec["offset"], 0
        rank = len(spec["dims"])
        wide, narrow = ctypes.c_uint64 * rank, ctypes.c_uint32 * rank
        self.head = (Word(packed.base + spec["at"]), spec["dataType"], rank)
        sizes = (wide(*spec["dims"]), wide(*spec["strideBytes"]), narrow(*spec["box"]))
        self.tail = (*sizes, narrow(*[1] * rank), 0, spec["swizzle"], spec["l2Promotion"], 0)

    def point(self, addresses: list[int]) -> None:
        address = addresses[self.place] + self.offset
        if address != self.current:
            status = driver().cuTensorMapEncodeTiled(*self.head, Word(address), *self.tail)
            require(status, "Encoding a tensor map")
            self.current = address


class Kernel:
    def __init__(self, launch: dict[str, Any], packed: Packed, index: int) -> None:
        module, symbol = module_of(launch["binary"], index), launch["symbol"].encode()
        self.name, self.table = launch["kernel"], packed.table
        self.function = received("cuModuleGetFunction", module, symbol)
        x, y, z = launch["cluster"]
        if launch["sharedBytes"]:
            driver().cuFuncSetAttribute(self.function, MAX_DYNAMIC_SHARED, launch["sharedLimit"])
        if x * y * z > 8:
            driver().cuFuncSetAttribute(self.function, NON_PORTABLE_CLUSTER, 1)
        attributes = [(CLUSTER, x, y, z)] * (x * y * z > 1) + [(OVERLAP, 1, 0, 0)] * launch[
            "overlap"
        ]
        self.config = ctypes.create_string_buffer(CONFIG_BYTES + ATTRIBUTE_BYTES * len(attributes))
        start = ctypes.addressof(self.config)
        geometry = (*launch["grid"], *launch["block"], launch["sharedBytes"])
        struct.pack_into(
            "7IQQI", self.config, 0, *geometry, 0, start + CONFIG_BYTES, len(attributes)
        )
        for i, attribute in enumerate(attributes):
            struct.pack_into("I4x3I", self.config, CONFIG_BYTES + ATTRIBUTE_BYTES * i, *attribute)
        self.stream = ctypes.c_uint64.from_address(start + STREAM_AT)
        self.launch = driver().cuLaunchKernelEx

    def __call__(self, stream: int) -> None:
        self.stream.value = stream
        status = self.launch(self.config, self.function, self.table, None)
        if status:
            require(status, self.name)


class Launcher:
    """A host function. It is built to use its thread's own stream, which events put in order."""

    def __init__(self, launch: dict[str, Any], packed: Packed, index: int) -> None:
        self.library, self.table, self.index = ctypes.CDLL(launch["binary"]), packed.table, index
        self.name, self.entry = launch["kernel"], self.library[launch["symbol"]]
        self.event = received("cuEventCreate", WITHOUT_TIMING)
        for at in launch["streams"]:
            packed.word(at).value = PER_THREAD_STREAM

    def order(self, earlier: int, later: int) -> None:
        require(driver().cuEventRecord(self.event, Word(earlier)), self.name)
        require(driver().cuStreamWaitEvent(Word(later), self.event, 0), self.name)

    def __call__(self, stream: int) -> None:
        habits, text = ctypes.c_int(), ctypes.c_char_p()
        capturing = int(torch.cuda.is_current_stream_capturing())
        self.order(stream, PER_THREAD_STREAM)
        outputs = ctypes.byref(habits), ctypes.byref(text)
        require(
            self.library.kw_enter(self.entry, self.table, self.index, capturing, *outputs),
            self.name,
        )
        self.order(PER_THREAD_STREAM, stream)


@contextlib.contextmanager
def entered(context: ctypes.c_void_p) -> Iterator[None]:
    require(driver().cuCtxPushCurrent_v2(context), "Entering the GPU's context")
    try:
        yield
    finally:
        received("cuCtxPopCurrent_v2")


class GpuLaunches:
    def __init__(self, plan: dict[str, Any], places: list[str], device: torch.device) -> None:
        self.index, self.driver = device.index or 0, driver()
        self.context, self.current = context_of(self.index), Word()
        self.current_at = ctypes.byref(self.current)
        self.steps = []
        with entered(self.context):
            for launch in plan["launches"]:
                packed = Packed(launch, places)
                maps = [TensorMap(spec, packed, places) for spec in launch["maps"]]
                kind = Launcher if plan["host"] else Kernel
                self.steps.append((packed, maps, kind(launch, packed, self.index)))

    def stream(self) -> int:
        return torch._C._cuda_getCurrentRawStream(self.index)

    def capturing(self) -> bool:
        return torch.cuda.is_current_stream_capturing()

    def run(self, addresses: list[int], stream: int) -> None:
        # The tensors' device need not be the current one, and a new thread has no context at all.
        self.driver.cuCtxGetCurrent(self.current_at)
        if self.current.value != self.context.value:
            with entered(self.context):
                return self.run(addresses, stream)
        for packed, maps, enqueue in self.steps:
            packed.point(addresses)
            for tensor_map in maps:
                tensor_map.point(addresses)
            for place, count in packed.clears:
                start, size = Word(addresses[place]), ctypes.c_size_t(count)
                require(self.driver.cuMemsetD8Async(start, 0, size, Word(stream)), "Clearing")
            enqueue(stream)
