"""Errors, in the terms of the command line: a code, what is wrong, and the fix."""

from __future__ import annotations


class KernelwrightError(RuntimeError):
    def __init__(self, code: str, message: str, fix: str) -> None:
        super().__init__(f"{message}\n{fix}".strip())
        self.code, self.fix = code, fix


class ArgumentError(KernelwrightError, ValueError):
    """A tensor or a key that the operator cannot take."""


def error_of(code: str, message: str, fix: str) -> KernelwrightError:
    kind = ArgumentError if code in ("bad-argument", "bad-shape") else KernelwrightError
    return kind(code, message, fix)
