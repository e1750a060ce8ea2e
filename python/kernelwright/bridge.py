"""Asks `kw` for plans. One process serves all operators, and compiles through its own cache."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import threading
import warnings
from pathlib import Path
from typing import Any

from .errors import error_of

BESIDE = Path(__file__).resolve().parents[2] / "dist/app/cli/main.js"
FIX = "Install the npm package kernelwright and put kw on PATH, or set KW_COMMAND to its path."


def command() -> list[str]:
    named = os.environ.get("KW_COMMAND")
    found = named or (str(BESIDE) if BESIDE.is_file() else shutil.which("kw"))
    words = [shutil.which("node"), found] if found and found.endswith(".js") else [found]
    if not all(word and os.path.isfile(word) for word in words):
        raise error_of("no-tool", "kw, or the Node that it runs on, was not found.", FIX)
    return [*map(str, words), "--torch-bridge"]


class Bridge:
    def __init__(self) -> None:
        self.forget()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.forget)

    def forget(self) -> None:
        self.process: Any = None
        self.lock = threading.Lock()

    def ask(self, request: dict[str, Any]) -> Any:
        with self.lock:
            pipe = subprocess.PIPE
            process = self.process or subprocess.Popen(
                command(), stdin=pipe, stdout=pipe, encoding="utf-8"
            )
            # After an interruption, the reply that is owed would be taken for the next one's.
            self.process = None
            print(json.dumps(request), file=process.stdin, flush=True)
            line = process.stdout.readline()  # type: ignore[union-attr]
            if not line:
                raise error_of("no-tool", "kw ended without an answer.", FIX)
            self.process = process
        reply = json.loads(line)
        if "error" in reply:
            raise error_of(**reply["error"])
        for text in reply["warnings"]:
            warnings.warn(text, stacklevel=2)
        return reply["result"]


bridge = Bridge()


class Planner:
    def __init__(self, operator: str, **choices: Any) -> None:
        self.request = {"operator": operator, **choices}
        self.description = bridge.ask(self.request)

    def plan(self, call: dict[str, Any]) -> Any:
        return bridge.ask({**self.request, "call": call})

    def related(self, operator: str) -> Planner:
        return Planner(operator, specs=self.request["specs"], variant=None, knobs={})
