"""Kernelwright's operators, and your own declarations, as PyTorch operators."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Sequence
from typing import Any

if not importlib.util.find_spec("torch"):
    raise ImportError("kernelwright needs PyTorch. Install it with: pip install torch")

from .bridge import Planner
from .errors import ArgumentError, KernelwrightError
from .operator import Operator

__all__ = ["ArgumentError", "KernelwrightError", "Operator", "load"]


def load(
    operator: str | os.PathLike[str],
    *,
    variant: str | None = None,
    knobs: dict[str, Any] | None = None,
    specs: Sequence[str | os.PathLike[str]] = (),
) -> Operator:
    """`operator` is a built-in's name, or a declaration's path."""
    name = os.fspath(operator)
    name = os.path.abspath(name) if os.path.splitext(name)[1] or os.path.dirname(name) else name
    paths = [os.path.abspath(spec) for spec in specs]
    return Operator(Planner(name, variant=variant, knobs=knobs or {}, specs=paths))
