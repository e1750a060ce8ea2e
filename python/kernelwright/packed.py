"""One launch's arguments, in the kernel's own layout."""

from __future__ import annotations

import ctypes
from typing import Any

TENSOR_MAP_ALIGNMENT = 128


class Packed:
    """`places` names the addresses that `point` will be given."""

    def __init__(self, launch: dict[str, Any], places: list[str]) -> None:
        packed = bytes.fromhex(launch["bytes"])
        self.memory = ctypes.create_string_buffer(len(packed) + TENSOR_MAP_ALIGNMENT + 8)
        start = ctypes.addressof(self.memory)
        self.base = start + -start % TENSOR_MAP_ALIGNMENT
        ctypes.memmove(self.base, packed, len(packed))
        offsets = launch["offsets"]
        self.table = (ctypes.c_void_p * (len(offsets) + 1))(*[self.base + at for at in offsets])
        self.pointers = [(self.word(at), places.index(n), by) for at, n, by in launch["pointers"]]
        self.clears = [(places.index(name), count) for name, count in launch["clear"]]
        for at, value_at in launch["values"]:
            self.word(at).value = self.base + value_at

    def word(self, at: int) -> ctypes.c_uint64:
        return ctypes.c_uint64.from_address(self.base + at)

    def point(self, addresses: list[int]) -> None:
        for word, place, offset in self.pointers:
            word.value = addresses[place] + offset
