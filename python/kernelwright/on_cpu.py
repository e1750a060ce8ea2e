"""Launches on the cpu device, which runs the same source on CPU tensors."""

from __future__ import annotations

import ctypes
import json
import threading
from typing import Any

from .errors import error_of
from .packed import Packed

# The runtime has one set of settings and one list of faults.
turn = threading.Lock()


class CpuLaunches:
    def __init__(self, plan: dict[str, Any], places: list[str], device: Any) -> None:
        self.runtime = ctypes.CDLL(plan["cpu"]["library"])
        settings = plan["cpu"]["settings"]
        self.settings = (ctypes.c_int64 * len(settings))(*settings)
        self.steps = []
        for launch in plan["launches"]:
            entry = ctypes.CDLL(launch["binary"])[launch["symbol"]]
            sizes = [*launch["grid"], *launch["block"], launch["sharedBytes"], *launch["cluster"]]
            geometry = None if plan["host"] else (ctypes.c_uint * len(sizes))(*sizes)
            self.steps.append((launch["kernel"], entry, geometry, Packed(launch, places)))

    def stream(self) -> int:
        return 0

    def capturing(self) -> bool:
        return False

    def run(self, addresses: list[int], stream: int) -> None:
        with turn:
            self.runtime.kw_settle(self.settings)
            for kernel, entry, geometry, packed in self.steps:
                packed.point(addresses)
                for place, count in packed.clears:
                    ctypes.memset(addresses[place], 0, count)
                if self.runtime.kw_enter(entry, geometry, packed.table):
                    raise self.failure(kernel)

    def failure(self, kernel: str) -> Exception:
        text = ctypes.c_char_p()
        self.runtime.kw_take_reports(ctypes.byref(text))
        reports = [json.loads(line) for line in (text.value or b"").splitlines()]
        said = " ".join(report["message"] for report in reports if "message" in report)
        return error_of("kernel-fault", f"{kernel} failed. {said}", "`kw check` names the line.")
